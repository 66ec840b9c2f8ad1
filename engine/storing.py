"""store: commits model, position, metrics and artifacts in one transaction."""

import json
import time
from pathlib import Path

from ..core.errors import InputError
from ..core.types import Json
from ..reports.markdown import artifact_text
from ..sources.addresses import source_type
from ..storage.records import Leavings, NewVersion, Retention, Snapshot
from ..storage.state_format import FORMAT
from ..storage.writing import commit_position, commit_version
from .handles import Evaluation
from .preprocessing import leavings
from .run import Run
from .stored_rows import packed_files


def store(run: Run, evaluation: Evaluation) -> Json:
    """Returns the run's result."""
    opened, name = run.store, run.head.name
    totals, last = evaluation.candidate.totals, evaluation.candidate.last
    with run.timing("store"):
        position = last.new_rows.slice(last.number).position if last else opened.position(run.head)
        left = leavings(last) if last else Leavings()
        if evaluation.scores:
            _commit(run, evaluation, position, left)
        elif run.parent is None and source_type(run.settings.source) not in ("api", "stream"):
            raise InputError(" ".join([f"{run.source} has no rows to learn from.", *totals.notes]))
        elif run.parent and (position != opened.position(run.head) or totals.rows_rejected):
            commit_position(opened.database, run.head, position, left)
        result = (
            opened.version(name)
            if evaluation.scores or run.head.newest_version
            else _no_version(run)
        )
    this_run = {key: getattr(totals, key) for key in ("rows_learned", "rows_rejected", "notes")}
    return result | this_run | {"seconds": run.seconds}


def _commit(run: Run, evaluation: Evaluation, position: Json, left: Leavings) -> None:
    started = time.perf_counter()
    opened, name, candidate, totals = (
        run.store,
        run.head.name,
        evaluation.candidate,
        evaluation.candidate.totals,
    )
    assert candidate.state and evaluation.scores and totals.schema is not None
    before = opened.version(name, run.parent)["rows_total"] if run.parent else 0
    version = NewVersion(
        parent=run.parent,
        source=run.source,
        settings=run.settings.for_the_record(),
        rows_learned=totals.rows_learned,
        rows_rejected=totals.rows_rejected,
        rows_total=before + totals.rows_waited + totals.rows_learned,
        seconds=dict(run.seconds),
        notes=totals.notes,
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
    snapshot = Snapshot(FORMAT, totals.schema, position, Path(candidate.state).read_bytes())
    if version.held or run.settings.refits:
        left = left._replace(batch_files=packed_files(candidate.slices))
    retention = Retention(run.settings.keep_mb, run.settings.keep_days)
    commit_version(opened.database, run.head, version, snapshot, left, artifacts, retention)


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
