"""A bounded sample of the rows that a model has learned."""

import io
from functools import cached_property

import numpy as np
import polars as pl

from ..core.array import Array
from ..core.types import State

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


def row_draws(seed: int, first: int, count: int) -> Array:
    """A random number for each row that depends only on its place in the stream (SplitMix64)."""
    draws: Array = np.arange(first + 1, first + count + 1, dtype=np.uint64) + np.uint64(seed << 32)
    draws *= np.uint64(0x9E3779B97F4A7C15)
    draws = (draws ^ (draws >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    draws = (draws ^ (draws >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    draws ^= draws >> np.uint64(31)
    return draws


class Sample:
    """An even sample of all rows, and the latest rows. It is the same however runs were split."""

    def __init__(self, seed: int, state: State | None) -> None:
        self._seed = seed
        self._stored = state
        self.rows_seen: int = state["rows_seen"] if state else 0

    @cached_property
    def _drawn(self) -> pl.DataFrame:
        return array_to_frame(self._stored["even"]) if self._stored else pl.DataFrame()

    @cached_property
    def latest(self) -> pl.DataFrame:
        return array_to_frame(self._stored["latest"]) if self._stored else pl.DataFrame()

    @property
    def even(self) -> pl.DataFrame:
        """In random order."""
        return self._drawn.drop(_DRAW, strict=False)

    def add(
        self, batch: pl.DataFrame, even: int, latest: int, groups: tuple[str, int] | None = None
    ) -> None:
        """Offer rows, keeping at most `even` and `latest` of them.

        `groups` names a column, and how many rows to keep of each of its values, however rare.
        """

        def lowest(frame: pl.DataFrame, draws: Array, bar: int) -> Array:
            """The rows to keep, lowest draw first."""
            rows = np.flatnonzero(draws <= bar)
            rows = rows[np.argsort(draws[rows])[:even]]
            if groups:
                keyed = pl.DataFrame({"group": frame[groups[0]], "draw": draws}).with_row_index()
                least = keyed.group_by("group").agg(pl.col("index").bottom_k_by("draw", groups[1]))
                rows = np.union1d(rows, least["index"].explode(empty_as_null=False).to_numpy())
                rows = rows[np.argsort(draws[rows])]
            return rows

        draws = row_draws(self._seed, self.rows_seen, batch.height)
        self.rows_seen += batch.height
        bar = self._drawn[_DRAW][even - 1] if self._drawn.height >= even else 2**64 - 1
        if len(rows := lowest(batch, draws, bar)):
            drawn = batch[rows].with_columns(pl.Series(_DRAW, draws[rows]))
            joined = _joined(self._drawn, array_to_frame(frame_to_array(drawn)))
            self._drawn = joined[lowest(joined, joined[_DRAW].to_numpy(), bar)]
        self.latest = (batch if batch.height >= latest else _joined(self.latest, batch)).tail(
            latest
        )

    def to_state(self) -> State:
        even, latest = frame_to_array(self._drawn), frame_to_array(self.latest)
        return {"rows_seen": self.rows_seen, "even": even, "latest": latest}


def _joined(older: pl.DataFrame, newer: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([older, newer], how="diagonal_relaxed") if older.height else newer
