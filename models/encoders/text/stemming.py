"""Each recipe's way from a text to its words, and from a word to its term."""

import re
from collections.abc import Callable
from functools import cache

import polars as pl

from ....sources.columns.arrays import utf8_buffers
from .words import Words, split_words

# What gensim's list has beyond scikit-learn's.
_CLASSIC = (
    "computer", "did", "didn", "does", "doesn", "doing", "don", "just", "kg", "km", "make", "quite",
    "really", "regarding", "say", "unless", "used", "using", "various",
)  # fmt: skip
# What is left of "isn't" and its like. Those lists have only some.
_CONTRACTED = (
    "isn", "aren", "wasn", "weren", "hasn", "haven", "hadn", "wouldn", "couldn", "shouldn",
)  # fmt: skip


def stop_words_of(language: str, is_classic: bool) -> set[str]:
    if language != "english":
        from stop_words import get_stop_words

        return set(get_stop_words(language))
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return {*ENGLISH_STOP_WORDS, *_CLASSIC, *(() if is_classic else _CONTRACTED)}


def words_of(texts: pl.Series, is_classic: bool) -> Words:
    """ASCII goes straight to the kernel. Other texts are first reduced to what it should see."""
    offsets, data = utf8_buffers(texts)
    if data.max(initial=0) > 127:
        rows = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
        others = texts.gather(rows)
        if is_classic:
            others = pl.Series([" ".join(classic_words(text)) for text in others])
        else:
            others = others.str.normalize("NFKC").str.to_lowercase()
            others = others.str.replace_all(r"[^\x00-\x7f\p{L}\p{M}]", ".")
        offsets, data = utf8_buffers(texts.clone().scatter(rows, others))
    return split_words(offsets, data, joiners="_" * is_classic)


def classic_words(text: str) -> list[str]:
    """As gensim's `simple_preprocess`."""
    words = re.findall(r"[^\W\d]+", text.lower())
    return [word for word in words if 2 <= len(word) <= 15 and word[0] != "_"]


def term_rule(language: str, is_classic: bool, stop_words: set[str]) -> Callable[[str], str]:
    """Gives a word's term, or "" for a word to drop."""
    from nltk.stem.snowball import SnowballStemmer

    stem = SnowballStemmer(language).stem
    if not is_classic:
        return lambda word: stem(word) if 3 <= len(word) <= 30 and word not in stop_words else ""
    lemmatize, stem = _lemmatizer(), cache(stem)

    def classic(word: str) -> str:
        # simple_preprocess has the upper limit and the rule on underscores.
        is_kept = 3 < len(word) <= 15 and word[0] != "_" and word not in stop_words
        return str(stem(lemmatize(word))) if is_kept else ""

    return classic


@cache
def _lemmatizer() -> Callable[[str], str]:
    from .wordnet import VerbLemmatizer

    return VerbLemmatizer()
