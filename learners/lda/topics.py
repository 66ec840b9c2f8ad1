"""A topic model that keeps learning in bounded memory."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypedDict

import numpy as np
from scipy import sparse

from ...core.array import Array
from ...core.threads import map_at_once
from ..hashing import row_draws
from . import cvb0
from .topic_chunk import Chunk, csr_arrays, padded
from .topic_moves import plan_merges, seed_topics

_SHARE_BYTES = 480 << 20
_MOST_ENTRIES = 1_500_000
_REHEARSED_ENTRIES = 250_000
_TRIAL_SWEEPS = 12
_QUICK_SWEEPS = 4
_RELUCTANCE = 1.5
# Smaller counts are stored as 0, which makes a state several times smaller.
_NEGLIGIBLE_COUNT = 2e-3


class Topics(ABC):
    """Expected words x topics `counts` and their priors, however they were learned."""

    counts: Array
    alpha: Array
    eta: float

    @abstractmethod
    def update(self, documents: Any, n_topics: int, explore: bool) -> None:
        """Learn from CSR counts. Without `explore`, the documents are much like earlier ones."""

    @abstractmethod
    def move_words(self, sources: Array) -> None:
        """Take a new vocabulary, whose word i was word sources[i], or is new if that is -1."""

    @abstractmethod
    def start_from(self, other: Self) -> None:
        """Before any documents: let the other's topics guide the first update, and then give way."""

    @abstractmethod
    def to_state(self) -> Mapping[str, Any]: ...

    def word_chances(self) -> Array:
        """Words x topics; each column sums to 1."""
        smoothed = self.counts + np.float32(self.eta)
        chances: Array = smoothed / smoothed.sum(axis=0, dtype=np.float64).astype(np.float32)
        return chances


