"""The edits model: one pass over the edits in their order, predicting each before learning it."""

from collections.abc import Iterator
from itertools import combinations
from typing import Self, TypedDict

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.threads import map_in_order
from ...core.types import Json
from ...learners.linear.logistic import Logistic, LogisticState, Rows
from ...learners.linear.scores import binary_losses
from ...sources.reader import Chunk
from ..base import Model, Predictions
from ..blocks import Blocks
from ..encoders.edits.encoder import EditEncoder
from ..explain import drivers, strongest_features
from ..gate import Losses, Objection, changed_share, clearly_above
from ..label_gate import Judged, agreement_terms, judged_samples, wrong_labels
from ..samples import Samples
from ..windows import Given, given_rows
from .recipes import RECIPES, RecipeState
from .settings import LABELS
from .tally import Tally, TallyState

# The share of its agreement with learned labels that a version is expected to have with new ones.
_UNSEEN_AGREEMENT = 0.5
_ROWS_FOR_AGREEMENT = 1000


class EditsState(TypedDict):
    recipe: RecipeState
    logistic: LogisticState
    # Labels x (no, yes).
    label_counts: Array
    tally: TallyState
    given: Given


class EditsModel(Model):
    encoder_class = EditEncoder

    def __init__(self, encoder: EditEncoder, state: EditsState | None) -> None:
        super().__init__(encoder, state)
        recipe = RECIPES[self.settings.recipe]
        self.recipe = recipe(state["recipe"] if state else None)
        self.logistic = Logistic.from_state(state["logistic"]) if state else recipe.new_weights()
        self.label_counts = state["label_counts"] if state else np.zeros((len(LABELS), 2), np.int64)
        self._given: Given = state["given"] if state else "new"
        self._tally = Tally(state["tally"] if state else None)

    def begin_run(self) -> None:
        self._tally, self._given = Tally(), "new"

    def learn(self, blocks: Blocks, samples: Samples, live: Self | None) -> None:
        self._given = given_rows(samples, self._given)
        if live and not samples.are_all_new:
            self._tally.clear_served()  # the sample is of the whole run
            self._score_served(self.encoder.joined(samples.new), live)

        def read_ahead() -> Iterator[tuple[pl.DataFrame, Array, Rows]]:
            for block in blocks:
                if live and samples.are_all_new:
                    self._score_served(block, live)
                labels = _labels_of(block)
                yield block, labels, self.recipe.rows(block, labels)

        def fit(step: tuple[pl.DataFrame, Array, Rows]) -> tuple[pl.DataFrame, Array, Array]:
            block, labels, rows = step
            return block, labels, self.logistic.learn(rows, labels)

        # The weights must learn in order, so one thread does that while this one does the rest.
        for block, labels, margins in map_in_order(fit, read_ahead(), threads=1):
            self._tally.add(block, labels, margins, self.label_counts)

    def _score_served(self, block: pl.DataFrame, live: Self) -> None:
        self._tally.add_served(_labels_of(block), live.margins(block), live.label_counts.sum(1))

    def margins(self, block: pl.DataFrame) -> Array:
        return self.logistic.margins(self.recipe.rows(block))

    def _learned_labels(self) -> list[tuple[int, str]]:
        return [(at, label) for at, label in enumerate(LABELS) if self.label_counts[at].any()]

    def metrics(self, samples: Samples) -> Json:
        return self._tally.metrics(self._given)

    def describe(self, samples: Samples) -> Json:
        edits = self.encoder.joined(samples.current)
        weights = self.logistic.weights
        strongest = strongest_features(
            self.recipe.rows(edits), weights.__getitem__, self.recipe.namer(edits), with_dense=False
        )
        learned = self._learned_labels()
        summary: Json = {
            "recipe": self.settings.recipe,
            "labels": [label for _, label in learned],
            "strongest_features": {label: strongest[at] for at, label in learned},
        }
        if self.settings.recipe == "classic":
            summary["size_weights"] = {label: float(weights[0, at]) for at, label in learned}
        return summary

    def predict(self, chunk: Chunk, explain: bool) -> Predictions:
        typed = self.encoder.typed(chunk, training=False)
        block = self.encoder.encode(typed.rows, training=False).frame
        rows = self.recipe.rows(block)
        margins = self.logistic.margins(rows)
        chances = self.logistic.probabilities(margins)
        learned = self._learned_labels()
        columns = [block[name] for name in ("id", "title", "user")]
        columns += [pl.Series(f"p_{label}", chances[:, at]) for at, label in learned]
        if explain:
            name, signs = self.recipe.namer(block), np.sign(margins)
            for at, label in learned:
                weights = self.logistic.weights[:, at]
                why = [
                    drivers(rows, row, weights.__getitem__, name, signs[row, at])
                    for row in range(len(rows))
                ]
                columns.append(pl.Series(f"why_{label}", why, pl.String))
        return Predictions(pl.DataFrame(columns), typed.concerns)

    def _judged(self, live: Self, block: pl.DataFrame) -> dict[str, Judged]:
        block, found = self.encoder.joined(block), {}
        labels, theirs, ours = _labels_of(block), live.margins(block), self.margins(block)
        for at, name in live._learned_labels():
            known, odds = labels[:, at] >= 0, np.diff(np.log(live.label_counts[at] + 1.0))
            truth, margins = labels[known, at], theirs[known, at]
            yes = np.exp(-np.logaddexp(0, -margins))
            found[name] = Judged(
                binary_losses(margins, truth),
                binary_losses(ours[known, at], truth),
                binary_losses(odds + 0 * truth, truth),
                np.column_stack([1 - yes, yes]),
                truth[:, None] == [0, 1],
            )
        return found

    def losses(self, live: Self, block: pl.DataFrame) -> dict[str, Losses]:
        judged = self._judged(live, block).items()
        return {f'log loss of "{name}"': Losses(each.live, each.candidate) for name, each in judged}

    def objection(self, live: Self, samples: Samples) -> Objection | None:
        judged = [self._judged(live, block) for block in judged_samples(samples)]
        for name, trusted in judged[0].items():
            agreement = 0.0
            if len(trusted.live) >= _ROWS_FOR_AGREEMENT:
                terms, variances = agreement_terms(trusted.chances, trusted.truth)
                agreement = _UNSEEN_AGREEMENT * terms.sum() / max(variances.sum(), 1)
            rows = (each[name] for each in judged)
            if found := wrong_labels(
                name, changed_share(samples), agreement, samples.is_refit, *rows
            ):
                return found
        return _swapped_labels(live, self.encoder.joined(samples.new, samples.changed))

    def arrays(self) -> dict[str, Array]:
        return {
            "labels": np.array(LABELS),
            "weights": self.logistic.weights,
            "bias": self.logistic.bias,
        }

    def to_state(self) -> EditsState:
        return {
            "recipe": self.recipe.to_state(),
            "logistic": self.logistic.to_state(),
            "label_counts": self.label_counts,
            "given": self._given,
            "tally": self._tally.to_state(),
        }


def _swapped_labels(live: EditsModel, block: pl.DataFrame) -> Objection | None:
    """Flags go together, so two that change places need not look scrambled."""
    labels, margins = _labels_of(block), live.margins(block)
    for (first, name), (second, other) in combinations(live._learned_labels(), 2):
        pair = [first, second]
        rows = (labels[:, pair] >= 0).all(axis=1) & (labels[:, first] != labels[:, second])
        given, swapped = (
            binary_losses(margins[rows, first], labels[rows, a])
            + binary_losses(margins[rows, second], labels[rows, b])
            for a, b in (pair, pair[::-1])
        )
        if clearly_above(given, 3 * swapped):
            return Objection("labels", f'"{name}" and "{other}" seem to have changed places')
    return None


def _labels_of(block: pl.DataFrame) -> Array:
    return block.select(LABELS).to_numpy(order="c")


MODEL = EditsModel
