"""What each topic is about, for people."""

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import shorten
from ...core.types import Json
from ...learners.lda.topic_scores import top_words
from ...learners.lda.topics import Topics
from ..encoders.text.encoder import EXCERPT

# Sievert and Shirley's relevance: 1 ranks by weight in the topic, 0 by lift over the corpus.
_RELEVANCE = 0.4
_TYPICAL = 2


def describe_topics(
    topics: Topics, words: list[str], sample: pl.DataFrame, mixtures: Array, lengths: Array
) -> list[Json]:
    """In the order of the topics' places. `mixtures` and `lengths` are those of `sample`."""
    chances = topics.word_chances()
    shares = topics.counts.sum(axis=0, dtype=np.float64) / topics.counts.sum(dtype=np.float64)
    relevance = np.log(chances) - (1 - _RELEVANCE) * np.log(chances @ shares)[:, None]
    # A short document is easily all of one topic, and says little.
    usual = max(1, np.median(lengths)) if len(lengths) else 1
    typicality = mixtures * np.minimum(1, lengths / usual)[:, None]
    described = []
    for place, (heavy, telling) in enumerate(
        zip(top_words(chances), top_words(relevance), strict=True)
    ):
        rows = np.argsort(-typicality[:, place])[:_TYPICAL]
        described.append(
            {
                "name": ", ".join(words[word] for word in telling[:3]),
                "words": [words[word] for word in heavy],
                "weights": chances[heavy, place].astype(float).round(5).tolist(),
                "distinctive_words": [words[word] for word in telling],
                "share": float(shares[place]),
                "typical_documents": [
                    shorten(text, EXCERPT - 20) for text in sample["excerpt"][rows]
                ],
            }
        )
    return described
