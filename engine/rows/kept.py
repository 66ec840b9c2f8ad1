"""Kept rows: the one bounded store of a model's typed rows.

It has them all up to a cap, and past that the recent ones. An even sample lies apart, so that a
small run reads little.
"""

from collections.abc import Iterable, Iterator, Sequence
from compression import zstd
from dataclasses import replace
from functools import cached_property
from math import inf, sqrt

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import StoreError
from ...core.threads import map_in_order
from ...models.encoders.base import Encoder
from ...sources.columns.hashes import add_cells
from ..position import KeptIndex
from .files import (
    KEY,
    SERIAL,
    RowFile,
    copied,
    count_rows,
    dense_bytes,
    joined,
    read_frame,
    split,
)
from .segments import Segment, Segments

# Small segments are merged up to this size.
_SEGMENT_BYTES = 4 << 20
_MOST_REMEMBERED = 16
# Once not all rows fit, the recent ones take this share of the cap.
_RECENT_SHARE = 0.25
_LEAST_OF_A_CLASS = 10
_COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: True,
}


def stage_rows(segments: Segments, rows: pl.DataFrame) -> Segment:
    """The first page has what finds a row, and the second all else."""
    segment = segments.stage(
        zstd.compress(dense_bytes(part), options=_COMPRESSION)
        for part in split(rows, (KEY, SERIAL))
    )
    return replace(segment, rows=rows.height, bytes=int(rows.estimated_size()))


def read_rows(segments: Segments, segment: Segment) -> pl.DataFrame:
    # A run comes back to its small segments several times.
    if (rows := segments.remembered.get(segment.id)) is None:
        rows = _read_pages(segments, segment, [0, 1])
        if segment.bytes <= _SEGMENT_BYTES and len(segments.remembered) < _MOST_REMEMBERED:
            segments.remembered[segment.id] = rows
    return rows


def _read_keys(segments: Segments, segment: Segment) -> pl.DataFrame:
    if segment.bytes > _SEGMENT_BYTES:
        return _read_pages(segments, segment, [0])
    return split(read_rows(segments, segment), (KEY, SERIAL))[0]


def _read_pages(segments: Segments, segment: Segment, numbers: list[int]) -> pl.DataFrame:
    try:
        parts = [read_frame(zstd.decompress(page)) for page in segments.read(segment, numbers)]
    except zstd.ZstdError as error:
        raise StoreError(f"Some stored rows are damaged ({error}). Restore a backup.") from None
    return pl.DataFrame([column for part in parts for column in part])


