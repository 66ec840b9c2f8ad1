"""Holds, drift, promotion and rollback."""

import string

import numpy as np
import polars as pl
import pytest

from headrace.core.errors import InputError
from headrace.engine import checkpoints
from headrace.models import load
from headrace.models.kinds import KINDS
from headrace.storage import Store
from headrace.storage.lineage import with_statuses
from headrace.tasks import promote, rollback
from support import THEMES, blobs, rows_for, tickets, write


def gibberish(rows):
    random = np.random.default_rng(len(rows))
    words = (
        "".join(word) for word in random.choice(list(string.ascii_lowercase), (len(rows) * 9, 7))
    )
    return rows.with_columns(
        body=pl.Series([" ".join(next(words) for _ in range(9)) for _ in rows["id"]])
    )


def in_cents(rows):
    return rows.with_columns(pl.col("spend") * 100)


SPOILERS = {
    "edits": lambda rows: rows.with_columns(~pl.col("bot", "minor")),
    "classify": lambda rows: rows.with_columns(
        pl.col("plan").replace({"basic": "pro", "pro": "basic"})
    ),
    "pca": in_cents,
    "cluster": in_cents,
    "topics": gibberish,
}


@pytest.fixture
def feed(learn):
    """Appends a batch, good or spoiled, and runs."""
    seeds = iter(range(1000))

    def run(kind, spoil=None, count=400, **more):
        rows, options = rows_for(kind, count, next(seeds))
        rows = rows if spoil is None else (SPOILERS[kind] if spoil is True else spoil)(rows)
        return learn(kind, write("t.csv", rows, append=True), **options | more)

    return run


def statuses():
    return [version["batch"] for version in with_statuses(Store(), "model")]


@pytest.mark.parametrize("kind", KINDS)
def test_a_bad_batch_is_held_and_does_not_slip_in_with_the_next(learn, feed, kind):
    probe = rows_for(kind, 60, 999)[0]
    feed(kind, count=1000)
    ordinary = feed(kind)
    assert (ordinary["held"], ordinary["metrics"]["drift"]) == (None, [])
    before, bad = load("model").predict(probe), feed(kind, spoil=True)
    assert (bad["version"], bad["live_version"], bad["rows_total"]) == (3, 2, 1800)
    assert bad["held"]["reason"] and load("model").predict(probe).equals(before)
    good = feed(kind)
    assert (good["live_version"], good["parent"], good["rows_total"]) == (4, 2, 1800)
    assert statuses() == ["learned", "learned", "held", "learned"]
    for seed, count in ((0, 1000), (1, 400), (3, 400)):
        rows, options = rows_for(kind, count, seed)
        learn(kind, write("clean.csv", rows, append=True), "clean", **options)
    assert load("model").predict(probe).equals(load("clean").predict(probe))
    promoted = promote(Store(), "model", 3)
    assert (promoted["live_version"], promoted["rows_total"], promoted["includes"]) == (
        5,
        2200,
        [3],
    )
    assert feed(kind, count=1)["rows_total"] == 2201


@pytest.mark.parametrize("kind", KINDS)
def test_with_patience_a_change_that_persists_goes_live_with_all_its_rows(feed, kind):
    feed(kind, count=1000)
    runs = [feed(kind, spoil=True, checkpoint_mb=0.01, patience=3) for _ in range(5)]
    assert [run["live_version"] for run in runs] == [1, 1, 4, 5, 6]
    assert (runs[2]["rows_learned"], runs[2]["rows_total"], runs[2]["includes"]) == (
        400,
        2200,
        [2, 3],
    )
    assert set(statuses()) == {"learned"} and "real change" in runs[2]["notes"][-1]
    if kind == "classify":
        rows = SPOILERS[kind](rows_for(kind, 300, 999)[0])
        assert (load("model").predict(rows)["plan"] == rows["plan"]).mean() > 0.85


@pytest.mark.usefixtures("either_store")
def test_holds_for_different_causes_or_apart_do_not_add_up(feed):
    feed("classify", count=1000)
    runs = [
        feed("classify", spoil, patience=3) for spoil in (True, in_cents, True, None, True, True)
    ]
    assert [run["live_version"] for run in runs] == [1, 1, 1, 5, 5, 5]
    assert runs[1]["held"]["cause"] == "units of spend"


