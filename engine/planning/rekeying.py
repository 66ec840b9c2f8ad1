"""Gives a model another --id or --ignore without a refit, by hashing its kept rows anew."""

from dataclasses import replace

import numpy as np
import polars as pl

from ...core.errors import InputError
from ...models.encoders.base import Encoder
from ...models.settings import Settings
from ...sources.columns.column import fold_name
from ..ledger import rule
from ..ledger.identity import key_of_cells, learned_names, with_hashes
from ..ledger.incoming import Incoming, file_rows
from ..ledger.judging import Judge
from ..ledger.ledger import Ledger
from ..position import Census, Identity, KeptIndex, Position
from ..rows.files import KEY, SERIAL, UNUSED
from ..rows.kept import KeptRows
from ..run import Run


def wanted_identity(identity: Identity, settings: Settings) -> Identity:
    """The stored one, as these settings would have it."""
    if identity.is_named:
        return identity
    if settings.id:
        spelled = {fold_name(name): name for name in (*identity.unused, *identity.key)}
        key = tuple(spelled.get(fold_name(name), name) for name in settings.id)
        is_same = set(key) == set(identity.key)
        return Identity(identity.key if is_same else key, True, is_same and identity.is_verbatim)
    ignored = set(map(fold_name, settings.ignore))
    unused = tuple(name for name in identity.unused if fold_name(name) not in ignored)
    return replace(identity, unused=unused)


def refuse_ignoring_a_feature(run: Run, encoder: Encoder) -> None:
    added = set(map(fold_name, run.settings.ignore))
    added -= set(map(fold_name, run.live_facts["settings"]["ignore"]))
    for name in learned_names(encoder):
        if added and (fold_name(name) in added or not encoder.has_fixed_columns):
            raise _needs_refit(run, "it has learned from a column that is now ignored")


def with_identity(run: Run, encoder: Encoder, position: Position) -> Position:
    old = position.identity
    assert old is not None
    new = wanted_identity(old, run.settings)
    if new.key and new.key == old.key:
        # The keys and forms hold, and so do the kept rows, with all the cells that they have.
        return replace(position, identity=replace(old, is_named=new.is_named))
    if missing := [name for name in new.key if name not in old.unused]:
        raise _needs_refit(
            run, f'it has not recorded "{missing[0]}" as a column that it leaves out'
        )
    if not position.kept.is_complete:
        raise _needs_refit(run, "it no longer keeps every row")

    def hashed(rows: pl.DataFrame) -> pl.DataFrame:
        cells = rows[UNUSED].to_numpy()
        key, unused = ([old.unused.index(name) for name in each] for each in (new.key, new.unused))
        rows = rows.drop(UNUSED, SERIAL, KEY)
        rows = rows.with_columns(pl.Series(UNUSED, cells[:, unused])) if unused else rows
        return with_hashes(rows, key_of_cells(cells[:, key]) if key else None, None, encoder)

    kept = KeptRows(run.segments, position.kept, encoder)
    filed = [
        file_rows(hashed(rows), np.zeros(rows.height, int), run.scratch) for rows in kept.recent()
    ]
    incoming = Incoming(filed, 1, run.scratch)
    # Of several rows that turn out to have one id, the last holds.
    judge = Judge(Ledger(run.segments, ()), incoming, [(rule.WINDOW, 0)], run.scratch)
    judgement = judge.count_all()
    census = judgement.census(Census())
    kept = KeptRows(run.segments, KeptIndex(), encoder).added(
        incoming.select([rule.NEW]), census.rows
    )
    return replace(
        position,
        identity=new,
        ledger=judgement.ledger.parts,
        census=census,
        exports={},
        kept=kept.index,
    )


def _needs_refit(run: Run, why: str) -> InputError:
    return InputError(
        f'"{run.head.name}" cannot take this --id or --ignore as it is, since {why}. Start afresh '
        "with --refit (which keeps the old versions), or use another --name."
    )
