"""A file's rows as a run of bytes that can be recognised again, and cut into pieces."""

import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import polars as pl
import xxhash

from ...core.errors import InputError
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
DOCUMENTS = Layout("jsonl", ("file", "folder", "text"))

# A piece, if the bytes hold rows, with those bytes and how many lines they end.
type Step = tuple[Piece | None, bytes | memoryview, int]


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

    def read(self, offset: int, count: int) -> bytes:
        descriptor = os.open(self.path, os.O_RDONLY)  # `open` costs more than a small read
        try:
            return os.pread(descriptor, max(0, min(count, self.size - offset)), self.start + offset)
        finally:
            os.close(descriptor)

    def new_hasher(self) -> xxhash.xxh3_128:
        return xxhash.xxh3_128(self._names)

    @cached_property
    def first(self) -> str:
        """A hash of the first row, by which to look up the contents that this may start with."""
        return xxhash.xxh3_64_hexdigest(self._first_row(self.read(0, HEAD_BYTES)))

    def ends_a_row(self, offset: int) -> bool:
        """False if a line that was taken without its line end has since grown."""
        return True

    @abstractmethod
    def _first_row(self, block: bytes) -> bytes: ...

    @abstractmethod
    def pieces(self, offset: int, lines: int, stop: int, delivery: Delivery) -> Iterator[Step]:
        """Each piece from `offset` bytes and `lines` lines on, up to `stop` bytes."""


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

    def _first_row(self, block: bytes) -> bytes:
        block = block.strip()
        if block.count(b"\n", 0, 1 << 13) > 40:
            block = block[: 1 << 13]
        rows = (row.strip() for row in block.splitlines())
        return next((row for row in rows if row and not row.startswith((b":", b"event:"))), b"")

    def ends_a_row(self, offset: int) -> bool:
        return not self._rest_of_line(offset).strip()

    def _rest_of_line(self, offset: int) -> bytes:
        if not 0 < offset < self.size or self.read(offset - 1, 1) == b"\n":
            return b""
        return b"".join(self.read(offset, MAX_RECORD_BYTES).partition(b"\n")[:2])

    def pieces(self, offset: int, lines: int, stop: int, delivery: Delivery) -> Iterator[Step]:
        line = self._lines_before + lines + 1
        if rest := self._rest_of_line(offset):
            # The last line was learned without its line end, which comes now.
            if rest.strip():
                reason = (
                    "the line was learned as it stood, and later grew; the addition is left out"
                )
                delivery.rejects.append({"file": self.file.label, "line": line, "reason": reason})
            yield None, rest, rest.count(b"\n")
            offset, line = offset + len(rest), line + rest.count(b"\n")
        while offset < stop:
            for wanted in (min(BLOCK_BYTES, delivery.piece_bytes), MAX_RECORD_BYTES):
                block = self.read(offset, min(wanted, stop - offset))
                length = whole_records(block, self.layout)
                if length:
                    break
            if not length and offset + len(block) < stop:
                raise record_too_long(self.file.label, line)
            is_open = not length and stop == self.size
            if is_open and not self._last_record_is_whole(block, line, delivery):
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

    def _first_row(self, block: bytes) -> bytes:
        return block

    def pieces(self, offset: int, lines: int, stop: int, delivery: Delivery) -> Iterator[Step]:
        self.is_finished = bool(lines) or is_still(self.file.path)
        if self.is_finished and not lines:
            line = document_line(self.path, self.file.label, self.encoding or "utf-8")
            (target := delivery.scratch_file()).write_bytes(line)
            piece = Piece(self.file.label, str(target), DOCUMENTS, 0, len(line), 1, 1)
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

    def _first_row(self, block: bytes) -> bytes:
        return block[:8]

    def pieces(self, offset: int, lines: int, stop: int, delivery: Delivery) -> Iterator[Step]:
        passed = 0
        for frame in self._frames() if offset < stop else ():
            start, end = max(lines, passed), min(stop // 8, passed + frame.height)
            if (count := end - start) > 0:
                rows = frame.slice(start - passed, count)
                piece = delivery.spool(rows, self.file.label, start + 1)
                yield piece, self.read(8 * start, 8 * count), count
            passed += frame.height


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
