"""A first look at a source: a sample of its rows, and what each column seems to hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import InputError
from ...core.threads import map_in_order
from ...core.types import Json
from ..delivery import Piece
from ..reader import group_pieces, read_chunk
from .column import Column, find_name, match_columns
from .decimals import decimal_mark, number_cells, settle_decimal
from .values import FLAG_WORDS, is_missing, to_numbers

type Role = Literal["number", "yes/no", "category", "text", "date", "id", "empty"]

_ROWS = 4000
_CELLS = 400_000
_ID_NAME = re.compile(r"(?i:^(_|case|row|rc|uu|gu|record)?id$|^(index|unnamed: 0)$)")
_KEY_NAME = re.compile(
    r"(?i:[_ .-](id|key|uuid)$|^(user|customer|client|account|order|invoice|ticket|item)"
    r"[_ .-]?(id|no|nr|number)\.?$)|[a-z](Id|ID)$"
)
_TIME_NAME = re.compile(r"(?i)time|date|epoch|created|updated|(^|[_ ])(ts|at)$")
# As 20260115, and as seconds or milliseconds since 1970.
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"
_EPOCH = r"^1\d{9}(\d{3})?$"
_DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    r"|(\w+,? )?(\d\d?[-/ ]\pL{3,9}[-/ ]|\pL{3,9} \d\d?, )\d\d(\d\d)?)([T ,].{0,30})?$"
)


@dataclass(frozen=True)
class Preview:
    """Rows from the start, middle and end of a first run, as text."""

    frame: pl.DataFrame
    file: str
    separator: str
    decimal: str | None
    # Whether some files have one decimal mark, and some the other.
    has_both_marks: bool

    @property
    def decimals(self) -> Json:
        """For the schema: see `group_pieces`."""
        return {self.separator: self.decimal} if self.decimal and not self.has_both_marks else {}

    def name_of(self, wanted: str) -> str:
        return find_name(wanted, self.frame.columns, self.file)

    def roles(self, leaving_out: Sequence[str]) -> dict[str, Role]:
        skipped = {self.name_of(name) for name in leaving_out}
        frame = self.frame[[name for name in self.frame.columns if name not in skipped]]
        # One cast settles the plain number columns, of which there may be thousands.
        cells, shape = end_to_end(frame), (frame.width, frame.height)
        numbers = cells.cast(pl.Float64, strict=False)
        present, is_number = (
            each.is_not_null().to_numpy().reshape(shape) for each in (cells, numbers)
        )
        is_plain = (present == is_number).all(axis=1) & present.any(axis=1)
        values = numbers.to_numpy().reshape(shape)
        has_fractions = (present & (values != np.floor(values))).any(axis=1)
        roles: dict[str, Role] = {}
        for at, name in enumerate(frame.columns):
            if not is_plain[at]:
                roles[name] = self._role(
                    frame[name].filter(~is_missing(frame[name])).str.strip_chars()
                )
            elif has_fractions[at]:
                roles[name] = "number"
            else:
                roles[name] = _role_of_numbers(frame[name], values[at, present[at]])
        # A separator at the end of each line makes a column with no name and no values.
        return {k: v for k, v in roles.items() if v != "empty" or not re.fullmatch(r"column\d+", k)}

    def _role(self, cells: pl.Series) -> Role:
        count = len(cells)
        if not count:
            return "empty"
        if (length := float(np.mean(cells.str.len_bytes().to_numpy()))) > 200:
            return "text"
        if _mostly(cells.str.to_lowercase().is_in(list(FLAG_WORDS)).to_numpy()):
            numeric = cells.cast(pl.Float64, strict=False).is_not_null().any()
            return "yes/no" if numeric or cells.str.len_chars().max() != 1 else "category"
        if cells.str.contains(_DATE).sum() > 0.9 * count:
            return "date"
        numbers = to_numbers(
            cells, self.decimal or settle_decimal([cells], self.separator, self.file)
        )
        if self.has_both_marks:
            numbers = to_numbers(cells, "point").fill_null(to_numbers(cells, "comma"))
        good, bad = numbers.drop_nulls(), cells.filter(numbers.is_null())
        # Many numbers beside a few recurring words are a measurement with bad cells, not codes.
        measured = good.n_unique() > 10 and len(good) * 2 >= count and bad.n_unique() <= 3
        measured |= good.n_unique() > 10 and len(good) >= 0.95 * count
        if measured or _mostly(numbers.is_not_null().to_numpy()):
            return _role_of_numbers(cells, good.to_numpy())
        words = float(np.mean(cells.str.count_matches(r"\S+").to_numpy()))
        distinct = cells.n_unique()
        is_ascii = cells.str.len_bytes().sum() == cells.str.len_chars().sum()
        if _ID_NAME.search(cells.name) or (distinct == count and _KEY_NAME.search(cells.name)):
            return "id"
        if words == 1 and is_ascii and distinct == count >= 20:
            return "id"
        varied = distinct * 2 > count
        return "text" if words >= 3 or (varied and (words > 1.5 or length > 24)) else "category"


def end_to_end(texts: pl.DataFrame) -> pl.Series:
    """Column after column."""
    return pl.concat([pl.Series(dtype=pl.String), *texts.get_columns()], rechunk=True)


def _mostly(fits: Array) -> bool:
    """All but a stray cell or so."""
    strays = len(fits) - np.count_nonzero(fits)
    return bool(strays <= max(1, len(fits) // 200) and strays * 4 <= len(fits))


def _role_of_numbers(cells: pl.Series, numbers: Array) -> Role:
    if (numbers != np.floor(numbers)).any():
        return "number"
    steps = np.diff(numbers[:200])
    if _ID_NAME.search(cells.name) or (len(numbers) >= 20 and (steps == 1).all()):
        return "id"
    if _KEY_NAME.search(cells.name):
        return "id" if len(np.unique(numbers)) == len(numbers) else "category"
    if numbers.min() >= 0 and numbers.max() <= 1:
        return "yes/no"
    if numbers.min() > 19e6 and len(numbers) > 2:
        is_epoch = _TIME_NAME.search(cells.name) and cells.str.contains(_EPOCH).all()
        if is_epoch or cells.str.contains(_COMPACT_DATE).all():
            return "date"
    # Leading zeros mark a code, such as a postal one.
    return "category" if cells.str.contains(r"^0\d{3,}$").any() else "number"


def preview(pieces: Sequence[Piece]) -> Preview:
    layout, file = pieces[0].layout, pieces[0].file
    names = list(layout.names)
    if not names:
        raise InputError(f"{file} has no records with named fields. Check it, or pass --format.")
    match_columns([Column(name, "text") for name in names], names, file)
    for name in filter(re.compile(r"\*|\^.*\$").fullmatch, names):  # patterns, to Polars
        raise InputError(f'{file} has a column named "{name}", which cannot be read. Rename it.')
    groups = list(group_pieces(pieces))
    # Small files that are laid out differently each make a group, so look at enough of them.
    looks = 3 if sum(piece.size for piece in pieces) > len(groups) << 18 else 50
    chosen = np.unique(np.linspace(0, len(groups) - 1, looks).astype(int))
    share = max(20, min(_ROWS, _CELLS // len(names)) // len(chosen))
    first = min(200, max(20, _CELLS // len(names)))
    columns = [Column(name, "text", optional=True) for name in names]

    def look(group: list[Piece]) -> pl.DataFrame:
        chunk = read_chunk(group, columns)
        rows = np.flatnonzero(chunk.good())
        # The first rows in a run, which shows a row counter, and others from all over.
        spread = np.random.default_rng(0).permutation(rows[first:])[:share]
        return chunk.frame[np.concatenate([rows[:first], np.sort(spread)])]

    frame = pl.concat(map_in_order(look, [groups[at] for at in chosen]), how="diagonal")
    alike = (piece.layout for piece in pieces if piece.layout.separator == layout.separator)
    decimal = next(filter(None, (each.decimal for each in alike)), None)
    cells = number_cells(_marked_columns(frame), layout.separator)
    return Preview(
        frame,
        file,
        layout.separator,
        decimal or decimal_mark(cells, layout.separator),
        {piece.layout.decimal for piece in pieces} >= {"point", "comma"},
    )


def _marked_columns(frame: pl.DataFrame) -> Iterator[list[str]]:
    is_marked = end_to_end(frame).str.contains_any([".", ","]).fill_null(False).to_numpy()
    for at in np.flatnonzero(is_marked.reshape(frame.width, frame.height).any(axis=1)):
        yield frame.to_series(int(at)).drop_nulls().to_list()
