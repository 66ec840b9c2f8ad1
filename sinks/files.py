"""A file of scores. Each change writes it anew: the rows that stay, and then the new ones."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from csv import reader as split_csv
from itertools import chain
from pathlib import Path

import polars as pl
import xxhash

from ..core.errors import InputError
from ..core.paths import exists, explaining, need_writable_folder
from ..core.types import Json
from .base import Change, Sink
from .formats import as_before_csv, format_of, write_tables

_BLOCK_BYTES = 8 << 20
_BLOCK_CELLS = 500_000


class FileSink(Sink):
    """It knows its file by a hash of the bytes."""

    def __init__(self, path: Path) -> None:
        self.label, self._path, self._format = str(path), path, format_of(path)
        if path.is_symlink() and path.resolve().suffix == path.suffix:
            self._path = path.resolve()

    def is_intact(self, receipt: Json, ids: Sequence[str] | None = None) -> bool:
        return self._own_digest(receipt, ids) is not None

    def _own_digest(self, receipt: Json, ids: Sequence[str] | None) -> str | None:
        with explaining(f"write {self.label}", "choose another output"):
            need_writable_folder(self._path.parent)
            if not exists(self._path):
                return None
            digest = _digest(self._path) if self._path.is_file() else None
        if digest not in receipt.get("digests", []):
            raise InputError(
                f"{self.label} was not made by this pipeline, or was changed since, so it was left "
                "as it is. Move it away, or choose another output."
            )
        if ids is not None and list(ids) != receipt["ids"]:
            raise InputError(
                f"{self.label} has a row for each {', '.join(receipt['ids']) or 'source row'}, and "
                "the id is now another. Move it away, or choose another output."
            )
        return digest

    def write(self, change: Change, receipt: Json, announce: Callable[[Json], None]) -> Json:
        before, ids = self._own_digest(receipt, change.ids), list(change.ids)
        written: list[str] = []
        heights: list[int] = []

        def counted(block: pl.DataFrame) -> pl.DataFrame:
            heights.append(block.height)
            return block

        def when_finished(part: Path) -> None:
            self._own_digest(receipt, ids)  # someone may have put a file there meanwhile
            written.append(_digest(part))
            announce({"digests": [*filter(None, [before]), *written], "ids": ids})

        empty = self._in_format(pl.DataFrame(schema=change.schema))
        old = self._staying(change, empty.schema) if before and ids else ()
        with explaining(f"write {self.label}", "choose another output"):
            self._path.parent.mkdir(parents=True, exist_ok=True)
        blocks = chain([empty], old, map(self._in_format, change.blocks))
        write_tables(map(counted, blocks), self._path, when_finished)
        return {"digests": written, "ids": ids, "rows": sum(heights)}

    def _in_format(self, block: pl.DataFrame) -> pl.DataFrame:
        """A text file's times are ISO text, which need not be parsed to be copied."""
        if self._format == ".parquet":
            return block
        return block.with_columns(pl.selectors.temporal().dt.to_string("iso:strict"))

    def _staying(self, change: Change, schema: pl.Schema) -> Iterator[pl.DataFrame]:
        read = {".csv": _read_csv, ".parquet": _read_parquet}.get(self._format, _read_json_lines)
        for block in read(self._path, schema):
            for goes in filter(None, [change.is_replaced, change.has_left]):
                block = block.filter(~goes(block[list(change.ids)]))
            yield block.select(_conformed(block, name, dtype) for name, dtype in schema.items())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _conformed(block: pl.DataFrame, name: str, dtype: pl.DataType) -> pl.Series:
    if name not in block.columns:
        return pl.repeat(None, block.height, dtype=dtype, eager=True).alias(name)
    cells = block[name]
    if dtype == pl.Boolean and cells.dtype == pl.String:
        return cells == "true"
    return cells.cast(dtype, strict=False)


def _read_csv(path: Path, schema: pl.Schema) -> Iterator[pl.DataFrame]:
    import pyarrow as pa
    from pyarrow import csv

    with path.open(encoding="utf-8", newline="") as file:
        names = next(split_csv(file))
    as_text = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    reading = csv.ReadOptions(block_size=_BLOCK_BYTES, use_threads=False)
    with csv.open_csv(path, reading, csv.ParseOptions(newlines_in_values=True), as_text) as batches:
        for batch in batches:
            block = pl.DataFrame(batch)
            block.columns = as_before_csv(pl.Series(block.columns)).to_list()
            texts = [name for name in block.columns if schema.get(name) == pl.String]
            yield block.with_columns(as_before_csv(block[name]) for name in texts)


def _read_json_lines(path: Path, schema: pl.Schema) -> Iterator[pl.DataFrame]:
    with path.open("rb") as file:
        while lines := file.readlines(_BLOCK_BYTES):
            yield pl.read_ndjson(b"".join(lines), schema=schema)


def _read_parquet(path: Path, schema: pl.Schema) -> Iterator[pl.DataFrame]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, pre_buffer=False) as parquet:
        yield from map(pl.DataFrame, parquet.iter_batches(max(1, _BLOCK_CELLS // len(schema))))
