"""Pieces as typed chunks: the one way in which rows enter Headrace."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import polars as pl
import xxhash

from ..core.array import Array
from ..core.errors import SourceUnavailableError
from ..core.types import Json
from .columns.column import Column, match_columns
from .columns.decimals import settle_decimal
from .columns.values import convert
from .delivery import Piece
from .formats.parse_csv import parse_csv
from .formats.parse_json import event_data, parse_json
from .formats.parse_wide import parse_wide
from .formats.parsed import POLARS_TYPES, Parsed
from .limits import BLOCK_BYTES, MAX_MAGNITUDE


@dataclass(frozen=True)
class Chunk:
    """Rows in order, the bad ones among them. Numbers are finite or null."""

    frame: pl.DataFrame
    problems: dict[int, str]
    lines: Array
    pieces: Sequence[Piece]
    decimal: str = "point"
    # The number columns, where there were too many to go in the frame.
    matrix: Array | None = None

    def numbers(self, names: list[str]) -> Array:
        """Of all the number columns, in the order that they were asked for. NaN is an empty cell."""
        if self.matrix is not None:
            return self.matrix
        return self.frame[names].to_numpy() if names else np.empty((self.frame.height, 0))

    @property
    def file(self) -> str:
        return self.pieces[0].file if self.pieces else "The data"

    def good(self) -> Array:
        mask = np.ones(self.frame.height, bool)
        mask[list(self.problems)] = False
        return mask

    def piece_of(self, rows: Array) -> Array:
        """For each of these rows, the place of its piece in `pieces`."""
        ends = np.cumsum([piece.lines for piece in self.pieces])
        return np.searchsorted(ends[:-1], self.lines[rows], "right")

    def places(self, rows: Sequence[int]) -> list[tuple[str, int]]:
        """The file and line of each of these rows."""
        firsts = [0, *accumulate(piece.lines for piece in self.pieces)]
        return [
            (self.pieces[at].file, self.pieces[at].first_line + int(self.lines[row]) - firsts[at])
            for row, at in zip(rows, self.piece_of(np.array(rows, int)).tolist(), strict=True)
        ]

    def rejects(self) -> list[Json]:
        """The file, line and reason of each bad row."""
        rows = sorted(self.problems)
        return [
            {"file": file, "line": line, "reason": self.problems[row]}
            for row, (file, line) in zip(rows, self.places(rows), strict=True)
        ]


def group_pieces(
    pieces: Iterable[Piece], decimals: Json | None = None, most_bytes: float = BLOCK_BYTES
) -> Iterator[list[Piece]]:
    """Runs of small pieces that are laid out alike, so that many files cost one parse.

    `decimals` gives, by separator, the mark of a file that does not show its own.
    """
    group: list[Piece] = []
    size = 0
    for piece in pieces:
        if not piece.layout.decimal and (mark := (decimals or {}).get(piece.layout.separator)):
            piece = replace(piece, layout=replace(piece.layout, decimal=mark))
        joins = group and piece.layout == group[0].layout and piece.layout.format != "arrow"
        if group and not (joins and size + piece.size <= min(most_bytes, BLOCK_BYTES)):
            yield group
            group, size = [], 0
        group.append(piece)
        size += piece.size
    if group:
        yield group


def read_chunk(pieces: Sequence[Piece], columns: Sequence[Column]) -> Chunk:
    """Read one group from `group_pieces`."""
    layout, file = pieces[0].layout, pieces[0].file
    lines = sum(piece.lines for piece in pieces)
    if layout.format == "arrow":
        parsed = pick_columns(pl.read_ipc(Path(pieces[0].path).read_bytes()), columns, file)
    else:
        block = b"".join(map(_read_bytes, pieces))
        if layout.format == "csv" and (wide := parse_wide(block, layout, columns, file)):
            others = [column for column in columns if column.type != "number"]
            return replace(
                typed_chunk(wide[0], others, pieces, layout.decimal or "point"), matrix=wide[1]
            )
        if layout.format == "csv":
            parsed = parse_csv(block, lines, layout, columns, file)
        elif layout.format == "lines":
            text = block.decode(errors="replace").replace("\r\n", "\n").split("\n")[:-1]
            parsed = pick_columns(pl.DataFrame({"text": text}), columns, file)
        else:
            block = event_data(block) if layout.format == "sse" else block
            parsed = parse_json(block, lines, layout, columns, file)
    numbers = {column.name for column in columns if column.type == "number"}
    decimal = layout.decimal or settle_decimal(
        (cells for cells in parsed.frame.iter_columns() if cells.name in numbers),
        layout.separator,
        file,
    )
    return typed_chunk(parsed, columns, pieces, decimal)


def pick_columns(frame: pl.DataFrame, columns: Sequence[Column], file: str) -> Parsed:
    places = match_columns(columns, names := frame.columns, file)
    picked = frame[[names[place] for place in places.values()]]
    picked.columns = list(places)
    return Parsed(picked, np.arange(frame.height), {})


def typed_chunk(
    parsed: Parsed, columns: Sequence[Column], pieces: Sequence[Piece], decimal: str
) -> Chunk:
    frame, lines, problems = parsed
    frame, dtypes = frame.clone(), frame.dtypes
    places = {name: place for place, name in enumerate(frame.columns)}
    for column in columns:
        place = places.get(column.name)
        if place is not None and not _is_clean(frame, column, dtypes[place]):
            values, found = convert(frame.to_series(place), column, decimal)
            frame.replace_column(place, values.alias(column.name))
            problems = found | problems
    return Chunk(frame, problems, lines, pieces, decimal)


def _is_clean(frame: pl.DataFrame, column: Column, dtype: pl.DataType) -> bool:
    if column.type != "number":
        return dtype == POLARS_TYPES[column.type] and not column.digits
    # NaN or infinity anywhere shows in the sum.
    return dtype.is_integer() or (
        dtype.is_float() and abs(float(frame.get_column(column.name).sum())) <= MAX_MAGNITUDE
    )


def _read_bytes(piece: Piece) -> bytes:
    try:
        with open(piece.path, "rb", buffering=0) as file:
            file.seek(piece.start)
            block = file.read(piece.size)
    except FileNotFoundError:
        block = b""
    if piece.digest and xxhash.xxh3_64_hexdigest(block) != piece.digest:
        raise SourceUnavailableError(
            f"{piece.file} was rewritten while it was being read. Run again."
        )
    return block if block.endswith(b"\n") else block + b"\n"
