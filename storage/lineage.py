"""Which batches are in the live model, which wait outside it, and going back to a version."""

from collections.abc import Iterable

from sqlalchemy import func, select, update

from ..core.types import Json
from . import tables
from .records import Head, StoredPosition
from .retention import ancestry
from .segments import drop_unused
from .store import Store
from .writing import move_position

# The cause of every hold of a refit, which is a whole model and no batch.
REFIT = "refit"


def batch_statuses(store: Store, head: Head) -> dict[int, str]:
    query = select(tables.batches.c.version, tables.batches.c.status).where(
        head.owns(tables.batches)
    )
    with store.database.transaction() as connection:
        return {row.version: row.status for row in connection.execute(query)}


def with_statuses(store: Store, name: str) -> list[Json]:
    """The model's history, with what became of each version's batch, and whether it is kept."""
    head, history = store.find(name), store.history(name)
    statuses, kept = batch_statuses(store, head), store.kept_versions(head)
    return [
        each
        | {"batch": statuses[number], "kept": number in kept, "pinned": kept.get(number, False)}
        for each, number in ((each, each["version"]) for each in history)
    ]


def waiting_streak(store: Store, head: Head, last: int, cause: str) -> list[int]:
    """The unbroken run of versions up to `last` whose batches wait, held for that cause."""
    versions, batches = tables.versions, tables.batches
    query = (
        select(versions.c.version, versions.c.held, batches.c.status)
        .join(batches, head.owns(batches) & (batches.c.version == versions.c.version))
        .where(head.owns(versions), versions.c.version <= last)
        .order_by(versions.c.version.desc())
    )
    streak: list[int] = []
    with store.database.transaction() as connection:
        for row in connection.execution_options(yield_per=8).execute(query):
            if row.status != "held" or row.held["cause"] != cause:
                break
            streak.insert(0, row.version)
    return streak


def waiting_load(store: Store, head: Head) -> tuple[list[int], int]:
    """The versions whose batches wait, and the bytes that are stored for them alone."""
    states, batches, uses = tables.states, tables.batches, tables.segment_uses
    held = select(batches.c.version).where(head.owns(batches), batches.c.status == "held")
    shared = select(uses.c.segment).where(head.owns(uses), uses.c.version.not_in(held))
    own = select(uses.c.segment, uses.c.bytes).where(head.owns(uses), uses.c.segment.not_in(shared))
    of_states = select(func.sum(states.c.bytes)).where(
        head.owns(states), states.c.version.in_(held)
    )
    with store.database.transaction() as connection:
        size = sum(row.bytes for row in connection.execute(own.distinct()))
        return sorted(connection.scalars(held)), size + int(connection.scalar(of_states) or 0)


def mark_dropped(store: Store, head: Head, versions: list[int]) -> None:
    batches = tables.batches
    theirs = head.owns(batches) & batches.c.version.in_(versions)
    with store.database.transaction(write=True) as connection:
        connection.execute(update(batches).where(theirs).values(status="dropped"))


def learned_versions(store: Store, head: Head, version: int) -> list[int]:
    with store.database.transaction() as connection:
        return sorted(ancestry(connection, head, [version]))


def make_live(
    store: Store,
    head: Head,
    version: int,
    position: StoredPosition,
    pages: Iterable[tuple[str, int, bytes]],
    skip: bool,
    accepted: str | None = None,
) -> None:
    """Later batches are undone, to be read again from `position`, or else with `skip`, left out."""
    versions, batches = tables.versions, tables.batches
    statuses, kept = batch_statuses(store, head), store.kept_versions(head)
    with store.database.transaction(write=True) as connection:
        move_position(connection, head, position, pages, live_version=version)
        drop_unused(connection, head)
        inside = ancestry(connection, head, [version])
        skipped = ancestry(connection, head, [head.newest_version] * skip)
        held = select(versions.c.version, versions.c.held).where(head.owns(versions))
        were_held = {row.version for row in connection.execute(held) if row.held} & {*kept}
        for number, status in statuses.items():
            if number in inside:
                changed = "learned"
            elif (
                number < min(inside)  # a refit has read its rows again
                or (status == "undone" and number not in skipped)
                or (number > version and not skip)
            ):
                changed = "undone"
            elif status in ("mended", "dropped") and (skip or number < version):
                changed = status
            else:
                changed = "held" if number in were_held else "skipped"
            if changed != status:
                connection.execute(
                    update(batches).where(head.owns(batches, number)).values(status=changed)
                )
        if accepted:
            connection.execute(
                update(versions).where(head.owns(versions, version)).values(accepted=accepted)
            )
