"""Topics that learn a slice's documents, round by round, from wherever the documents are."""

from functools import partial

import numpy as np
import polars as pl

from ...core.progress import report_progress
from ...core.workers import Workers
from ...learners.lda.topics import RehearsingTopics, Settled, Settler, Topics, chunk_entries
from ..blocks import Blocks, RoundSampler
from .vocabulary import Vocabulary

_MOST_HELD_OUT = 1000
_MOST_PROBED = 3000
# Only the first rounds of a slice start new topics. The others need not follow one another.
_EXPLORING_ROUNDS = 2
_MOST_ROUNDS_ALONE = 8


class Rounds:
    """`rehearsed` is the learner's sample with all its terms, so a term that is let in late has a past."""

    def __init__(
        self, topics: Topics, vocabulary: Vocabulary, rehearsed: pl.DataFrame, n_topics: int
    ) -> None:
        self._topics, self._vocabulary, self._n_topics = topics, vocabulary, n_topics
        self.rehearsed = rehearsed
        if isinstance(topics, RehearsingTopics):
            topics.rehearsed = vocabulary.counts(rehearsed)

    def learn_most(
        self,
        parts: list[Blocks],
        n_keys: int,
        workers: Workers,
        random: np.random.Generator,
        is_first: bool,
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns the documents that were held out, to score on, and an even sample of all."""
        # About half of a document's keys are entries; the others repeat, or are rare or breaks.
        wanted = -(-n_keys // (2 * chunk_entries(self._n_topics)))
        n_rounds = int(np.clip(wanted, 1, sum(part.rows for part in parts)))
        sampler, topics = (
            RoundSampler(["keys"], n_rounds, int(random.integers(2**32))),
            self._topics,
        )
        held, turn = None, 0
        while turn < n_rounds:
            report_progress("Learning", turn, n_rounds)
            is_exploring = turn < _EXPLORING_ROUNDS or held is None or not len(topics.alpha)
            if isinstance(topics, RehearsingTopics) and not is_exploring:
                # The more has been learned, the longer each part may go on by itself.
                each = int(np.clip(turn // len(parts), 1, _MOST_ROUNDS_ALONE))
                turns = range(turn, turn := min(n_rounds, turn + each * len(parts)))
                self._settle(topics, sampler, turns, parts, workers)
                continue
            turns = range(turn, turn := turn + 1)
            block = pl.concat(workers.map(partial(sampler.rows, turns), parts), rechunk=True)
            if held is None and block.height:
                block = block[random.permutation(block.height)]
                n_held = min(_MOST_HELD_OUT, -(-block.height // 10), block.height - is_first)
                held, probe, block = block[:n_held], block[:_MOST_PROBED], block[n_held:]
            self.learn(block, is_exploring)
        assert held is not None
        return held, probe

    def learn(self, block: pl.DataFrame, explore: bool) -> None:
        if (counts := self._vocabulary.counts(block)).nnz:
            self._topics.update(counts, self._n_topics, explore)
            self._follow_sample(block)

    def _settle(
        self,
        topics: RehearsingTopics,
        sampler: RoundSampler,
        turns: range,
        parts: list[Blocks],
        workers: Workers,
    ) -> None:
        """Each part learns its share of these rounds at once, from the same topics."""
        work = partial(_settle_part, topics.settler(), self._vocabulary, sampler, turns, len(parts))
        left, draws = [], []
        for settled, documents in workers.map(work, parts):
            topics.absorb(settled)
            left.append(documents)
            draws.append(settled.draws_left)
        counts = self._vocabulary.counts(block := pl.concat(left))
        topics.update(counts, self._n_topics, False, np.concatenate(draws))
        self._follow_sample(block)

    def _follow_sample(self, block: pl.DataFrame) -> None:
        if isinstance(self._topics, RehearsingTopics):
            self.rehearsed = pl.concat([self.rehearsed, block]).filter(self._topics.stayed)


def _settle_part(
    settler: Settler,
    vocabulary: Vocabulary,
    sampler: RoundSampler,
    turns: range,
    n_parts: int,
    part: Blocks,
) -> tuple[Settled, pl.DataFrame]:
    random, found, left = (
        np.random.default_rng([sampler.seed, turns.start, part.first_row]),
        None,
        [],
    )
    # A part's share of `n_parts` rounds is as many documents as one round has.
    for first in range(0, len(turns), n_parts):
        block = sampler.rows(turns[first : first + n_parts], part)
        found, are_left = settler.settle(vocabulary.counts(block), random, found)
        left.append(block.filter(are_left))
    assert found is not None
    return found, pl.concat(left, rechunk=True)
