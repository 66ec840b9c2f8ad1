"""Finds the bytes of a set of files that a run must parse.

For each file the position holds how many bytes of rows were taken, and their hash. A file that
starts with those bytes, under any name, is parsed only beyond them. Any other is parsed whole.
"""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import xxhash

from ...core.errors import InputError
from ...core.progress import report_progress
from ...core.types import Json
from ..delivery import Delivery, Extent, Look
from ..limits import MEBIBYTE
from ..options import SourceOptions
from .contents import Content
from .listing import File, ending, order_of, rotated_from
from .opening import open_content
from .unpack import unzip


class FileFinder:
    """One run's walk over files."""

    def __init__(self, look: Look, options: SourceOptions, delivery: Delivery) -> None:
        self._look = look
        self._options = options
        self._delivery = delivery
        self._everything = look.everything or look.mirror
        self._old_stats: Json = look.position.get("stats", {})
        self._old_entries: Json = look.position.get("files", {})
        # A mirror forgets the files that are gone, since their rows leave with them.
        self._stats: Json = {} if look.mirror else dict(self._old_stats)
        self._entries: Json = {} if look.mirror else dict(self._old_entries)
        self._by_first: dict[str, list[Json]] = {}
        self._matches: dict[Content, tuple[int, xxhash.xxh3_128, list[Json]]] = {}
        self._delivered: set[str] = set()
        self._has_passed_over = False
        for entry in self._old_entries.values():
            self._by_first.setdefault(entry["first"], []).append(entry)

    def deliver(self, files: Sequence[File]) -> None:
        stats = {file.label: _stat(file) for file in files}
        if self._look.mirror and self._look.position.get("mirrored") and stats == self._old_stats:
            return
        touched = [f for f in files if self._old_stats.get(f.label) != stats[f.label]]
        opened: dict[str, list[Content]] = {}
        for done, file in enumerate(files if self._everything else touched):
            report_progress("Opening files", done, len(files))
            opened[file.label] = self._open(file)
        contents = [content for group in opened.values() for content in group]
        rotated = [other for each in contents for other in self._rotated_from(each, stats)]
        contents = [*{each.file.label: each for each in rotated}.values(), *contents]
        contents = [content for content in contents if content.size or content.file.is_document]
        # The logs whose old rows went to another file, so that what they hold now is a new one.
        restarted = {rotated_from(c.file.label) for c in contents if self._match(c)[1]}
        # Of files that start alike, the shorter goes first, so that the longer can continue it.
        turn: dict[str, int] = {}
        for content in sorted(contents, key=lambda c: self._turn(c, turn)):
            self._take(content, content.file.label in restarted)
        for label, group in opened.items():
            self._stats.pop(label, None)
            if all(content.is_finished for content in group):
                self._stats[label] = stats[label]
        is_all_read = len(touched) == len(files) and not self._has_passed_over
        self._delivery.is_everything = self._everything or is_all_read
        seen = {"files": self._entries, "stats": self._stats, "mirrored": self._look.mirror}
        self._delivery.position = self._delivery.position | seen

    def _turn(self, content: Content, turn: dict[str, int]) -> tuple[int, int]:
        # With a key, the order of files decides whose values win, so it must not change.
        alike = content.file.label if self._look.has_key else content.first
        return turn.setdefault(alike, len(turn)), content.size

    def _open(self, file: File) -> list[Content]:
        is_zip = ending(file.label) == "zip"
        return [
            open_content(each, self._options, self._old_entries.get(each.label, {}), self._delivery)
            for each in (unzip(file, self._options.format, self._delivery) if is_zip else [file])
        ]

    def _rotated_from(self, content: Content, listed: Json) -> Iterator[Content]:
        """The files outside the source that hold what this log has had since the last run."""
        file, old = content.file, self._old_entries.get(content.file.label)
        if file.path != file.label or file.is_document or self._look.mirror:
            return
        if old in self._match(content)[1] or not (old or file.label in self._old_stats):
            return
        path, since = Path(file.path), self._old_stats.get(file.label, [0, 0])[1]
        beside = {}
        for other in sorted(map(str, path.parent.iterdir()), key=order_of):
            is_alike = Path(other).name.startswith(path.name.split(".")[0])
            if is_alike and other not in listed and os.path.isfile(other):
                try:
                    beside[other] = self._open(File(other, other))[0]
                except ValueError, IndexError:  # not data at all
                    continue
        # The file that took the old rows shows how this log's earlier parts are named.
        heirs = [other for other, each in beside.items() if old in self._match(each)[1]]
        shapes = set(map(_shape, heirs))
        for other, each in beside.items():
            is_part = rotated_from(other) == file.label or _shape(other) in shapes
            if other in heirs or (is_part and os.stat(other).st_mtime_ns >= since):
                yield each

    def _match(self, content: Content) -> tuple[xxhash.xxh3_128, list[Json]]:
        """The hash of the longest entry that the content starts with, and all such entries."""
        candidates = self._by_first.get(content.first, [])
        if content in self._matches and self._matches[content][0] == len(candidates):
            return self._matches[content][1:]
        best, hasher, hashed = content.new_hasher(), content.new_hasher(), 0
        found = []
        for entry in sorted(candidates, key=lambda e: e["length"]):
            length = entry["length"]
            if length > content.size or (content.file.is_document and length != content.size):
                continue
            for at in range(hashed, length, MEBIBYTE):
                hasher.update(content.read(at, min(MEBIBYTE, length - at)))
            hashed = length
            is_known = hasher.hexdigest() == entry["digest"]
            # With a key, a last line that grew is a changed row.
            if is_known and (not self._look.has_key or content.ends_a_row(length)):
                best = hasher.copy()
                found.append(entry)
        self._matches[content] = len(candidates), best, found
        return best, found

    def _take(self, content: Content, is_restarted: bool) -> None:
        label, delivery = content.file.label, self._delivery
        old, (hasher, found) = self._old_entries.get(label), self._match(content)
        if found and old not in found and self._is_overtaken(found[-1], content):
            hasher, found = content.new_hasher(), []
        if found:
            origin = found[-1]["origin"]
        elif old and self._look.has_key and not is_restarted:
            origin = old["origin"]
        else:
            origin = delivery.new_origin()
        extent, length, lines, digest = partial(Extent, label, origin=origin), 0, 0, ""
        for entry in found:
            if self._everything and entry["digest"] not in self._delivered:
                for piece, _, _ in content.pieces(length, lines, entry["length"], delivery):
                    if piece:
                        delivery.add(piece)
                delivery.end_extent(extent("taken", digest=entry["digest"], continues=digest))
                self._delivered.add(entry["digest"])
            length, lines, digest = entry["length"], entry["lines"], entry["digest"]
        self._has_passed_over |= bool(found)
        if found and old not in found and not self._everything:
            delivery.copies[label] = digest
        taken, hasher = length, hasher.copy()
        for piece, raw, count in content.pieces(length, lines, content.size, delivery):
            hasher.update(raw)
            length, lines = length + len(raw), lines + count
            report_progress("Finding new rows", length, content.size)
            if piece:
                delivery.add(piece)
        entry = {"first": content.first, "length": length, "lines": lines, "origin": origin}
        entry |= {"digest": hasher.hexdigest(), "encoding": content.encoding}
        if length > taken or (content.file.is_document and not found):
            delivery.end_extent(
                extent(
                    "appended" if found else "whole",
                    digest=entry["digest"],
                    continues=digest,
                    replaces=old["digest"] if old else "",
                    starts_alike=not found and content.first in self._by_first,
                )
            )
            self._delivered.add(entry["digest"])
        if length:
            self._entries[label] = entry
        if length > taken:
            self._by_first.setdefault(content.first, []).append(entry)

    def _is_overtaken(self, entry: Json, content: Content) -> bool:
        """Whether a new export starts as an old one did, and so takes back what came between."""
        is_old = entry["origin"] < self._delivery.position.get("origins", 0)
        is_export = content.size > entry["length"] and not rotated_from(content.file.label)
        return self._look.has_key and is_old and is_export


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _stat(file: File) -> list[int]:
    try:
        status = os.stat(file.path)
    except FileNotFoundError:
        raise InputError(f"{file.label} is gone, or is a link to nothing. Run again.") from None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
