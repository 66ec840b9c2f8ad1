"""Whether a candidate is clearly worse than the live version. Each test allows for noise."""

from typing import NamedTuple

import numpy as np

from ..core.array import Array
from .drift import distribution_gap, is_beyond_chance
from .samples import Samples

# Fewer rows than this, old or new, prove nothing.
LEAST_ROWS = 20
# A difference must be this many standard errors to count.
STANDARD_ERRORS = 3


class Objection(NamedTuple):
    """Runs that are held for one `cause` in a row are taken for one change that persists."""

    cause: str
    reason: str


def clearly_above(values: Array, bar: Array | float) -> bool:
    """Whether the mean is above the bar's by more than noise. NaN is left out."""
    gaps = (values - bar)[np.isfinite(values - bar)]
    gaps = gaps / (np.abs(gaps).max(initial=0) or 1)  # or their squares might overflow
    return len(gaps) >= LEAST_ROWS and bool(
        gaps.mean() > STANDARD_ERRORS * gaps.std() / np.sqrt(len(gaps))
    )


def changed_share(samples: Samples) -> float:
    """Of the rows that the live version had."""
    return samples.n_changed / max(1, samples.n_changed, samples.n_current - samples.n_new)


def switched_units(before: dict[str, Array], now: dict[str, Array]) -> Objection | None:
    """Columns that moved far, and are as they were once divided by one factor.

    The rows of a new cluster move too, but do not keep the old shape.
    """
    moved, switched = 0, []
    for name, values in now.items():
        old, new = _telling(before[name]), _telling(values)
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


def corrected_units(
    trusted: dict[str, Array], replaced: dict[str, Array], changed: dict[str, Array]
) -> Objection | None:
    """Known rows came again in other units, which did not bring them nearer to the other rows."""

    def gap(values: Array, others: Array) -> float:
        values, others = _telling(values), _telling(others)
        return distribution_gap(others, values) if len(values) else 0.0

    before, suspects = {}, {}
    for name, values in changed.items():
        others, old = trusted[name], replaced[name]
        before[name] = old if len(old) >= LEAST_ROWS else others
        if len(_telling(others)) < LEAST_ROWS or gap(values, others) > gap(old, others):
            suspects[name] = values
    return switched_units(before, suspects)


def _telling(values: Array) -> Array:
    """Those that a change of units would change."""
    telling: Array = values[~np.isnan(values) & (values != 0)]
    return telling


def spoiled_fit(
    what: str, live_on_old: Array, on_old: Array, on_run: dict[str, Array], usual: float
) -> Objection | None:
    """The candidate fits older rows worse, and has not even made sense of the run's.

    `on_run` has the errors of the "new" rows and of the "changed" ones.
    """
    for rows, errors in on_run.items():
        if clearly_above(on_old, 1.2 * live_on_old) and clearly_above(errors, 10 * usual):
            reason = (
                f"On older rows the {what} rose from {live_on_old.mean():.4g} to {on_old.mean():.4g}"
                f", and on the {rows} rows it is {errors.mean():.4g} even after learning them."
            )
            return Objection("fit", reason)
    return None
