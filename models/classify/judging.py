"""Whether a candidate classifier is far worse than the live one."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import listed
from ..gate import LEAST_ROWS, Losses, Objection, changed_share
from ..label_gate import Judged, judged_samples, wrong_labels
from ..samples import Samples
from .labels import Label
from .new_classes import look_alike
from .tally import row_losses

if TYPE_CHECKING:
    from .model import ClassifyModel

# Corrections may give fewer of the known rows than this share a new class, whatever they look like.
_LEAST_RELABELLED = 0.1


def label_losses(
    candidate: ClassifyModel, live: ClassifyModel, block: pl.DataFrame
) -> dict[str, Losses]:
    """Over all classes, old and new."""
    found = {}
    both = zip(live.labels, live.chances(block), candidate.chances(block), strict=True)
    for at, (label, theirs, ours) in enumerate(both):
        targets = label.targets(block[f"label {at}"])
        chances = theirs, label.aligned(ours, candidate.labels[at])
        found[f'log loss of "{label.column}"'] = Losses(
            *(_mean_losses(label, each, targets) for each in chances)
        )
    return found


def label_objection(
    candidate: ClassifyModel, live: ClassifyModel, samples: Samples
) -> Objection | None:
    blocks = [live.encoder.joined(block) for block in judged_samples(samples)]
    chances = [(live.chances(block), candidate.chances(block)) for block in blocks]
    for at, (label, own) in enumerate(zip(live.labels, candidate.labels, strict=True)):
        if label.is_no_better_than_guessing:
            continue
        judged = [
            _judged(label, theirs[at], own, ours[at], block[f"label {at}"])
            for block, (theirs, ours) in zip(blocks, chances, strict=True)
        ]
        if _goes_on_with_one_class(label, samples, f"label {at}"):
            judged[1] = Judged(*(each[:0] for each in judged[1]))
        share = changed_share(samples)
        found = _relabelled(candidate, live, at, blocks, share) or wrong_labels(
            label.column, share, label.agreement, samples.is_refit, *judged
        )
        if found:
            return found
    return None


def _goes_on_with_one_class(label: Label, samples: Samples, column: str) -> bool:
    """As a sorted source does. Its labels have then not changed, whatever its other cells do."""
    if samples.latest.height < LEAST_ROWS or not samples.new.height:
        return False
    last, new = samples.latest[column].tail(LEAST_ROWS), samples.new[column]
    return pl.concat([last, new.filter(label.knows(new))]).n_unique() == 1


def _mean_losses(label: Label, chances: Array, targets: Array) -> Array:
    losses: Array = row_losses(label, chances, targets).sum(axis=1) / max(1, len(label.sizes))
    return losses


def _judged(label: Label, live: Array, own: Label, candidate: Array, cells: pl.Series) -> Judged:
    """Among the classes of the live `label`, so that a new class costs nothing."""
    has_label = cells.is_not_null().to_numpy() & bool(label.classes)
    candidate = label.aligned(candidate, own)
    live, candidate, targets = (each[has_label] for each in (live, candidate, label.targets(cells)))
    shares = (label.counts + 1) / (label.counts + 1).sum(axis=1, keepdims=True)
    base = np.tile(shares[:, 1] if label.separator else shares[0], (len(live), 1))
    if not label.separator:
        candidate = candidate / candidate.sum(axis=1, keepdims=True).clip(1e-300)
    losses = [_mean_losses(label, each, targets) for each in (live, candidate, base)]
    if own.lacking(label) and label.lacking(own) and not label.separator:  # some were renamed
        gone = [label.classes.index(name) for name in own.lacking(label)]
        losses[1][np.isin(targets[:, 0], gone)] = np.nan
    truth = targets == (1 if label.separator else np.arange(live.shape[1]))
    return Judged(losses[0], losses[1], losses[2], live, truth)


def _relabelled(
    candidate: ClassifyModel, live: ClassifyModel, at: int, blocks: list[pl.DataFrame], share: float
) -> Objection | None:
    """New classes that take the old ones' rows, as "unknown" or other codes for them would."""
    label, own, column = live.labels[at], candidate.labels[at], f"label {at}"
    trusted, new, _, changed = blocks
    arrived, gone = label.lacking(own), own.lacking(label)
    if not arrived or len(label.classes) < 2:
        return None
    if 2 * len(gone) > len(label.classes):
        reason = f'The classes of "{label.column}" have given way to {listed(arrived, 3)}'
        return Objection("classes", reason)
    old = trusted.filter(label.knows(trusted[column])).head(2000)
    for rows in () if gone else (new, changed) if share >= _LEAST_RELABELLED else (new,):
        rows = rows.drop_nulls(column)
        foreign = rows.filter(~label.knows(rows[column]))
        if min(foreign.height, old.height) < LEAST_ROWS or 2 * foreign.height <= rows.height:
            continue
        if look_alike(candidate.rows(old), candidate.rows(foreign)) or _takes_old_rows(
            candidate, live, at, old
        ):
            reason = (
                f'Rows like the earlier ones now have other classes of "{label.column}", '
                f"namely {listed(arrived, 3)}"
            )
            return Objection("classes", reason)
    return None


def _takes_old_rows(
    candidate: ClassifyModel, live: ClassifyModel, at: int, old: pl.DataFrame
) -> bool:
    """Whether the candidate loses half of what the live version gains over the commonest class."""
    if live.labels[at].separator:
        return False
    was, now = (
        (model.chances(old)[at].argmax(axis=1) == model.labels[at].targets(cells)[:, 0]).mean()
        for model, cells in ((live, old[f"label {at}"]), (candidate, old[f"label {at}"]))
    )
    edge = was - np.bincount(live.labels[at].targets(old[f"label {at}"])[:, 0]).max() / old.height
    return bool(edge > 0.1 and was - now > max(0.1, edge / 2))
