"""Choosing the live version by hand."""

from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.types import Json
from ..models.kinds import find_kind
from ..storage import Store, lineage
from ..storage.records import Head, RowCounts
from .evaluating import evaluate
from .handles import Candidate
from .planning.format_1 import without_source
from .planning.waiting import with_rows_aside
from .position import stored_position
from .rows.segments import Segments
from .run import Run
from .storing import store as commit
from .training import learn_waiting


def rollback(store: Store, name: str, version: int, skip: bool = False) -> Json:
    """Restore a version and its position. With `skip`, the rows that came later stay out."""
    with store.turn(name) as scratch:
        _make_live(store, store.find(name), version, scratch, skip)
    return store.version(name, version)


def promote(store: Store, name: str, version: int) -> Json:
    """Let a held batch in, with those held for the same cause just before it.

    If the live version has moved on since, or several batches wait, that makes a new version.
    """
    with store.turn(name) as scratch:
        head, wanted = store.find(name), store.version(name, version)
        if lineage.batch_statuses(store, head)[version] == "held":
            store.schema(head, version)  # refuses a version that is no longer kept
            cause = wanted["held"]["cause"]
            streak = lineage.waiting_streak(store, head, version, cause)
            is_update = wanted["parent"] is not None
            if is_update and (streak != [version] or wanted["parent"] != head.live_version):
                return _learn_streak(store, wanted, streak, scratch)
            _make_live(store, head, version, scratch, skip=is_update, accepted=cause)
            return store.version(name, version)
        if version == head.live_version:
            raise InputError(f'Version {version} of "{name}" is live already.')
    return rollback(store, name, version)


def drop(store: Store, name: str, version: int) -> list[int]:
    """Give up a held batch, with those held for the same cause just before it. Returns them all.

    Their rows stay out of the model until the source changes them.
    """
    with store.turn(name):
        head, wanted = store.find(name), store.version(name, version)
        if lineage.batch_statuses(store, head)[version] != "held":
            raise InputError(
                f'Version {version} of "{name}" is not held. `headrace history {name}` shows '
                "which are."
            )
        streak = lineage.waiting_streak(store, head, version, wanted["held"]["cause"])
        lineage.mark_dropped(store, head, streak)
    return streak


def _make_live(
    store: Store, head: Head, version: int, scratch: Path, skip: bool, accepted: str | None = None
) -> None:
    segments = Segments(store, head, scratch)
    position = replace(stored_position(store.position(head, version)), held=())
    if skip:
        # After a plain rollback, only the newest version still knows the later rows.
        is_undone = lineage.batch_statuses(store, head)[head.newest_version] == "undone"
        ahead = store.position(head, head.newest_version if is_undone and not accepted else None)
        position = with_rows_aside(segments, position, stored_position(ahead), bool(accepted))
    stored = position.stored()
    pages = segments.staged_pages(stored.segments)
    lineage.make_live(store, head, version, stored, pages, skip, accepted)


def _learn_streak(store: Store, wanted: Json, streak: list[int], scratch: Path) -> Json:
    values = wanted["settings"] | {
        "store": store.location,
        "source": wanted["source"].partition("?")[0],
    }
    settings = find_kind(wanted["kind"]).settings.parse(values)
    settings.need_extras()
    run = Run(settings, scratch, store)
    run.source = wanted["source"]
    note = f"Promoted by hand: it learned the rows held in version {', '.join(map(str, streak))}."
    candidate = Candidate(accepted=wanted["held"]["cause"], includes=tuple(streak), notes=(note,))
    with run.cluster:
        start = stored_position(run.position)
        if start.format_1 and run.live:
            start = without_source(run, run.live.encoder, start)
        candidate = learn_waiting(run, candidate, start)
        evaluation = evaluate(run, candidate)
    # The rows were counted by the runs that brought them.
    run.plan = replace(run.plan, counts=RowCounts())
    return commit(run, evaluation)
