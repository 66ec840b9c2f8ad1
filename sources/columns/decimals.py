"""Tells a decimal point from a decimal comma."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

import polars as pl

from ...core.errors import InputError
from .values import NUMBER_FORMS, bare, looks_numeric

# When this many more cells prove one mark than the other, the rest are not looked at.
_CLEAR_LEAD = 12
# A cell that proves a mark speaks for this many that do not, so that a typo decides nothing.
_AMBIGUOUS_PER_PROOF = 50
# 1,234 and 1.234 could each be about one or about a thousand.
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def number_cells(columns: Iterable[Sequence[str]], separator: str) -> Iterable[str]:
    """Text columns have no say in the decimal mark, even where a cell of theirs reads "1.5".

    Columns with commas speak first, since points among them are still read rightly. In a
    comma-separated file they speak last.
    """
    later = []
    for column in columns:
        if "," in (joined := "".join(column)) or "." in joined:
            if ("," in joined) == (separator == ","):
                later.append(column)
            elif _is_numeric(column):
                yield from column
    yield from (cell for column in later if _is_numeric(column) for cell in column)


def _is_numeric(column: Sequence[str]) -> bool:
    filled = [cell for cell in column[:12] if cell.strip()]
    return 2 * sum(map(looks_numeric, filled)) >= len(filled)


def decimal_mark(cells: Iterable[str], separator: str | None = None) -> str | None:
    """The mark that most cells prove. If they are ambiguous, a separator may imply one."""
    lean, ambiguous = 0, {".": 0, ",": 0}
    has_whole_numbers = False
    for cell in cells:
        has_whole_numbers |= cell.isdecimal()
        if ("." in cell or "," in cell) and looks_numeric(cell):
            cell = bare(cell)
            is_point, is_comma = (bool(NUMBER_FORMS[m].match(cell)) for m in ("point", "comma"))
            lean += is_point - is_comma
            if _AMBIGUOUS.fullmatch(cell):
                ambiguous[cell[-4]] += 1
            if abs(lean) >= _CLEAR_LEAD:
                break
    if abs(lean) >= _CLEAR_LEAD or abs(lean) * _AMBIGUOUS_PER_PROOF > sum(ambiguous.values()):
        return "point" if lean > 0 else "comma"
    # Three decimals in every cell are a format, but 884 beside 2.201 suggests thousands.
    is_doubtful = separator in (None, ";") or ambiguous[","] or has_whole_numbers
    is_implied = separator == "," or not is_doubtful
    return "point" if is_implied and any(ambiguous.values()) else None


def settle_decimal(columns: Iterable[pl.Series], separator: str, file: str) -> str:
    """The decimal mark of number columns, where nothing else has shown it."""
    marked = [
        (column.name, cell)
        for column in columns
        if column.dtype == pl.String and (has_mark := column.str.contains("[.,]")).any()
        for cell in chain(column.filter(has_mark).head(1000), column.filter(~has_mark).head(5))
    ]
    if mark := decimal_mark((cell for _, cell in marked), separator):
        return mark
    for name, cell in marked:
        if _AMBIGUOUS.fullmatch(bare(cell)):
            raise InputError(
                f'{file}: column "{name}" holds "{cell}", and nothing shows whether that mark is a '
                "decimal one or groups thousands. Pass --decimal comma or --decimal point."
            )
    return "point"
