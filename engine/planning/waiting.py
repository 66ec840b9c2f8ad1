"""Batches that wait outside the live model: putting one there, and letting some in."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.errors import InputError
from ...core.threads import map_in_order
from ...models.encoders.base import Encoder
from ...storage.lineage import waiting_load
from ..ledger import rule
from ..ledger.incoming import Incoming, file_rows
from ..ledger.judging import Judge
from ..ledger.ledger import Ledger
from ..ledger.setting_aside import count_as_learned, set_aside
from ..position import Identity, Position, stored_position
from ..rows.kept import KeptRows, read_rows, stage_rows
from ..rows.segments import Segment, Segments
from ..run import Run
from .format_1 import stored_blocks, unhashed
from .plan import Plan, Planner

# Retention never removes a batch that waits, so these bound the store.
MOST_WAITING = 100
_MOST_WAITING_BYTES = 1e9


def with_rows_aside(
    segments: Segments, behind: Position, ahead: Position, only_waiting: bool = False
) -> Position:
    """The rows of `behind`, at the place in the source that `ahead` has reached.

    The rows in between are set aside, so that they are not taken for new ones.
    """
    if behind.format_1 and ahead.format_1:
        return ahead
    behind = replace(behind, source=ahead.source, address=ahead.address, exports=ahead.exports)
    behind = replace(behind, edges=ahead.edges)
    if behind.format_1:
        return replace(behind, skipped=ahead)
    if behind.identity != ahead.identity:
        return replace(behind, exports={})
    ours, theirs = (Ledger(segments, each.ledger) for each in (behind, ahead))
    return replace(behind, ledger=set_aside(ours, theirs, only_waiting).parts)


def refuse_more_waiting(run: Run, reason: str) -> None:
    versions, size = waiting_load(run.store, run.head)
    if len(versions) >= MOST_WAITING or size >= _MOST_WAITING_BYTES:
        name, last = run.head.name, versions[-1]
        raise InputError(
            f"{reason} This batch would be held, but no more can wait: {len(versions):,} do, and "
            f"take {size / 1e6:,.0f} MB. Nothing was changed, so the next run reads these rows "
            f"again. First use `headrace promote {name} {last}` or `headrace drop {name} {last}`."
        )


def hold(run: Run, plan: Plan) -> tuple[Position, tuple[Segment, ...]]:
    """The model's position while the run's batch waits, and that batch's rows."""
    rows = map_in_order(lambda file: stage_rows(run.segments, file.read()), plan.batch)
    return with_rows_aside(run.segments, plan.before, plan.after), tuple(rows)


def admit(
    run: Run, encoder: Encoder, start: Position, versions: Sequence[int], own: Sequence[Segment]
) -> Plan:
    """The plan to learn those rows that still wait, of these versions and then of `own`."""
    held = [stored_position(run.store.position(run.head, version)) for version in versions]
    old = [version for version, position in zip(versions, held, strict=True) if position.format_1]
    parts = [
        *(part for each in held if each.identity == start.identity for part in each.held),
        *own,
    ]
    filed = [
        file_rows(read_rows(run.segments, part), np.full(part.rows, at), run.scratch)
        for at, part in enumerate(parts)
    ]
    incoming = Incoming(filed, len(parts), run.scratch)
    ledger = Ledger(run.segments, start.ledger)
    # A mirror must look again, for the rows that were to leave.
    start = replace(start, source=start.source | {"mirrored": False})
    judgement = Judge(ledger, incoming, [(rule.WAITING, 0)] * len(parts), run.scratch).count_all()
    plan = Planner(run, encoder, start, incoming, judgement).plan(is_accepted_change=True)
    if old:
        return _with_encoded(run, encoder, plan, old)
    if not plan.counts.change_the_model:
        raise InputError(
            f"No row of version {versions[-1]} waits any more: the source has corrected or dropped "
            "them all. Nothing was changed."
        )
    return plan


def _with_encoded(run: Run, encoder: Encoder, plan: Plan, versions: list[int]) -> Plan:
    """Format 1 stored held rows encoded. They can be learned, but not kept."""
    after = plan.after
    blocks = [each for version in versions for each in stored_blocks(run, version) if each.rows]
    census = replace(after.census, rows=after.census.rows + sum(each.rows for each in blocks))
    ledger = count_as_learned(
        Ledger(run.segments, after.ledger), [-version for version in versions]
    )
    after = replace(after, ledger=ledger.parts, census=census)
    if not run.settings.refits:
        after = replace(after, kept=replace(after.kept, is_complete=False))
        return replace(plan, after=after, encoded=blocks)
    rows = unhashed(blocks, after.identity or Identity(), run.scratch)
    kept = KeptRows(run.segments, after.kept, encoder).added(rows, census.rows)
    return replace(plan, after=replace(after, kept=kept.index), rows=[*plan.rows, *rows])
