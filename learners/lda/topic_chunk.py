"""Documents in memory, whose words' topic shares are refined together."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import psi

from ...core.array import Array
from ...core.jit import read_only
from ...core.threads import map_at_once, thread_count
from . import cvb0
from .cvb0 import GROUPS, LANES

# Priors are estimated from about this many counts.
_PRIOR_CELLS = 100_000
# The estimates fit the documents at hand, and below these give unseen ones too little chance.
_LEAST_ALPHA = 0.015

_LEAST_ETA = 0.02
# Below this many share updates a round, waking a thread costs more than it saves.
_WORTH_THREADS = 400_000


def padded(values: Array) -> Array:
    """As float32, with the last axis filled with zeros to whole lanes."""
    result = np.zeros((*values.shape[:-1], -(-values.shape[-1] // LANES) * LANES), np.float32)
    result[..., : values.shape[-1]] = values
    return result


def csr_arrays(counts: Any) -> tuple[Array, Array, Array]:
    return (
        read_only(counts.indptr, np.int64),
        read_only(counts.indices, np.int32),
        read_only(counts.data, np.float32),
    )


class Chunk:
    def __init__(self, counts: Any) -> None:
        self._entries = cvb0.deal(*csr_arrays(counts))
        self.lengths = counts.sum(axis=1)
        cuts = np.searchsorted(counts.indptr, np.linspace(0, counts.nnz, GROUPS + 1))
        cuts[-1] = counts.shape[0]
        self._rounds = np.array(
            [
                [(g, (g + turn) % GROUPS, cuts[g], cuts[g + 1]) for g in range(GROUPS)]
                for turn in range(GROUPS)
            ]
        )
        self._memory = np.empty(0, np.float32)

    def start(self, settled: Array, guide: Array, alpha: Array, eta: float, sweeps: int) -> None:
        """Share words out as words x topics counts `guide` suggest, on top of `settled` counts."""
        self.n_topics = len(alpha)
        self._alpha, self.eta = padded(alpha), eta
        self._by_word = padded(settled)
        self._totals = self._by_word.sum(axis=0, dtype=np.float64)
        shape = (len(self._entries[1]), len(self._alpha))
        if len(self._memory) < shape[0] * shape[1] + LANES:
            self._memory = np.empty(shape[0] * shape[1] + LANES, np.float32)
        skip = -self._memory.ctypes.data // 4 % LANES  # so that no lanes straddle two cache lines
        self._shares = self._memory[skip : skip + shape[0] * shape[1]].reshape(shape)
        map_at_once(lambda part: part.fill(0), np.array_split(self._shares, GROUPS))
        self._by_document = np.zeros((len(self.lengths), shape[1]), np.float32)
        guide = padded(guide)
        for _ in range(sweeps):
            self._sweep(guide, guide.sum(axis=0, dtype=np.float64))

    @property
    def alpha(self) -> Array:
        return self._alpha[: self.n_topics]

    @property
    def by_word(self) -> Array:
        return self._by_word[:, : self.n_topics]

    @property
    def by_document(self) -> Array:
        return self._by_document[:, : self.n_topics]

    def refine(self, most_sweeps: int, tolerance: float, learn_priors: bool) -> int:
        """Sweep until a sweep moves less than `tolerance` of all words. Returns the sweeps made."""
        done = 0
        while done < most_sweeps:
            before, steps = self._by_word.copy(), min(4, most_sweeps - done)
            for _ in range(steps):
                self._sweep(self._by_word, self._totals)
            done += steps
            if learn_priors:
                self._update_priors()
            before -= self._by_word
            if np.abs(before, out=before).sum() / 2 <= tolerance * steps * self._totals.sum():
                break
        return done

    def tally(self, chosen: Array) -> Array:
        """Words x topics counts of the chosen documents, free of the sweeps' rounding."""
        counts = np.zeros_like(self._by_word)
        cvb0.tally_words(*self._entries, self._shares, chosen, counts)
        return counts[:, : self.n_topics]

    def _sweep(self, guide: Array, totals: Array) -> None:
        threads = min(GROUPS, thread_count()) if self._shares.size > _WORTH_THREADS else 1
        inverse = np.zeros(len(totals), np.float32)
        # Rows are padded so that two threads never write to one cache line.
        changes = np.zeros((GROUPS, len(totals) + LANES))
        counts = (self._shares, self._by_document, self._by_word, guide)
        sweep = partial(
            cvb0.sweep_round,
            *self._entries,
            *counts,
            inverse,
            self._alpha,
            np.float32(self.eta),
            changes=changes,
        )
        for blocks in self._rounds:
            inverse[: self.n_topics] = 1 / (totals[: self.n_topics].clip(0) + len(guide) * self.eta)
            changes[:] = 0
            map_at_once(
                sweep,
                [
                    blocks[at * GROUPS // threads : (at + 1) * GROUPS // threads]
                    for at in range(threads)
                ],
            )
            self._totals += changes.sum(axis=0)[: len(totals)]

    def _update_priors(self) -> None:
        """One step of Minka's fixed point, for an alpha per topic and one eta."""

        def tables(counts: Array, priors: Array) -> tuple[Array, int]:
            step = 1 + counts.size // _PRIOR_CELLS
            return cvb0.expected_tables(np.ascontiguousarray(counts[::step]), priors), step

        alpha, n_words = self.alpha, len(self._by_word)
        found, step = tables(self._by_document, alpha)
        if (room := (psi(self.lengths[::step] + alpha.sum()) - psi(alpha.sum())).sum()) > 0:
            alpha[:] = np.clip(found / room, _LEAST_ALPHA, 10)
        found, step = tables(self._by_word, np.full(self.n_topics, self.eta, np.float32))
        spread = n_words * self.eta
        room = n_words * (psi(self._totals[: self.n_topics].clip(0) + spread) - psi(spread)).sum()
        if room > 0:
            self.eta = float(np.clip(step * found.sum() / room, _LEAST_ETA, 1))
