"""store: commits model, ledger, position, metrics and artifacts in one transaction."""

import json
import time
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.types import Json
from ..reports.markdown import artifact_text
from ..sources.addresses import is_feed
from ..storage.records import Additions, NewVersion, Retention, Snapshot, groups_of
from ..storage.state_format import FORMAT
from ..storage.writing import commit_position, commit_version
from .handles import Evaluation
from .planning.plan import Plan
from .planning.waiting import hold, refuse_more_waiting
from .position import stored_position
from .run import Run, out_of_order
from .scoring.outcomes import judge_deliveries


def store(run: Run, evaluation: Evaluation) -> Json:
    """Returns the run's result."""
    opened, plan = run.store, run.plan
    notes = [*plan.notes, *evaluation.candidate.notes, *_lost_names(run, evaluation)]
    plan = replace(plan, notes=notes)
    with run.timing("store"):
        if evaluation.scores:
            _commit(run, evaluation, plan)
        elif plan.way:
            raise out_of_order()
        elif run.parent is None and not is_feed(run.settings.source):
            raise InputError(" ".join([f"{run.source} has no rows to learn from.", *plan.notes]))
        elif run.parent and (
            (position := plan.after.stored()).json != run.position or plan.rejects or plan.mended
        ):
            additions = _additions(run, plan, position.segments)
            commit_position(opened.database, run.head, position, additions)
        if evaluation.scores and not evaluation.held:
            plan.notes.extend(judge_deliveries(opened, run.head.name))
        has_version = evaluation.scores or run.head.newest_version
        result = opened.version(run.head.name) if has_version else _no_version(run)
    return result | vars(plan.counts) | {"notes": plan.notes, "seconds": run.seconds}


def _commit(run: Run, evaluation: Evaluation, plan: Plan) -> None:
    started = time.perf_counter()
    opened, name, candidate = run.store, run.head.name, evaluation.candidate
    assert candidate.state and evaluation.scores and plan.schema is not None
    position = own_position = plan.after.stored()
    if evaluation.held and run.parent is None:
        # A held refit has its own ledger, and the live version carries on from where it was.
        position = stored_position(opened.position(run.head)).stored()
    elif evaluation.held:
        refuse_more_waiting(run, evaluation.held["reason"])
        waiting, rows = hold(run, plan)
        position, own_position = waiting.stored(), replace(plan.after, held=rows).stored()
    version = NewVersion(
        **vars(plan.counts),
        parent=run.parent,
        source=run.source,
        settings=run.settings.for_the_record(),
        rows_total=plan.after.census.rows,
        seconds=dict(run.seconds),
        notes=plan.notes,
        held=evaluation.held,
        accepted=candidate.accepted,
        includes=list(candidate.includes),
        **json.loads(Path(evaluation.scores).read_text()),
    )
    number = run.head.newest_version + 1
    about = {"name": name, "kind": run.head.kind, "version": number}
    about["live_version"] = run.head.live_version if version.held else number
    earlier = opened.history(name, last=19) if number > 1 else []
    artifacts = {
        "report": artifact_text([*earlier, *opened.named(run.head, [about | vars(version)])])
    }
    version.seconds["store"] = time.perf_counter() - started
    commit_version(
        opened.database,
        run.head,
        version,
        Snapshot(FORMAT, plan.schema, own_position.json, Path(candidate.state).read_bytes()),
        own_position.segments,
        position,
        _additions(run, plan, position.segments | own_position.segments),
        artifacts,
        Retention(run.settings.keep_mb, run.settings.keep_days),
    )


def _lost_names(run: Run, evaluation: Evaluation) -> list[str]:
    """Tells of each name that a person gave, whose topic or cluster has no successor."""
    live = run.replaced.facts if run.replaced else run.live_facts
    if not (evaluation.scores and live and groups_of(live)):
        return []
    kept = {group["id"] for group in groups_of(json.loads(Path(evaluation.scores).read_text()))}
    gone = [group["id"] for group in groups_of(live) if group["id"] not in kept]
    names = run.store.given_names(run.head) if gone else {}
    return [
        f'Nothing in this version continues "{names[number]}" (id {number}), so that name is not '
        f"in use. To give it to another id, use `headrace name {run.head.name}`."
        for number in gone
        if number in names
    ]


def _additions(run: Run, plan: Plan, segments: dict[str, int]) -> Additions:
    return Additions(plan.rejects, run.segments.staged_pages(segments), plan.mended)


def _no_version(run: Run) -> Json:
    """The result of a first run on a feed that has had no edit yet."""
    nothing: Json = {
        "version": None,
        "live_version": None,
        "held": None,
        "rows_total": 0,
        "metrics": {},
        "model": {},
    }
    return {"name": run.head.name, "kind": run.head.kind, **nothing}
