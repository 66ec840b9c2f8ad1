"""Topics' shares over a column of dates."""

import re
import warnings
from collections.abc import Callable
from datetime import UTC, date, datetime

import numpy as np
from dateutil import parser

from ...core.array import Array
from ...core.errors import shorten
from ...core.types import Json

_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR_FIRST = re.compile(r"\s*\d{4}")
_SHORT = re.compile(r"(?<![\d./-])(\d\d?)[-/.](\d\d?)[-/.](\d+)")
_MOST_PERIODS = 24
_DOCUMENTS_PER_PERIOD = 15
# How each length of period names a day, shortest first.
_PERIODS: dict[str, Callable[[date], str]] = {
    "day": lambda day: day.isoformat(),
    "week": lambda day: date.fromordinal(day.toordinal() - day.weekday()).isoformat(),
    "month": lambda day: f"{day:%Y-%m}",
    "quarter": lambda day: f"{day.year} Q{(day.month + 2) // 3}",
    "year": lambda day: str(day.year),
}


def shares_over_time(cells: list[str | None], mixtures: Array) -> Json:
    """Periods x topics, or the reason why there are none."""
    filled = list(dict.fromkeys(cell for cell in cells if cell and cell.strip()))
    shorts = [
        found for cell in filled if not _YEAR_FIRST.match(cell) and (found := _SHORT.search(cell))
    ]
    firsts, seconds, thirds = ([int(short[side]) for short in shorts] for side in (1, 2, 3))
    if firsts != seconds and (max(firsts) > 12) == (max(seconds) > 12):
        example = next(short.string for short in shorts if int(short[1]) != int(short[2]))
        return _problem(f'In dates such as "{example}" the day cannot be told from the month.')
    is_day_first = max(firsts, default=0) > 12
    if is_day_first and max(thirds) <= 31 and len(set(firsts)) < len(set(thirds)):
        return _problem(f'In dates such as "{shorts[0].string}" the year may come first.')
    known = {cell: _day(cell, is_day_first) for cell in filled}
    dated = [(row, day) for row, cell in enumerate(cells) if (day := known.get(cell or ""))]
    unread = [cell for cell in filled if not known[cell] and re.search(r"\d", cell)]
    # Leaving out many, such as some months' names in another language, would bend the shares.
    if 20 * len(unread) > len(filled):
        return _problem(f'Dates such as "{shorten(unread[0])}" cannot be read.')
    if not dated:
        return {"problem": "The date column holds no date that can be read."}
    most = np.clip(len(dated) // _DOCUMENTS_PER_PERIOD, 2, _MOST_PERIODS)
    for unit, name in _PERIODS.items():
        periods, places = np.unique(np.array([name(day) for _, day in dated]), return_inverse=True)
        if len(periods) <= most or unit == "year":
            break
    sums = np.zeros((len(periods), mixtures.shape[1]))
    np.add.at(sums, places, mixtures[[row for row, _ in dated]])
    shares = (sums / sums.sum(axis=1, keepdims=True)).round(4)
    return {
        "unit": unit,
        "periods": periods.tolist(),
        "shares": shares.tolist(),
        "documents": np.bincount(places).tolist(),
    }


def _problem(cause: str) -> Json:
    return {"problem": f"{cause} Write them as 2026-01-31."}


def _day(cell: str, day_first: bool) -> date | None:
    try:
        if _ISO.match(cell):  # a hundred times as fast as the parser
            return date.fromisoformat(cell[:10])
        if epoch := re.fullmatch(r"(\d{10})(\d{3})?(\.\d*)?", cell.strip()):
            return datetime.fromtimestamp(int(epoch[1]), UTC).date()
        with warnings.catch_warnings(action="ignore"):  # about time zones that it does not know
            day: date = parser.parse(
                cell, default=datetime(1, 1, 1), dayfirst=day_first and not _YEAR_FIRST.match(cell)
            ).date()
    except ValueError, OverflowError:
        return None
    return day if day.year > 1 else None
