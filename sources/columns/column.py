"""The columns that a model asks for, and how they are matched to a source's names."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ...core.errors import InputError, choices

type ColumnType = Literal["number", "text", "flag"]


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    optional: bool = False
    # For a number: whether true and yes count as 1, and false and no as 0.
    takes_flags: bool = False
    # For a number: whether it is likely to be a small integer, which is quicker to parse as one.
    is_small: bool = False
    # For text: the width of codes that have leading zeros.
    digits: int = 0
    # For text that comes as a number or flag: its own spelling, by the plain one.
    spellings: dict[str, str] | None = None
    # For text: the values that pandas reads as empty, "" among them if there were empty cells too.
    empty_words: Sequence[str] = ()


@lru_cache(maxsize=1 << 17)
def fold_name(name: str) -> str:
    """A name without the differences that people do not mean: case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_name(wanted: str, names: Sequence[str], file: str) -> str:
    """The source's own spelling of a column."""
    return names[match_columns([Column(wanted, "text")], names, file)[wanted]]


def match_columns(columns: Sequence[Column], names: Sequence[str], file: str) -> dict[str, int]:
    """Where each wanted column is among `names`. An optional one may be left out."""
    found, exact = {}, dict(zip(names, range(len(names)), strict=True))
    if len(exact) == len(names) and all(column.name in exact for column in columns):
        return {column.name: exact[column.name] for column in columns}
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(fold_name(name), []).append(place)
    for column in columns:
        alike = places.get(fold_name(column.name), [])
        if len(alike) > 1:
            alike = [place for place in alike if names[place] == column.name] or alike
        if len(alike) > 1:
            raise InputError(
                f'{file} has {len(alike)} columns named "{column.name}". Rename all but one.'
            )
        if alike:
            found[column.name] = alike[0]
        elif not column.optional:
            raise missing_column(column.name, names, file)
    return found


def missing_column(name: str, names: Sequence[str], file: str) -> InputError:
    return InputError(f'{file} has no column "{name}". {choices(name, names, "columns")}')
