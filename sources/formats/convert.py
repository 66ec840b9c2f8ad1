"""Formats that cannot be cut at line ends, rewritten as ones that can."""

import csv
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...core.errors import InputError, choices
from ..columns.column import fold_name
from ..delivery import Delivery
from ..files.listing import File
from ..files.unpack import damaged, open_zip
from ..limits import MAX_NESTING, MAX_RECORD_BYTES, record_too_long


def json_to_lines(path: Path, file: str, delivery: Delivery) -> Path:
    """An array of records, an object that holds one, or a wiki's API replies, as JSON lines."""
    import ijson

    target = delivery.scratch_file()
    with path.open("rb") as raw, target.open("w", encoding="utf-8") as lines:
        start = 3 * raw.peek(3).startswith(b"\xef\xbb\xbf")
        try:
            raw.seek(start)
            _check_nesting(ijson.basic_parse(raw, multiple_values=True), file)
            raw.seek(start)
            prefix = _records_prefix(ijson.parse(raw, multiple_values=True))
            raw.seek(start)
            records = ijson.items(raw, prefix, use_float=True, multiple_values=True)
            if prefix == "query.recentchanges.item":
                records = _in_time_order(list(records))
            lines.writelines(json.dumps(record) + "\n" for record in records)
        except (ijson.JSONError, RecursionError) as error:
            raise damaged(file, error) from None
    return target


def _check_nesting(events: Iterator[tuple[str, Any]], file: str) -> None:
    """First, since naming the paths in a deep file takes time that grows with the square."""
    depth, steps = 0, {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
    for event, _ in events:
        if event in steps and (depth := depth + steps[event]) > MAX_NESTING:
            raise InputError(f"{file} nests deeper than the limit of {MAX_NESTING}. Flatten it.")


def _records_prefix(events: Iterator[tuple[str, str, Any]]) -> str:
    """The path of the first list of objects; if there is none, the file is one record."""
    for prefix, event, _ in events:
        if event == "start_map" and prefix.rpartition(".")[2] == "item":
            return prefix
        if event == "start_array" and prefix == "query.recentchanges":
            return prefix + ".item"
        if event == "end_array" and not prefix:
            return "item"
    return ""


def _in_time_order(changes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """API replies are newest first, and in format version 1 a flag is "" or absent."""
    for change in changes:
        if "" in (change.get("bot"), change.get("minor"), change.get("new")):
            flags = ("bot", "minor", "new")
            changes = [row | {f: row.get(f, False) is not False for f in flags} for row in changes]
            break
    return sorted(changes, key=lambda row: (str(row.get("timestamp")), row.get("rcid") or 0))


def sheet_to_csv(file: File, sheet: str | None, delivery: Delivery) -> Path:
    """A sheet as CSV, which has the same titles, headers and typed-in numbers to sort out."""
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(file.path):
        open_zip(file).close()
    try:
        with Path(file.path).open("rb") as raw:
            book = CalamineWorkbook.from_filelike(raw)
        names = [n for n in book.sheet_names if sheet is None or fold_name(n) == fold_name(sheet)]
        if sheet and not names:
            hint = choices(sheet, book.sheet_names, "sheets")
            raise InputError(f'{file.label} has no sheet "{sheet}". {hint}')
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        sheets = [each for each in sheets if each.height]
    except CalamineError as error:
        raise damaged(file.label, error) from None
    # The first that holds a table, and not just a line or two of notes.
    chosen = max(sheets, key=lambda each: (each.width > 1, each.height > 2), default=None)
    if chosen and len(sheets) > 1:
        delivery.notes.append(f'{file.label}: read the sheet "{chosen.name}"; see --sheet.')
    target = delivery.scratch_file()
    with target.open("w", encoding="utf-8", newline="") as text:
        rows = chosen.iter_rows() if chosen else ()
        csv.writer(text).writerows([_cell(value) for value in row] for row in rows)
    return target


def _cell(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def document_line(path: Path, label: str, encoding: str) -> bytes:
    """A text file as one JSON line. Its folder's name is a column, for use as a label."""
    if path.stat().st_size > MAX_RECORD_BYTES:
        raise record_too_long(label, 1)
    text = path.read_text(encoding, errors="replace").removeprefix("\ufeff")
    record = {"file": label, "folder": Path(label).parent.name, "text": text}
    return json.dumps(record).encode() + b"\n"
