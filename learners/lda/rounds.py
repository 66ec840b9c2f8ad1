"""Topics that learn a corpus round by round, as `OnlineLDA` and `topics` both have them do."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from ...core.array import Array
from ...core.progress import report_progress
from ...core.workers import HERE, Workers
from .topics import RehearsingTopics, Settled, Settler, Topics, chunk_entries

# Only the first rounds start new topics. The others need not follow one another.
_EXPLORING_ROUNDS = 2
_MOST_ROUNDS_ALONE = 8

# Anything that has a `shape`, and whose rows an array of numbers picks.
type Documents = Any


def count_rounds(n_entries: int, n_documents: int, n_topics: int) -> int:
    return int(np.clip(-(-n_entries // chunk_entries(n_topics)), 1, n_documents))


class Corpus(Protocol):
    """Documents in parts, of which each round takes an even share. It must be small to send."""

    @property
    def n_rounds(self) -> int: ...

    @property
    def seed(self) -> int: ...

    def read(self, turns: range, part: Any) -> Documents: ...

    def counts(self, documents: Documents) -> Any:
        """Documents x words, as CSR."""

    def joined(self, several: list[Documents]) -> Documents: ...


class Rounds:
    def __init__(self, topics: Topics, corpus: Corpus, n_topics: int) -> None:
        self.topics, self.corpus, self._n_topics = topics, corpus, n_topics
        self.most_sweeps = 0

    def learn_all(self, parts: Sequence[Any], workers: Workers = HERE) -> None:
        topics, corpus, turn, has_read = self.topics, self.corpus, 0, False
        while turn < corpus.n_rounds:
            report_progress("Learning", turn, corpus.n_rounds)
            is_exploring = turn < _EXPLORING_ROUNDS or not has_read or not len(topics.alpha)
            if isinstance(topics, RehearsingTopics) and not is_exploring:
                # The more has been learned, the longer each part may go on by itself.
                each = int(np.clip(turn // len(parts), 1, _MOST_ROUNDS_ALONE))
                turns = range(turn, turn := min(corpus.n_rounds, turn + each * len(parts)))
                self._settle(topics, turns, parts, workers)
                continue
            turns = range(turn, turn := turn + 1)
            documents = corpus.joined(list(workers.map(partial(corpus.read, turns), parts)))
            if documents.shape[0] and not has_read:
                documents, has_read = self.hold_out(documents), True
            self.learn(documents, is_exploring)

    def hold_out(self, first: Documents) -> Documents:
        """Those of the first round's documents that are to be learned now."""
        return first

    def learn(self, documents: Documents, explore: bool) -> None:
        self.update(documents, self.corpus.counts(documents), explore)

    def update(
        self, documents: Documents, counts: Any, explore: bool, draws: Array | None = None
    ) -> None:
        """Every document that may join the rehearsed sample passes through here."""
        if isinstance(self.topics, RehearsingTopics):
            self.topics.update(counts, self._n_topics, explore, draws)
            self.most_sweeps = max(self.most_sweeps, self.topics.sweeps)
        else:
            self.topics.update(counts, self._n_topics, explore)

    def _settle(
        self, topics: RehearsingTopics, turns: range, parts: Sequence[Any], workers: Workers
    ) -> None:
        """Each part learns its share of these rounds at once, from the same topics."""
        work = partial(_settle_part, topics.settler(), self.corpus, turns, len(parts))
        left, draws = [], []
        for settled, documents in workers.map(work, list(enumerate(parts))):
            topics.absorb(settled)
            left.append(documents)
            draws.append(settled.draws_left)
        documents = self.corpus.joined(left)
        self.update(documents, self.corpus.counts(documents), False, np.concatenate(draws))


def _settle_part(
    settler: Settler, corpus: Corpus, turns: range, n_parts: int, numbered: tuple[int, Any]
) -> tuple[Settled, Documents]:
    number, part = numbered
    random, found, left = np.random.default_rng([corpus.seed, turns.start, number]), None, []
    # A part's share of `n_parts` rounds is as many documents as one round has.
    for first in range(0, len(turns), n_parts):
        documents = corpus.read(turns[first : first + n_parts], part)
        found, are_left = settler.settle(corpus.counts(documents), random, found)
        left.append(documents[np.flatnonzero(are_left)])
    assert found is not None
    return found, corpus.joined(left)
