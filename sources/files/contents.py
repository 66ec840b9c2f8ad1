"""A file's rows as a run of bytes that can be recognised again, and cut into pieces."""

import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from pathlib import Path

import polars as pl
import xxhash

from ...core.errors import InputError
from ...core.types import Json
from ..columns.arrays import row_hashes
from ..columns.column import fold_name
from ..delivery import Delivery, Layout, Piece
from ..formats.convert import document_line
from ..formats.dialect import split_records
from ..formats.frames import read_frames
from ..formats.records import count_byte, whole_records
from ..formats.totals import totals_length
from ..limits import BLOCK_BYTES, MAX_RECORD_BYTES, record_too_long
from .listing import File

STILL_SECONDS = 2.0
HEAD_BYTES = 1 << 17
# So many rows of two files are compared, once the first or last eight are found to be the same.
_COMPARED_ROWS = 64
_DOCUMENTS = Layout("jsonl", ("file", "folder", "text"))


def _mark(rows: list[bytes]) -> str | None:
    """None for rows that other data might have by chance."""
    telling = len(set(rows)) == 8 or (len(set(rows)) >= 4 and sum(map(len, rows)) > 256)
    return xxhash.xxh3_64_hexdigest(b"".join(rows)) if telling else None


def _are_mostly_alike(ours: list[bytes], theirs: list[bytes]) -> bool:
    own, other = set(ours), set(theirs)
    return 4 * len(own & other) > 3 * min(len(own), len(other))


@lru_cache(maxsize=8)
def _places(names: tuple[str, ...]) -> dict[str, int]:
    """Where each column is, in the order of their folded names."""
    return dict(sorted((fold_name(name), place) for place, name in enumerate(names)))


class Content(ABC):
    """`path`[start:start + size] stands for the rows, leaving out any title and header."""

    def __init__(self, file: File, path: Path, start: int, names: tuple[str, ...]) -> None:
        self.file = file
        self.path = path
        self.start = start
        self.size = max(0, path.stat().st_size - start)
        self.encoding: str | None = None
        # False while part of the file waits, so that the next run looks again.
        self.is_finished = True
        self._names = "\n".join(map(fold_name, names)).encode()
        self.header = _places(names)

    def read(self, offset: int, count: int) -> bytes:
        descriptor = os.open(self.path, os.O_RDONLY)  # `open` costs more than a small read
        try:
            return os.pread(descriptor, max(0, min(count, self.size - offset)), self.start + offset)
        finally:
            os.close(descriptor)

    def new_hasher(self) -> xxhash.xxh3_128:
        return xxhash.xxh3_128(self._names)

    def landmarks(self) -> Json:
        """Hashes of the first row, and of the first and last few if those differ among them."""
        head, tail = self._edges()
        first = xxhash.xxh3_64_hexdigest(b"".join(head[:1]))
        return {"first": first, "head": _mark(head[:8]), "tail": _mark(tail[-8:])}

    def cell_marks(self, headers: list[list[str]]) -> list[str | None]:
        """Hashes of a CSV file's first rows, in whatever order their columns are.

        The first is of all its columns, and the others of those `headers` that it has and more.
        """
        fewer = [
            names
            for names in headers
            if len(names) < len(self.header) and self.header.keys() >= set(names)
        ]
        return list(map(_mark, self._first_cells([list(self.header), *fewer], 8)))

    def repeats(self, other: Content) -> bool:
        """Whether both start or end with mostly the same rows. A few may be alike by chance."""
        (head, tail), (their_head, their_tail) = self._edges(), other._edges()
        shared, most = [name for name in self.header if name in other.header], _COMPARED_ROWS
        return (
            _are_mostly_alike(head[:most], their_head[:most])
            or _are_mostly_alike(tail[-most:], their_tail[-most:])
            or _are_mostly_alike(*(each._first_cells([shared], most)[0] for each in (self, other)))
        )

    def _edges(self) -> tuple[list[bytes], list[bytes]]:
        head = tail = self._rows(self.read(0, HEAD_BYTES))
        if self.size > HEAD_BYTES:
            tail = self._rows(self.read(self.size - HEAD_BYTES, HEAD_BYTES))
        return head, tail

    def _first_cells(self, headers: list[list[str]], count: int) -> list[list[bytes]]:
        """For each header, a CSV file's first rows with just those columns."""
        return [[]]

    @abstractmethod
    def _rows(self, block: bytes) -> list[bytes]: ...

    @abstractmethod
    def pieces(
        self, offset: int, lines: int, delivery: Delivery
    ) -> Iterator[tuple[Piece | None, bytes | memoryview, int]]:
        """Each piece past `offset` bytes and `lines` lines, with its own bytes and lines."""


