"""What a download hands on: where the new rows lie, and the position after them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..core.errors import listed
from ..core.types import Json

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Layout:
    """How to parse a piece. `names` is a CSV header, or the keys that JSON lines began with."""

    format: Literal["csv", "jsonl", "sse", "lines", "arrow"]
    names: tuple[str, ...]
    separator: str = ","
    # None where the file's first lines do not show it.
    decimal: str | None = "point"
    # In a file of one column, an empty line is an empty cell to `predict`, and else no row.
    keeps_blanks: bool = False
    # In version 1 of a wiki's API format, a flag is "" or absent.
    has_bare_flags: bool = False

    @property
    def has_decimal_points(self) -> bool:
        """Whether 1.234 is about one, if no number has a comma."""
        return self.decimal == "point" or (self.decimal is None and self.separator == ",")


@dataclass(frozen=True)
class Piece:
    """Whole records: bytes start:stop of a UTF-8 file, or all of an Arrow file."""

    file: str  # as messages name it
    path: str
    layout: Layout
    start: int
    stop: int
    first_line: int
    lines: int
    digest: str = ""

    @property
    def size(self) -> int:
        return self.stop - self.start


@dataclass
class Slice:
    """The work between two checkpoints."""

    pieces: list[Piece] = field(default_factory=list)
    position: Json = field(default_factory=dict)
    rejects: list[Json] = field(default_factory=list)


class Delivery:
    """Collects new pieces into slices. There is always at least one, which may be empty."""

    def __init__(self, scratch: Path, slice_bytes: float) -> None:
        self.slices = [Slice()]
        self.notes: list[str] = []
        # Of the CSV files so far, by their header lines.
        self.layouts: dict[str, Layout] = {}
        # The files whose code page was guessed, by that page.
        self.code_pages: dict[str, list[str]] = {}
        self.with_totals: list[str] = []
        self._scratch = scratch
        self._slice_bytes = slice_bytes
        self._filled = 0
        self._files = 0

    @property
    def piece_bytes(self) -> int:
        """The most that a piece should hold, if slices are to be no larger than was asked."""
        return max(1, int(min(self._slice_bytes, 1 << 30)))

    def scratch_file(self) -> Path:
        self._files += 1
        return self._scratch / f"download-{self._files}"

    def add(self, piece: Piece, position: Callable[[], Json]) -> None:
        """Add a piece. `position` gives the position just after it, and is seldom called."""
        self.slices[-1].pieces.append(piece)
        self._filled += piece.size
        if self._filled >= self._slice_bytes:
            self.slices[-1].position = position()
            self.slices.append(Slice())
            self._filled = 0

    def spool(self, frame: pl.DataFrame, file: str, first_row: int) -> Piece:
        """Keep rows that were not text as a piece."""
        path = self.scratch_file()
        frame.write_ipc(path)
        layout = Layout("arrow", tuple(frame.columns))
        return Piece(file, str(path), layout, 0, path.stat().st_size, first_row, frame.height)

    def finish(self, position: Json) -> None:
        for encoding, (file, *others) in self.code_pages.items():
            more = f", like {len(others):,} more" if others else ""
            self.notes.append(f"{file} was read as {encoding}{more}; see --encoding.")
        if files := list(dict.fromkeys(self.with_totals)):
            self.notes.append(f"Left out the row of totals that ends {listed(files, 1)}.")
        if len(self.slices) > 1 and not (self.slices[-1].pieces or self.slices[-1].rejects):
            self.slices.pop()
        self.slices[-1].position = position