class Inference:
    """Topic mixtures of documents, under topics that stay fixed."""

    def __init__(self, word_chances: Array, alpha: Array) -> None:
        self.word_chances, self.alpha = word_chances, alpha
        self._fixed = padded(word_chances), padded(alpha)

    def topic_counts(self, indptr: Array, words: Array, counts: Array) -> Array:
        found = np.zeros((len(indptr) - 1, len(self._fixed[1])), np.float32)

        def infer(first: int) -> None:
            ends = indptr[first : first + step + 1]
            cvb0.infer(ends, words, counts, *self._fixed, found[first : first + step])

        step = max(64, len(found) // 16)
        map_at_once(infer, range(0, len(found), step))
        return found[:, : len(self.alpha)]

    def mixtures(self, documents: Any) -> Array:
        weights = self.topic_counts(*csr_arrays(documents)) + self.alpha.astype(np.float64)
        mixtures: Array = weights / weights.sum(axis=1, keepdims=True)
        return mixtures


def moved_rows(values: Array, sources: Array) -> Array:
    result = np.zeros((len(sources), *values.shape[1:]), values.dtype)
    result[sources >= 0] = values[sources[sources >= 0]]
    return result


def chunk_entries(n_topics: int) -> int:
    """How many entries one update should be given, at most."""
    width = n_topics + _spare_topics(n_topics) + cvb0.LANES
    return int(np.clip(_SHARE_BYTES // (4 * width), 100_000, _MOST_ENTRIES))


def _spare_topics(n_topics: int) -> int:
    return int(np.clip(n_topics // 3, 2, 12))


class Settled(NamedTuple):
    """Documents' words x topics counts, but for the few that may join the rehearsed sample."""

    counts: Array
    n_documents: int
    draws_left: Array


class Settler(NamedTuple):
    """What it takes to learn documents that are like earlier ones, anywhere and many at once."""

    counts: Array
    alpha: Array
    eta: float
    tolerance: float
    highest_draw: np.uint64

    def settle(
        self, documents: Any, random: np.random.Generator, earlier: Settled | None
    ) -> tuple[Settled, Array]:
        """On top of those that were settled `earlier` from here. Also says which were left."""
        earlier = earlier or Settled(np.zeros_like(self.counts), 0, np.zeros(0, np.uint64))
        draws = random.integers(2**64, size=documents.shape[0], dtype=np.uint64)
        are_left, chunk, counts = (
            draws <= self.highest_draw,
            Chunk(documents),
            self.counts + earlier.counts,
        )
        chunk.start(counts, counts, self.alpha, self.eta, sweeps=2)
        chunk.refine(_QUICK_SWEEPS, self.tolerance, learn_priors=False)
        settled = Settled(
            earlier.counts + chunk.tally(~are_left),
            earlier.n_documents + int((~are_left).sum()),
            np.concatenate([earlier.draws_left, draws[are_left]]),
        )
        return settled, are_left


class RehearsingState(TypedDict):
    counts: Array
    settled: Array
    alpha: Array
    eta: float
    n_documents: int
    draws: Array
    # CSR data, indices and indptr.
    rehearsed: list[Array]


class RehearsingTopics(Topics):
    """Collapsed variational LDA.

    A bounded sample of documents is refined again with each update. The others have left their
    last counts in `settled`. An update starts a few spare topics and then merges the most alike,
    so a new theme takes the place of a weak or doubled topic, and no count is thrown away.
    """

    def __init__(
        self,
        n_words: int,
        seed: int,
        state: RehearsingState | None = None,
        most_sweeps: int = 100,
        tolerance: float = 6e-3,
    ) -> None:
        self._seed, self._most_sweeps, self._tolerance = seed, most_sweeps, tolerance
        nothing = np.zeros((n_words, 0), np.float32)
        self.counts = state["counts"] if state else nothing
        self._settled = state["settled"] if state else nothing
        self.alpha = state["alpha"] if state else np.zeros(0, np.float32)
        self.eta = state["eta"] if state else 0.05
        self.n_documents = state["n_documents"] if state else 0
        self._draws = state["draws"] if state else np.zeros(0, np.uint64)
        self.rehearsed = sparse.csr_array(
            tuple(state["rehearsed"]) if state else (0, n_words),
            (len(self._draws), n_words),
            np.float32,
        )
        self.sweeps = 0
        # Which of the rehearsed documents, then the new ones, the last update kept.
        self.stayed = np.zeros(0, bool)

    def start_from(self, other: Self) -> None:
        self.counts, self.alpha, self.eta = other.counts, other.alpha, other.eta
        self._settled = np.zeros_like(other.counts)

    def move_words(self, sources: Array) -> None:
        """The caller must then set `rehearsed` to the same documents in the new vocabulary."""
        self.counts, self._settled = (
            moved_rows(self.counts, sources),
            moved_rows(self._settled, sources),
        )

    def settler(self) -> Settler:
        return Settler(self.counts, self.alpha, self.eta, self._tolerance, self._highest_draw())

    def absorb(self, settled: Settled) -> None:
        """The caller must then `update` with the documents that were left, and their draws."""
        self.counts, self._settled = self.counts + settled.counts, self._settled + settled.counts
        self.n_documents += settled.n_documents

    def _highest_draw(self) -> np.uint64:
        """Once the sample is full, a higher one would let new documents crowd it."""
        is_full = 0 < len(self._draws) < self.n_documents
        return self._draws.max() if is_full else np.uint64(2**64 - 1)

    def update(
        self, documents: Any, n_topics: int, explore: bool, draws: Array | None = None
    ) -> None:
        random = np.random.default_rng([self._seed, self.n_documents])
        together = (
            sparse.vstack([self.rehearsed, documents], "csr") if len(self._draws) else documents
        )
        chunk, n_old = Chunk(together), len(self.alpha)
        guide, settled, alpha = self.counts, self._settled, self.alpha
        self.sweeps = 0
        if explore or n_old != n_topics:
            n_new = max(0, n_topics - n_old) + _spare_topics(n_topics)
            # Some from the new documents, and some from anywhere, for themes that came slowly.
            n_anywhere = n_new // 4 if n_old else 0
            seeds = [seed_topics(documents, n_new - n_anywhere, random)]
            seeds += [seed_topics(together, n_anywhere, random)] if n_anywhere else []
            usual = alpha.mean() if n_old else np.clip(chunk.lengths.mean() / 5 / n_new, 0.005, 0.1)
            alpha = np.concatenate([alpha, np.full(n_new, usual)])
            settled = np.pad(settled, ((0, 0), (0, n_new)))
            chunk.start(settled, np.hstack([guide, *seeds]), alpha, self.eta, 2 if n_old else 1)
            self.sweeps = chunk.refine(min(_TRIAL_SWEEPS, self._most_sweeps), 0, learn_priors=True)
            merges = plan_merges(chunk.by_word, n_old, n_topics, _RELUCTANCE)
            guide, settled, alpha = (
                (chunk.by_word @ merges).clip(0),
                settled @ merges,
                chunk.alpha @ merges,
            )
            self.eta = chunk.eta
        chunk.start(settled, guide, alpha, self.eta, sweeps=2)
        most = self._most_sweeps - self.sweeps if explore or not n_old else _QUICK_SWEEPS
        self.sweeps += chunk.refine(most, self._tolerance, learn_priors=True)
        self.alpha, self.eta = chunk.alpha.copy(), chunk.eta
        if draws is None:
            draws = row_draws(self._seed, self.n_documents, documents.shape[0])
        self._keep_sample(chunk, together, settled, draws)

    def _keep_sample(self, chunk: Chunk, together: Any, settled: Array, new_draws: Array) -> None:
        draws = np.concatenate([self._draws, new_draws])
        order = np.argsort(draws)
        # One more for each document, so that empty ones are bounded too.
        fits = np.cumsum(np.diff(together.indptr)[order] + 1) <= _REHEARSED_ENTRIES
        fits &= draws[order] <= self._highest_draw()
        stays = np.zeros(len(draws), bool)
        stays[order[fits]] = True
        self._settled = _rounded(settled + chunk.tally(~stays))
        self.counts = _rounded(self._settled + chunk.tally(stays))
        self.rehearsed, self._draws, self.stayed = together[stays], draws[stays], stays
        self.n_documents += len(new_draws)

    def to_state(self) -> RehearsingState:
        return {
            "counts": self.counts,
            "settled": self._settled,
            "alpha": self.alpha,
            "eta": self.eta,
            "n_documents": self.n_documents,
            "draws": self._draws,
            "rehearsed": [self.rehearsed.data, self.rehearsed.indices, self.rehearsed.indptr],
        }


def _rounded(counts: Array) -> Array:
    return np.where(counts < _NEGLIGIBLE_COUNT, 0, counts).astype(np.float32, copy=False)
