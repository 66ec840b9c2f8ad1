"""Request bodies in MLflow's formats, as columns of cells."""

import csv
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from pydantic_core import from_json, to_json

from ..core.errors import InputError, listed, shorten
from ..sources.limits import MAX_COLUMNS

FORMATS = ("dataframe_records", "dataframe_split", "inputs", "instances")
MOST_BYTES = 16 << 20
MOST_ROWS = 100_000


class RefusalError(InputError):
    """A request that gets another status than 400."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Rows:
    """Only the columns that a model asks for are ever gathered."""

    count: int
    names: Sequence[str]
    # Gives the cells of the column at a place in `names`.
    cells: Callable[[int], Sequence[Any]]
    # Why some rows cannot be read.
    problems: dict[int, str] = field(default_factory=dict)
    # The part of the body that they came from.
    place: str = "The body"
    is_csv: bool = False
    explain: bool = False

    def __post_init__(self) -> None:
        if self.count > MOST_ROWS:
            raise RefusalError(413, f"The body has over {MOST_ROWS:,} rows. Send fewer at a time.")


def read_body(body: bytes, content_type: str, text_column: str | None) -> Rows:
    """`text_column` is the one that a bare text stands for."""
    kind, *parameters = (part.strip() for part in content_type.lower().replace('"', "").split(";"))
    if kind not in ("application/json", "text/csv"):
        raise RefusalError(
            415, f'Content-Type is "{shorten(kind)}". Send application/json or text/csv.'
        )
    if any(each.startswith("charset") and each != "charset=utf-8" for each in parameters):
        raise RefusalError(415, "Content-Type names another charset. Send UTF-8.")
    return _read_csv(body) if kind == "text/csv" else _read_json(body, text_column)


def _read_csv(body: bytes) -> Rows:
    csv.field_size_limit(max(MOST_BYTES, csv.field_size_limit()))
    try:
        lines = csv.reader(io.StringIO(body.decode("utf-8-sig"), newline=""), strict=True)
        names = next(lines, [])
        # In a table of one column, an empty line is an empty cell.
        filled = (line or [""] for line in lines if line or len(names) == 1)
        data = [[cell or None for cell in line] for line in islice(filled, MOST_ROWS + 1)]
    except UnicodeDecodeError as error:
        raise InputError(f"Byte {error.start} of the body is not UTF-8. Send UTF-8.") from None
    except csv.Error as error:
        raise InputError(f"Line {lines.line_num} of the body is not valid CSV: {error}.") from None
    rows = _from_lists(data, names)
    rows.is_csv = True
    return rows


def _read_json(body: bytes, text_column: str | None) -> Rows:
    try:
        # pandas writes an empty cell as NaN.
        document = from_json(body, allow_inf_nan=True)
    except ValueError as error:
        raise InputError(f"The body is not valid JSON: {error}.") from None
    found = [name for name in FORMATS if name in document] if isinstance(document, dict) else []
    if len(found) != 1:
        has = listed(list(map(shorten, document))) if isinstance(document, dict) else ""
        raise InputError(
            f"The body must be an object with exactly one of the fields {', '.join(FORMATS)}. "
            f"It has {has or 'no fields'}."
        )
    (name,), parameters = found, document.get("params") or {}
    if name == "dataframe_split":
        rows = _from_split(document[name])
    elif name == "dataframe_records":
        rows = _from_records(_expect(document[name], list, name, "a list of objects"))
    else:
        rows = _from_inputs(document[name], name, text_column)
    explain = _expect(parameters, dict, "params", "an object").get("explain", False)
    rows.place, rows.explain = (
        f'"{name}"',
        _expect(explain, bool, "params.explain", "true or false"),
    )
    return rows


def _expect[Wanted](value: Any, kind: type[Wanted], name: str, expected: str) -> Wanted:
    if not isinstance(value, kind):
        given = "nothing" if value is None else shorten(to_json(value).decode())
        raise InputError(f'The field "{name}" must be {expected}, and holds {given}.')
    return value


def _from_split(value: Any) -> Rows:
    split = _expect(value, dict, "dataframe_split", 'an object with "columns" and "data"')
    for key in split.keys() - {"columns", "data", "index"}:
        raise InputError(
            f'"dataframe_split" has the field "{shorten(key)}". It takes columns, data and index.'
        )
    data = _expect(split.get("data"), list, "dataframe_split.data", "a list of rows")
    if split.get("columns") is None:
        return _from_lists(data, None)
    names = _expect(split["columns"], list, "dataframe_split.columns", "a list of names")
    # pandas numbers the columns of a frame that was made from an array.
    return _from_lists(data, None if names == list(range(len(names))) else list(map(str, names)))


def _from_inputs(value: Any, name: str, text_column: str | None) -> Rows:
    if isinstance(value, dict):
        if not all(isinstance(cells, list) for cells in value.values()):
            return _from_records([value])
        columns, count = list(value.values()), max(map(len, value.values()), default=0)
        for key, cells in value.items():
            if len(cells) < count:
                raise InputError(
                    f'The field "{name}.{shorten(key)}" has {len(cells)} values, and another has {count}.'
                )
        return Rows(count, list(value), columns.__getitem__)
    expected = "a list of rows, or an object with a list for each column"
    items = [value] if isinstance(value, str) else _expect(value, list, name, expected)
    if any(isinstance(item, dict) for item in items):
        return _from_records(items)
    if any(isinstance(item, list) for item in items):
        return _from_lists(items, None)
    return Rows(len(items), [text_column or "column1"], lambda _: items)


def _from_lists(data: list[Any], names: Sequence[str] | None) -> Rows:
    """With no names, the columns are called as those of an array are."""
    if names is None:
        width = next((len(row) for row in data if isinstance(row, list)), 0)
        names = [f"column{number + 1}" for number in range(min(width, MAX_COLUMNS))]
    rows = Rows(len(data), names, lambda at: [row[at] for row in data])
    empty = [None] * len(names)
    for at, row in enumerate(data):
        if not isinstance(row, list):
            rows.problems[at], data[at] = "the row is not a list", empty
        elif len(row) != len(names):
            reason = f"the row has {len(row)} values, and there are {len(names)} columns"
            rows.problems[at], data[at] = reason, empty
    return rows


def _from_records(records: list[Any]) -> Rows:
    names: list[str] = []
    rows = Rows(len(records), names, lambda at: [each.get(names[at]) for each in records])
    known: dict[str, Any] = {}
    for at, record in enumerate(records):
        if not isinstance(record, dict):
            rows.problems[at], records[at] = "the row is not an object", {}
        elif dict in map(type, record.values()):
            records[at] = _flat(record)
        known.update(records[at])
    names += known
    return rows


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A nested field goes by its path, as it does in a file."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
