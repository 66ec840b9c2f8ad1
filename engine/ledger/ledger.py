"""The ledger as sorted segments that are merged by size. It is read a range of keys at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np

from ...core.array import Array
from ..rows.segments import Segment, Segments
from .entries import (
    FORM,
    KEY,
    NO_ENTRIES,
    NO_FORM,
    overlay,
    pack_pages,
    unpack_pages,
    with_keys,
)

# Keys fall into buckets by their top bits.
BUCKET_BITS = 10
BUCKETS = 1 << BUCKET_BITS
_ROWS_PER_RANGE = 100_000
_PAGES_AT_ONCE = 500


class KeyRange(NamedTuple):
    """From one bucket up to another."""

    start: int
    stop: int

    @property
    def lowest(self) -> int:
        return self.start - BUCKETS // 2 << 64 - BUCKET_BITS

    @property
    def highest(self) -> int:
        return (self.stop - BUCKETS // 2 << 64 - BUCKET_BITS) - 1

    def within(self, keys: Array) -> slice:
        """Of keys that are in order."""
        return slice(
            np.searchsorted(keys, self.lowest), np.searchsorted(keys, self.highest, "right")
        )


def key_ranges(rows: int) -> list[KeyRange]:
    """All keys, in ranges that each have few enough of so many rows to hold in memory."""
    count = min(BUCKETS, 1 + rows // _ROWS_PER_RANGE)
    return [KeyRange(*ends) for ends in pairwise(BUCKETS * at // count for at in range(count + 1))]


class Ledger:
    """A segment's last page lists the first key of each other page."""

    def __init__(self, segments: Segments, parts: Sequence[Segment]) -> None:
        self.segments, self.parts = segments, tuple(parts)
        self._first_keys: dict[str, Array] = {}

    @property
    def size(self) -> int:
        return sum(part.rows for part in self.parts)

    def entries(self, span: KeyRange, keys: Array | None = None) -> Array:
        """All in the range, or only those of some keys, which are in order."""
        found = self.with_erased(span, keys)
        is_erased = found[:, FORM] == NO_FORM
        return found[~is_erased] if is_erased.any() else found

    def with_erased(self, span: KeyRange, keys: Array | None = None) -> Array:
        found = [self._read(part, span, keys) for part in self.parts]
        return reduce(overlay, found) if found else NO_ENTRIES

    def _read(self, part: Segment, span: KeyRange, keys: Array | None) -> Array:
        if part.id not in self._first_keys:
            (index,) = self.segments.read(part, [part.pages - 1])
            self._first_keys[part.id] = np.frombuffer(index, "<i8")
        firsts = self._first_keys[part.id]
        if keys is None:
            inside = span.within(firsts)
            pages = np.arange(max(0, inside.start - 1), inside.stop)
        else:
            pages = np.flatnonzero(np.diff(np.searchsorted(keys, firsts), append=len(keys)))
        found = [NO_ENTRIES]
        for numbers in batched(pages.tolist(), _PAGES_AT_ONCE, strict=False):
            entries = unpack_pages(self.segments.read(part, numbers))
            found.append(
                entries[span.within(entries[:, KEY])] if keys is None else with_keys(entries, keys)
            )
        return np.concatenate(found)

    def updated(self, changes: Iterable[Array]) -> Ledger:
        """`changes` has, in the order of keys, all the entries of each key that it names."""
        return self.updated_by_pages((len(each), pack_pages(each)) for each in changes)

    def updated_by_pages(
        self, changes: Iterable[tuple[int, Iterable[tuple[int, bytes]]]]
    ) -> Ledger:
        """`updated`, for entries that are counted and packed already."""
        older, newest = list(self.parts), [self._stage(changes)]
        if not newest[0].rows:
            return self
        while older and older[-1].rows <= 2 * sum(part.rows for part in newest):
            newest.insert(0, older.pop())
        if newest[1:]:
            merging = Ledger(self.segments, newest)
            read = merging.with_erased if older else merging.entries
            merged = map(read, key_ranges(merging.size))
            newest = [self._stage((len(each), pack_pages(each)) for each in merged)]
        return Ledger(self.segments, [part for part in older + newest if part.rows])

    def _stage(self, changes: Iterable[tuple[int, Iterable[tuple[int, bytes]]]]) -> Segment:
        sizes, first_keys = [], []

        def pages() -> Iterator[bytes]:
            for size, packed in changes:
                sizes.append(size)
                for key, page in packed:
                    first_keys.append(key)
                    yield page
            yield np.array(first_keys, "<i8").tobytes()

        segment = self.segments.stage(pages())
        return replace(segment, rows=sum(sizes))
