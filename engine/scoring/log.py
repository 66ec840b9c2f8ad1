"""The log of delivered scores: a ledger for each month, with an entry for each key and label.

An entry has the class that was delivered last in that month, its chance, and later the true class.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...core.array import Array
from ...core.types import Json
from ...learners.linear.scores import BinaryScores, hit_rates, ratio
from ..ledger.entries import ASIDE, FORM, KEY, LEARNED, ORIGIN
from ..ledger.ledger import KeyRange, Ledger, key_ranges
from ..rows.segments import Segments
from .position import Log, Month

# The ledger's fields, as the log uses them. A true class counts from 1, and 0 is none yet.
GIVEN, CHANCE, TRUTH = ORIGIN, LEARNED, ASIDE
# GIVEN is the label's number times this, plus the class's.
PER_LABEL = 1 << 16
CERTAIN = (1 << 24) - 1
MOST_ENTRIES = 250_000


def new_entries(keys: Array, label: int, classes: Array, chances: Array) -> Array:
    entries = np.zeros((len(keys), TRUTH + 1), np.int64)
    entries[:, KEY] = entries[:, FORM] = keys  # a form that equals its key takes no room
    entries[:, GIVEN] = label * PER_LABEL + classes
    entries[:, CHANCE] = np.rint(chances * CERTAIN)
    return entries


def within(entries: Array, buckets: int) -> Array:
    """Those that a log of so many buckets takes."""
    return entries[entries[:, KEY] <= KeyRange(0, buckets).highest]


def read_entries(segments: Segments, month: Month) -> Iterator[Array]:
    ledger = Ledger(segments, month.entries)
    return map(ledger.entries, key_ranges(ledger.size))


def with_entries(segments: Segments, month: Month, entries: Array, log: Log) -> Month:
    """`entries` has all those of each key that it names, in the order of keys."""
    month = replace(month, entries=Ledger(segments, month.entries).updated([entries]).parts)
    whole = np.concatenate(list(read_entries(segments, month)))
    buckets = fitting_buckets(whole, month.buckets)
    if len(kept := within(whole, buckets)) < len(whole):
        month = replace(month, entries=Ledger(segments, ()).updated([kept]).parts)
    labels = kept[:, GIVEN] // PER_LABEL
    figures = {log.labels[at]: _figures(kept[labels == at], log) for at in np.unique(labels)}
    share = buckets / Month().buckets
    figures = {label: found | {"share_logged": share} for label, found in figures.items()}
    return replace(month, buckets=buckets, figures=figures)


def fitting_buckets(entries: Array, buckets: int) -> int:
    while buckets > 1 and len(within(entries, buckets)) > MOST_ENTRIES:
        buckets //= 2
    return buckets


def _figures(entries: Array, log: Log) -> Json:
    judged = entries[entries[:, TRUTH] > 0]
    given, truth = judged[:, GIVEN] % PER_LABEL, judged[:, TRUTH] - 1
    chances, counts = judged[:, CHANCE] / CERTAIN, np.bincount(truth, minlength=1)
    figures = {
        "rows_delivered": len(entries),
        "rows_judged": len(judged),
        "accuracy": ratio((given == truth).sum(), len(judged)),
        "mean_confidence": ratio(chances.sum(), len(judged)),
        "commonest_share": ratio(int(counts.max()), len(judged)),
        **dict.fromkeys(["positive", "precision", "recall", "roc_auc", "log_loss"]),
    }
    label = log.labels[entries[0, GIVEN] // PER_LABEL]
    if not len(judged) or not (pair := log.pairs.get(label)) or not np.isin(truth, pair).all():
        return figures
    # Only with two classes does the chance of one tell that of every class.
    positive = pair[0]
    chances = np.where(given == positive, chances, 1 - chances).clip(1e-6, 1 - 1e-6)
    (scores := BinaryScores()).add(np.log(chances / (1 - chances)), (truth == positive).astype(int))
    hits = int(((given == positive) & (truth == positive)).sum())
    rates = hit_rates(hits, int((given == positive).sum()), int((truth == positive).sum()))
    found = scores.summary() | rates | {"positive": log.classes[positive]}
    return figures | {key: found[key] for key in figures.keys() & found.keys() - {"accuracy"}}