class KeptRows:
    """It never changes: each change gives another, whose new segments are staged."""

    def __init__(self, segments: Segments, index: KeptIndex, encoder: Encoder) -> None:
        self.segments, self.index, self._encoder = segments, index, encoder
        # H2O fits afresh each time, so it needs every row.
        self._cap = inf if encoder.settings.refits else encoder.settings.keep_rows_mb * 1e6

    def _with(self, index: KeptIndex, sampled: pl.DataFrame | None = None) -> KeptRows:
        changed = KeptRows(self.segments, index, self._encoder)
        if sampled is not None:
            changed._sampled = sampled
        return changed

    def _read(self, segment: Segment) -> pl.DataFrame:
        return read_rows(self.segments, segment)

    def recent(self) -> Iterator[pl.DataFrame]:
        """Oldest first."""
        return map_in_order(self._read, self.index.recent)

    def latest(self, count: int) -> pl.DataFrame:
        found: list[pl.DataFrame] = []
        for segment in reversed(self.index.recent):
            if sum(map(len, found)) < count:
                found.insert(0, self._read(segment).tail(count))
        rows = joined(found).tail(count)
        return rows.filter(pl.col(SERIAL) >= self.index.sample_start) if found else rows

    @cached_property
    def _sampled(self) -> pl.DataFrame:
        return joined(map(self._read, self.index.sample))

    @cached_property
    def sample(self) -> pl.DataFrame:
        """In the order of their draws."""
        return self._lowest(self._sampled, self._encoder.sample_rows, self.index.highest_draw)

    def draws(self, serials: Array) -> Array:
        """Between 0 and 1. They depend on a row's place alone, and not on how runs were split."""
        sums = np.zeros(len(serials), np.uint64)
        add_cells(serials.view(np.uint64)[:, None], self._encoder.settings.seed, sums)
        return sums * 2.0**-64

    def _lowest(self, rows: pl.DataFrame, most: int, highest: float) -> pl.DataFrame:
        """Those with the lowest draws, and the lowest few of each class, however rare."""
        if not rows.height:
            return rows
        draws = self.draws(rows[SERIAL].to_numpy())
        order = np.argsort(draws)
        is_kept = (np.arange(rows.height) < most) & (draws[order] <= highest)
        if (stratum := self._encoder.stratum) and not is_kept.all():
            turn = pl.int_range(pl.len()).over(stratum)
            is_kept |= (
                rows[[stratum]][order].select(turn < _LEAST_OF_A_CLASS).to_series().to_numpy()
            )
        return rows[order[is_kept]]

    def old_forms(self, leaving: Iterable[Array]) -> pl.DataFrame:
        """The kept rows among those that leave, which are given as keys and counts."""
        segments = (*self.index.recent, *self.index.sample)
        keys = [_read_keys(self.segments, segment) for segment in segments]
        if not keys:
            return pl.DataFrame()
        known = joined(keys).unique(SERIAL)
        found = joined(
            known.join(pl.DataFrame(some, [KEY, "count"], orient="row"), KEY) for some in leaving
        )
        if not found.height:
            return pl.DataFrame()
        serials = found.filter(pl.col(SERIAL).rank(descending=True).over(KEY) <= pl.col("count"))
        is_leaving = pl.col(SERIAL).is_in(serials[SERIAL].implode())
        having = [s for s, own in zip(segments, keys, strict=True) if len(own.filter(is_leaving))]
        rows = joined(each.filter(is_leaving) for each in map_in_order(self._read, having))
        return rows.unique(SERIAL).sort(SERIAL)

    def replaced(self, old: pl.DataFrame, changed: Sequence[RowFile]) -> KeptRows:
        """Without the old forms. A changed row takes its old form's place, if that was kept."""
        places = old.select(KEY, SERIAL) if old.height else _NO_PLACES
        new = joined(file.read().join(places, KEY) for file in changed)
        is_old = pl.col(SERIAL).is_in(places[SERIAL].implode())

        def rewritten(segment: Segment) -> Segment | None:
            own = _read_keys(self.segments, segment).filter(is_old)
            if not own.height:
                return segment
            theirs = new.join(own, SERIAL, "semi") if new.height else new
            rows = joined([self._read(segment).filter(~is_old), theirs])
            return stage_rows(self.segments, rows.sort(SERIAL)) if rows.height else None

        recent, sample = (
            tuple(filter(None, map_in_order(rewritten, tier)))
            for tier in (self.index.recent, self.index.sample)
        )
        index = replace(self.index, recent=recent, sample=sample)
        for file in changed if new.height < count_rows(changed) else ():
            rows = _numbered(file.read().join(places, KEY, "anti", maintain_order="left"), index)
            index = replace(index, next_serial=index.next_serial + rows.height)
            index = self._trimmed(index, self._appended(index.recent, rows), is_complete=False)
        return self._with(index)

    def added(self, files: Sequence[RowFile], total: int) -> KeptRows:
        """With new rows, after which the model has `total`."""
        index, size = self.index, self._encoder.sample_rows
        firsts = np.cumsum([index.next_serial, *(file.rows for file in files)]).tolist()
        later_bytes = np.cumsum([0, *(file.bytes for file in reversed(files))])[::-1]
        all_bytes = later_bytes[0] + sum(segment.bytes for segment in index.recent)
        is_complete = bool(index.is_complete and all_bytes <= self._cap)
        # So many draws lie below this that a shortfall would take eight standard deviations.
        enough = size + 8 * sqrt(size) + 64
        highest = min(1.0, enough / max(1, min(total, firsts[-1] - index.sample_start)))
        is_thin = index.is_complete and highest > 1.2 * index.highest_draw
        highest = highest if is_thin else min(highest, index.highest_draw)
        sampled = self._sampled
        if is_thin:  # many rows have left, and the sample can be drawn again
            since = pl.col(SERIAL) >= index.sample_start
            sampled = joined(
                self._lowest(r.filter(since), r.height, highest) for r in self.recent()
            )

        def read(at: int) -> tuple[pl.DataFrame, pl.DataFrame | Segment]:
            rows = _numbered(files[at].read(), replace(index, next_serial=firsts[at]))
            room = inf if is_complete else self._cap * _RECENT_SHARE - later_bytes[at + 1]
            last = rows.tail(int(np.clip(room / files[at].bytes, 0, 1) * rows.height))
            last = last if last.height else pl.DataFrame()
            is_large = last.estimated_size() > _SEGMENT_BYTES / 2
            return self._picks(rows, highest), stage_rows(self.segments, last) if is_large else last

        recent, picks = index.recent, []
        for picked, last in map_in_order(read, range(len(files))):
            picks.append(picked)
            recent = (*recent, last) if isinstance(last, Segment) else self._appended(recent, last)
        new = joined(picks)
        new, sampled = self._lowest(new, new.height, highest), joined([sampled, new])
        if is_thin or sampled.height > 1.5 * enough:
            sampled = self._lowest(sampled, sampled.height, highest)
            sample = self._appended((), sampled)
        else:
            sample = self._appended(index.sample, new)
        index = replace(index, next_serial=firsts[-1], sample=sample, highest_draw=highest)
        return self._with(self._trimmed(index, recent, is_complete), sampled)

    def _picks(self, rows: pl.DataFrame, highest: float) -> pl.DataFrame:
        """Those of one file's rows that may belong in the sample."""
        is_picked = self.draws(rows[SERIAL].to_numpy()) <= highest
        if (stratum := self._encoder.stratum) and not is_picked.all():
            classes = rows[stratum]
            so_far = [self._sampled[stratum]] if self._sampled.height else []
            counts = pl.concat([classes.filter(is_picked), *so_far]).value_counts(name="count")
            common = counts.filter(pl.col("count") >= _LEAST_OF_A_CLASS)[stratum]
            is_picked |= ~classes.is_in(common.implode()).fill_null(True).to_numpy()
        return copied(self._lowest(rows.filter(is_picked), rows.height, highest))

    def with_fresh_sample(self) -> KeptRows:
        """From now on, the sample is only of the rows still to come."""
        start = self.index.next_serial
        return self._with(
            replace(self.index, sample=(), sample_start=start, highest_draw=1.0, encoded=())
        )

    def _appended(self, segments: tuple[Segment, ...], rows: pl.DataFrame) -> tuple[Segment, ...]:
        """Merged by size, so that many small runs leave few segments."""
        if not rows.height:
            return segments
        older, newer, size = list(segments), [rows], rows.estimated_size()
        while older and older[-1].bytes <= min(2 * size, _SEGMENT_BYTES - size):
            size += older[-1].bytes
            newer.insert(0, self._read(older.pop()))
        return (*older, stage_rows(self.segments, joined(newer)))

    def _trimmed(
        self, index: KeptIndex, recent: tuple[Segment, ...], is_complete: bool
    ) -> KeptIndex:
        room = inf if is_complete else self._cap * _RECENT_SHARE
        later_bytes = np.cumsum([0, *(segment.bytes for segment in reversed(recent))])[::-1]
        kept = tuple(s for s, later in zip(recent, later_bytes[1:], strict=True) if later < room)
        return replace(index, recent=kept, is_complete=is_complete)


_NO_PLACES = pl.DataFrame(schema={KEY: pl.Int64, SERIAL: pl.Int64})


def _numbered(rows: pl.DataFrame, index: KeptIndex) -> pl.DataFrame:
    serials = np.arange(index.next_serial, index.next_serial + rows.height)
    return pl.DataFrame([*split(rows, [SERIAL])[1], pl.Series(SERIAL, serials)])
