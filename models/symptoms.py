"""Signs that an export is damaged. They explain a hold, and hold nothing that does no harm."""

from itertools import combinations

import numpy as np
import polars as pl

from ..core.array import Array
from .drift import Profile, distribution_gap, is_beyond_chance
from .gate import LEAST_ROWS, Objection

# Of Kolmogorov and Smirnov's statistic: a column that moved far, and one that is as it was.
_FAR, _NEAR = 0.3, 0.1
# When more columns move than this, the rows are of another sort, and pairs match by chance.
_MOST_MOVED = 12


def damage_to_new_rows(before: Profile, latest: Profile, now: Profile) -> Objection | None:
    """`latest` are the last rows that were learned."""
    return _emptied(before, now) or _in_numbers(before.numbers, latest.numbers, now.numbers)


def damage_to_known_rows(trusted: Profile, replaced: Profile, changed: Profile) -> Objection | None:
    """A change that brings rows into line with the others is a repair."""

    def gap(values: Array, others: Array) -> float:
        values, others = _telling(values), _telling(others)
        return distribution_gap(others, values) if len(values) else 1.0

    before, suspects = {}, {}
    for name, values in changed.numbers.items():
        others, old = trusted.numbers[name], replaced.numbers[name]
        before[name] = old if len(old) >= LEAST_ROWS else others
        is_alone = len(_telling(others)) < LEAST_ROWS
        if is_alone or not len(old) or gap(values, others) > gap(old, others):
            suspects[name] = values
    return _emptied(replaced, changed) or _in_numbers(before, before, suspects)


def _emptied(before: Profile, now: Profile) -> Objection | None:
    was = _filled(before)
    for name, cells in _filled(now).items():
        if min(len(cells), len(was[name])) >= LEAST_ROWS and cells.mean() < 0.02 < 0.5 < (
            was[name].mean()
        ):
            return Objection(f"empty {name}", f'The column "{name}" has gone empty')
    return None


def _filled(profile: Profile) -> dict[str, Array]:
    def has_text(cells: pl.Series) -> Array:
        sizes = cells.list.len() if cells.dtype == pl.List else cells.str.len_bytes()
        return sizes.fill_null(0).to_numpy() > 0

    # Words with no labels beside them are a topic model's known terms, and not a column's cells.
    texts = profile.categories | (profile.words if profile.labels else {})
    return {name: ~np.isnan(values) for name, values in profile.numbers.items()} | {
        name: has_text(cells) for name, cells in texts.items()
    }


def _in_numbers(
    before: dict[str, Array], latest: dict[str, Array], now: dict[str, Array]
) -> Objection | None:
    """The rows of a new group move too, but in many columns, and not into an old shape."""
    gaps = {name: _move(before[name], now[name]) for name in now}
    stirred = [name for name in gaps if gaps[name] >= _NEAR]
    for first, second in combinations(stirred if len(stirred) <= _MOST_MOVED else (), 2):
        if all(
            _is_alike(before[a], now[b]) and distribution_gap(before[a], now[b]) < gaps[b] / 2
            for a, b in ((first, second), (second, first))
        ):
            reason = f'The columns "{first}" and "{second}" seem to have changed places'
            return Objection(f"swap of {first} and {second}", reason)
    moved = [name for name in gaps if gaps[name] >= _FAR]
    found = {name: sign for name in moved if (sign := _in_column(name, before, latest, now))}
    return next(iter(found.values())) if found and 2 * len(found) >= len(moved) else None


def _in_column(
    name: str, before: dict[str, Array], latest: dict[str, Array], now: dict[str, Array]
) -> Objection | None:
    values = now[name]
    # A column such as the day's number is the same throughout each batch, and is no damage.
    if (values == values[0]).all() and len(np.unique(latest[name])) >= 10:
        reason = f'The column "{name}" is now {values[0]:g} in every row'
        return Objection(f"constant {name}", reason)
    old, new = _telling(before[name]), _telling(values)
    if min(len(old), len(new)) < LEAST_ROWS:
        return None
    factor = np.abs(new).mean() / np.abs(old).mean()
    if 0.48 < factor < 2.1 or not 0.5 < new.std() / factor / (old.std() or np.inf) < 2:
        return None
    # Blurred a little, or whole numbers would never line up again.
    blur = np.random.default_rng(0).normal(0, 0.25 * old.std(), len(old) + len(new))
    if not _is_alike(old + blur[: len(old)], new / factor + blur[len(old) :]):
        return None
    reason = f'The column "{name}" is about {factor:.3g} times what it was, as if in other units'
    return Objection(f"units of {name}", reason)


def _move(old: Array, new: Array) -> float:
    """How far, if beyond chance. Zeros may hide a move of the other values, or be the move."""
    if len(_telling(new)) >= LEAST_ROWS:
        old, new = _telling(old), _telling(new)
    if min(len(old), len(new)) < LEAST_ROWS:
        return 0.0
    gap = distribution_gap(old, new)
    return gap if is_beyond_chance(gap, len(old), len(new)) else 0.0


def _is_alike(old: Array, new: Array) -> bool:
    gap = distribution_gap(old, new)
    return gap < _NEAR or not is_beyond_chance(gap * 1.3, len(old), len(new))


def _telling(values: Array) -> Array:
    """Those that a change of units would change."""
    telling: Array = values[~np.isnan(values) & (values != 0)]
    return telling
