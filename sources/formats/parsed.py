"""What each format's parser returns."""

from typing import NamedTuple

import polars as pl

from ...core.array import Array

POLARS_TYPES: dict[str, type[pl.DataType]] = {
    "number": pl.Float64,
    "text": pl.String,
    "flag": pl.Boolean,
}
NOT_UTF8 = "the row is not valid UTF-8; if the file has another encoding, pass --encoding"


class Parsed(NamedTuple):
    """The wanted columns, each row's line within the block, and why some rows are unusable."""

    frame: pl.DataFrame
    lines: Array
    problems: dict[int, str]
