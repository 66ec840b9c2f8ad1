"""The edits model: one pass over the edits in their order, predicting each before learning it."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import InputError, choices
from ...core.threads import map_in_order
from ...core.types import Json, State
from ...learners.linear.logistic import Logistic, Rows
from ...learners.linear.scores import binary_losses
from ...sources.columns.arrays import row_hashes
from ...sources.columns.column import Column
from ...sources.reader import Chunk
from ..base import Built, Features, Model
from ..batches import Batches
from ..drift import Profile, words_in
from ..encoders.edits.fields import edit_columns, ignored_fields, read_edits
from ..explain import drivers, strongest_features
from ..gate import LabelLosses, Objection, older_rows, wrong_labels
from .recipes import RECIPES
from .settings import LABELS, EditsSettings
from .tally import Tally

# A capture repeats edits where its recorder reconnected, or where saved replies overlap.
REPEAT_WINDOW = 20_000
_SAMPLE_ROWS = 3000


class EditFeatures(Features):
    def __init__(self, settings: EditsSettings, schema: Json) -> None:
        super().__init__(settings, schema)
        self._ignored = ignored_fields(settings.ignore)

    def columns(self, training: bool) -> list[Column]:
        return edit_columns(self._ignored, training)

    def build(self, chunk: Chunk, training: bool) -> Built:
        edits, kept = read_edits(chunk, self._ignored, self.settings.wiki if training else [])
        if training:
            labelled = edits.select(pl.max_horizontal(LABELS) >= 0).to_series().to_numpy()
            if (kept & chunk.good()).any() and not labelled.any():
                raise InputError(
                    f"{chunk.file} has none of the labels {', '.join(LABELS)}, so nothing can be "
                    f"learned from it. {choices('', chunk.pieces[0].layout.names, 'columns')} To "
                    "score such edits, use `headrace predict`."
                )
            kept = kept & labelled
            has_id = edits["id"].is_not_null().to_numpy()
            keys = row_hashes(edits["wiki", "id", "title"]) * has_id if has_id.any() else 0
            edits = edits.with_columns(key=pl.lit(keys, pl.UInt64))
        return Built(edits.with_columns(RECIPES[self.settings.recipe].hashed(edits)), kept)


class EditsModel(Model):
    features_class = EditFeatures

    def __init__(self, features: EditFeatures, state: State | None) -> None:
        super().__init__(features, state)
        recipe = RECIPES[self.settings.recipe]
        self.recipe = recipe(state and state["recipe"])
        self.logistic = Logistic.from_state(state["logistic"]) if state else recipe.new_weights()
        self.label_counts = state["label_counts"] if state else np.zeros((len(LABELS), 2), np.int64)
        self._recent_keys = state["recent_keys"] if state else np.empty(0, np.uint64)
        self._tally = Tally(state and state["tally"])

    def begin_run(self) -> None:
        super().begin_run()
        self._tally = Tally()

    def learn(self, batches: Batches, live: Self | None) -> int:
        def read_ahead() -> Iterator[tuple[pl.DataFrame, Array, Rows]]:
            for batch in filter(len, map(self._without_repeats, batches)):
                labels = batch.select(LABELS).to_numpy(order="c")
                self.remember(batch, _SAMPLE_ROWS)
                if live:
                    self._tally.add_served(labels, live.margins(batch), live.label_counts.sum(1))
                yield batch, labels, self.recipe.rows(batch, labels)

        def fit(step: tuple[pl.DataFrame, Array, Rows]) -> tuple[pl.DataFrame, Array, Array]:
            batch, labels, rows = step
            return batch, labels, self.logistic.learn(rows, labels)

        before = self.sample.rows_seen
        # The weights must learn in order, so one thread does that while this one does the rest.
        for batch, labels, margins in map_in_order(fit, read_ahead(), threads=1):
            self._tally.add(batch, labels, margins, self.label_counts)
        return self.sample.rows_seen - before

    def _without_repeats(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Leave out an edit whose wiki, id and title were among the last edits that had an id."""
        keys = batch["key"].to_numpy()
        rows = np.flatnonzero(keys)
        earlier = len(self._recent_keys)
        stream = np.concatenate([self._recent_keys, keys[rows]])
        self._recent_keys = stream[-REPEAT_WINDOW:]
        if np.diff(np.sort(stream)).all():
            return batch
        order = np.argsort(stream, kind="stable")
        again = (np.diff(stream[order]) == 0) & (np.diff(order) <= REPEAT_WINDOW)
        repeats = order[1:][again] - earlier
        keep = np.ones(batch.height, bool)
        keep[rows[repeats[repeats >= 0]]] = False
        self._tally.repeats += int((~keep).sum())
        return batch.filter(keep)

    def margins(self, batch: pl.DataFrame) -> Array:
        return self.logistic.margins(self.recipe.rows(batch))

    def _learned_labels(self) -> list[tuple[int, str]]:
        return [(at, label) for at, label in enumerate(LABELS) if self.label_counts[at].any()]

    def metrics(self) -> Json:
        return self._tally.metrics()

    def describe(self) -> Json:
        edits = self.sample.rows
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

    def predict(self, chunk: Chunk, explain: bool) -> Built:
        batch, kept, _ = self.features.build(chunk, training=False)
        rows = self.recipe.rows(batch)
        margins = self.logistic.margins(rows)
        chances = self.logistic.probabilities(margins)
        learned = self._learned_labels()
        columns = [batch[name] for name in ("id", "title", "user")]
        columns += [pl.Series(f"p_{label}", chances[:, at]) for at, label in learned]
        if explain:
            name, signs = self.recipe.namer(batch), np.sign(margins)
            for at, label in learned:
                weights = self.logistic.weights[:, at]
                why = [
                    drivers(rows, row, weights.__getitem__, name, signs[row, at])
                    for row in range(len(rows))
                ]
                columns.append(pl.Series(f"why_{label}", why, pl.String))
        return Built(pl.DataFrame(columns), kept)

    def profile(self, batch: pl.DataFrame) -> Profile:
        spelled = {0: "no", 1: "yes"}
        return Profile(
            numbers={"delta": batch["delta"].to_numpy()},
            categories={name: batch[name] for name in ("wiki", "user")},
            labels={name: batch[name].replace_strict(spelled, default=None) for name in LABELS},
            words={"comments": words_in(batch["comment"])},
        )

    def objection(self, live: Self) -> Objection | None:
        def losses(batch: pl.DataFrame) -> list[LabelLosses]:
            labels, odds = (
                batch.select(LABELS).to_numpy(),
                np.diff(np.log(live.label_counts + 1.0)).T,
            )
            found = [
                binary_losses(margins, labels)
                for margins in (live.margins(batch), self.margins(batch), odds + 0 * labels)
            ]
            return [
                LabelLosses(*each)
                for each in np.where(labels < 0, np.nan, found).transpose(2, 0, 1)
            ]

        old, new = losses(older_rows(live.sample.rows, live.fresh.rows)), losses(self.fresh.rows)
        found = (wrong_labels(label, old[at], new[at]) for at, label in live._learned_labels())
        return next(filter(None, found), None)

    def arrays(self) -> dict[str, Array]:
        return {
            "labels": np.array(LABELS),
            "weights": self.logistic.weights,
            "bias": self.logistic.bias,
        }

    def to_state(self) -> State:
        return super().to_state() | {
            "recipe": self.recipe.to_state(),
            "logistic": self.logistic.to_state(),
            "label_counts": self.label_counts,
            "recent_keys": self._recent_keys,
            "tally": self._tally.to_state(),
        }


MODEL = EditsModel
