"""How a category was spelled when it was learned, to know it again once a reader has typed it.

pandas, Polars and spreadsheets make 2134 of "02134", 2.0 of "2.0", and nothing of "NA".
"""

from collections import defaultdict
from itertools import islice

import polars as pl

from ....core.types import Json
from ....sources.columns.arrays import as_text
from ....sources.columns.values import FLAG_WORDS

_MOST_SPELLINGS = 500
# Those that people use of the words that `pandas.read_csv` takes for an empty cell.
_READ_AS_EMPTY = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>"]


def spellings_of(cells: pl.Series) -> Json:
    """The arguments of a `Column` that puts these cells right again."""
    values = cells.fill_null("").str.strip_chars().unique(maintain_order=True)
    codes = values.filter(values.str.contains(r"^[0-9]+$"))
    widths = codes.str.len_bytes()
    is_padded = widths.n_unique() == 1 and widths[0] > 1 and codes.str.starts_with("0").any()
    sources = defaultdict(set)
    others = values.filter(~values.is_in(codes.implode())) if is_padded else values
    for value, number in zip(others, as_text(others.cast(pl.Float64, strict=False)), strict=True):
        if (folded := value.lower()) in FLAG_WORDS:
            sources[str(FLAG_WORDS[folded]).lower()].add(folded)
        if number:
            sources[number].add(folded)
    typed = {
        plain: own.pop() for plain, own in sources.items() if len(own) == 1 and plain not in own
    }
    empties = values.filter(values.is_in(["", *_READ_AS_EMPTY])).to_list()
    found = {
        "digits": widths[0] if is_padded else 0,
        "spellings": dict(islice(typed.items(), _MOST_SPELLINGS)),
        "empty_words": empties if any(empties) else [],
    }
    return {key: value for key, value in found.items() if value}