class TextContent(Content):
    def __init__(
        self, file: File, path: Path, layout: Layout, start: int, lines_before: int, is_cut: bool
    ) -> None:
        super().__init__(file, path, start, layout.names if layout.format == "csv" else ())
        self.layout = layout
        self._lines_before = lines_before
        self._is_cut = is_cut

    def leave_out_totals(self, learned: int, delivery: Delivery) -> None:
        """Unless they are among the `learned` bytes, by which the file is known."""
        if self.layout.format == "csv":
            length = totals_length(self.read(max(0, self.size - HEAD_BYTES), HEAD_BYTES))
            if length and self.size - length >= learned:
                self.size -= length
                delivery.with_totals.append(self.file.label)

    def _rows(self, block: bytes) -> list[bytes]:
        block = block.strip()
        if block.count(b"\n", 0, 1 << 13) > 40:
            block = block[: 1 << 13] + block[1 << 13 :][-(1 << 13) :]
        rows = (row.strip() for row in block.splitlines())
        return [row for row in rows if row and not row.startswith((b":", b"event:"))]

    def _first_cells(self, headers: list[list[str]], count: int) -> list[list[bytes]]:
        if not headers[0]:
            return [[]]
        text = self.read(0, max(HEAD_BYTES, 200 * len(self.header))).decode(errors="replace")
        records = split_records(text, self.layout.separator)
        rows = list(islice((row for row in records if len(row) >= len(self.layout.names)), count))
        pickers = [itemgetter(*map(self.header.__getitem__, names)) for names in headers]
        # Zeros and marks are dropped, so that 1200.50 equals 1.200,5.
        return [
            ["\0".join(pick(row)).encode().translate(None, b"0., ") for row in rows]
            for pick in pickers
        ]

    def pieces(
        self, offset: int, lines: int, delivery: Delivery
    ) -> Iterator[tuple[Piece | None, bytes | memoryview, int]]:
        line = self._lines_before + lines + 1
        if 0 < offset < self.size and self.read(offset - 1, 1) != b"\n":
            # The last line was learned without its line end, which comes now.
            rest, newline, _ = self.read(offset, MAX_RECORD_BYTES).partition(b"\n")
            if rest.strip():
                reason = (
                    "the line was learned as it stood, and later grew; the addition is left out"
                )
                reject = {"file": self.file.label, "line": line, "reason": reason}
                delivery.slices[-1].rejects.append(reject)
            yield None, rest + newline, len(newline)
            offset, line = offset + len(rest + newline), line + len(newline)
        while offset < self.size:
            for wanted in (min(BLOCK_BYTES, delivery.piece_bytes), MAX_RECORD_BYTES):
                block = self.read(offset, wanted)
                length = whole_records(block, self.layout)
                if length:
                    break
            if not length and offset + len(block) < self.size:
                raise record_too_long(self.file.label, line)
            if not length and not self._last_record_is_whole(block, line, delivery):
                self.is_finished = False
                return
            records = memoryview(block)[: length or len(block)]
            count = count_byte(records, "\n")
            at = self.start + offset
            digest = xxhash.xxh3_64_hexdigest(records)
            span = (at, at + len(records), line, count + (not length), digest)
            yield Piece(self.file.label, str(self.path), self.layout, *span), records, count
            offset, line = offset + len(records), line + count

    def _last_record_is_whole(self, block: bytes, line: int, delivery: Delivery) -> bool:
        """Whether text that has no line end is a finished record."""
        layout = self.layout
        if layout.format == "csv":
            closed = whole_records(block + b"\n", layout) > 0
            later = [row.count(layout.separator.encode()) for row in block.splitlines()[1:4]]
            if not closed and later and min(later) >= max(1, len(layout.names) - 1):
                raise InputError(
                    f"{self.file.label} line {line}: a quote opens here and is never closed, so it "
                    "takes in the rows below. Close or remove it."
                )
            cells: list[str] = next(
                split_records(block.decode(errors="replace"), layout.separator), []
            )
            whole = closed and len(cells) >= len(layout.names)
        else:
            whole = layout.format == "lines" or is_json(block.removeprefix(b"data:"))
        if not whole and not block.strip():
            return False
        if whole and not self._is_cut and is_still(self.file.path):
            return True
        delivery.notes.append(
            f"{self.file.label} line {line} is unfinished, and waits for a later run."
        )
        return False


