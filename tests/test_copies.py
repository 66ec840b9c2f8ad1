"""A row's copies never count as unseen."""

import numpy as np
import polars as pl
import pytest

from headrace.models.gate import clearly_above
from headrace.reports.html import model_page
from headrace.storage import Store
from support import write


def coin_tosses(count):
    random = np.random.default_rng(0)
    words = ["".join(word) for word in random.choice(list("bcdfgklmnprt"), (900, 6))]
    bodies = [" ".join(random.choice(words, 12)) for _ in range(count)]
    return pl.DataFrame({"body": bodies, "coin": random.choice(["heads", "tails"], count)})


def copied(rows, times, first_id=0):
    copies = pl.concat([rows] * times).sample(fraction=1, shuffle=True, seed=0)
    return copies.with_row_index("id", first_id)


@pytest.mark.parametrize("times", [3, 10])
def test_copies_do_not_raise_the_accuracy_on_random_labels(learn, times):
    rows, options = coin_tosses(500), {"label": "coin", "text": "body", "id": "id"}
    scores = learn("classify", write("t.csv", copied(rows, times)), **options)["metrics"]
    assert scores["accuracy"] < 0.57 and scores["labels"]["coin"]["rows"] == 500
    again = learn("classify", write("t.csv", copied(rows, 1, 10_000)), **options)
    assert (again["rows_learned"], again["metrics"]["served_log_loss"]) == (500, None)
    assert again["metrics"]["accuracy"] is None and "Scores" in model_page(Store(), "model")


def test_rows_that_are_equal_by_chance_are_all_scored(learn):
    answers = np.random.default_rng(0).choice(["a", "b", "c"], (3, 600))
    rows = pl.DataFrame({"x": answers[0], "y": answers[1], "same": answers[0]})
    scores = learn("classify", write("t.csv", rows), label="same")["metrics"]
    assert scores["labels"]["same"]["rows"] == 600


def test_copies_do_not_lower_the_perplexity(learn):
    rows = coin_tosses(200).drop("coin")
    once, often = (
        learn("topics", write(f"{n}.csv", copied(rows, n)), f"m{n}", topics=20, text="body")
        for n in (1, 10)
    )
    assert often["metrics"]["perplexity"] > 0.9 * once["metrics"]["perplexity"]


def test_copies_are_no_evidence_for_the_gate():
    gaps = np.random.default_rng(0).normal(size=300)
    few = gaps[:30] - gaps[:30].mean() + 0.3
    assert clearly_above(gaps - gaps.mean() + 0.3, 0) and not clearly_above(np.tile(few, 10), 0)
