"""Cells as people write them, turned into numbers and flags."""

import re

import polars as pl

from ...core.errors import shorten
from ..limits import MAX_MAGNITUDE
from .arrays import as_text
from .column import Column

MISSING_WORDS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "\\n"]
FLAG_WORDS = {
    **dict.fromkeys(["true", "yes", "1", "1.0", "t", "y"], True),
    **dict.fromkeys(["false", "no", "0", "0.0", "f", "n"], False),
}

_GROUPING = "[ '\u00a0\u202f\u2019]"
_SYMBOLS = "[$\u20ac\u00a3\u00a5\u20b9%]"
_NO_SYMBOLS = str.maketrans("", "", _SYMBOLS.strip("[]"))
_NOT_AN_EXPONENT = re.compile("[A-DF-Za-df-z]")


def _number_pattern(decimal: str) -> str:
    mark, other = (r"\.", ",") if decimal == "point" else (",", r"\.")
    group = f"(?:{other}|{_GROUPING})"
    # Groups of two are how India writes 12,34,567.
    whole = rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return rf"^[-+]?{whole}(?:{mark}[0-9]*)?(?:[eE][-+]?[0-9]+)?$"


NUMBER_FORMS = {decimal: re.compile(_number_pattern(decimal)) for decimal in ("point", "comma")}


def bare(cell: str) -> str:
    return cell.translate(_NO_SYMBOLS).strip().strip("()")


def looks_numeric(cell: str) -> bool:
    if _NOT_AN_EXPONENT.search(cell):  # settles most text at once
        return False
    cell = bare(cell)
    return any(map(str.isdigit, cell)) and any(form.match(cell) for form in NUMBER_FORMS.values())


def to_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Numbers, with null for any cell that is not one."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count() and (decimal == "point" or _has_points(text)):
        return numbers
    if decimal == "comma" and not text.str.contains(".", literal=True).any():
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if numbers.null_count() == text.null_count():
            return numbers
    tidy = text.str.replace_all(_SYMBOLS, "").str.strip_chars().str.replace("\u2212", "-")
    tidy = tidy.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")  # as accountants write negatives
    other = "," if decimal == "point" else r"\."
    plain = tidy.str.replace_all(f"{other}|{_GROUPING}", "").str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers.set(~tidy.str.contains(_number_pattern(decimal)).fill_null(False), None)


def _has_points(text: pl.Series) -> bool:
    """Whether the points do not group thousands, as in coordinates among decimal commas."""
    dotted = text.filter(text.str.contains(".", literal=True))
    proofs = len(dotted) - dotted.str.contains(_number_pattern("comma")).sum()
    # Of numbers rounded to three decimals, a tenth show fewer. A lone one may be a slip.
    return 2 * proofs >= len(dotted) or proofs >= max(2, len(dotted) / 25)


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING_WORDS).fill_null(True)


def without_point_zero(text: pl.Series) -> pl.Series:
    """pandas saves whole numbers as 12.0 once their column has an empty cell."""
    return text.str.replace(r"^(-?[0-9]+)\.0$", "$1") if text.str.ends_with(".0").any() else text


def _to_flags(raw: pl.Series) -> pl.Series:
    words = as_text(raw).str.strip_chars().str.to_lowercase()
    return words.replace_strict(FLAG_WORDS, default=None, return_dtype=pl.Boolean)


def _as_learned(raw: pl.Series, column: Column) -> pl.Series:
    text = as_text(raw)
    if column.spellings and (raw.dtype.is_numeric() or raw.dtype == pl.Boolean):
        text = text.replace(column.spellings)
    if column.digits and (text.str.len_bytes() != column.digits).any():
        text = without_point_zero(text)
        is_code = text.str.contains("^[0-9]+$").fill_null(False)
        text = text.str.zfill(column.digits).zip_with(is_code, text)
    return text


def convert(raw: pl.Series, column: Column, decimal: str) -> tuple[pl.Series, dict[int, str]]:
    """The column in its type, and the reason for each row whose cell does not fit."""
    if column.type == "text":
        return _as_learned(raw, column), {}
    if column.type == "flag":
        if raw.dtype == pl.Boolean:
            return raw, {}
        values = _to_flags(raw)
        expected = "true/false, yes/no or 1/0"
    else:
        typed = raw.dtype.is_numeric() or raw.dtype == pl.Boolean
        flags = _to_flags(raw).cast(pl.Float64) if column.takes_flags and not typed else None
        if flags is not None and flags.null_count() == raw.null_count():
            return flags, {}  # to find that words are no numbers takes three times as long
        values = raw.cast(pl.Float64) if typed else to_numbers(as_text(raw), decimal)
        if flags is not None:
            values = values.fill_null(flags)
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
