"""Finds the rows of a set of files that a model has not had yet.

Rows are recognised by content and not by file name. For each file the position holds how many
bytes of rows were taken, and their hash; any file that starts with those bytes has had them.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import xxhash

from ...core.errors import InputError, RewrittenError, listed
from ...core.progress import report_progress
from ...core.types import Json
from ..delivery import Delivery
from ..limits import MEBIBYTE
from ..options import SourceOptions
from .contents import Content
from .listing import File, ending
from .opening import open_content
from .unpack import unzip

# A file is checked for the first rows of earlier ones that had fewer columns, in this many layouts.
_MOST_HEADERS = 8


class FileLedger:
    """One run's walk over files. With `has_ids`, repeated rows are the caller's to leave out."""

    def __init__(
        self, position: Json, options: SourceOptions, has_ids: bool, delivery: Delivery
    ) -> None:
        self._position = position
        self._options = options
        self._has_ids = has_ids
        self._delivery = delivery
        self._stats: Json = dict(position.get("stats", {}))
        self._entries: Json = dict(position.get("files", {}))
        self._by_first: dict[str, list[Json]] = {}
        self._by_edge: dict[str, str] = {}
        self._matches: dict[Content, tuple[xxhash.xxh3_128, list[Json]]] = {}
        self._taken: set[str] = set()
        self._copies: list[str] = []
        self._headers: list[list[str]] = position.get("headers", [])
        for label, entry in self._entries.items():
            self._index(label, entry)

    def position(self) -> Json:
        seen = {"files": dict(self._entries), "stats": dict(self._stats)}
        return self._position | seen | {"headers": self._headers}

    def deliver(self, files: Sequence[File]) -> None:
        stats = {file.label: _stat(file) for file in files}
        opened: dict[str, list[Content]] = {}
        for done, file in enumerate(files):
            if self._stats.get(file.label) != stats[file.label]:
                report_progress("Opening files", done, len(files))
                self._stats.pop(file.label, None)
                opened[file.label] = self._open(file)
        contents = [content for group in opened.values() for content in group]
        marks = {c: c.landmarks() for c in contents if c.size or c.file.is_document}
        self._follow_replaced(marks)
        # Of files that start alike, the shorter goes first, so that the longer can continue it.
        turn: dict[str, int] = {}
        for content in sorted(
            marks, key=lambda c: (turn.setdefault(marks[c]["first"], len(turn)), c.size)
        ):
            self._take(content, marks[content])
        for label, group in opened.items():
            if all(content.is_finished for content in group):
                self._stats[label] = stats[label]
        if self._copies:
            self._delivery.notes.append(
                f"Passed over {listed(self._copies, 1)}: the same rows were learned under another "
                "name. If they are new rows, add a column that tells them apart, such as a date."
            )

    def _open(self, file: File) -> list[Content]:
        try:
            is_zip = ending(file.label) == "zip"
            return [
                open_content(each, self._options, self._entries.get(each.label, {}), self._delivery)
                for each in (
                    unzip(file, self._options.format, self._delivery) if is_zip else [file]
                )
            ]
        except PermissionError:
            raise InputError(f"{file.label} may not be read. Check its permissions.") from None

    def _follow_replaced(self, marks: dict[Content, Json]) -> None:
        """Make sure that a file whose old rows are gone was rotated, and not rewritten."""
        self._matches = {content: self._match(content, marks[content]) for content in marks}
        moved = {found["digest"] for _, all_found in self._matches.values() for found in all_found}
        for content in list(marks):
            label = content.file.label
            old, found = self._entries.get(label), self._matches[content][1]
            if old is None or old["digest"] in moved:
                continue
            took_over = found and found[-1]["first"] != old["first"]
            if took_over or sum(e["digest"] == old["digest"] for e in self._entries.values()) > 1:
                continue
            if rotated := self._find_rotated(content.file, old):
                others = marks.copy()
                marks.clear()
                marks.update({rotated: rotated.landmarks()} | others)
            elif not self._has_ids:
                raise _overlap(
                    f"Rows of {label} that were already learned have changed or moved",
                    " If all these rows are new, give the file a new name.",
                )

    def _find_rotated(self, file: File, old: Json) -> Content | None:
        """The file beside this one that now holds its old rows, and perhaps a few more."""
        path = Path(file.path)
        if file.path != file.label or file.is_document:
            return None
        for other in sorted(path.parent.iterdir()):
            if other != path and other.name.startswith(path.name.split(".")[0]) and other.is_file():
                try:
                    content, *_ = self._open(File(str(other), str(other)))
                except ValueError:  # not data at all
                    continue
                if old in self._match(content, content.landmarks())[1]:
                    return content
        return None

    def _match(self, content: Content, marks: Json) -> tuple[xxhash.xxh3_128, list[Json]]:
        """The entries that the content starts with, shortest first, and the hash that far."""
        best, hasher, hashed = content.new_hasher(), content.new_hasher(), 0
        found = []
        for entry in sorted(self._by_first.get(marks["first"], []), key=lambda e: e["length"]):
            length = entry["length"]
            if length > content.size or (content.file.is_document and length != content.size):
                continue
            for at in range(hashed, length, MEBIBYTE):
                hasher.update(content.read(at, min(MEBIBYTE, length - at)))
            hashed = length
            if hasher.hexdigest() == entry["digest"]:
                best = hasher.copy()
                found.append(entry)
        return best, found

    def _take(self, content: Content, marks: Json) -> None:
        label = content.file.label
        if content not in self._matches or marks["first"] in self._taken:
            self._matches[content] = self._match(content, marks)
        hasher, found = self._matches[content]
        length, lines = (found[-1]["length"], found[-1]["lines"]) if found else (0, 0)
        cells = [None] if self._has_ids else content.cell_marks(self._headers)
        edges = () if found or self._has_ids else (marks["head"], marks["tail"], *cells)
        for other in dict.fromkeys(self._by_edge[edge] for edge in edges if edge in self._by_edge):
            if self._may_repeat(content, other):
                raise _overlap(f"{label} repeats some rows of {other}")
        if cells[0] and (header := list(content.header)) not in self._headers:
            self._headers = [*self._headers, header][-_MOST_HEADERS:]
        if found and length == content.size and label not in self._entries:
            self._copies.append(label)

        def record(tail: str | None) -> Json:
            entry: Json = {"length": length, "lines": lines, "digest": hasher.hexdigest()}
            entry = marks | entry | {"tail": tail, "cells": cells[0], "encoding": content.encoding}
            self._entries[label] = entry
            return entry

        def position_here() -> Json:
            record(None)
            return self.position()

        for piece, raw, count in content.pieces(length, lines, self._delivery):
            hasher.update(raw)
            length, lines = length + len(raw), lines + count
            report_progress("Finding new rows", length, content.size)
            if piece:
                self._delivery.add(piece, position_here)
        if length:
            self._index(label, record(marks["tail"]))
            self._taken.add(marks["first"])

    def _may_repeat(self, content: Content, label: str) -> bool:
        """Only a file that is still there can show that an edge in common is all there is."""
        try:
            other, *_ = self._open(File(label, label))
        except ValueError, OSError:
            return True
        return other.landmarks()["first"] != self._entries[label]["first"] or content.repeats(other)

    def _index(self, label: str, entry: Json) -> None:
        self._by_first.setdefault(entry["first"], []).append(entry)
        self._by_edge |= {
            entry[edge]: label for edge in ("head", "tail", "cells") if entry.get(edge)
        }


def _stat(file: File) -> list[int]:
    try:
        status = os.stat(file.path)
    except FileNotFoundError:
        raise InputError(f"{file.label} is gone, or is a link to nothing. Run again.") from None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _overlap(what: str, hint: str = "") -> InputError:
    return RewrittenError(
        f"{what}, so the new rows cannot be told from the old. Nothing was learned. If a column "
        "identifies rows, run once with --id COLUMN --refit and keep --id from then on. To start "
        f"again from the files as they are, use --refit.{hint}"
    )
