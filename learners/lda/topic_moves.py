"""Starting topics from documents, and merging topics down to a given number."""

from typing import Any

import numpy as np

from ...core.array import Array
from ...core.jit import kernel

_CANDIDATES = 1500
# A topic's words are those that hold this share of it, or more.
_NEGLIGIBLE_SHARE = 5e-5


def seed_topics(counts: Any, number: int, random: np.random.Generator) -> Array:
    """Words x topics counts, each a blend of all the documents and of one unlike the others."""
    overall = counts.sum(axis=0) + 1e-9
    pool = counts[random.permutation(counts.shape[0])[:_CANDIDATES]].sqrt()
    odds = np.minimum(pool.sum(axis=1), 100).astype(np.float64) + 1e-9
    norms = np.sqrt(pool.power(2).sum(axis=1)) + 1e-9
    seeds = np.zeros((number, counts.shape[1]), np.float32)
    distance = np.ones(pool.shape[0])
    for seed in seeds:
        chances = np.cumsum(odds * distance**2 + 1e-12)
        row = np.searchsorted(chances, random.random() * chances[-1])
        span = slice(pool.indptr[row], pool.indptr[row + 1])
        seed[pool.indices[span]] = pool.data[span]
        distance = np.minimum(distance, 1 - pool @ seed / (norms * norms[row]))
    seeds /= seeds.sum(axis=1, keepdims=True) + 1e-9
    blend: Array = (seeds + overall / overall.sum()).T * max(overall.sum() / number, len(overall))
    return blend


def plan_merges(by_word: Array, n_old: int, n_wanted: int, reluctance: float) -> Array:
    """A topics x `n_wanted` matrix of 0 and 1 that adds topics up, losing least likelihood.

    Joining two of the first `n_old` topics counts `reluctance` times as much as it costs. Those
    topics keep their places, and new ones fill the places that fall free.
    """
    counts = np.ascontiguousarray(by_word.T.clip(0), np.float32)
    size = len(counts)
    members = np.eye(size, dtype=np.float32)
    is_old, alive = np.arange(size) < n_old, np.ones(size, bool)
    costs = np.full((size, size), np.inf)

    def price(topic: int, others: Array) -> None:
        found = _merge_costs(counts, totals, topic, others)
        costs[topic, others] = costs[others, topic] = found * np.where(
            is_old[topic] & is_old[others], reluctance, 1
        )

    totals = counts.sum(axis=1, dtype=np.float64)
    for topic in range(1, size if size > n_wanted else 0):
        price(topic, np.arange(topic))
    for _ in range(size - n_wanted):
        pair = np.unravel_index(costs.argmin(), costs.shape)
        kept, gone = sorted(map(int, pair), key=lambda topic: (not is_old[topic], -totals[topic]))
        for values in (counts, totals, members):
            values[kept] += values[gone]
        alive[gone], costs[gone], costs[:, gone] = False, np.inf, np.inf
        price(kept, np.flatnonzero(alive & (np.arange(size) != kept)))
    spare = iter(np.flatnonzero(alive[n_wanted:]) + n_wanted)
    return members[[place if alive[place] else int(next(spare)) for place in range(n_wanted)]].T


@kernel
def _merge_costs(counts: Array, totals: Array, topic: int, others: Array) -> Array:
    """The log likelihood that words lose when `topic` and each other topic become one."""
    own = counts[topic]
    words = np.flatnonzero(own > _NEGLIGIBLE_SHARE * totals[topic])
    costs = np.empty(len(others))
    for at, other in enumerate(others):
        first, second = totals[topic] + 1e-9, totals[other] + 1e-9
        cost = first * np.log1p(second / first) + second * np.log1p(first / second)
        least = np.float32(_NEGLIGIBLE_SHARE * second)
        for word in words:  # a word that only one of them has gives nothing back
            a, b = own[word], counts[other, word]
            if b > least:
                cost -= a * np.log((a + b) / a) + b * np.log((a + b) / b)
        costs[at] = cost
    return costs
