"""Whether a candidate is clearly worse than the live version. Each test allows for noise.

Every kind gives both models' losses on the same rows. A candidate is held if they are far worse, as
its kind's `objection` decides, or if they are measurably worse and the rows show a sign of damage.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.array import Array
from .samples import Samples

if TYPE_CHECKING:
    from .base import Model

# Fewer rows than this, old or new, prove nothing.
LEAST_ROWS = 20
# A difference must be this many standard errors to count.
STANDARD_ERRORS = 3
# The cause of a hold for having too few rows.
ROWS_LEFT = "rows left"
# More equal values than this are taken for a table with few distinct rows, and not for copies.
_MOST_COPIES = 10
# With a sign of damage, the loss may grow by these factors on trusted rows, and on the run's.
_WORSE_ON_TRUSTED = 1.05
_WORSE_ON_RUN = 1.15


class Objection(NamedTuple):
    """Runs that are held for one `cause` in a row are taken for one change that persists."""

    cause: str
    # What changed, as a sentence with no full stop. `judge` adds how much worse the candidate is.
    reason: str


class Losses(NamedTuple):
    """One for each row, on one scale; NaN where a row cannot be scored."""

    live: Array
    candidate: Array


def judge(
    candidate: Model,
    live: Model,
    samples: Samples,
    symptom: Objection | None,
    is_certain: bool = False,
) -> Objection | None:
    """The reason to hold the candidate, in one sentence, if there is one.

    With `is_certain`, the symptom holds it however little harm can be measured.
    """
    objection = symptom if is_certain else candidate.objection(live, samples)
    if (found := symptom or objection) is None:
        return None
    joined = candidate.encoder.joined
    on_old = candidate.losses(live, joined(samples.trusted, samples.replaced))
    on_run = candidate.losses(live, joined(samples.new, samples.changed))
    scores = [name for name in on_old if _mean(on_old[name].live) > 0]
    if not scores:  # there is nothing to measure the harm by
        return found._replace(reason=f"{found.reason}.")
    worse = [name for name in scores if _is_worse(on_old[name], on_run[name], found.cause)]
    if not (objection or worse):
        return None
    name = max(worse or scores, key=lambda n: _mean(on_run[n].live) / _mean(on_old[n].live))
    was, now, served = map(_mean, (*on_old[name], on_run[name].live))
    harm = f"on trusted rows the {name} goes from {was:,.4g} to {now:,.4g}"
    if served > _WORSE_ON_RUN * was:
        harm += f", and on this run's rows the live version's is {served:,.4g}"
    return found._replace(reason=f"{found.reason}: {harm}.")


def _is_worse(old: Losses, run: Losses, cause: str) -> bool:
    usual, bar = _mean(old.live), _WORSE_ON_TRUSTED * old.live
    if cause == ROWS_LEFT:
        # Only the live version has learned the trusted rows, so allow what it loses on others.
        return clearly_above(old.candidate, bar + max(0.0, _mean(run.live) - usual))
    return clearly_above(old.candidate, bar) or clearly_above(run.live, _WORSE_ON_RUN * usual)


def _mean(losses: Array) -> float:
    known = losses[np.isfinite(losses)]
    return float(known.mean()) if len(known) else 0.0


def standard_error(values: Array) -> float:
    """Of the mean. A row's copies have one value, and are no further evidence."""
    distinct, counts = np.unique(values, return_counts=True)
    squares = (counts * np.minimum(counts, _MOST_COPIES)) @ np.square(distinct - values.mean())
    return float(np.sqrt(squares) / len(values))


def clearly_above(values: Array, bar: Array | float) -> bool:
    """Whether the mean is above the bar's by more than noise. NaN is left out."""
    gaps = (values - bar)[np.isfinite(values - bar)]
    if len(gaps) < LEAST_ROWS or gaps.mean() <= 0:
        return False
    # A few huge gaps would count as noise against themselves, and hide the rest.
    tamed = np.minimum(gaps, np.quantile(gaps, 0.9))
    return any(
        each.mean() > STANDARD_ERRORS * standard_error(each)
        # Scaled, or their squares might overflow.
        for each in (some / (np.abs(some).max() or 1) for some in (gaps, tamed))
    )


def changed_share(samples: Samples) -> float:
    """Of the rows that the live version had."""
    return samples.n_changed / max(1, samples.n_changed, samples.n_current - samples.n_new)


def spoiled_fit(candidate: Model, live: Model, samples: Samples, least: float) -> Objection | None:
    """The candidate fits older rows worse, and has not even made sense of the run's.

    A real new group may well cost the older rows some fit, but then it fits well itself. The usual
    loss is taken to be at least `least`.
    """
    joined = candidate.encoder.joined
    (old,) = candidate.losses(live, joined(samples.trusted, samples.replaced)).values()
    usual = max(_mean(old.live), least)
    if not usual or not clearly_above(old.candidate, 1.2 * old.live):
        return None
    for which, rows in (("new", samples.new), ("changed", samples.changed)):
        (run,) = candidate.losses(live, joined(rows)).values()
        if clearly_above(run.candidate, 10 * usual):
            return Objection("fit", f"The {which} rows fit no pattern, even once they are learned")
    return None
