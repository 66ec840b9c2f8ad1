"""Chooses the number of topics, by fit to held-out documents and by coherence."""

from typing import Any

import numpy as np

from ...core.types import Json
from .topic_scores import coherences, halves, perplexity, top_words
from .topics import Inference, RehearsingTopics

_COUNTS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50)
_MOST_ENTRIES = 200_000
_DOCUMENTS_PER_TOPIC = 8
# Twice the topics must earn this much of the score, whose two parts each reach 1 at best.
_PRICE_OF_DOUBLING = 0.1


def choose_topic_count(documents: Any, seed: int) -> tuple[int, list[Json]]:
    """The number, and the curve that it was read from."""
    order = np.random.default_rng(seed).permutation(documents.shape[0])
    order = order[: 1 + np.searchsorted(np.cumsum(np.diff(documents.indptr)[order]), _MOST_ENTRIES)]
    held, fitted = halves(documents[order[: len(order) // 5]]), documents[order[len(order) // 5 :]]
    curve: list[Json] = []
    for count in (1, *_COUNTS):
        if count > max(2, len(order) // _DOCUMENTS_PER_TOPIC):
            break
        topics = RehearsingTopics(documents.shape[1], seed, most_sweeps=36)
        topics.update(fitted, count, explore=True)
        fit = perplexity(Inference(topics.word_chances(), topics.alpha), *held)
        coherence = float(coherences(top_words(topics.counts), fitted).mean())
        curve.append({"topics": count, "perplexity": fit or 1.0, "coherence": coherence})
    counts, fits, coherence = np.array([list(point.values()) for point in curve]).T
    gains = [values[1:] - values[0] for values in (-np.log(fits), coherence)]
    scores = sum(gain / max(np.abs(gain).max(), 1e-9) for gain in gains)
    return int(counts[1:][np.argmax(scores - _PRICE_OF_DOUBLING * np.log2(counts[1:]))]), curve[1:]
