"""Choosing the live version by hand."""

from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.types import Json
from ..models.kinds import find_kind
from ..storage import Store, lineage
from .evaluating import evaluate
from .run import Run
from .storing import store as commit
from .training import learn_waiting


def rollback(store: Store, name: str, version: int, skip: bool = False) -> Json:
    """Restore a version and its position. With `skip`, the rows that came later stay out."""
    with store.turn(name):
        head = store.find(name)
        position = store.snapshot(head, version).position
        if skip:
            position = store.snapshot(head, head.newest_version).position
        lineage.make_live(store, head, version, position, skip)
    return store.version(name, version)


def promote(store: Store, name: str, version: int) -> Json:
    """Let a held batch in, with those held for the same cause just before it.

    If the live version has moved on since, or several batches wait, that makes a new version.
    """
    with store.turn(name) as scratch:
        head, wanted = store.find(name), store.version(name, version)
        if lineage.batch_statuses(store, head)[version] == "held":
            store.schema(head, version)  # refuses a version that is no longer kept
            streak = lineage.waiting_streak(store, head, version, wanted["held"]["cause"])
            return _learn_streak(store, wanted, streak, scratch)
        if version == head.live_version:
            raise InputError(f'Version {version} of "{name}" is live already.')
    return rollback(store, name, version)


def _learn_streak(store: Store, wanted: Json, streak: list[int], scratch: Path) -> Json:
    head, cause = store.find(wanted["name"]), wanted["held"]["cause"]
    values = wanted["settings"] | {
        "store": store.location,
        "source": wanted["source"].partition("?")[0],
    }
    settings = find_kind(head.kind).settings.parse(values)
    run = Run(settings, scratch, store)
    run.source = wanted["source"]
    run.drop_checkpoint()
    if streak == [wanted["version"]] and wanted["parent"] == head.live_version:
        lineage.accept(store, head, wanted["version"], cause)
        return store.version(head.name, wanted["version"])
    settings.need_extras()
    note = f"Promoted by hand: it learned the rows held in version {', '.join(map(str, streak))}."
    start = replace(
        run.start,
        accepted=cause,
        includes=tuple(streak),
        totals=replace(run.start.totals, notes=[note]),
    )
    return commit(run, evaluate(run, learn_waiting(run, start, ())))
