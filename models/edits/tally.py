"""How one run's edits were predicted before they were learned."""

from typing import TypedDict

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import shorten
from ...core.types import Json
from ...learners.linear.scores import (
    BinaryScores,
    BinaryScoresState,
    base_rate_loss,
    binary_losses,
    mean_of,
    ratio,
)
from ..windows import Given, stream_window
from .settings import LABELS

_SURPRISES_KEPT = 10
_CURVE_POINTS = 40
# A surprise is a label that has this value when the model was fairly sure of the other.
_SURPRISES = {"unflagged_bots": ("bot", 0), "doubtful_minors": ("minor", 1)}
_FAIRLY_SURE = 1.0


def combination_names() -> list[str]:
    """In the order of the confusion matrix, where bot counts 4, minor 2 and new 1."""
    chosen = ([name for at, name in enumerate(LABELS) if code & (4 >> at)] for code in range(8))
    return [" + ".join(names) or "none" for names in chosen]


class TallyState(TypedDict):
    scores: list[BinaryScoresState]
    # By label: the base rate's loss, the live version's loss, and the rows that it scored.
    sums: Array
    confusion: Array
    surprises: dict[str, list[Json]]


class Tally:
    def __init__(self, state: TallyState | None = None) -> None:
        state = state or {
            "scores": [BinaryScores().to_state() for _ in LABELS],
            "sums": np.zeros((len(LABELS), 3)),
            "confusion": np.zeros((8, 8), np.int64),
            "surprises": {name: [] for name in _SURPRISES},
        }
        self._scores = list(map(BinaryScores.from_state, state["scores"]))
        self._sums, self._confusion = state["sums"], state["confusion"]
        self._surprises = state["surprises"]

    def add(self, edits: pl.DataFrame, labels: Array, margins: Array, counts: Array) -> None:
        """`counts` is labels x (no, yes) over all earlier edits; these edits are added to it."""
        actual = np.zeros(len(labels), np.int8)
        predicted = actual.copy()
        for at, (truth, margin) in enumerate(zip(labels.T.copy(), margins.T.copy(), strict=True)):
            known = truth >= 0
            if not known.any():
                continue
            self._scores[at].add(margin, truth)
            actual += (truth == 1) * np.int8(4 >> at)
            predicted += (known & (margin > 0)) * np.int8(4 >> at)
            added = np.count_nonzero(truth == 0), np.count_nonzero(truth == 1)
            self._sums[at, 0] += base_rate_loss(counts[at], counts[at] + added)
            counts[at] += added
        self._confusion += np.bincount(actual * 8 + predicted, minlength=64).reshape(8, 8)
        for name, (label, value) in _SURPRISES.items():
            at = LABELS.index(label)
            doubt = np.where(labels[:, at] == value, margins[:, at] * (1 - 2 * value), 0)
            self._keep_surprises(name, edits, doubt, value)

    def add_served(self, labels: Array, margins: Array, learned: Array) -> None:
        """Score the live version on those labels that it has `learned`."""
        for at in np.flatnonzero(learned):
            known = labels[:, at] >= 0
            losses = binary_losses(margins[known, at], labels[known, at])
            self._sums[at, 1:] += losses.sum(dtype=np.float64), len(losses)

    def clear_served(self) -> None:
        self._sums[:, 1:] = 0

    def _keep_surprises(self, name: str, edits: pl.DataFrame, doubt: Array, value: int) -> None:
        """The strongest, one for each user."""
        kept = self._surprises[name]
        bar = kept[-1]["doubt"] if len(kept) == _SURPRISES_KEPT else _FAIRLY_SURE
        rows = np.flatnonzero(doubt > bar)
        if not len(rows):
            return
        found = edits.select("id", "wiki", "title", "user", "comment", "delta")[rows]
        found = found.with_columns(doubt=doubt[rows]).sort("doubt", descending=True)
        for edit in found.unique("user", keep="first", maintain_order=True)[
            :_SURPRISES_KEPT
        ].to_dicts():
            chance = 1 / (1 + np.exp(edit["doubt"] * (2 * value - 1)))
            short = {key: shorten(edit[key], 120) for key in ("title", "user", "comment")}
            kept.append(edit | short | {"delta": int(edit["delta"]), "p": round(float(chance), 4)})
        kept.sort(key=lambda edit: edit["doubt"])
        strongest = {edit["user"]: edit for edit in kept}.values()
        self._surprises[name] = sorted(strongest, key=lambda e: -e["doubt"])[:_SURPRISES_KEPT]

    def metrics(self, given: Given) -> Json:
        labels: Json = {
            label: scores.summary()
            | {
                "base_rate_log_loss": ratio(base, scores.rows),
                "served_log_loss": ratio(served, served_rows),
                "precision_recall_curve": _thinned_curve(scores),
            }
            for label, scores, (base, served, served_rows) in zip(
                LABELS, self._scores, self._sums, strict=True
            )
            if scores.rows
        }
        edits = f"{self._confusion.sum():,} edits"
        means = ("served_log_loss", "log_loss", "base_rate_log_loss")
        return {
            **{key: mean_of([scores[key] for scores in labels.values()]) for key in means},
            "window": stream_window(given, edits, "", int(self._sums[:, 2].max())),
            "labels": labels,
            "confusion": {"names": combination_names(), "counts": self._confusion.tolist()},
            "surprises": {
                name: [{k: v for k, v in edit.items() if k != "doubt"} for edit in edits]
                for name, edits in self._surprises.items()
            },
        }

    def to_state(self) -> TallyState:
        return {
            "scores": [scores.to_state() for scores in self._scores],
            "sums": self._sums,
            "confusion": self._confusion,
            "surprises": self._surprises,
        }


def _thinned_curve(scores: BinaryScores) -> list[list[float]]:
    """(recall, precision) at even steps of recall."""
    false, true = scores.curve()
    if not true[-1]:
        return []
    at = np.unique(np.searchsorted(true, np.linspace(1, true[-1], _CURVE_POINTS)))
    points = np.stack([true[at] / true[-1], true[at] / (true[at] + false[at])], axis=1)
    return points.round(4).tolist()  # type: ignore[no-any-return]
