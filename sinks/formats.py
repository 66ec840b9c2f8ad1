"""Tables of any length, written as CSV, JSON Lines or Parquet."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from ..core.errors import InputError
from ..core.paths import exists, explaining

# A spreadsheet takes text that starts like this for a formula, unless it is just a number.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_PLAIN_NUMBER = r"^[-+]?\d+(\.\d+)?$"


def write_tables(
    blocks: Iterable[pl.DataFrame],
    output: Path | None,
    when_finished: Callable[[Path], None] | None = None,
) -> None:
    """With no file, CSV on standard output."""
    if output is None:
        with explaining("write to standard output", "name a file with --output"):
            _write_csv(_alike(blocks), sys.stdout.buffer)
        return
    write = _WRITERS[format_of(output)]
    with written_whole(output, when_finished) as file:
        write(_alike(blocks), file)


def format_of(output: Path) -> str:
    if (ending := output.suffix.lower()) not in _WRITERS:
        raise InputError(
            f"Cannot tell the format of {output}. End it in {', '.join(_WRITERS)}, or name a "
            "database, as in sqlite:///scores.db."
        )
    return ending


@contextmanager
def written_whole(
    output: Path, when_finished: Callable[[Path], None] | None = None
) -> Iterator[IO[bytes]]:
    """A file that appears only once all of it is written. `when_finished` sees it just before."""
    with explaining(f"write {output}", "choose another --output"):
        if exists(output) and not output.is_file():  # a device or a pipe is not to be replaced
            with output.open("wb") as file:
                yield file
            return
        part = output.with_name(f".{output.name}.part")
        try:
            with part.open("wb") as file:
                if output.exists():  # who may read it stays as its owner set it
                    shutil.copymode(output, part)
                yield file
                file.flush()
                os.fsync(file.fileno())
            if when_finished:
                when_finished(part)
            part.replace(output)
        finally:
            part.unlink(missing_ok=True)


def _alike(blocks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each block with the columns of the first; a later file may lack the id column."""
    first = None
    for block in blocks:
        first = block.clear() if first is None else first
        yield pl.concat([first, block], how="diagonal_relaxed")[first.columns]


def _write_csv(blocks: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    for number, block in enumerate(blocks):
        safe = block.with_columns(_defused(c) for c in block.get_columns() if c.dtype == pl.String)
        safe.columns = _defused(pl.Series(block.columns)).to_list()
        file.write(safe.write_csv(include_header=not number).encode())


def _is_risky(text: pl.Series) -> pl.Series:
    return text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)


def _defused(text: pl.Series) -> pl.Series:
    risky = _is_risky(text)
    return ("'" + text).zip_with(risky, text).alias(text.name) if risky.any() else text


def as_before_csv(text: pl.Series) -> pl.Series:
    """Text from a CSV file of ours, without the marks that kept it from being formulas."""
    bare = text.str.strip_prefix("'")
    return bare.zip_with(_is_risky(bare).fill_null(False), text)


def _write_json_lines(blocks: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    for block in blocks:
        file.write(block.write_ndjson().encode())


def _write_parquet(blocks: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    tables = (block.to_arrow() for block in blocks)
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


_WRITERS = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".parquet": _write_parquet,
}
