"""Cells as people write them, turned into numbers and flags."""

import re
from collections.abc import Iterable

import polars as pl

from ..core.errors import InputError, shorten
from .arrays import as_text
from .columns import Column
from .limits import MAX_MAGNITUDE

MISSING_WORDS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "\\n"]
FLAG_WORDS = {
    **dict.fromkeys(["true", "yes", "1", "1.0", "t", "y"], True),
    **dict.fromkeys(["false", "no", "0", "0.0", "f", "n"], False),
}

# When this many more cells prove one mark than the other, the rest are not looked at.
_CLEAR_LEAD = 12
_GROUPING = "[ '\u00a0\u202f\u2019]"
_SYMBOLS = "[$\u20ac\u00a3\u00a5\u20b9%]"
_NO_SYMBOLS = str.maketrans("", "", _SYMBOLS.strip("[]"))
# 1,234 and 1.234 could each be about one or about a thousand.
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def _number_pattern(decimal: str) -> str:
    mark, other = (r"\.", ",") if decimal == "point" else (",", r"\.")
    group = f"(?:{other}|{_GROUPING})"
    # Groups of two are how India writes 12,34,567.
    whole = rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return rf"^[-+]?{whole}(?:{mark}[0-9]*)?(?:[eE][-+]?[0-9]+)?$"


_NUMBER = {decimal: re.compile(_number_pattern(decimal)) for decimal in ("point", "comma")}


def _bare(cell: str) -> str:
    return cell.translate(_NO_SYMBOLS).strip().strip("()")


def looks_numeric(cell: str) -> bool:
    cell = _bare(cell)
    return any(map(str.isdigit, cell)) and any(form.match(cell) for form in _NUMBER.values())


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The mark that most cells prove, or else the one that the separator implies, if any."""
    lean = 0
    ambiguous_comma = False
    for cell in cells:
        if ("." in cell or "," in cell) and looks_numeric(cell):
            cell = _bare(cell)
            lean += bool(_NUMBER["point"].match(cell)) - bool(_NUMBER["comma"].match(cell))
            ambiguous_comma |= "," in cell and bool(_AMBIGUOUS.fullmatch(cell))
            if abs(lean) >= _CLEAR_LEAD:
                break
    if lean:
        return "point" if lean > 0 else "comma"
    return "point" if separator == "," or (separator != ";" and not ambiguous_comma) else None


def settle_decimal(columns: Iterable[pl.Series], separator: str, file: str) -> str:
    """The decimal mark of number columns whose file did not show it in its first lines."""
    marked = [
        (column.name, cell)
        for column in columns
        for cell in column.filter(column.str.contains("[.,]")).head(1000)
    ]
    if mark := decimal_mark((cell for _, cell in marked), separator):
        return mark
    for name, cell in marked:
        if _AMBIGUOUS.fullmatch(cell.strip()):
            raise InputError(
                f'{file}: column "{name}" holds "{cell}", and nothing shows whether that mark is a '
                "decimal one or groups thousands. Pass --decimal comma or --decimal point."
            )
    return "point"


def to_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Numbers, with null for any cell that is not one."""
    numbers = text.cast(pl.Float64, strict=False)
    if decimal == "point" and numbers.null_count() == text.null_count():
        return numbers
    tidy = text.str.replace_all(_SYMBOLS, "").str.strip_chars().str.replace("\u2212", "-")
    tidy = tidy.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")  # as accountants write negatives
    other = "," if decimal == "point" else r"\."
    plain = tidy.str.replace_all(f"{other}|{_GROUPING}", "").str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers.set(~tidy.str.contains(_number_pattern(decimal)).fill_null(False), None)


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING_WORDS).fill_null(True)


def _to_flags(raw: pl.Series) -> pl.Series:
    words = as_text(raw).str.strip_chars().str.to_lowercase()
    return words.replace_strict(FLAG_WORDS, default=None, return_dtype=pl.Boolean)


def convert(raw: pl.Series, column: Column, decimal: str) -> tuple[pl.Series, dict[int, str]]:
    """The column in its type, and the reason for each row whose cell does not fit."""
    if column.type == "text":
        return as_text(raw), {}
    if column.type == "flag":
        if raw.dtype == pl.Boolean:
            return raw, {}
        values = _to_flags(raw)
        expected = "true/false, yes/no or 1/0"
    else:
        typed = raw.dtype.is_numeric() or raw.dtype == pl.Boolean
        values = raw.cast(pl.Float64) if typed else to_numbers(as_text(raw), decimal)
        if column.takes_flags and not typed:
            values = values.fill_null(_to_flags(raw).cast(pl.Float64))
        values = values.set(~(values.abs() <= MAX_MAGNITUDE).fill_null(True), None)
        expected = "a finite number"
    if values.null_count() == raw.null_count():
        return values, {}
    rows = (values.is_null() & raw.is_not_null()).arg_true()
    cells = as_text(raw.gather(rows))
    bad = ~is_missing(cells)
    return values, {
        row: f'column "{column.name}" holds "{shorten(cell)}", expected {expected}'
        for row, cell in zip(rows.filter(bad), cells.filter(bad), strict=True)
    }
