"""A held batch that the source has since mended is judged again, as it is now.

Its corrected rows are new forms, and come in by themselves. Those that were right all along would
go on waiting, so they are offered again.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from ...storage.lineage import batch_statuses
from ..ledger import rule
from ..ledger.entries import ASIDE, FIELDS
from ..ledger.incoming import Incoming
from ..ledger.judging import Judgement
from ..ledger.ledger import Ledger, key_ranges
from ..position import Position, stored_position
from ..rows.files import FORM, KEY
from ..rows.kept import read_rows
from ..rows.segments import Segment
from ..run import Run

# A batch is mended once this share of its rows is corrected or gone.
_LEAST_MENDED = 0.1


class Mended(NamedTuple):
    versions: tuple[int, ...] = ()
    # Their stored rows, with which of them the source still has.
    parts: tuple[tuple[Segment, pl.Series], ...] = ()


def waiting_batches(run: Run, start: Position) -> dict[int, tuple[Segment, ...]]:
    statuses = batch_statuses(run.store, run.head) if run.parent else {}
    held = {version for version, status in statuses.items() if status == "held"}
    held &= run.store.kept_versions(run.head).keys() if held else set()
    positions = {v: stored_position(run.store.position(run.head, v)) for v in sorted(held)}
    return {
        v: own.held for v, own in positions.items() if own.held and own.identity == start.identity
    }


def shows_the_model(judgement: Judgement, start: Position) -> bool:
    """Whether the rows that were read have nearly all the learned ones, as no rolling window has."""
    shown = judgement.count(rule.N_KNOWN) + judgement.count(rule.N_CHANGED)
    return shown >= 0.9 * start.census.rows


def find_mended(
    run: Run,
    waiting: dict[int, tuple[Segment, ...]],
    start: Position,
    incoming: Incoming,
    judgement: Judgement,
) -> Mended:
    found, is_full = Mended(), shows_the_model(judgement, start)
    for version, segments in waiting.items():
        parts, total, corrected = [], 0, 0
        for segment in segments:
            rows = read_rows(run.segments, segment)
            is_there = incoming.has_keys(rows[KEY].to_numpy())
            waits = _still_waiting(rows, judgement.ledger)
            parts.append((segment, waits & pl.Series(is_there)))
            total, corrected = total + rows.height, corrected + int((~waits).sum())
        left = sum(int(mask.sum()) for _, mask in parts)
        # A file that has only the day's rows shows the batch and nothing else.
        can_tell_gone = is_full or (left and not judgement.count(rule.N_KNOWN))
        if (total - left if can_tell_gone else corrected) >= _LEAST_MENDED * total:
            found = Mended((*found.versions, version), (*found.parts, *parts))
    return found


def _still_waiting(rows: pl.DataFrame, ledger: Ledger) -> pl.Series:
    (everything,) = key_ranges(0)
    entries = ledger.entries(everything, np.sort(rows[KEY].to_numpy()))
    aside = pl.DataFrame(entries[entries[:, ASIDE] > 0], FIELDS, orient="row")
    pairs = aside.select(pl.struct(pl.col("key").alias(KEY), pl.col("form").alias(FORM)))
    return rows.select(pl.struct(KEY, FORM)).to_series().is_in(pairs.to_series().implode())
