"""Texts that several suites use."""

import numpy as np
import polars as pl

from .common import DATA


def newsgroups(split):
    return pl.read_ndjson(DATA / f"20news-{split}.jsonl.gz").select("text", label="group")


def stretches(count, length=60):
    """Runs of words from anywhere in the posts, each labelled with the group that it starts in."""
    words = newsgroups("train").with_columns(pl.col("text").str.extract_all(r"\S+")).explode("text")
    text, ends = " ".join(words["text"]), np.r_[0, (words["text"].str.len_chars() + 1).cum_sum()]
    starts = np.random.default_rng(0).integers(words.height - length, size=count)
    spans = zip(ends[starts].tolist(), (ends[starts + length] - 1).tolist(), strict=True)
    return pl.DataFrame(
        {"text": [text[a:b] for a, b in spans], "label": words["label"].gather(starts)}
    )
