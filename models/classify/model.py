"""The table classifier: shuffled passes over a run's rows, mixed with a sample of older ones."""

from collections import deque
from collections.abc import Iterator
from itertools import accumulate, chain, pairwise
from typing import Self, TypedDict

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.progress import report_progress
from ...core.types import Json
from ...learners.linear.compact import CompactLogistic
from ...learners.linear.logistic import LogisticState, Rows
from ...learners.linear.passes import Examples, learn_in_passes
from ...learners.linear.scaler import RunningScaler, ScalerState
from ...learners.linear.scores import mean_of
from ...learners.seen_rows import SeenRows, hash_rows
from ...sources.columns.arrays import list_buffers
from ...sources.reader import Chunk
from ..base import Model, Predictions
from ..blocks import Blocks
from ..encoders.table.cells import count_documents, weigh
from ..encoders.table.encoder import TableEncoder
from ..explain import drivers, strongest_features
from ..gate import Losses, Objection
from ..samples import Samples
from ..wild_values import find_wild
from ..windows import Given, given_rows, stream_window
from .copies import equal_by_chance
from .judging import label_losses, label_objection
from .labels import Label, LabelState
from .tally import LabelTally, TallyState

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
    seen: Array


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
        self._seen = SeenRows(state["seen"] if state else None)
        slots, width = 1 << self.settings.hash_bits, len(encoder.numbers)
        if state:
            self.scaler = RunningScaler.from_state(state["scaler"])
            self._weights = CompactLogistic.from_state(width, state["logistic"])
            self._frequencies = state["frequencies"]
        else:
            self.scaler = RunningScaler(width)
            self._weights = CompactLogistic(width, slots, self._sizes(), RATE)
            self._frequencies = np.zeros(slots, np.int64)
        self.logistic = self._weights.inner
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

    def succeed(self, live: Self) -> None:
        known = {label.column: label.classes for label in live.labels}
        self._inherited = [known.get(label.column, []) for label in self.labels]

    def learn(self, blocks: Blocks, samples: Samples, live: Self | None) -> None:
        if not blocks.rows:
            return
        self._given = given_rows(samples, self._given)
        random = np.random.default_rng([self.settings.seed, self._n_rows])
        older, n_older = samples.earlier, self._n_rows
        counts_before = [label.counts for label in self.labels]
        is_sorted = self._survey(blocks, older)
        if live and not samples.are_all_new:
            for tally in self._tallies:  # the sample is of the whole run
                tally.clear_served()
            new = self.encoder.joined(samples.new)
            is_unseen = self._unseen(SeenRows(live._seen.to_state()), new, np.arange(new.height))
            self._score_served(new.filter(is_unseen), live)
        needed = ["slots", "counts", *["numbers"] * bool(self.encoder.numbers)]
        needed += self.encoder.label_columns
        passes = self.settings.passes or int(
            np.clip(_ROWS_TO_SETTLE // blocks.rows, 1, _MOST_PASSES)
        )
        share = (
            min(n_older, max(_REHEARSAL * blocks.rows, _LEAST_REHEARSED), 2 * older.height)
            / blocks.rows
        )

        # For each part of the first pass, which of its new rows to score.
        unseen: deque[Array] = deque()

        def read_pass(turn: int) -> Iterator[Examples]:
            for new in (blocks.mixed if is_sorted else blocks.shuffled)(random, needed):
                mixed = new
                if count := round(share * new.height):
                    picks = random.permutation(max(count, older.height))[:count] % older.height
                    mixed = pl.concat([new, older[needed][picks]])
                order = random.permutation(mixed.height)
                if not turn:
                    unseen.append(self._unseen(self._seen, mixed, order[order < new.height]))
                    if live and samples.are_all_new:
                        self._score_served(new.filter(unseen[-1]), live)
                rows = self._weights.placed(self.rows(mixed))
                yield Examples(rows, np.hstack(self._targets(mixed)), new.height, order)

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
        for turn, (rows, targets, n_new, _), margins in steps:
            done += len(rows)
            report_progress("Learning", done, passes * blocks.rows * (1 + share))
            if not turn:
                scored = slice(n_new) if (mask := unseen.popleft()).all() else np.flatnonzero(mask)
                self._score(margins[scored], targets[scored])
        self.logistic.bias[:] -= shift

    def _unseen(self, seen: SeenRows, block: pl.DataFrame, order: Array) -> Array:
        """Which of the block's first rows, met in this order, are no copies of earlier ones."""
        indptr, slots = list_buffers(block["slots"])
        numbers, is_unseen = self.encoder.number_values(block), np.empty(len(order), bool)
        is_unseen[order] = seen.meet(hash_rows(numbers[: len(order)], indptr, slots)[order])
        # Without bands, the slots say nothing of how common a row's numbers are.
        if not is_unseen.all() and self.encoder.n_banded == len(self.encoder.numbers):
            is_unseen |= equal_by_chance(Rows(numbers, indptr, slots), self._n_rows)[: len(order)]
        return is_unseen

    def _survey(self, blocks: Blocks, older: pl.DataFrame) -> bool:
        """Take in the new rows' classes, scales and word frequencies before learning from them.

        Returns whether the blocks differ in their labels, as those of a sorted file do.
        """
        before = self._outputs()
        counts: list[list[Array]] = [[] for _ in self.labels]
        wild, is_met = self._wild_values(blocks, older), np.zeros(len(self._frequencies), bool)
        if older.height:
            is_met[list_buffers(older["slots"])[1]] = True
        for block in blocks:
            for at, label in enumerate(self.labels):
                label.admit(cells := block[f"label {at}"])
                counts[at].append(label.count(cells))
            numbers = self.encoder.number_values(block)
            numbers = numbers.copy() if wild else numbers
            for at, values in wild.items():
                numbers[np.isin(numbers[:, at], values), at] = np.nan
            self.scaler.record(numbers)
            slots, uses = (list_buffers(block[name])[1] for name in ("slots", "counts"))
            count_documents(slots, uses, self._frequencies)
            is_met[slots] = True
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
        self._weights.admit(np.flatnonzero(is_met))
        return is_sorted

    def _wild_values(self, blocks: Blocks, older: pl.DataFrame) -> dict[int, list[float]]:
        """They are left out of their columns' scales, also when they have come before."""
        if not (width := len(self.encoder.numbers)):
            return {}

        def read() -> Iterator[Array]:
            filled = np.flatnonzero(blocks.sizes).tolist()
            frames = chain(
                (blocks.read(at, ["numbers"]) for at in filled), [older] * (len(older) > 0)
            )
            return map(self.encoder.number_values, frames)

        return find_wild(read, np.empty((0, width)))

    def rows(self, block: pl.DataFrame) -> Rows:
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
        chances = self._weights.chances(self.rows(block))
        return [chances[:, outputs] for outputs in self._outputs()]

    def _score(self, margins: Array, targets: Array) -> None:
        chances = self.logistic.probabilities(margins)
        by_label = np.hsplit(
            targets, list(accumulate(len(label.sizes) for label in self.labels[:-1]))
        )
        for at, (outputs, truth) in enumerate(zip(self._outputs(), by_label, strict=True)):
            self._tallies[at].add(margins[:, outputs], chances[:, outputs], truth)
            self.labels[at].note_unseen(chances[:, outputs], truth)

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

    def _contrasts(self, features: Array) -> Array:
        """Weights, with each softmax's taken relative to its mean, as only differences count."""
        weights = self._weights.weights_of(features)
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
        rows = self.rows(block := self.encoder.encode_chunk(chunk))
        chances = self._weights.chances(rows)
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

    def losses(self, live: Self, block: pl.DataFrame) -> dict[str, Losses]:
        return label_losses(self, live, block)

    def objection(self, live: Self, samples: Samples) -> Objection | None:
        return label_objection(self, live, samples)

    def arrays(self) -> dict[str, Array]:
        names, outputs = zip(*self._columns(), strict=True)
        return {
            "outputs": np.array(names),
            "numbers": np.array(self.encoder.numbers, str),
            "means": self.scaler.means,
            "deviations": self.scaler.deviations / self._number_scale,
            "weights": self._weights.all_weights(list(outputs)),
            "bias": self.logistic.bias[list(outputs)],
        }

    def to_state(self) -> ClassifyState:
        return {
            "labels": [label.to_state() for label in self.labels],
            "tallies": [tally.to_state() for tally in self._tallies],
            "scaler": self.scaler.to_state(),
            "logistic": self._weights.to_state(),
            "frequencies": self._frequencies,
            "n_rows": self._n_rows,
            "given": self._given,
            "seen": self._seen.to_state(),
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
