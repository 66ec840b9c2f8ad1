"""For each kind: rows of any number, Headrace's settings, its peers, and one score for all."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl
from sklearn.metrics import normalized_mutual_info_score

from . import scripts
from .edits import captures, enlarged
from .scripts import GROUPS
from .tables import census_like, mixed_table
from .texts import stretches


class Job(NamedTuple):
    rows: Callable
    usual: int
    options: dict
    # The last is of scikit-learn.
    peers: tuple
    score: Callable


def edits(count):
    table = enlarged(list(captures())[1][1], count).drop("timestamp")
    return table.with_columns(pl.col("comment").fill_null(""))


def bot_accuracy(found, truth):
    guesses = found["bot"] if "bot" in found.columns else found["p_bot"] > 0.5
    return f"{(guesses == truth['bot']).mean():.1%} right"


JOBS = {
    "edits": Job(edits, 100_000, {}, (scripts.Wabbit, scripts.ScikitClassifier), bot_accuracy),
    "classify": Job(
        mixed_table,
        100_000,
        {"label": "label"},
        (scripts.Wabbit, scripts.ScikitClassifier),
        lambda found, truth: f"{(found['label'] == truth['label']).mean():.1%} right",
    ),
    "pca": Job(
        census_like,
        100_000,
        {"components": GROUPS},
        (scripts.ScikitPca,),
        lambda found, _: f"error {found['reconstruction_error'].mean():.4g}",
    ),
    "cluster": Job(
        census_like,
        100_000,
        {"k": GROUPS},
        (scripts.Faiss, scripts.ScikitKMeans),
        lambda found, _: f"inertia {(found['distance'] ** 2).mean():.4g}",
    ),
    "topics": Job(
        stretches,
        10_000,
        {"topics": GROUPS},
        (scripts.Tomotopy, scripts.ScikitLda),
        lambda found, truth: (
            f"NMI {normalized_mutual_info_score(truth['label'], found['topic'].fill_null(-1)):.2f}"
        ),
    ),
}


def peers_for(kind):
    """scikit-learn's LDA is far slower than tomotopy, and is there to predict."""
    return JOBS[kind].peers[:1] if kind == "topics" else JOBS[kind].peers


def split(table):
    """Rows to learn, and the last thousand to score on."""
    return table[:-1000], table[-1000:]
