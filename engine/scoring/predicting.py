"""predict: has the ledger say which rows are new or changed, and scores those."""

import secrets
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from ...core.array import Array
from ...core.errors import InputError
from ...core.types import Json
from ...sources.addresses import source_type
from ..ledger import rule
from ..ledger.entries import KEY
from ..ledger.incoming import Incoming
from ..ledger.judging import Judge
from ..ledger.ledger import Ledger, key_ranges
from ..planning.ambiguity import two_values_for_one_id
from ..position import Census
from ..rows.files import RowFile, count_rows, write_rows
from ..rows.spooling import are_too_many
from .cell_types import CellType, wider
from .downloading import Found
from .key_set import KeySet
from .position import Position
from .rows import RowScorer, Spool
from .run import ScoringRun


class Scored:
    """The output's new rows on disk, and the position that holds once they are delivered."""

    def __init__(self, position: Position, is_everything: bool, notes: list[str]) -> None:
        self.position, self.is_everything, self.notes = position, is_everything, notes
        self.at = now()
        self.files: list[RowFile] = []
        self.counts = dict.fromkeys(["rows_repeated", "rows_removed", "rows_rejected"], 0)
        # The keys in `files`, and if rows may have to be removed, all the keys that stay.
        self.written: KeySet | None = None
        self.staying: KeySet | None = None


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def predict(run: ScoringRun, found: Found) -> Scored:
    settings, start, delivery = run.settings, run.position, found.delivery
    if start.ids != found.ids:
        start = replace(start, ledger=(), census=Census(), types={})
    salt = secrets.randbits(62) if found.is_everything else start.salt
    position = replace(
        start,
        model=settings.model,
        source=delivery.position,
        stamp=run.stamp,
        salt=salt,
        ids=found.ids,
    )
    scored = Scored(position, found.is_everything, delivery.notes[:10])
    is_mirrored = (settings.mirror or not found.ids) and delivery.is_everything
    if not (delivery.pieces or is_mirrored):
        return scored
    # A database puts its own rows in order.
    cursor = settings.cursor if source_type(settings.source) != "sql" else None
    scorer = RowScorer(
        run.model, delivery, found.ids, settings.keep, settings.explain, cursor, salt
    )
    spool = scorer.spool(run.scratch)
    _refuse_bad_rows(spool, settings.max_rejected)
    scored.notes += reject_notes(spool.rejects, spool.n_bad)
    incoming = Incoming(spool.filed, len(delivery.extents), run.scratch)
    judge = Judge(
        Ledger(run.segments, start.ledger), incoming, _extents(run, found), run.scratch, is_mirrored
    )
    judgement = judge.count_all()  # with no id, equal rows each get their own score
    if judgement.conflict:
        places = (_place_of(row, scorer, incoming) for row in judgement.conflict)
        raise two_values_for_one_id(next(places), next(places), "written")
    census, removed = judgement.census(start.census), judgement.count(rule.N_REMOVED)
    _refuse_shrinking(run, start.census.rows, census.rows)
    wanted: list[int] = [rule.NEW, rule.CHANGED]
    if not found.ids and (removed or judgement.count(rule.N_NEW)):
        wanted, removed = list(rule.VERDICTS), max(0, start.census.rows - census.rows)
    types: dict[str, CellType] = {
        name: wider(start.types.get(name), new) or "text" for name, new in spool.types.items()
    }
    blocks = scorer.scores(incoming.select(wanted), types, scored.at)
    scored.files = [write_rows(block, run.scratch) for block in blocks]
    scored.position = replace(position, ledger=judgement.ledger.parts, census=census, types=types)
    scored.counts = {
        "rows_repeated": incoming.rows - count_rows(scored.files),
        "rows_removed": removed,
        "rows_rejected": spool.n_bad,
    }
    if found.ids:
        scored.written = KeySet(_keys(incoming, wanted), Path(run.scratch, "written"))
        # After a run that died, the output may have rows that the ledger never heard of.
        if is_mirrored and (removed or found.is_everything):
            scored.staying = KeySet(_keys(incoming, rule.VERDICTS), Path(run.scratch, "staying"))
    elif start.ids is None:
        scored.notes.append(
            "The rows have no id, so any change scores them all and replaces the output. Set id to "
            "score only what is new or changed."
        )
    return scored


def _extents(run: ScoringRun, found: Found) -> list[tuple[int, int]]:
    """How each came, and its origin. In all but a whole export, an id's last row holds."""
    # A feed may well send an edit twice.
    is_strict = run.model.model.encoder.has_fixed_columns
    hows = {
        "whole": rule.WHOLE if is_strict else rule.WINDOW,
        "taken": rule.WINDOW if found.is_everything else rule.TAKEN,
    }
    return [(hows.get(each.how, rule.WINDOW), each.origin) for each in found.delivery.extents]


def _keys(incoming: Incoming, verdicts: Iterable[int]) -> Iterator[Array]:
    for span in key_ranges(incoming.rows):
        rows = incoming.in_range(span)
        yield rows[np.isin(incoming.verdicts[rows[:, rule.ROW]], list(verdicts)), KEY]


def _place_of(row: int, scorer: RowScorer, incoming: Incoming) -> tuple[str, int, str]:
    group = bisect_right(incoming.starts, row) - 1
    return scorer.place_of(group, row - incoming.starts[group])


def reject_notes(examples: list[Json], count: int) -> list[str]:
    notes = [f"{row['file']} line {row['line']}: {row['reason']}" for row in examples]
    summary = f"Rows that could not be read have empty predictions, or with no id, none: {count:,} in all."
    return [*notes, summary] if count else []


def _refuse_bad_rows(spool: Spool, most: float) -> None:
    if spool.n_bad and are_too_many(spool.n_bad, spool.n_read, most):
        example = spool.rejects[0]
        raise InputError(
            f"{spool.n_bad:,} of {spool.n_read:,} rows are bad, so nothing was written. One is "
            f"{example['file']} line {example['line']}: {example['reason']}. Fix the rows, or "
            f"raise max_rejected from {most:g} to give them empty predictions."
        )


def _refuse_shrinking(run: ScoringRun, before: int, after: int) -> None:
    most = run.settings.max_removed
    if before - after > most * before:
        raise InputError(
            f"{run.source} has {f'{after:,}' if after else 'no'} rows, and had {before:,}, so "
            f"{run.sink.label} was left as it is. Check the source. If the rows have really left, "
            f"raise max_removed from {most:g} to 1 for one run."
        )