def test_promoting_the_latest_hold_makes_that_very_version_live(feed):
    feed("edits", count=1000)
    feed("edits", spoil=True)
    assert promote(Store(), "model", 2)["live_version"] == 2
    assert feed("edits", spoil=True)["parent"] == 2
    with pytest.raises(InputError, match="live already"):
        promote(Store(), "model", 3)


@pytest.mark.usefixtures("either_store")
def test_a_resumed_run_that_is_held_keeps_all_its_rows(learn, feed, monkeypatch):
    feed("edits", count=1000)
    real = checkpoints.save
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(checkpoints, "save", lambda *given: (real(*given), 1 / 0))
        feed("edits", spoil=True, checkpoint_mb=0.01)
    assert learn("edits", "t.csv", checkpoint_mb=0.01)["held"]
    feed("edits")
    assert promote(Store(), "model", 2)["rows_total"] == 1800


def test_a_new_class_passes_and_is_named_as_drift(feed):
    feed("classify", count=1000)
    result = feed(
        "classify",
        lambda rows: rows.with_columns(
            plan=pl.lit("free"), spend=pl.col("spend") / 9 - 900, note=pl.lit("just looking round")
        ),
    )
    assert result["held"] is None
    named = {(move["what"], move["name"]) for move in result["metrics"]["drift"]}
    assert (
        named >= {("label", "plan"), ("column", "spend"), ("word", "looking")}
        and ("column", "city") not in named
    )


@pytest.mark.parametrize(("kind", "options"), [("cluster", {"k": 3}), ("cluster", {}), ("pca", {})])
@pytest.mark.parametrize("place", [(6, 6), (100, 0), (3000, 3000)])
def test_a_new_cluster_passes(learn, kind, options, place):
    learn(kind, write("t.csv", blobs({"a": (1, 1), "b": (12, 1), "c": (1, 12)}, 900)), **options)
    assert (
        learn(kind, write("t.csv", blobs({"d": place}, 300, 1), append=True), **options)["held"]
        is None
    )


def test_scattered_nonsense_rows_are_held(learn):
    learn("cluster", write("t.csv", blobs({"a": (1, 1), "b": (12, 1), "c": (1, 12)}, 900)), k=3)
    result = learn(
        "cluster", write("t.csv", blobs({"d": (0, 0)}, 300, 1, spread=500), append=True), k=3
    )
    assert result["held"]


def test_a_new_theme_passes_and_copies_of_one_text_do_not(learn):
    old, new = (dict(list(THEMES.items())[span]) for span in (slice(2), slice(2, 3)))
    learn("topics", write("t.csv", tickets(400, themes=old)), topics=3)
    result = learn("topics", write("t.csv", tickets(200, themes=new), append=True), topics=3)
    assert result["held"] is None and "courier" in str(result["metrics"]["drift"])
    spam = tickets(200).with_columns(body=pl.lit("Buy cheap watches at a great price today"))
    assert (
        "copies" in learn("topics", write("t.csv", spam, append=True), topics=3)["held"]["reason"]
    )


@pytest.mark.parametrize("options", [{}, {"id": "id"}])
@pytest.mark.usefixtures("either_store")
def test_rollback_restores_model_and_position_and_relearns_or_skips(learn, feed, options):
    probe = rows_for("edits", 60, 999)[0]
    for _ in range(3):
        feed("edits", **options)
    third = load("model").predict(probe)
    rollback(Store(), "model", 1)
    assert load("model").info["version"] == 1 and statuses() == ["learned", "undone", "undone"]
    again = learn("edits", "t.csv", **options)
    assert (again["version"], again["rows_learned"], again["rows_total"]) == (4, 800, 1200)
    assert load("model").predict(probe).equals(third)
    rollback(Store(), "model", 1, skip=True)
    assert learn("edits", "t.csv", **options)["rows_learned"] == 0
    assert feed("edits", **options)["rows_total"] == 800
    assert statuses() == ["learned", "undone", "undone", "skipped", "learned"]
    promote(Store(), "model", 3)
    assert learn("edits", "t.csv", **options)["rows_total"] == 1600


def test_rollback_past_a_refit_brings_the_old_settings_back(learn, feed):
    feed("edits")
    learn("edits", "t.csv", recipe="classic", refit=True)
    rollback(Store(), "model", 1)
    assert feed("edits")["rows_total"] == 800
