"""evaluate: scores the candidate, compares it with the live version, and gives the verdict."""

import json
from copy import copy
from dataclasses import replace
from pathlib import Path

from ..models.base import Model
from ..models.drift import Profile, find_drift, follow_drift
from ..models.gate import ROWS_LEFT, Objection, judge
from ..models.loading import restore
from ..models.symptoms import damage_to_known_rows, damage_to_new_rows
from ..storage.lineage import REFIT, waiting_streak
from .handles import Candidate, Evaluation
from .planning.plan import Plan
from .replacing import Replaced
from .rows.samples import RunSamples
from .run import Run, out_of_order
from .training import samples_of

# A change is overdue once this many runs in a row have been held for it.
_OVERDUE = 3


def evaluate(run: Run, candidate: Candidate) -> Evaluation:
    with run.timing("evaluate"):
        candidate, plan = copy(candidate), run.plan
        if candidate.last and candidate.last.number + 1 != candidate.last.new_rows.slices:
            raise out_of_order()
        if plan.way is None:
            return Evaluation(candidate, None)
        if candidate.state is None or plan.schema is None:
            raise out_of_order()
        model = restore(run.settings, plan.schema, Path(candidate.state).read_bytes())
        samples = samples_of(run, plan, model, 0)
        is_gated = run.settings.patience != 1 and not candidate.accepted
        objection, drift, told = None, [], None
        if live := run.live:
            older = model.encoder.joined(samples.trusted, samples.replaced).head(2000)
            before, now = model.profile(older), model.profile(samples.new)
            drift, told = find_drift(before, now), run.drift_state
            if is_gated:
                objection = _against_update(plan, model, live, samples, before, now)
        elif is_gated and run.replaced:
            objection = _against_refit(plan, model, run.replaced, samples)
        state = follow_drift(told, drift, samples.n_new, run.head.newest_version + 1)
        metrics = model.metrics(samples) | {"drift": drift, "drift_state": state}
        scores = Path(run.scratch, "scores.json")
        scores.write_text(json.dumps({"metrics": metrics, "model": model.describe(samples)}))
        return _verdict(run, candidate, str(scores), objection)


def _against_update(
    plan: Plan, model: Model, live: Model, samples: RunSamples, older: Profile, now: Profile
) -> Objection | None:
    before, after = plan.before.census.rows, plan.after.census.rows
    if 2 * after < before:  # an export that was cut off would empty a mirror
        return judge(model, live, samples, Objection(ROWS_LEFT, _fewer_rows(before, after)), True)
    symptom = damage_to_new_rows(older, model.profile(samples.latest), now)
    if samples.n_changed and not symptom:
        rows = (samples.trusted, samples.replaced, samples.changed)
        symptom = damage_to_known_rows(*map(model.profile, rows))
    return judge(model, live, samples, symptom)


def _against_refit(
    plan: Plan, model: Model, old: Replaced, samples: RunSamples
) -> Objection | None:
    before, after = old.facts["rows_total"], plan.after.census.rows
    if old.is_comparable(model.encoder):
        samples.compare_refit_on(old.trusted())
        was, now = model.profile(samples.trusted.head(2000)), model.profile(samples.new)
        symptom = damage_to_new_rows(was, was, now)
        if 3 * after < 2 * before:
            symptom = Objection(ROWS_LEFT, _fewer_rows(before, after))
        found = judge(model, old.model, samples, symptom, is_certain=10 * after < before)
        return found and found._replace(cause=REFIT)
    # No row can be scored by both, so the signs of damage must decide alone.
    if 2 * after < before:
        return Objection(REFIT, f"{_fewer_rows(before, after)}.")
    encoder = old.model.encoder
    used = {name for names in encoder.sources.values() for name in names}
    emptied = used & {*model.encoder.schema.get("empty", ())} - {*encoder.schema.get("empty", ())}
    if emptied:
        return Objection(REFIT, f'The column "{min(emptied)}" has gone empty.')
    return None


def _fewer_rows(before: int, after: int) -> str:
    return f"The source has only {after:,} rows, where the live version has {before:,}"


def _verdict(
    run: Run, candidate: Candidate, scores: str, objection: Objection | None
) -> Evaluation:
    if objection is None:
        return Evaluation(candidate, scores)
    cause, patience = objection.cause, run.settings.patience
    # A change that was accepted may go on, but each refit or loss of rows is an event of its own.
    if cause not in (REFIT, ROWS_LEFT) and cause == run.live_facts["accepted"]:
        return Evaluation(replace(candidate, accepted=cause), scores)
    streak = waiting_streak(run.store, run.head, run.head.newest_version, cause)
    # A refit takes the place of the one before it, which then waits no more.
    earlier = run.store.version(run.head.name, streak[-1])["held"] if streak else {}
    runs = 1 + (earlier.get("runs", 1) if earlier and cause == REFIT else len(streak))
    if patience is None or runs < patience or not run.plan.batch:
        held = objection._asdict() | {"runs": runs, "overdue": runs >= _OVERDUE}
        return Evaluation(candidate, scores, held)
    note = f"{objection.reason} That has held for {runs} runs, so it is taken for a real change."
    overruled = replace(candidate, notes=(note,), accepted=cause)
    if cause == REFIT:
        return Evaluation(overruled, scores)
    return Evaluation(replace(overruled, includes=tuple(streak)), None, must_learn_waiting=True)
