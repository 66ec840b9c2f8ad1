"""A bounded sample of the rows that a model has learned."""

import io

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
        self.rows_seen: int = state["rows_seen"] if state else 0
        self._packed: dict[str, Array] = state["parts"] if state else {}

    @property
    def even(self) -> pl.DataFrame:
        return array_to_frame(self._packed["even"]).drop(_DRAW)

    @property
    def latest(self) -> pl.DataFrame:
        return array_to_frame(self._packed["latest"])

    def add(self, batch: pl.DataFrame, even: int, latest: int) -> None:
        """Offer rows, keeping at most `even` and `latest` of them."""
        draws = row_draws(self._seed, self.rows_seen, batch.height)
        self.rows_seen += batch.height
        lowest = np.argpartition(draws, even)[:even] if batch.height > even else slice(None)
        drawn = batch[lowest].with_columns(pl.Series(_DRAW, draws[lowest]))
        self._packed["even"] = frame_to_array(self._joined("even", drawn).sort(_DRAW).head(even))
        newest = batch if batch.height >= latest else self._joined("latest", batch)
        self._packed["latest"] = frame_to_array(newest.tail(latest))

    def _joined(self, part: str, rows: pl.DataFrame) -> pl.DataFrame:
        if part not in self._packed:
            return rows
        return pl.concat([array_to_frame(self._packed[part]), rows], how="diagonal_relaxed")

    def to_state(self) -> State:
        return {"rows_seen": self.rows_seen, "parts": self._packed}
