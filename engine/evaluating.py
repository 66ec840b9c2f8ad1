"""evaluate: scores the candidate, compares it with the live version, and gives the verdict."""

import json
from copy import copy
from dataclasses import replace
from pathlib import Path

from ..models.drift import find_drift
from ..models.gate import Objection, switched_units
from ..models.loading import restore
from ..storage.lineage import waiting_streak
from .handles import Candidate, Evaluation
from .planning import Plan
from .run import Run, out_of_order
from .training import samples_of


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
        objection, drift = None, []
        if live := run.live:
            older = model.encoder.joined(samples.trusted, samples.replaced).head(2000)
            before, now = model.profile(older), model.profile(samples.new)
            drift = find_drift(before, now)
            if run.settings.patience > 1 and not candidate.accepted:
                objection = (
                    _most_rows_left(plan)
                    or switched_units(before.numbers, now.numbers)
                    or model.objection(live, samples)
                )
        metrics = model.metrics(samples) | {"drift": drift}
        scores = Path(run.scratch, "scores.json")
        scores.write_text(json.dumps({"metrics": metrics, "model": model.describe(samples)}))
        if objection is None:
            return Evaluation(candidate, str(scores))
        if objection.cause == run.live_facts["accepted"]:  # the change that was accepted goes on
            return Evaluation(replace(candidate, accepted=objection.cause), str(scores))
        streak = waiting_streak(run.store, run.head, run.head.newest_version, objection.cause)
        if len(streak) + 1 < run.settings.patience or not plan.batch:
            return Evaluation(candidate, str(scores), objection._asdict())
        note = (
            f"{objection.reason} That has held for {len(streak) + 1} runs, so it is taken for "
            "a real change."
        )
        overruled = replace(
            candidate, notes=(note,), accepted=objection.cause, includes=tuple(streak)
        )
        return Evaluation(overruled, None, must_learn_waiting=True)


def _most_rows_left(plan: Plan) -> Objection | None:
    """An export that was cut off would empty a mirror."""
    before, after = plan.before.census.rows, plan.after.census.rows
    if 2 * after >= before:
        return None
    return Objection("rows left", f"The source has only {after:,} rows, where it had {before:,}.")
