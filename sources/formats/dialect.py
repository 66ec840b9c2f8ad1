"""Works out from its first lines how a CSV file is laid out."""

import _csv
import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from ..columns.decimals import decimal_mark, number_cells
from ..columns.values import looks_numeric
from ..delivery import Layout
from ..limits import MAX_RECORD_BYTES, check_columns
from ..options import SourceOptions

_SEPARATORS = "\t;|,"
_SAMPLE_RECORDS = 60
_SAMPLE_CELLS = 4000
# So many numbers of a row are all but never in order by chance.
_LEAST_IN_ORDER = 12
_MARKED = re.compile(r'"[^",\n]{0,24}\d,\d|\.\d{3}\.\d{3}(?![\d.])')
_POINTED = re.compile(r"[,\n][^\w,.\n]{0,3}\d*\.\d+[,\r\n]")
# Our own limit on a record is checked with a better message.
csv.field_size_limit(max(csv.field_size_limit(), 8 * MAX_RECORD_BYTES))


@dataclass(frozen=True)
class Dialect:
    layout: Layout
    lines_before_rows: int
    # Whether every sampled record has the same several fields, which prose does not.
    is_regular: bool


def split_records(text: str, separator: str) -> _csv.Reader:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def sniff_csv(
    text: str, file: str, options: SourceOptions, known: dict[str, Layout]
) -> Dialect | None:
    """None if there is no record yet.

    `known` holds the layouts of earlier files by their headers, as there may be thousands alike.
    """
    header, _, rest = text.partition("\n")
    if layout := known.get(header):
        # Only commas within cells, or points that group thousands, can make the mark a comma.
        may_differ = _MARKED.search(rest) or (
            layout.decimal != "point" and _POINTED.search(text, len(header))
        )
        if not options.decimal and (layout.separator != "," or may_differ):
            records = [cells for cells, _, _ in _sample(text, layout.separator)]
            layout = replace(layout, decimal=_decimal(records, layout.separator))
            known[header] = layout if layout.decimal else known[header]
        return Dialect(layout, 1, True)
    tried = [mark for mark in options.separator or _SEPARATORS if mark in text] or [","]
    samples = {mark: _sample(text, mark) for mark in tried}
    separator = max(samples, key=lambda mark: _fit([cells for cells, _, _ in samples[mark]]))
    sample = samples[separator]
    if not sample:
        return None
    width = _usual_width([cells for cells, _, _ in sample])
    check_columns(file, width)
    top = _table_top([cells for cells, _, _ in sample], width)
    first, line_before, line_after = sample[top]
    records = [cells for cells, _, _ in sample[top:]]
    has_header = options.header == "yes" or (
        options.header is None and _is_header(first, _body(records))
    )
    names = tuple(
        (has_header and cell.strip()) or f"column{number}" for number, cell in enumerate(first, 1)
    )
    layout = Layout("csv", names, separator, options.decimal or _decimal(records, separator))
    regular = width > 1 and len(sample) > top + 1 and top <= 3
    regular &= all(len(cells) == width for cells, _, _ in sample[top:])
    if regular and has_header and line_after == 1:
        known[header] = layout
    return Dialect(layout, line_after if has_header else line_before, regular)


def _body(records: list[list[str]]) -> list[list[str]]:
    alike = [cells for cells in records[1:] if len(cells) == len(records[0])]
    return alike[: max(3, _SAMPLE_CELLS // len(records[0]))]


def _decimal(records: list[list[str]], separator: str) -> str | None:
    return decimal_mark(number_cells(zip(records[0], *_body(records), strict=True), separator))


def _sample(text: str, separator: str) -> list[tuple[list[str], int, int]]:
    """The first records that are not blank, with the count of lines before and after each."""
    records = split_records(text, separator)
    sample = []
    before = 0
    for cells in islice(records, _SAMPLE_RECORDS):
        if "".join(cells).strip() and not cells[0].startswith("sep="):
            sample.append((cells, before, records.line_num))
        before = records.line_num
    return sample


def _usual_width(records: list[list[str]]) -> int:
    counts = Counter(map(len, records))
    return max(counts, key=lambda width: (counts[width], width))


def _fit(records: list[list[str]]) -> tuple[bool, int, bool, int]:
    """Ranks a separator: the right one splits most records alike, the first among them."""
    if not records:
        return False, 0, False, 0
    width = _usual_width(records)
    alike = sum(len(cells) == width for cells in records)
    clean = not any(mark in cell for cell in records[0] for mark in "\t;|")
    return width > 1, alike, clean, width


def _table_top(records: list[list[str]], width: int) -> int:
    """The first record that is not a title. A title is short, or padded with empty cells."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in records]
    usual = sorted(filled)[len(filled) // 2]
    for place, cells in enumerate(records):
        # One short allows for rows that end in a separator, or start with an unnamed index.
        wide_enough = len(cells) >= width or (len(cells) == width - 1 > 2)
        sparse = filled[place] * 2 <= usual and cells[0].strip() and not looks_numeric(cells[0])
        if (wide_enough and not sparse) or width == 1:
            return place
    return 0


def _is_header(first: list[str], body: list[list[str]]) -> bool:
    """Whether the first record is unlike the rows under it."""
    if not body:
        return not all(looks_numeric(cell) for cell in first)
    numbers, recurs = [], False
    for cell, below in zip(first, zip(*body, strict=True), strict=True):
        values = [value for value in below if value.strip()]
        if values and all(map(looks_numeric, values[:5])):
            if cell.strip() and not looks_numeric(cell):
                return True
            numbers.append(cell.strip())
        elif cell.strip() and first not in body:
            recurs |= cell in values
    if len(numbers) > 1 and all(map(str.isdecimal, numbers)):
        # Column numbers from 0, or years, name columns.
        start = int(numbers[0])
        in_turn = all(int(b) - int(a) == 1 for a, b in pairwise(numbers))
        if in_turn and (1800 < start < 2200 or (start == 0 and _rarely_counts_up(body))):
            return True
    # So do wavelengths and the like, if the rows under them are not in order too.
    if len(numbers) >= _LEAST_IN_ORDER and _is_in_order(first) and not any(map(_is_in_order, body)):
        return True
    return not (any(numbers) or recurs)


def _is_in_order(cells: list[str]) -> bool:
    plain = (cell.strip().replace(",", ".") for cell in cells[1:])
    numbers = [float(cell) for cell in plain if re.fullmatch(r"-?[0-9]+(\.[0-9]*)?", cell)]
    steps = {(a < b) - (a > b) for a, b in pairwise(numbers)}
    return len(numbers) >= _LEAST_IN_ORDER - 1 and steps in ({1}, {-1})


def _rarely_counts_up(body: list[list[str]]) -> bool:
    """Whether a row of data would hardly read 0, 1, 2 and so on by chance."""
    return len(body[0]) > 4 or any("." in cell for cell in body[0])
