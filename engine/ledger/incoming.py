"""A run's rows on their way to the ledger: their hashes by ranges of keys, and their verdicts."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.jit import kernel
from ...core.threads import map_in_order
from ..rows.files import FORM as FORM_COLUMN
from ..rows.files import KEY as KEY_COLUMN
from ..rows.files import RowFile, write_rows
from .entries import KEY
from .ledger import BUCKET_BITS, BUCKETS, KeyRange
from .rule import RANK, ROW


class Share(NamedTuple):
    """The rows that one extent has in one file. The digest is the same in any order."""

    extent: int
    rows: int
    digest: int


class Filed(NamedTuple):
    """Beside the file lie its hashes in buckets, which start at `bounds`."""

    file: RowFile
    bounds: Array
    width: int
    shares: list[Share]


def file_rows(
    rows: pl.DataFrame, extents: Array, folder: str | Path, ranks: Array | None = None
) -> Filed:
    """`extents` gives each row's, and `ranks` the order of their cursors."""
    file = write_rows(rows, folder)
    keys, forms = (rows[name].to_numpy() for name in (KEY_COLUMN, FORM_COLUMN))
    columns = [keys, forms, np.arange(len(keys)), *([] if ranks is None else [ranks])]
    hashes, bounds = _into_buckets(np.column_stack(columns))
    hashes.tofile(f"{file.path}.keys")
    starts = np.flatnonzero(np.diff(extents, prepend=-1))
    digests = np.add.reduceat((keys | 1) * forms, starts) if len(starts) else starts
    counts = np.diff(starts, append=len(keys))
    shares = map(Share, extents[starts].tolist(), counts.tolist(), digests.tolist(), strict=True)
    return Filed(file, bounds.astype(np.int32), len(columns), list(shares))


class Incoming:
    """Rows are numbered through all the files. Arrays with a place for each row lie on disk."""

    def __init__(self, filed: Sequence[Filed], n_extents: int, folder: str | Path) -> None:
        self.filed, self._folder = filed, folder
        self.starts = np.cumsum([0, *(each.file.rows for each in filed)]).tolist()
        self.rows: int = self.starts[-1]
        self.sizes, self.digests = [0] * n_extents, [0] * n_extents
        for share in (share for each in filed for share in each.shares):
            self.sizes[share.extent] += share.rows
            self.digests[share.extent] += share.digest
        self.extent_starts: list[int] = np.cumsum([0, *self.sizes]).tolist()
        self.has_ranks = any(each.width > RANK for each in filed)
        self.verdicts = self.new_marks()
        # Thousands of small extents may share one file.
        self._keys_of = lru_cache(2)(lambda file: file.hashes()[KEY_COLUMN].to_numpy())

    def new_marks(self) -> Array:
        path = Path(self._folder, f"marks-{uuid4().hex}")
        with path.open("wb") as file:
            # Written out, since a mapped file that finds the disk full kills the process.
            for start in range(0, self.rows + 1, 1 << 20):
                file.write(bytes(min(1 << 20, self.rows + 1 - start)))
        return np.asarray(np.memmap(path, np.uint8, "r+"))[: self.rows]

    def span(self, extent: int) -> slice:
        return slice(*self.extent_starts[extent : extent + 2])

    def in_range(self, span: KeyRange) -> Array:
        """The hashes, in the order of key and number."""
        sizes = [int(each.bounds[span.stop] - each.bounds[span.start]) for each in self.filed]
        width = RANK + self.has_ranks
        found, at = np.empty((sum(sizes), width), np.int64), 0
        for each, start, size in zip(self.filed, self.starts, sizes, strict=False):
            if size:
                with open(f"{each.file.path}.keys", "rb", buffering=0) as file:
                    file.seek(8 * width * int(each.bounds[span.start]))
                    file.readinto(found[at : at + size].data)
                found[at : at + size, ROW] += start
                at += size
        return _sorted(found, span.lowest, (span.highest - span.lowest).bit_length())

    def keys(self, within: slice) -> Iterator[Array]:
        """In the order of the rows, a file at a time."""
        return (self._keys_of(file)[own] for file, own in self._files(within))

    def has_keys(self, keys: Array, within: slice | None = None) -> Array:
        """Which of these keys some row has, of all or of those numbered so."""
        order = np.argsort(keys)
        ordered, found = keys[order], np.zeros(len(keys), bool)
        for theirs in map(np.sort, self.keys(within or slice(0, self.rows))) if len(keys) else ():
            at = np.searchsorted(ordered, theirs).clip(max=len(keys) - 1)
            found[at[ordered[at] == theirs]] = True
        # A key that is there several times was found at its first place.
        return found[np.searchsorted(ordered, keys)]

    def select(self, verdicts: Collection[int], within: slice | None = None) -> list[RowFile]:
        """The rows that have one of these verdicts."""
        is_wanted = np.isin(np.arange(256), list(verdicts))
        starts = {each.file: start for each, start in zip(self.filed, self.starts, strict=False)}

        jobs = list(self._files(within or slice(0, self.rows)))

        def chosen(job: tuple[RowFile, slice]) -> RowFile | None:
            file, own = job
            mask = is_wanted[self.verdicts[starts[file] :][own]]
            if not mask.any():
                return None
            if len(mask) == file.rows and mask.all():
                return file
            return write_rows(file.read()[own].filter(mask), self._folder)

        return list(filter(None, map_in_order(chosen, jobs)))

    def _files(self, within: slice) -> Iterator[tuple[RowFile, slice]]:
        for each, start in zip(self.filed, self.starts, strict=False):
            own = slice(max(0, within.start - start), min(each.file.rows, within.stop - start))
            if own.start < own.stop:
                yield each.file, own


@kernel
def _by_top_bits(rows: Array, lowest: int, shift: int, count: int) -> tuple[Array, Array]:
    """A counting sort, which keeps the order of rows that share a place."""
    bounds = np.zeros(count + 2, np.int64)
    for row in range(len(rows)):
        bounds[np.int64(np.uint64(rows[row, KEY] - lowest) >> np.uint64(shift)) + 2] += 1
    bounds = np.cumsum(bounds)
    placed = np.empty_like(rows)
    for row in range(len(rows)):
        place = np.int64(np.uint64(rows[row, KEY] - lowest) >> np.uint64(shift)) + 1
        for field in range(rows.shape[1]):
            placed[bounds[place], field] = rows[row, field]
        bounds[place] += 1
    return placed, bounds[:-1]


def _into_buckets(rows: Array) -> tuple[Array, Array]:
    return _by_top_bits(rows, KeyRange(0, BUCKETS).lowest, 64 - BUCKET_BITS, BUCKETS)


@kernel
def _sorted(rows: Array, lowest: int, bits: int) -> Array:
    """Hashes are spread evenly, so their top bits leave little for an insertion sort to do."""
    used = 1
    while 1 << used < 2 * len(rows):
        used += 1
    rows = _by_top_bits(rows, lowest, bits - used, 1 << used)[0]
    for row in range(1, len(rows)):
        at = row
        while at and rows[at - 1, KEY] > rows[at, KEY]:
            for field in range(rows.shape[1]):
                rows[at - 1, field], rows[at, field] = rows[at, field], rows[at - 1, field]
            at -= 1
    return rows
