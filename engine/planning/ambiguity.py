"""Stops a run whose rows could be read in two ways, and names the flag that would settle it."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import InputError, listed
from ...models.encoders.base import Encoder
from ...sources.delivery import Extent
from ..ledger import rule
from ..ledger.identity import all_cells, learned_names
from ..ledger.incoming import Incoming
from ..ledger.judging import Judgement
from ..ledger.near_pairs import NearPairs, Side, find_near_pairs
from ..position import Identity
from ..rows.files import FORM, KEY, SERIAL, RowFile, count_rows, even_sample, joined
from ..rows.kept import KeptRows

_MOST_ROWS = 20_000
_MOST_CELLS = 2_000_000


def two_values_for_one_id(
    first: tuple[str, int, str], second: tuple[str, int, str], done: str = "learned"
) -> InputError:
    file, line, id_text = first
    return InputError(
        f'{file} has the id "{id_text}" on lines {line} and {second[1]}, with different values, so '
        f"nothing was {done}. If they are different rows, give --id again with a column that tells "
        "them apart. If the later replaces the earlier, pass --cursor with a column of numbers or "
        "ISO times that orders them."
    )


def refuse_reused_keys(
    old_forms: pl.DataFrame, changed: Sequence[RowFile], identity: Identity, encoder: Encoder
) -> None:
    """A table that was emptied and filled again gives its old ids to rows that are not edits."""
    if identity.is_named or not identity.key or not old_forms.height:
        return
    old = old_forms.head(_most_rows(identity, encoder))
    new = joined(file.read().join(old[[KEY]], KEY, "semi") for file in changed)
    if not new.height:
        return
    old, new = old.join(new[[KEY]], KEY, "semi").sort(KEY), new.sort(KEY)
    count = int(((all_cells(old, encoder) != all_cells(new, encoder)).mean(axis=1) > 0.5).sum())
    if 2 * count > new.height:
        flags = " ".join(f"--id {_quoted(name)}" for name in identity.key)
        raise InputError(
            f"Of {count_rows(changed):,} changed rows, most differ in most cells from the row that "
            f"had their {listed(identity.key)}, as if its values had been used again. Nothing was "
            f"learned. To let them replace the old rows, pass {flags}. To keep both, also give "
            "--id with a column that tells them apart."
        )


class EditFinder:
    """With no key, an edited row looks like a new one, and would be learned beside its old form."""

    def __init__(self, incoming: Incoming, identity: Identity, encoder: Encoder) -> None:
        self._incoming, self._identity, self._encoder = incoming, identity, encoder
        self._most = _most_rows(identity, encoder)

    def refuse_edits(
        self, extents: Sequence[Extent], judgement: Judgement, kept: KeptRows, n_learned: int
    ) -> None:
        incoming = self._incoming
        exports = [
            at
            for at, extent in enumerate(extents)
            if extent.how in ("whole", "window") and incoming.sizes[at]
        ]
        if self._identity.key or not (exports and judgement.count(rule.N_NEW)):
            return
        last = incoming.span(exports[-1])
        if n_learned > judgement.count(rule.N_KNOWN):
            overlaps = any(
                extents[at].how == "whole" and at in judgement.overlapping for at in exports
            )
            # Where only new rows came, a sample shows whether they are the old ones in disguise.
            older: Iterable[pl.DataFrame] = kept.recent() if overlaps else ()
            if not (overlaps and kept.index.is_complete):
                some = joined([kept.sample, kept.latest(self._most)])
                older = [some.unique(SERIAL, maintain_order=True)] if some.height else []
            gone = n_learned - judgement.count(rule.N_KNOWN)
            label = extents[exports[-1]].label
            self._compare(older, gone, slice(0, incoming.rows), label, overlaps)
        if exports[1:]:
            files = incoming.select(rule.VERDICTS, incoming.span(exports[-2]))
            overlaps = exports[-1] in judgement.overlapping
            gone = count_rows(files) - judgement.overlapping.get(exports[-1], 0)
            older = (file.read() for file in files)
            self._compare(older, gone, last, extents[exports[-1]].label, overlaps)

    def _compare(
        self, older: Iterable[pl.DataFrame], gone: int, within: slice, label: str, overlaps: bool
    ) -> None:
        """`gone` is about how many of all the older rows are not `within` the run's."""
        new = self._incoming.select([rule.NEW], within)
        came = _keyless(even_sample(new, self._most, 0))
        left: list[pl.DataFrame] = []
        stayed: list[pl.DataFrame] = []
        for rows in map(_keyless, older if came.height else ()):
            is_there = self._incoming.has_keys(rows[KEY].to_numpy(), within)
            left.append(rows.filter(~is_there))
            stayed.append(rows.filter(is_there).head(max(0, self._most - sum(map(len, stayed)))))
            if sum(map(len, left)) >= self._most:
                break
        if not (gone_rows := joined(left).head(self._most)).height:
            return
        ours = Side(all_cells(gone_rows, self._encoder), max(gone, gone_rows.height))
        theirs = Side(all_cells(came, self._encoder), count_rows(new))
        others = self._cells(joined(stayed), ours.cells)
        features = range(len(learned_names(self._encoder)) - len(self._encoder.label_columns))
        n_unused = len(self._identity.unused)
        if pairs := find_near_pairs(ours, theirs, others, features, n_unused, overlaps):
            raise self._error(pairs, label)

    def _cells(self, rows: pl.DataFrame, like: Array) -> Array:
        return all_cells(rows, self._encoder) if rows.height else np.empty_like(like[:0])

    def _error(self, pairs: NearPairs, label: str) -> InputError:
        names = [*learned_names(self._encoder), *self._identity.unused]
        differing, keys = ([names[at] for at in each] for each in (pairs.differing, pairs.keys))
        keys.sort(key=lambda name: name != self._encoder.schema["id"])
        ways = [f"If they are edits, pass --id {_quoted(keys[0]) if keys else 'COLUMN'}"]
        ways[0] += "." if keys else ", with a column that identifies a row."
        if set(differing) <= set(self._identity.unused):
            flags = " ".join(f"--ignore {_quoted(name)}" for name in differing[:8])
            ways.append(f"If they are the same rows, pass {flags}.")
            both = " ".join(f"--id {_quoted(name)}" for name in [*keys[:1], *differing[:8]])
            ways += [f"If they are new rows, pass {both}."] if keys else []
        ways.append("If the source always has every row that the model should, pass --mirror.")
        return InputError(
            f"{label} has {pairs.rows:,} row{'s' * (pairs.rows != 1)} that equal"
            f"{'s' * (pairs.rows == 1)} an earlier one except in {listed(differing)}, so new rows "
            f"cannot be told from changed ones. Nothing was learned. {' '.join(ways)}"
        )


def _keyless(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col(KEY) == pl.col(FORM)) if rows.height else rows


def _most_rows(identity: Identity, encoder: Encoder) -> int:
    width = len(learned_names(encoder)) + len(identity.unused)
    return int(np.clip(_MOST_CELLS // width, 100, _MOST_ROWS))


def _quoted(name: str) -> str:
    return name if name.replace("_", "").isalnum() else f'"{name}"'
