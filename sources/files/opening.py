"""Tells what format a file has, and opens its rows."""

import re
from dataclasses import replace
from pathlib import Path

from ...core.errors import InputError
from ...core.types import Json
from ..delivery import Delivery, Layout
from ..formats.convert import json_to_lines, sheet_to_csv
from ..formats.dialect import sniff_csv
from ..formats.parse_json import BARE_FLAG, event_data, sniff_keys
from ..limits import MAX_RECORD_BYTES, record_too_long
from ..options import SourceOptions
from .contents import HEAD_BYTES, Content, DocumentContent, TableContent, TextContent, is_json
from .listing import File, ending, named_format
from .unpack import decompress, detect_encoding, to_utf8

_MARK = b"\xef\xbb\xbf"
_NOT_CONTROLS = bytes([*range(0x09, 0x0E), *range(0x1B, 0x100)])


def open_content(file: File, options: SourceOptions, known: Json, delivery: Delivery) -> Content:
    """`known` is what the position says of the file under this name, if anything."""
    path, is_cut = decompress(file, delivery)
    if is_cut:
        delivery.notes.append(f"{file.label} breaks off early; its whole rows so far are read.")
    with path.open("rb") as raw:
        magic = raw.read(8)
    format = options.format or named_format(file.label) or _magic_format(magic)
    if format in ("parquet", "npy"):
        return TableContent(file, path, format, delivery)
    if format == "xlsx":
        path = sheet_to_csv(file._replace(path=str(path)), options.sheet, delivery)
        options = options.model_copy(update={"format": "csv", "separator": ","})
        sheet = _open_text(file, path, "csv", options, delivery, is_cut)
        # A sheet's numbers are written out with points, whatever a model's other files have.
        sheet.layout = replace(sheet.layout, decimal=sheet.layout.decimal or "point")
        sheet.leave_out_totals(known.get("length", 0), delivery)
        return sheet
    encoding = options.encoding or known.get("encoding") or "ascii"
    if encoding == "ascii" or (file.is_document and not options.encoding):
        checked = min(known.get("length", 0), path.stat().st_size) if magic.isascii() else 0
        encoding = detect_encoding(path, file.label, 0 if file.is_document else checked)
        if not encoding.startswith(("ascii", "utf")) and not file.is_document:
            delivery.code_pages.setdefault(encoding, []).append(file.label)
    content: Content
    if file.is_document:
        content = DocumentContent(file, path)
    else:
        path = to_utf8(path, encoding, file.label, delivery)
        content = _open_text(file, path, format, options, delivery, is_cut)
        content.leave_out_totals(known.get("length", 0), delivery)
    content.encoding = encoding
    return content


def _magic_format(magic: bytes) -> str | None:
    marks = {b"PAR1": "parquet", b"\x93NUMPY": "npy", b"PK\x03\x04": "xlsx"}
    return next((format for mark, format in marks.items() if magic.startswith(mark)), None)


def _open_text(
    file: File,
    path: Path,
    format: str | None,
    options: SourceOptions,
    delivery: Delivery,
    cut: bool,
) -> TextContent:
    with path.open("rb") as raw:
        head = raw.read(HEAD_BYTES)
        # Enough whole lines to judge by, however wide the table.
        head += b"".join(raw.readline(MAX_RECORD_BYTES) for _ in range(4 - head.count(b"\n", 0)))
        head += raw.readline(MAX_RECORD_BYTES)
    start = len(_MARK) * head.startswith(_MARK)
    head = head[start:]
    if 20 * len(head[:4096].translate(None, _NOT_CONTROLS)) > max(100, len(head[:4096])):
        raise InputError(
            f"{file.label} is not text. If it is UTF-16 with no byte-order mark, pass --encoding "
            "utf-16-le; otherwise save it as CSV, JSON Lines or Parquet."
        )
    if format != "lines" and re.match(rb"(?i)\s*<(!doctype html|html)", head):
        raise InputError(
            f"{file.label} is a web page, perhaps one to log in. Give the address of the data "
            "itself; for a wiki, that of its api.php."
        )
    if format in (None, "json", "jsonl") and options.format != "jsonl":
        format = _json_flavour(head, format)
    if format == "json":
        lines = json_to_lines(path, file.label, delivery)
        options = options.model_copy(update={"format": "jsonl"})
        return _open_text(file, lines, "jsonl", options, delivery, cut)
    if format in ("jsonl", "sse"):
        names = sniff_keys(event_data(head) if format == "sse" else head, file.label)
        is_bare = "rcid" in names and bool(BARE_FLAG.search(head))
        layout = Layout("sse" if format == "sse" else "jsonl", names, has_bare_flags=is_bare)
        return TextContent(
            file, path, replace(layout, decimal=options.decimal or "point"), start, 0, cut
        )
    if len(head.partition(b"\n")[0]) > MAX_RECORD_BYTES:
        raise record_too_long(file.label, 1)
    dialect = (
        None
        if format == "lines"
        else sniff_csv(head.decode(errors="replace"), file.label, options, delivery.layouts)
    )
    is_prose = ending(file.label) in ("txt", "text", "md") and not options.separator
    if dialect is None or (format is None and is_prose and not dialect.is_regular):
        start = start if dialect or format == "lines" else path.stat().st_size
        return TextContent(file, path, Layout("lines", ("text",)), start, 0, cut)
    start += sum(map(len, head.splitlines(keepends=True)[: dialect.lines_before_rows]))
    return TextContent(file, path, dialect.layout, start, dialect.lines_before_rows, cut)


def _json_flavour(head: bytes, named: str | None) -> str | None:
    """Tell JSON lines, one JSON document and server-sent events apart, and from other text."""
    first = head.lstrip().partition(b"\n")[0]
    if re.match(rb":ok|event: ?message|data: ?\{|id: ?\[", first):
        return "sse"
    if not re.match(rb'\s*(\{\s*"|\[\s*[{\]])', head):
        return named
    if first.startswith(b"[") or b'"recentchanges"' in first:
        return "json"
    if named == "json" and head.strip() == first.strip() and re.search(rb":\s*\[\s*\{", first):
        return "json"  # one object around the list of records
    return "jsonl" if is_json(first) or (named == "jsonl" and len(first.strip()) > 1) else "json"
