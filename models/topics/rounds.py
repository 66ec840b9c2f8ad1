"""A slice's documents as the learner's corpus, with some held out to score on."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...core.array import Array
from ...learners.lda.rounds import Rounds
from ...learners.lda.topics import RehearsingTopics, Topics
from ...learners.seen_rows import hash_rows
from ...sources.columns.arrays import list_buffers
from ..blocks import Blocks, RoundSampler
from .vocabulary import Vocabulary

_MOST_HELD_OUT = 1000
_MOST_PROBED = 3000


def hash_documents(documents: pl.DataFrame) -> Array:
    return hash_rows(np.empty((documents.height, 0)), *list_buffers(documents["keys"]))


class BlockCorpus(NamedTuple):
    vocabulary: Vocabulary
    n_rounds: int
    seed: int

    def read(self, turns: range, part: Blocks) -> pl.DataFrame:
        return RoundSampler(["keys"], self.n_rounds, self.seed).rows(turns, part)

    def counts(self, documents: pl.DataFrame) -> Any:
        return self.vocabulary.counts(documents)

    def joined(self, several: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(several, rechunk=True)


class ScoredRounds(Rounds):
    """`rehearsed` is the learner's sample with all its terms, so a term that is let in late has a past."""

    # The documents that `learn_all` left out, and an even sample of all.
    held: pl.DataFrame
    probe: pl.DataFrame

    def __init__(
        self,
        topics: Topics,
        corpus: BlockCorpus,
        n_topics: int,
        rehearsed: pl.DataFrame,
        random: np.random.Generator,
        is_first: bool,
    ) -> None:
        super().__init__(topics, corpus, n_topics)
        self.rehearsed, self._random, self._is_first = rehearsed, random, is_first
        if isinstance(topics, RehearsingTopics):
            topics.rehearsed = corpus.counts(rehearsed)

    def hold_out(self, first: pl.DataFrame) -> pl.DataFrame:
        first = first[self._random.permutation(first.height)]
        n_held = min(_MOST_HELD_OUT, -(-first.height // 10), first.height - self._is_first)
        is_held, hashes = np.arange(first.height) < n_held, hash_documents(first)
        distinct = np.unique(hashes)
        # A document's copies are held out with it, unless that would leave little to learn.
        with_copies = np.isin(hashes, distinct[: min(n_held, -(-len(distinct) // 10))])
        if len(distinct) < len(hashes) and 2 * with_copies.sum() < first.height:
            is_held = with_copies
        self.held, self.probe = first.filter(is_held), first[:_MOST_PROBED]
        return first.filter(~is_held)

    def learn(self, documents: pl.DataFrame, explore: bool) -> None:
        if (counts := self.corpus.counts(documents)).nnz:
            self.update(documents, counts, explore)

    def update(
        self, documents: pl.DataFrame, counts: Any, explore: bool, draws: Array | None = None
    ) -> None:
        super().update(documents, counts, explore, draws)
        if isinstance(self.topics, RehearsingTopics):
            self.rehearsed = pl.concat([self.rehearsed, documents]).filter(self.topics.stayed)
