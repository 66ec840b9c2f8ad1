"""Whether a run's labels are wrong: those of its new rows, or those that replace known ones."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ..core.array import Array
from .gate import LEAST_ROWS, STANDARD_ERRORS, Objection, clearly_above
from .samples import Samples

# Corrections may move this share of the known rows from some classes to others.
_MOST_MOVED = 1 / 3
# They go one way if this share of the changed rows shows in the classes' counts.
_ONE_WAY = 0.8
# Labels that have lost all but this share of their variance were wiped out, not corrected.
_LEAST_VARIANCE = 0.1
# New labels are out of step if they keep less than this share of their usual agreement.
_LEAST_AGREEMENT = 0.25


class Judged(NamedTuple):
    """Rows that have a label."""

    # Log losses; NaN where the live version does not know the class.
    live: Array
    candidate: Array
    base_rate: Array
    # Rows x the live version's classes: the probability that it gives, and 1 for the row's own.
    chances: Array
    truth: Array


def judged_samples(samples: Samples) -> list[pl.DataFrame]:
    """In the order in which `wrong_labels` takes them."""
    return [samples.trusted, samples.new, samples.replaced, samples.changed]


def wrong_labels(
    name: str,
    share: float,
    agreement: float,
    is_refit: bool,
    trusted: Judged,
    new: Judged,
    replaced: Judged,
    changed: Judged,
) -> Objection | None:
    """`share` of the known rows have changed.

    `agreement` is the live version's on rows that it had not learned, or 0 if that is not known.
    """
    # What corrections alone add to the live version's loss on new rows, and the candidate's on old.
    on_new = on_old = 0.0
    before = replaced if len(replaced.live) else trusted
    if np.isfinite(changed.live).any() and np.isfinite(before.live).any():
        moves = changed.truth.mean(axis=0) - before.truth.mean(axis=0)
        if objection := _rewritten(name, share, moves, trusted, before, changed):
            return objection
        moved = min(share * _size(moves), _MOST_MOVED)
        on_new = share * max(0.0, float(np.nanmean(changed.live) - np.nanmean(before.live)))
        on_old = moved / (1 - moved)
    edges = np.concatenate([old.base_rate - old.live for old in (trusted, replaced)])
    if clearly_above(new.live, 1.5 * new.base_rate + 0.1 + on_new) and clearly_above(edges, 0):
        return Objection("labels", f'The new rows\' "{name}" contradicts what was learned')
    if not on_new and _is_out_of_step(agreement, trusted, new):
        return Objection("labels", f'The new rows\' "{name}" no longer goes with their other cells')
    if is_refit and clearly_above(new.base_rate, new.live):
        # Only the live version has learned the trusted rows, so allow what it loses on others.
        on_old = max(0.0, float(np.nanmean(new.live) - np.nanmean(trusted.live)))
    edge = max(0.0, float(np.nansum(edges)) / max(1, len(edges)))
    if clearly_above(trusted.candidate, trusted.live + edge / 2 + 0.1 + on_old):
        return Objection("labels", f'The candidate has lost much of what was known of "{name}"')
    return None


def agreement_terms(chances: Array, truth: Array) -> tuple[Array, Array]:
    """By row, its part of the covariance of labels and probabilities, and of the labels' variance.

    The ratio of their sums is the agreement: 1 if predictions are sure and right, and 0 by chance.
    """
    spread = truth - truth.mean(axis=0)
    covariances = np.einsum("ij,ij->i", chances - chances.mean(axis=0), spread)
    return covariances, np.einsum("ij,ij->i", spread, spread)


def _is_out_of_step(agreement: float, trusted: Judged, new: Judged) -> bool:
    """Whether the new labels are as good as unrelated to the live version's probabilities.

    They must be so among themselves, and also beside the trusted rows. Drift upsets only the second,
    and a batch that is all of one class shows only the second.
    """
    counts = trusted.truth.sum(axis=0)
    # A class that the live version has barely met is one that it cannot be expected to know.
    rows = np.isfinite(new.live) & ~new.truth[:, counts < LEAST_ROWS].any(axis=1)
    if agreement <= 0 or rows.sum() < max(LEAST_ROWS, len(rows) / 2) or not len(trusted.live):
        return False
    chances, truth = new.chances[rows], new.truth[rows]
    spread = truth - trusted.truth.mean(axis=0)
    beside = np.einsum("ij,ij->i", chances - trusted.chances.mean(axis=0), spread)
    of_trusted = agreement_terms(trusted.chances, trusted.truth)[0]
    by_class = of_trusted @ trusted.truth / counts.clip(1)
    # Learned rows flatter the live version, and a rare class agrees less than the mean.
    usual = min(agreement * np.square(spread).sum(axis=1).mean(), (truth @ by_class).mean())
    within, variances = agreement_terms(chances, truth)
    return all(
        terms.mean() < _LEAST_AGREEMENT * expected and clearly_above(-terms, -0.75 * expected)
        for terms, expected in ((beside, usual), (within, agreement * variances.mean()))
        if terms is beside or variances.mean() > 0.05
    )


def _size(moves: Array) -> float:
    """The share of rows that must have changed class to move the classes' shares by this much."""
    return float(max(moves.clip(0).sum(), -moves.clip(None, 0).sum()))


def _rewritten(
    name: str, share: float, moves: Array, trusted: Judged, before: Judged, changed: Judged
) -> Objection | None:
    """Every correction contradicts the live version, so the changed rows alone prove nothing.

    Among all the known rows, though, scrambled labels no longer go with its predictions, and
    inverted ones go against them.
    """
    if len(changed.live) < LEAST_ROWS or np.isnan(changed.live).mean() > 0.5:  # or renamed classes
        return None
    was, now = _Agreement(trusted, before, share), _Agreement(trusted, changed, share)
    moved, expected = share * _size(moves), was.covariance
    if moved <= _MOST_MOVED and now.variance > _LEAST_VARIANCE * was.variance:
        if _size(moves) >= _ONE_WAY:
            return None
        # Rows that leave a class take their part of the covariance with them.
        expected *= 1 - moved / max(was.shares[moves < 0].sum(), moved, 1e-9)
    noise = STANDARD_ERRORS * np.hypot(was.error, now.error)
    if was.covariance > STANDARD_ERRORS * was.error and now.covariance < min(
        expected / 2, was.covariance - noise
    ):
        reason = f'{share:.0%} of the known rows changed, and "{name}" looks scrambled or inverted'
        return Objection("labels", reason)
    return None


class _Agreement:
    """Of labels with the live version's probabilities, where `share` of the rows are `others`."""

    def __init__(self, trusted: Judged, others: Judged, share: float) -> None:
        sizes = [len(trusted.live), len(others.live)]
        weights = np.repeat([1 - share, share] / np.maximum(sizes, 1), sizes)
        weights /= weights.sum()
        chances = np.vstack([trusted.chances, others.chances])
        truth = np.vstack([trusted.truth, others.truth])
        self.shares: Array = weights @ truth
        self.variance = float(self.shares @ (1 - self.shares))
        terms = ((chances - weights @ chances) * (truth - self.shares)).sum(axis=1)
        self.covariance = float(weights @ terms)
        self.error = float(np.linalg.norm(weights * (terms - self.covariance)))
