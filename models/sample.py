"""A bounded sample of the rows that a model has learned."""

import io
from functools import cached_property, partial

import numpy as np
import polars as pl

from ..core.array import Array
from ..core.types import State
from ..core.workers import Workers
from ..learners.hashing import row_draws
from .batches import Batches

_DRAW = "sample draw"


def frame_to_array(frame: pl.DataFrame) -> Array:
    """Arrow IPC bytes. They hold only these rows, where a frame holds on to its source."""
    buffer = io.BytesIO()
    frame.write_ipc(buffer, compat_level=pl.CompatLevel.oldest())
    return np.frombuffer(buffer.getvalue(), np.uint8)


def array_to_frame(array: Array) -> pl.DataFrame:
    return pl.read_ipc(array.tobytes())


def sample_rows(row_bytes: float) -> int:
    """How many rows to keep: 6 MB of them, but 2,000 to 20,000 if that fits in 24 MB."""
    return int(max(50, min(np.clip(6e6 / row_bytes, 2000, 20_000), 24e6 / row_bytes)))


class Sample:
    """An even sample of rows. It is the same however runs were split.

    Each row draws a number, and the lowest draws stay.
    """

    def __init__(self, seed: int, state: State | None) -> None:
        self._seed = seed
        self._stored = state
        self.rows_seen: int = state["rows_seen"] if state else 0
        self._waiting: list[pl.DataFrame] = []
        self._size = 0
        self._groups: tuple[str, int] | None = None

    @cached_property
    def _drawn(self) -> pl.DataFrame:
        return array_to_frame(self._stored["rows"]) if self._stored else pl.DataFrame()

    @property
    def rows(self) -> pl.DataFrame:
        """In random order."""
        self._settle()
        return self._drawn.drop(_DRAW, strict=False)

    def add(self, batch: pl.DataFrame, size: int, groups: tuple[str, int] | None = None) -> None:
        """Offer rows, keeping about `size` of them.

        `groups` names a column, and how many rows to keep of each of its values, however rare.
        """
        self._size, self._groups = size, groups
        draws = pl.Series(_DRAW, row_draws(self._seed, self.rows_seen, batch.height))
        self.rows_seen += batch.height
        if (kept := self._lowest(batch.with_columns(draws))).height:
            self._waiting.append(array_to_frame(frame_to_array(kept)))
        if sum(map(len, self._waiting)) >= size:
            self._settle()

    def add_parts(self, parts: list[Batches], size: int, workers: Workers) -> None:
        """Like `add` for all their rows. Only those that are likely to stay leave the workers."""
        self._size, rows = size, sum(part.rows for part in parts)
        # So many draws lie below this that a shortfall would take eight standard deviations.
        enough = int(min(2**64 - 1, 2**64 * (size + 8 * size**0.5 + 64) / rows))
        work = partial(_low_draws, self._seed, self.rows_seen, min(enough, self._highest_draw()))
        self._waiting += filter(len, map(array_to_frame, workers.map(work, parts)))
        self.rows_seen += rows
        self._settle()

    def _highest_draw(self) -> int:
        is_full = self._drawn.height >= self._size
        return int(self._drawn[_DRAW][self._size - 1]) if is_full else 2**64 - 1

    def forget(self) -> None:
        """From now on, sample only the rows still to come."""
        self._drawn, self._waiting = pl.DataFrame(), []

    def _settle(self) -> None:
        if self._waiting:
            self._drawn, self._waiting = self._lowest(_joined([self._drawn, *self._waiting])), []

    def _lowest(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those rows that may belong in the sample, lowest draw first."""
        draws = rows[_DRAW].to_numpy()
        kept = np.flatnonzero(draws <= self._highest_draw())
        kept = kept[np.argsort(draws[kept])[: self._size]]
        if self._groups:
            column, least = self._groups
            counts = rows[column].gather(kept).alias("value").value_counts()
            common = counts["value"].filter(counts["count"] >= least).implode()
            rare = rows.select(value=column, draw=_DRAW).with_row_index()
            rare = rare.filter(~pl.col("value").is_in(common))
            extra = rare.filter(pl.col("draw").rank().over("value") <= least)["index"].to_numpy()
            kept = np.union1d(kept, extra)
            kept = kept[np.argsort(draws[kept])]
        return rows[kept]

    def to_state(self) -> State:
        self._settle()
        return {"rows_seen": self.rows_seen, "rows": frame_to_array(self._drawn)}


def _low_draws(seed: int, rows_seen: int, highest: int, part: Batches) -> Array:
    found, start = [], rows_seen + part.first_row
    for batch in part:
        draws = row_draws(seed, start, batch.height)
        kept = np.flatnonzero(draws <= highest)
        found.append(batch[kept].with_columns(pl.Series(_DRAW, draws[kept])))
        start += batch.height
    return frame_to_array(pl.concat(found, how="diagonal_relaxed"))


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([frame for frame in frames if frame.height], how="diagonal_relaxed")
