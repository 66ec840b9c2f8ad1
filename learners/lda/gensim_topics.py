"""gensim's online LDA and hierarchical Dirichlet process, with their state as plain arrays.

gensim has no public way to set that state, so this is the one module that uses its internals.
"""

import logging
from contextlib import nullcontext
from typing import Any, Self, TypedDict

import numpy as np

from ...core.array import Array
from ...core.processes import scriptless_by_default
from .topics import Topics, moved_rows

# Few documents are passed over again until about this many have been seen.
_DOCUMENTS_TO_SETTLE = 30_000
# The process has a weight for every topic that it may use. These are the ones that it does.
_LEAST_SHARE = 0.005


def _corpus(documents: Any) -> list[list[tuple[int, float]]]:
    from gensim.matutils import Sparse2Corpus

    return [words for words in Sparse2Corpus(documents, documents_columns=False) if words]


def _passes(corpus: list[Any], most: int) -> int:
    return int(np.clip(_DOCUMENTS_TO_SETTLE // len(corpus), 1, most))


def _numbered(n_words: int) -> dict[int, str]:
    return {word: str(word) for word in range(n_words)}


def as_lda_model(counts: Array, alpha: Array, eta: float, words: list[str]) -> Any:
    """gensim's `LdaModel` with these words x topics counts, and a `Dictionary` of the words."""
    from gensim.corpora import Dictionary
    from gensim.models import LdaModel

    dictionary = Dictionary()
    dictionary.token2id = {word: number for number, word in enumerate(words)}
    model = LdaModel(
        num_topics=len(alpha), id2word=dictionary, alpha=alpha, eta=eta, random_state=0
    )
    model.state.sstats[:] = counts.T
    model.sync_state()
    return model


class GensimLdaState(TypedDict):
    counts: Array
    alpha: Array
    eta: float
    # gensim's counts of documents and of updates.
    progress: list[int]


class GensimLda(Topics):
    """`LdaModel`, or with several workers `LdaMulticore`."""

    def __init__(self, seed: int, workers: int, state: GensimLdaState | None) -> None:
        self._seed, self._workers = seed, workers
        state = state or {
            "counts": np.zeros((0, 0), np.float32),
            "alpha": np.zeros(0),
            "eta": 0,
            "progress": [0, 0],
        }
        self.counts, self.alpha, self.eta = state["counts"], state["alpha"], state["eta"]
        self._progress = state["progress"]

    def start_from(self, other: Self) -> None:
        # With no updates behind it, gensim's first step replaces these counts wholly.
        self.counts, self.alpha, self.eta = other.counts, other.alpha, other.eta

    def move_words(self, sources: Array) -> None:
        self.counts = moved_rows(self.counts, sources)

    def update(self, documents: Any, n_topics: int, explore: bool) -> None:
        from gensim.models import LdaModel, LdaMulticore

        if not (corpus := _corpus(documents)):
            return
        options = {
            "num_topics": len(self.alpha) or n_topics,
            "id2word": _numbered(documents.shape[1]),
            "random_state": (self._seed + self._progress[0]) % 2**32,
            "passes": _passes(corpus, 10) if explore else 1,
            "eval_every": None,
        }
        many = self._workers > 1
        model = LdaMulticore(workers=self._workers, **options) if many else LdaModel(**options)
        if len(self.alpha):
            model.state.sstats[:] = self.counts.T
            model.state.numdocs, model.num_updates = self._progress
            model.sync_state()
        with scriptless_by_default() if many else nullcontext():
            model.update(corpus)
        self.counts = np.ascontiguousarray(model.state.sstats.T)
        self.alpha, self.eta = model.alpha, float(model.eta[0])
        self._progress = [int(model.state.numdocs), int(model.num_updates)]

    def to_state(self) -> GensimLdaState:
        return {
            "counts": self.counts,
            "alpha": self.alpha,
            "eta": self.eta,
            "progress": self._progress,
        }


class GensimHdpState(TypedDict):
    weights: Array
    uses: Array
    progress: list[int]


class GensimHdp(Topics):
    """`HdpModel`. The number of topics that it is given is only the most that it may use."""

    eta = 0.01

    def __init__(self, seed: int, state: GensimHdpState | None) -> None:
        self._seed = seed
        self._state: GensimHdpState = state or {
            "weights": np.zeros((0, 0)),
            "uses": np.zeros(0),
            "progress": [0, 0],
        }
        self._show_used()

    def start_from(self, other: Self) -> None:
        self._state = {**other._state, "progress": [0, 0]}
        self._show_used()

    def _show_used(self) -> None:
        weights = self._state["weights"]
        shares = weights.sum(axis=0) / max(weights.sum(), 1e-9)
        used = shares >= min(_LEAST_SHARE, shares.max(initial=0))
        self.counts, self.alpha = weights[:, used].astype(np.float32), shares[used]

    def move_words(self, sources: Array) -> None:
        self._state["weights"] = moved_rows(self._state["weights"], sources)
        self._show_used()

    def update(self, documents: Any, n_topics: int, explore: bool) -> None:
        from gensim.models import HdpModel

        if not (corpus := _corpus(documents)):
            return
        logging.getLogger("gensim.models.hdpmodel").setLevel(logging.ERROR)  # it warns by the line
        state, (seen, updates) = self._state, self._state["progress"]
        model = HdpModel(
            None, _numbered(documents.shape[1]), T=n_topics, eta=self.eta, random_state=self._seed
        )
        model.m_D = seen + len(corpus)
        if state["weights"].size:
            model.m_lambda = np.ascontiguousarray(state["weights"].T)
            model.m_varphi_ss = state["uses"].copy()
            # What `update_lambda` derives from the uses, and a clock that all words have reached.
            model.m_var_sticks[0] = model.m_varphi_ss[:-1] + 1
            model.m_var_sticks[1] = model.m_varphi_ss[:0:-1].cumsum()[::-1] + model.m_gamma
            model.m_updatect, model.m_r = updates, [0] * (updates + 1)
        else:  # it scales its random start by the size of a corpus, and was given none
            model.m_lambda = np.random.RandomState(self._seed).gamma(1, 1, model.m_lambda.shape)
            model.m_lambda *= model.m_D * 100 / model.m_lambda.size
        model.m_lambda_sum = model.m_lambda.sum(axis=1)
        for _ in range(_passes(corpus, 10 if seen else 60) if explore else 1):
            for start in range(0, len(corpus), model.chunksize):
                model.update_chunk(corpus[start : start + model.chunksize])
        model.update_expectations()
        weights, progress = np.ascontiguousarray(model.m_lambda.T), [model.m_D, model.m_updatect]
        self._state = {"weights": weights, "uses": model.m_varphi_ss, "progress": progress}
        self._show_used()

    def to_state(self) -> GensimHdpState:
        return self._state
