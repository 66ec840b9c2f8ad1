"""How well topics fit unseen documents, and how well their top words belong together."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln, psi

from ...core.array import Array
from .topic_chunk import csr_arrays
from .topics import Inference, Topics

TOP_WORDS = 10


def halves(documents: Any) -> tuple[Any, Any]:
    """Each document's words dealt at random into two, for when their order is not known."""
    first = documents.copy()
    first.data = (
        np.random.default_rng(0).binomial(np.ceil(first.data).astype(int), 0.5).astype(np.float32)
    )
    first.data = np.minimum(first.data, documents.data)
    return first, documents - first


def completion_losses(inference: Inference, given: Any, rest: Any) -> Array:
    """By document, the negative log likelihood of the `rest` of its words, from those `given`."""
    rows, chances = _word_sums(inference.mixtures(given), inference.word_chances, rest)
    return np.bincount(rows, -rest.data * np.log(chances), rest.shape[0])


def perplexity(inference: Inference, given: Any, rest: Any) -> float | None:
    words = rest.sum()
    return float(np.exp(completion_losses(inference, given, rest).sum() / words)) if words else None


def _word_sums(by_document: Array, by_word: Array, documents: Any) -> tuple[Array, Array]:
    """For each entry, its document, and the product of that one's row with its word's."""
    rows = np.repeat(np.arange(documents.shape[0]), np.diff(documents.indptr))
    sums = np.empty(len(rows))
    for start in range(0, len(rows), 20_000):
        span = slice(start, start + 20_000)
        sums[span] = np.einsum(
            "ij,ij->i", by_document[rows[span]], by_word[documents.indices[span]]
        )
    return rows, sums


def bound_per_word(topics: Topics, documents: Any, n_corpus: int) -> float | None:
    """The variational bound, as gensim's `log_perplexity` gives it for a corpus of that size."""
    if not (words := documents.sum()):
        return None
    alpha = topics.alpha.astype(np.float64)
    gamma = Inference(topics.word_chances(), alpha).topic_counts(*csr_arrays(documents)) + alpha
    weights = topics.counts.T.astype(np.float64) + topics.eta

    def expected_logs(values: Array, prior: Array) -> tuple[Array, float]:
        """Of Dirichlet rows, with minus their summed divergence from the prior."""
        logs = psi(values) - psi(values.sum(axis=1, keepdims=True))
        inner = ((prior - values) * logs + gammaln(values) - gammaln(prior)).sum()
        return logs, inner + (gammaln(prior.sum()) - gammaln(values.sum(axis=1))).sum()

    by_document, documents_term = expected_logs(gamma, alpha)
    by_topic, topics_term = expected_logs(weights, np.full(weights.shape[1], topics.eta))
    sums = _word_sums(np.exp(by_document), np.exp(by_topic).T, documents)[1]
    scale = n_corpus / documents.shape[0]
    fit = documents.data @ np.log(sums + 1e-300) + documents_term
    return float((fit * scale + topics_term) / (words * scale))


def likeness(before: Array, after: Array) -> Array:
    """Old topics x new topics, from 0 to 1: the Bhattacharyya coefficient of what sets each apart.

    Words that all topics use would make any two look alike, so most of that part is taken off.
    """
    common = 0.7 * after.mean(axis=1, keepdims=True)
    old, new = ((chances - common).clip(0) for chances in (before, after))
    alike: Array = np.sqrt(old / old.sum(axis=0).clip(1e-9)).T @ np.sqrt(new / new.sum(axis=0))
    return alike


def top_words(weights: Array, count: int = TOP_WORDS) -> Array:
    """Topics x words: the heaviest in each column, heaviest first."""
    count = min(count, len(weights))
    by_topic = np.ascontiguousarray(-weights.T)
    some = np.argpartition(by_topic, count - 1, axis=1)[:, :count]
    return np.take_along_axis(some, np.take_along_axis(by_topic, some, 1).argsort(axis=1), 1)


def coherences(tops: Array, documents: Any) -> Array:
    """Each topic's mean NPMI over pairs of top words: -1 if never together, 1 if always."""
    words, places = np.unique(tops, return_inverse=True)
    present = sparse.csr_array(documents[:, words] > 0, dtype=np.float32)
    together = (present.T @ present).toarray().astype(np.float64) / max(1, documents.shape[0])
    first, second = (places[:, side] for side in np.triu_indices(tops.shape[1], 1))
    joint, apart = together[first, second], together[first, first] * together[second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.where(joint >= 1, 1, np.log(joint / apart) / -np.log(joint))
    means: Array = np.where(joint > 0, scores, -1).sum(axis=1) / max(1, joint.shape[1])
    return means
