"""store: commits model, position, metrics and artifacts in one transaction."""

import json
import time
from dataclasses import asdict
from pathlib import Path

from ..core.errors import InputError
from ..core.types import Json
from ..reports.markdown import artifact_text
from ..sources.addresses import source_type
from ..storage import NewVersion
from ..storage.state_format import FORMAT
from ..storage.store import Snapshot
from .handles import Evaluation
from .preprocessing import leavings
from .run import Run


def store(run: Run, evaluation: Evaluation) -> Json:
    """Returns the run's result."""
    started = time.perf_counter()
    opened, name = run.store, run.head.name
    candidate = evaluation.candidate
    state, totals, last = candidate.state, candidate.totals, candidate.last
    assert last is not None
    position = last.new_rows.slice(last.number).position
    with run.timing("store"):
        if evaluation.scores:
            assert state and totals.schema is not None
            before = opened.version(name, run.parent)["rows_total"] if run.parent else 0
            version = NewVersion(
                parent=run.parent,
                source=run.source,
                settings=run.settings.for_the_record(),
                rows_learned=totals.rows_learned,
                rows_rejected=totals.rows_rejected,
                rows_total=before + totals.rows_learned,
                seconds=dict(run.seconds),
                notes=totals.notes,
                **json.loads(Path(evaluation.scores).read_text()),
            )
            number = run.head.newest_version + 1
            about = {"name": name, "kind": run.head.kind, "version": number, "live_version": number}
            earlier = opened.history(name, last=49) if number > 1 else []
            artifacts = {
                "report": artifact_text(
                    [*earlier, *opened.named(run.head, [about | asdict(version)])]
                )
            }
            version.seconds["store"] = time.perf_counter() - started
            snapshot = Snapshot(FORMAT, totals.schema, position, Path(state).read_bytes())
            opened.commit(run.head, version, snapshot, leavings(last), artifacts)
        elif run.parent is None and source_type(run.settings.source) not in ("api", "stream"):
            raise InputError(" ".join([f"{run.source} has no rows to learn from.", *totals.notes]))
        elif run.parent and (position != opened.position(run.head) or totals.rows_rejected):
            opened.commit_position(run.head, position, leavings(last))
        result = opened.version(name) if name in opened.names() else _no_version(run)
    this_run = {key: getattr(totals, key) for key in ("rows_learned", "rows_rejected", "notes")}
    return result | this_run | {"seconds": run.seconds}


def _no_version(run: Run) -> Json:
    """The result of a first run on a feed that has had no edit yet."""
    nothing: Json = {
        "version": None,
        "live_version": None,
        "rows_total": 0,
        "metrics": {},
        "model": {},
    }
    return {"name": run.head.name, "kind": run.head.kind, **nothing}
