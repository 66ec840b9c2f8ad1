"""What a download hands on: where rows lie that may be new, and the position after them."""

from dataclasses import dataclass, replace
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
    # Its place in `Delivery.extents`.
    extent: int = 0

    @property
    def size(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Extent:
    """Rows that came together, from one file, table or feed.

    They are a "whole" export, were "appended" to one, lie in a "window" past a cursor, or were
    "taken" by an earlier run and are delivered only because everything was asked for.
    """

    label: str
    how: Literal["whole", "appended", "window", "taken"]
    # Numbers the files and tables in the order in which they were first seen.
    origin: int
    # Names for the contents: up to the extent's end, up to its start, and as the last run saw them.
    digest: str = ""
    continues: str = ""
    replaces: str = ""
    # Whether another file has the same first row, which a rolling window never has.
    starts_alike: bool = False


@dataclass(frozen=True)
class Look:
    """What a run asks of a source. The source says where to look, and never what is new."""

    position: Json
    has_key: bool = False
    # Whether the rows that earlier runs took are wanted too.
    everything: bool = False
    # Like `everything`, unless the source is just as it was when last mirrored.
    mirror: bool = False
    # Files to look at besides the source's own.
    also: tuple[str, ...] = ()


class Delivery:
    """Collects a source's pieces, in order."""

    def __init__(self, scratch: Path, piece_bytes: float, position: Json) -> None:
        self.pieces: list[Piece] = []
        self.extents: list[Extent] = []
        self.position = position
        # Whether the pieces hold every row that the source has.
        self.is_everything = False
        self.primary_key: list[str] = []
        # For a database, the name of each column's Python type, which may be delivered as text.
        self.cell_types: dict[str, str] = {}
        # The digests of known contents that turned up under another name, and were passed over.
        self.copies: dict[str, str] = {}
        self.rejects: list[Json] = []
        self.notes: list[str] = []
        # Of the CSV files so far, by their header lines.
        self.layouts: dict[str, Layout] = {}
        # The files whose code page was guessed, by that page.
        self.code_pages: dict[str, list[str]] = {}
        self.with_totals: list[str] = []
        self._scratch = scratch
        self.piece_bytes = max(1, int(min(piece_bytes, 1 << 30)))
        self._files = 0

    def scratch_file(self) -> Path:
        self._files += 1
        return self._scratch / f"download-{self._files}"

    def add(self, piece: Piece) -> None:
        self.pieces.append(replace(piece, extent=len(self.extents)))

    def end_extent(self, extent: Extent) -> None:
        """It consists of the pieces that were added since the one before."""
        self.extents.append(extent)

    def new_origin(self) -> int:
        origin: int = self.position.get("origins", 0) + 1
        self.position = self.position | {"origins": origin}
        return origin

    def spool(self, frame: pl.DataFrame, file: str, first_row: int) -> Piece:
        """Keep rows that were not text as a piece."""
        path = self.scratch_file()
        frame.write_ipc(path)
        layout = Layout("arrow", tuple(frame.columns))
        return Piece(file, str(path), layout, 0, path.stat().st_size, first_row, frame.height)

    def finish(self) -> None:
        for encoding, (file, *others) in self.code_pages.items():
            more = f", like {len(others):,} more" if others else ""
            self.notes.append(f"{file} was read as {encoding}{more}; see --encoding.")
        if files := list(dict.fromkeys(self.with_totals)):
            self.notes.append(f"Left out the row of totals that ends {listed(files, 1)}.")
