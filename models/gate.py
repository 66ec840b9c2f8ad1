"""Whether a candidate is clearly worse than the live version. Each test allows for noise."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ..core.array import Array
from .drift import distribution_gap, is_beyond_chance

# Fewer rows than this, old or new, prove nothing.
LEAST_ROWS = 20
# A difference must be this many standard errors to count.
_ERRORS = 3


class Objection(NamedTuple):
    """Runs that are held for one `cause` in a row are taken for one change that persists."""

    cause: str
    reason: str


def clearly_above(values: Array, bar: Array | float) -> bool:
    """Whether the mean is above the bar's by more than noise. NaN is left out."""
    gaps = (values - bar)[np.isfinite(values - bar)]
    gaps = gaps / (np.abs(gaps).max(initial=0) or 1)  # or their squares might overflow
    return len(gaps) >= LEAST_ROWS and bool(gaps.mean() > _ERRORS * gaps.std() / np.sqrt(len(gaps)))


def older_rows(sample: pl.DataFrame, last_run: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([sample.head(3000), last_run], how="diagonal_relaxed")


def switched_units(before: dict[str, Array], now: dict[str, Array]) -> Objection | None:
    """Columns that moved far, and are as they were once divided by one factor.

    The rows of a new cluster move too, but do not keep the old shape.
    """
    moved, switched = 0, []
    for name, values in now.items():
        old, new = (each[~np.isnan(each) & (each != 0)] for each in (before[name], values))
        if min(len(old), len(new)) < LEAST_ROWS:
            continue
        gap = distribution_gap(old, new)
        if gap < 0.3 or not is_beyond_chance(gap, len(old), len(new)):
            continue
        moved += 1
        factor = np.abs(new).mean() / np.abs(old).mean()
        # Blurred a little, or whole numbers would never line up again.
        blur = np.random.default_rng(0).normal(0, 0.25 * old.std(), len(old) + len(new))
        rest = distribution_gap(old + blur[: len(old)], new / factor + blur[len(old) :])
        fits = rest < 0.1 or not is_beyond_chance(rest * 1.3, len(old), len(new))
        is_stretched = 0.5 < new.std() / factor / (old.std() or np.inf) < 2
        if fits and is_stretched and not 0.48 < factor < 2.1:
            switched.append((name, factor))
    if not switched or 2 * len(switched) < moved:
        return None
    name, factor = switched[0]
    reason = (
        f'The column "{name}" is about {factor:.3g} times what it was, as if its units had changed.'
    )
    return Objection(f"units of {name}", reason)


class LabelLosses(NamedTuple):
    """Log losses on the same rows; NaN where a row has no label that the live version knows."""

    live: Array
    candidate: Array
    base_rate: Array


def wrong_labels(name: str, old: LabelLosses, new: LabelLosses) -> Objection | None:
    if clearly_above(new.live, 1.5 * new.base_rate + 0.1) and clearly_above(
        old.base_rate, old.live
    ):
        live, base = np.nanmean(new.live), np.nanmean(new.base_rate)
        reason = (
            f'The new rows\' "{name}" contradicts what was learned: the live version has a '
            f"log loss of {live:.2f} on them, where guessing has {base:.2f}."
        )
        return Objection("labels", reason)
    edge = max(0.0, float(np.nan_to_num(old.base_rate - old.live).mean()))
    if clearly_above(old.candidate, old.live + edge / 2 + 0.1):
        before, after = np.nanmean(old.live), np.nanmean(old.candidate)
        return Objection(
            "labels",
            f'On older rows, the log loss of "{name}" rose from {before:.2f} to {after:.2f}.',
        )
    return None


def spoiled_fit(
    what: str, live_on_old: Array, on_old: Array, on_new: Array, usual: float
) -> Objection | None:
    """The candidate fits older rows worse, and has not even made sense of the new ones."""
    if clearly_above(on_old, 1.2 * live_on_old) and clearly_above(on_new, 10 * usual):
        reason = (
            f"On older rows the {what} rose from {live_on_old.mean():.4g} to {on_old.mean():.4g}, and "
            f"on the new rows it is {on_new.mean():.4g} even after learning them."
        )
        return Objection("fit", reason)
    return None
