"""The scikit-learn face of the topic model."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from ...core.array import Array
from .rounds import Rounds, count_rounds
from .topic_scores import completion_losses, halves, perplexity
from .topics import Inference, RehearsingTopics


class _MatrixCorpus:
    """Counts in memory, as one part."""

    def __init__(self, counts: Any, n_rounds: int, seed: int) -> None:
        self._counts, self.n_rounds, self.seed = counts, n_rounds, seed
        self._order = np.random.default_rng(seed).permutation(counts.shape[0])

    def read(self, turns: range, part: None) -> Any:
        if self.n_rounds == 1:
            return self._counts
        return self._counts[np.concatenate([self._order[turn :: self.n_rounds] for turn in turns])]

    def counts(self, documents: Any) -> Any:
        return documents

    def joined(self, several: list[Any]) -> Any:
        return sparse.vstack(several, "csr") if several[1:] else several[0]


class OnlineLDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Latent Dirichlet allocation on word counts, with learned priors, in bounded memory.

    A seed gives the same topics on any number of threads. Under `partial_fit` a topic keeps its
    row of `components_`, unless a new theme takes its place.

    Parameters
    ----------
    n_components : the number of topics.
    max_iter : the most sweeps over any documents.
    tol : stop when a sweep moves less than this share of all words between topics.
    random_state : seeds the documents that start the topics.

    Examples
    --------
    >>> counts = [[5, 4, 0, 0], [4, 6, 0, 0], [0, 0, 5, 5], [0, 0, 6, 3]] * 10
    >>> mixtures = OnlineLDA(2).fit(counts).transform([[3, 3, 0, 0], [0, 0, 3, 3]])
    >>> sorted(mixtures.argmax(axis=1).tolist())
    [0, 1]
    """

    def __init__(
        self,
        n_components: int = 10,
        max_iter: int = 100,
        tol: float = 6e-3,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._learn(X, reset=True)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        return self._learn(X, reset=not hasattr(self, "topics_"))

    def transform(self, X: Any) -> Array:
        """Each document's mixture of topics."""
        check_is_fitted(self)
        return self._inference.mixtures(self._counts(X, reset=False))

    def perplexity(self, X: Any) -> float | None:
        """Of a random half of each document's words, given the other half."""
        check_is_fitted(self)
        return perplexity(self._inference, *halves(self._counts(X, reset=False)))

    def score(self, X: Any, y: Any = None) -> float:
        """The log likelihood behind `perplexity`."""
        check_is_fitted(self)
        return -float(completion_losses(self._inference, *halves(self._counts(X, False))).sum())

    def _counts(self, X: Any, reset: bool) -> Any:
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float32, reset=reset)
        check_non_negative(X, "OnlineLDA")
        return sparse.csr_array(X)

    def _learn(self, X: Any, reset: bool) -> Self:
        if self.n_components < 1 or self.max_iter < 1:
            raise ValueError(
                f"n_components ({self.n_components}) and max_iter ({self.max_iter}) must be above 0."
            )
        counts = self._counts(X, reset)
        if reset:
            seed = check_random_state(self.random_state).randint(2**31)
            self.topics_ = RehearsingTopics(counts.shape[1], seed, None, self.max_iter, self.tol)
        topics = self.topics_
        n_rounds = count_rounds(counts.nnz, counts.shape[0], self.n_components)
        rounds = Rounds(
            topics, _MatrixCorpus(counts, n_rounds, topics.n_documents), self.n_components
        )
        rounds.learn_all([None])
        self.n_iter_ = rounds.most_sweeps
        self.components_ = topics.counts.T.astype(np.float64) + topics.eta
        self.doc_topic_prior_, self.topic_word_prior_ = topics.alpha, topics.eta
        self._inference = Inference(topics.word_chances(), topics.alpha)
        self._n_features_out = self.n_components
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags
