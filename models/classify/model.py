"""The table classifier: shuffled passes over a run's rows, mixed with a sample of older ones."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Self, TypedDict

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.progress import report_progress
from ...core.types import Json
from ...learners.linear.logistic import Logistic, LogisticState, Rows
from ...learners.linear.passes import Examples, learn_in_passes
from ...learners.linear.scaler import RunningScaler, ScalerState
from ...learners.linear.scores import mean_of
from ...sources.columns.arrays import list_buffers
from ...sources.reader import Chunk
from ..base import Model, Predictions
from ..blocks import Blocks
from ..encoders.table.cells import count_documents, weigh
from ..encoders.table.encoder import TableEncoder
from ..explain import drivers, strongest_features
from ..gate import Objection, changed_share
from ..label_gate import Judged, judged_samples, wrong_labels
from ..samples import Samples
from ..windows import Given, given_rows, stream_window
from .labels import Label, LabelState
from .tally import LabelTally, TallyState, judge

RATE = 0.2
TEXT_LENGTH = 3.5
CATEGORY_VALUE = 0.7
NUMBERS_LENGTH = 3.0
_MOST_DEVIATIONS = 6.0
# Few rows are passed over again until about this many have been seen.
_ROWS_TO_SETTLE = 60_000
_MOST_PASSES = 5
# Older rows rehearsed for each new one, at most.
_REHEARSAL = 4
_LEAST_REHEARSED = 200
_MOST_DESCRIBED = 50


class ClassifyState(TypedDict):
    labels: list[LabelState]
    tallies: list[TallyState]
    scaler: ScalerState
    logistic: LogisticState
    # By slot, how many of `n_rows` rows had its word.
    frequencies: Array
    n_rows: int
    given: Given


class ClassifyModel(Model):
    encoder_class = TableEncoder
    encoder: TableEncoder

    def __init__(self, encoder: TableEncoder, state: ClassifyState | None) -> None:
        super().__init__(encoder, state)
        self.labels = [
            Label(column, separator, state["labels"][at] if state else None)
            for at, (column, separator) in enumerate(encoder.schema["labels"].items())
        ]
        self._tallies = [
            LabelTally(label, state["tallies"][at] if state else None)
            for at, label in enumerate(self.labels)
        ]
        self._n_rows = state["n_rows"] if state else 0
        self._given: Given = state["given"] if state else "new"
        self._inherited: list[list[str]] = []
        slots, width = 1 << self.settings.hash_bits, len(encoder.numbers)
        if state:
            self.scaler = RunningScaler.from_state(state["scaler"])
            self.logistic = Logistic.from_state(state["logistic"])
            self._frequencies = state["frequencies"]
        else:
            self.scaler = RunningScaler(width)
            self.logistic = Logistic(width + slots, self._sizes(), RATE, adaptive=True)
            self._frequencies = np.zeros(slots, np.int64)
        self._rarity = self._rarities()

    def _sizes(self) -> list[int]:
        return [size for label in self.labels for size in label.sizes]

    def _outputs(self) -> list[slice]:
        ends = accumulate((sum(label.sizes) for label in self.labels), initial=0)
        return [slice(*span) for span in pairwise(ends)]

    def _rarities(self) -> Array:
        """Inverse document frequencies."""
        rarity: Array = 1 + np.log((1 + self._n_rows) / (1 + self._frequencies), dtype=np.float32)
        return rarity

    def begin_run(self) -> None:
        self._given = "new"
        self._tallies = [LabelTally(label, None) for label in self.labels]

    def inherit(self, live: Self) -> None:
        """Only the classes' order. Weights that knew the rows would spoil the run's scores."""
        self._inherited = [label.classes for label in live.labels]

    def learn(self, blocks: Blocks, samples: Samples, live: Self | None) -> None:
        if not blocks.rows:
            return
        self._given = given_rows(samples, self._given)
        random = np.random.default_rng([self.settings.seed, self._n_rows])
        older, n_older = samples.earlier, self._n_rows
        counts_before = [label.counts for label in self.labels]
        is_sorted = self._survey(blocks)
        if live and not samples.are_all_new:
            for tally in self._tallies:  # the sample is of the whole run
                tally.clear_served()
            self._score_served(self.encoder.joined(samples.new), live)
        needed = ["slots", "counts", *["numbers"] * bool(self.encoder.numbers)]
        needed += self.encoder.label_columns
        passes = self.settings.passes or int(
            np.clip(_ROWS_TO_SETTLE // blocks.rows, 1, _MOST_PASSES)
        )
        share = (
            min(n_older, max(_REHEARSAL * blocks.rows, _LEAST_REHEARSED), 2 * older.height)
            / blocks.rows
        )

        def read_pass(turn: int) -> Iterator[Examples]:
            for new in (blocks.mixed if is_sorted else blocks.shuffled)(random, needed):
                if live and samples.are_all_new and not turn:
                    self._score_served(new, live)
                mixed = new
                if count := round(share * new.height):
                    picks = random.permutation(max(count, older.height))[:count] % older.height
                    mixed = pl.concat([new, older[needed][picks]])
                yield Examples(self._rows(mixed), np.hstack(self._targets(mixed)), new.height)

        # New rows are overrepresented. Shifting the bias while learning keeps that out of the model.
        rehearsed = share * blocks.rows / max(1, n_older)
        shift = np.concatenate(
            [
                label.log_shift(counts, rehearsed)
                for label, counts in zip(self.labels, counts_before, strict=True)
            ]
        )
        self.logistic.bias[:] += shift
        done = 0
        steps = learn_in_passes(self.logistic, read_pass, blocks.rows, passes, random)
        for turn, (rows, targets, n_new), margins in steps:
            done += len(rows)
            report_progress("Learning", done, passes * blocks.rows * (1 + share))
            if not turn:
                self._score(margins[:n_new], targets[:n_new])
        self.logistic.bias[:] -= shift

    def _survey(self, blocks: Blocks) -> bool:
        """Take in the new rows' classes, scales and word frequencies before learning from them.

        Returns whether the blocks differ in their labels, as those of a sorted file do.
        """
        before = self._outputs()
        counts: list[list[Array]] = [[] for _ in self.labels]
        for block in blocks:
            for at, label in enumerate(self.labels):
                label.admit(cells := block[f"label {at}"])
                counts[at].append(label.count(cells))
            self.scaler.record(self.encoder.number_values(block))
            slots, uses = (list_buffers(block[name])[1] for name in ("slots", "counts"))
            count_documents(slots, uses, self._frequencies)
        self._n_rows += blocks.rows
        is_sorted = any(label.varies(each) for label, each in zip(self.labels, counts, strict=True))
        for label, classes in zip(self.labels, self._inherited, strict=False):
            label.sort_like(classes)
        self._inherited = []
        self._rarity = self._rarities()
        if self._sizes() != self.logistic.sizes:
            kept = [
                np.arange(old.stop - old.start) + new.start
                for old, new in zip(before, self._outputs(), strict=True)
            ]
            self.logistic.grow(self._sizes(), np.concatenate(kept))
        return is_sorted

    def _rows(self, block: pl.DataFrame) -> Rows:
        (indptr, slots), (_, counts) = list_buffers(block["slots"]), list_buffers(block["counts"])
        values = weigh(indptr, slots, counts, self._rarity, TEXT_LENGTH, CATEGORY_VALUE)
        return Rows(self._dense(block), indptr, slots, values)

    def _dense(self, block: pl.DataFrame) -> Array:
        scaled = self.scaler.scale(self.encoder.number_values(block))
        scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=scaled)
        scaled *= self._number_scale
        return scaled

    @property
    def _number_scale(self) -> float:
        """Many numbers move the margin together, so each must move it less."""
        return min(1.0, NUMBERS_LENGTH / max(1, len(self.encoder.numbers)) ** 0.5)

    def _targets(self, block: pl.DataFrame) -> list[Array]:
        return [label.targets(block[f"label {at}"]) for at, label in enumerate(self.labels)]

    def chances(self, block: pl.DataFrame) -> list[Array]:
        """For each label, rows x outputs."""
        chances = self.logistic.probabilities(self.logistic.margins(self._rows(block)))
        return [chances[:, outputs] for outputs in self._outputs()]

    def _score(self, margins: Array, targets: Array) -> None:
        chances = self.logistic.probabilities(margins)
        by_label = np.hsplit(
            targets, list(accumulate(len(label.sizes) for label in self.labels[:-1]))
        )
        for at, (outputs, truth) in enumerate(zip(self._outputs(), by_label, strict=True)):
            self._tallies[at].add(margins[:, outputs], chances[:, outputs], truth)

    def _score_served(self, block: pl.DataFrame, live: Self) -> None:
        for at, (chances, truth) in enumerate(
            zip(live.chances(block), self._targets(block), strict=True)
        ):
            self._tallies[at].add_served(self.labels[at].aligned(chances, live.labels[at]), truth)

    def metrics(self, samples: Samples) -> Json:
        labels: Json = {}
        for label, tally in zip(self.labels, self._tallies, strict=True):
            prefix = f"{label.column}_" if label.separator and len(self.labels) > 1 else ""
            labels |= {prefix + name: scores for name, scores in tally.summaries().items()}
        keys = ("served_log_loss", "log_loss", "base_rate_log_loss", "accuracy")
        rows = max((scores["rows"] for scores in labels.values()), default=0)
        n_served = max(tally.n_served for tally in self._tallies)
        return {
            **{key: mean_of([scores[key] for scores in labels.values()]) for key in keys},
            "window": stream_window(self._given, f"{rows:,} rows", "in shuffled order, ", n_served),
            "labels": labels,
        }

    def _columns(self) -> list[tuple[str, int]]:
        """The name after "p_" of each probability that `predict` gives, and its output."""
        columns = []
        for label, outputs in zip(self.labels, self._outputs(), strict=True):
            several = len(self.labels) > 1
            if several and label.is_yes_no and label.classes:
                yes = label.number_of("true")
                columns.append((label.column, outputs.start + (1 if yes is None else yes)))
                continue
            named = sorted(enumerate(label.classes), key=lambda pair: pair[1].casefold())
            columns += [
                (f"{label.column}_" * several + name, outputs.start + at) for at, name in named
            ]
        return columns

    def _contrasts(self, features: Array | slice = slice(None)) -> Array:
        """Weights, with each softmax's taken relative to its mean, as only differences count."""
        weights = self.logistic.weights[features].copy()
        for label, outputs in zip(self.labels, self._outputs(), strict=True):
            if not label.separator:
                weights[:, outputs] -= weights[:, outputs].mean(axis=1, keepdims=True)
        return weights

    def describe(self, samples: Samples) -> Json:
        sample = self.encoder.joined(samples.current).head(2000)
        hashed, name = self.encoder.named(sample)
        values = weigh(
            hashed.indptr, hashed.slots, hashed.counts, self._rarity, TEXT_LENGTH, CATEGORY_VALUE
        )
        rows = Rows(self._dense(sample), hashed.indptr, hashed.slots, values)
        columns = dict(self._columns()[:_MOST_DESCRIBED])
        outputs = list(columns.values())
        strongest = strongest_features(rows, lambda at: self._contrasts(at)[:, outputs], name, True)
        schema, ids = self.encoder.schema, self.settings.id
        return {
            "columns": {
                "numbers": schema["numbers"],
                "categories": schema["categories"],
                "texts": schema["texts"],
                "id": ids if len(ids) > 1 else schema["id"],
            },
            "classes": {
                label.column: sorted(label.classes, key=str.casefold) for label in self.labels
            },
            "strongest_features": dict(zip(columns, strongest, strict=True)),
        }

    def predict(self, chunk: Chunk, explain: bool) -> Predictions:
        rows = self._rows(block := self.encoder.encode_chunk(chunk))
        chances = self.logistic.probabilities(self.logistic.margins(rows))
        chosen, reasons = [], []
        for label, outputs in zip(self.labels, self._outputs(), strict=True):
            if not label.classes:
                continue
            own = chances[:, outputs.start : outputs.start + len(label.classes)]
            if len(label.classes) == 1 and not label.separator and len(self.labels) == 1:
                own[:] = 1
            chosen.append(_chosen(label, own))
            if explain:
                name, tops = self.encoder.named(block)[1], outputs.start + own.argmax(axis=1)
                why = [
                    drivers(rows, row, lambda at, top=top: self._contrasts(at)[:, top], name)  # type: ignore[misc]
                    for row, top in enumerate(tops)
                ]
                reasons.append(pl.Series(f"why_{label.column}", why, pl.String))
        given = [pl.Series(f"p_{name}", chances[:, output]) for name, output in self._columns()]
        return Predictions(pl.DataFrame(chosen + given + reasons or None, height=block.height))

    def objection(self, live: Self, samples: Samples) -> Objection | None:
        def judged(block: pl.DataFrame) -> Iterator[Judged]:
            block = self.encoder.joined(block)
            for at, (theirs, ours) in enumerate(
                zip(live.chances(block), self.chances(block), strict=True)
            ):
                label = live.labels[at]
                yield judge(
                    label, theirs, label.aligned(ours, self.labels[at]), block[f"label {at}"]
                )

        by_label = zip(self.encoder.labels, *map(judged, judged_samples(samples)), strict=True)
        found = (wrong_labels(name, changed_share(samples), *rows) for name, *rows in by_label)
        return super().objection(live, samples) or next(filter(None, found), None)

    def arrays(self) -> dict[str, Array]:
        names, outputs = zip(*self._columns(), strict=True)
        return {
            "outputs": np.array(names),
            "numbers": np.array(self.encoder.numbers, str),
            "means": self.scaler.means,
            "deviations": self.scaler.deviations / self._number_scale,
            "weights": self.logistic.weights[:, outputs],
            "bias": self.logistic.bias[list(outputs)],
        }

    def to_state(self) -> ClassifyState:
        return {
            "labels": [label.to_state() for label in self.labels],
            "tallies": [tally.to_state() for tally in self._tallies],
            "scaler": self.scaler.to_state(),
            "logistic": self.logistic.to_state(),
            "frequencies": self._frequencies,
            "n_rows": self._n_rows,
            "given": self._given,
        }


def _chosen(label: Label, chances: Array) -> pl.Series:
    """The likeliest class, or for a list all those above one half."""
    if not label.separator:
        return pl.Series(label.column, label.classes, pl.String).gather(chances.argmax(axis=1))
    names = np.array(label.classes, object)
    mark = label.separator if len(label.separator) == 1 else "|"
    return pl.Series(
        label.column, [mark.join(sorted(names[row])) for row in chances > 0.5], pl.String
    )


MODEL = ClassifyModel
