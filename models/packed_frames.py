"""Data frames as arrays, which a state can hold."""

import io

import numpy as np
import polars as pl

from ..core.array import Array


def frame_to_array(frame: pl.DataFrame) -> Array:
    """Arrow IPC bytes. They hold only these rows, where a frame holds on to its source."""
    buffer = io.BytesIO()
    frame.write_ipc(buffer, compat_level=pl.CompatLevel.oldest())
    return np.frombuffer(buffer.getvalue(), np.uint8)


def array_to_frame(array: Array) -> pl.DataFrame:
    return pl.read_ipc(array.tobytes())