class DocumentContent(Content):
    """A text file that is one row."""

    def __init__(self, file: File, path: Path) -> None:
        super().__init__(file, path, 0, ())

    def _rows(self, block: bytes) -> list[bytes]:
        return [block]

    def pieces(
        self, offset: int, lines: int, delivery: Delivery
    ) -> Iterator[tuple[Piece | None, bytes | memoryview, int]]:
        self.is_finished = bool(lines) or is_still(self.file.path)
        if self.is_finished and not lines:
            line = document_line(self.path, self.file.label, self.encoding or "utf-8")
            (target := delivery.scratch_file()).write_bytes(line)
            piece = Piece(self.file.label, str(target), _DOCUMENTS, 0, len(line), 1, 1)
            yield piece, self.read(offset, self.size), 1


class TableContent(Content):
    """A Parquet or .npy file. Its bytes shift as it grows, so its rows' hashes stand for it."""

    def __init__(self, file: File, path: Path, format: str, delivery: Delivery) -> None:
        self._frames: Callable[[], Iterator[pl.DataFrame]] = lambda: read_frames(
            path, format, file.label, delivery.piece_bytes
        )
        names: list[str] = []
        with (hashes := delivery.scratch_file()).open("wb") as target:
            for frame in self._frames():
                names = sorted(frame.columns, key=fold_name)
                target.write(row_hashes(frame[names]).tobytes())
        super().__init__(file, hashes, 0, tuple(names))

    def _rows(self, block: bytes) -> list[bytes]:
        size = 8 * _COMPARED_ROWS
        block = block[:size] + block[size:][-size:]
        return [block[at : at + 8] for at in range(0, len(block), 8)]

    def pieces(
        self, offset: int, lines: int, delivery: Delivery
    ) -> Iterator[tuple[Piece | None, bytes | memoryview, int]]:
        passed = 0
        for frame in self._frames() if offset < self.size else ():
            fresh = frame.slice(max(0, lines - passed))
            passed += frame.height
            if count := fresh.height:
                piece = delivery.spool(fresh, self.file.label, passed - count + 1)
                yield piece, self.read(8 * (passed - count), 8 * count), count


def is_still(path: str) -> bool:
    """Wait until the file's last change is two seconds old, and say whether it stayed the last."""
    before = Path(path).stat()
    time.sleep(min(STILL_SECONDS, max(0.0, before.st_mtime + STILL_SECONDS - time.time())))
    after = Path(path).stat()
    return (before.st_mtime_ns, before.st_size) == (after.st_mtime_ns, after.st_size)


def is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError, RecursionError:
        return False
    return True
