"""Which columns, labels and words of a run's rows differ from the history's."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ..core.array import Array
from ..core.errors import shorten
from ..core.types import Json

_LEAST_ROWS = 20
# A move must be both large and beyond chance, since among many columns some always stray.
_LEAST_GAP = 0.25
_LEAST_SHARE_MOVE = 0.15
_LEAST_WORD_MOVE = 0.05
_ERRORS = 5
_MOST_NAMED = 8
# A run with this many rows can show that drift has ended, however many showed that it began.
_ROWS_TO_END = 200


@dataclass
class Profile:
    """Some rows' values by column. A cell of `words` is a list; one of `labels` may be."""

    numbers: dict[str, Array] = field(default_factory=dict)
    categories: dict[str, pl.Series] = field(default_factory=dict)
    labels: dict[str, pl.Series] = field(default_factory=dict)
    words: dict[str, pl.Series] = field(default_factory=dict)


def words_in(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().str.extract_all(r"\pL{3,}")


def distribution_gap(first: Array, second: Array) -> float:
    """Kolmogorov and Smirnov's statistic."""
    first, second = np.sort(first), np.sort(second)
    gaps = [
        np.searchsorted(first, second, side) / len(first)
        - np.searchsorted(second, second, side) / len(second)
        for side in ("left", "right")
    ]
    return float(np.abs(gaps).max())


def is_beyond_chance(gap: float, first: int, second: int) -> bool:
    """For that statistic, at odds of about one in 100,000."""
    return bool(gap > 2.5 * np.sqrt(1 / first + 1 / second))


def find_drift(before: Profile, now: Profile) -> list[Json]:
    """The largest moves of each sort."""
    columns = [
        move
        for name in now.numbers
        for move in _number_moves(name, before.numbers[name], now.numbers[name])
    ]
    for name, values in now.categories.items():
        columns += _share_moves("column", name, before.categories[name], values)[:1]
    labels = [
        move
        for name in now.labels
        for move in _share_moves("label", name, before.labels[name], now.labels[name])[:3]
    ]
    words = [
        move
        for name in now.words
        for move in _share_moves("word", name, before.words[name], now.words[name])
    ]
    return [
        move
        for moves in (labels, columns, words)
        for move in sorted(moves, key=lambda m: -m["size"])[:_MOST_NAMED]
    ]


def follow_drift(before: Json | None, moves: list[Json], rows: int, version: int) -> Json | None:
    """The state of drift after a run with these moves in so many new rows; None if there is none.

    "moved" has all that has moved "since" the first version, so a column that comes and goes is
    news only once.
    """
    before = before if before and before["status"] != "ended" else None
    if not moves:
        if before is None:
            return None
        can_tell = rows >= min(before["rows"] / 2, _ROWS_TO_END)
        return before | {"status": "ended" if can_tell else "continues"}
    told: list[str] = before["moved"] if before else []
    names = list(dict.fromkeys(f"{move['what']} {move['name']}" for move in moves))
    # Each batch on one theme has a few words of its own.
    words = {name for name in names if name.startswith("word ")}
    is_news = bool({*names} - words - {*told}) or bool(words and words.isdisjoint(told))
    return {
        "status": "started" if before is None else "changed" if is_news else "continues",
        "since": before["since"] if before else version,
        "moved": list(dict.fromkeys(told + names))[-25 * _MOST_NAMED :],
        "rows": rows,
    }


def _number_moves(name: str, before: Array, now: Array) -> list[Json]:
    # Empty cells sort last, so a column that fills or empties counts as moving.
    if (
        min(len(before), len(now)) < _LEAST_ROWS
        or (gap := distribution_gap(before, now)) < _LEAST_GAP
    ):
        return []
    if not is_beyond_chance(gap, len(before), len(now)):
        return []

    def summary(values: Array) -> str:
        present = values[~np.isnan(values)]
        empty = f", {1 - len(present) / len(values):.0%} empty" * (len(present) < len(values))
        return (
            f"mean {present.mean():,.4g}, deviation {present.std():,.3g}{empty}"
            if len(present)
            else "empty"
        )

    return [
        {
            "what": "column",
            "name": name,
            "size": round(gap, 3),
            "was": summary(before),
            "now": summary(now),
        }
    ]


def _share_moves(what: str, name: str, before: pl.Series, now: pl.Series) -> list[Json]:
    """Values whose share of the rows moved, furthest first."""
    before, now = before.drop_nulls(), now.drop_nulls()
    if min(len(before), len(now)) < _LEAST_ROWS:
        return []

    def shares(values: pl.Series, column: str) -> pl.DataFrame:
        each = (
            values.list.unique().explode(empty_as_null=False) if values.dtype == pl.List else values
        )
        return (
            each.alias("value").value_counts(name=column).with_columns(pl.col(column) / len(values))
        )

    was, is_now = pl.col("was"), pl.col("now")
    pooled = (was * len(before) + is_now * len(now)) / (len(before) + len(now))
    noise = (pooled * (1 - pooled) * (1 / len(before) + 1 / len(now))).sqrt() + 0.5 / len(now)
    is_large = pl.col("size") >= _LEAST_SHARE_MOVE
    if what == "word":
        is_large = (pl.col("size") >= _LEAST_WORD_MOVE) & (
            pl.max_horizontal(was, is_now) > 3 * pl.min_horizontal(was, is_now)
        )
    moved = (
        shares(before, "was").join(shares(now, "now"), "value", "full", coalesce=True).fill_null(0)
    )
    moved = moved.with_columns(size=(is_now - was).abs()).filter(
        is_large, pl.col("size") > _ERRORS * noise
    )
    return [
        {
            "what": what,
            "name": shorten(value) if what == "word" else name,
            "size": round(size, 3),
            "was": f"in {old:.0%} of {name}"
            if what == "word"
            else f'"{shorten(value, 30)}" {old:.0%}',
            "now": f"in {new:.0%}" if what == "word" else f'"{shorten(value, 30)}" {new:.0%}',
        }
        for value, old, new, size in moved.sort("size", "value", descending=[True, False])
        .head(_MOST_NAMED)
        .rows()
    ]
