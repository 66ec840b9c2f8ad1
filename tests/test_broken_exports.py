"""Broken exports stay out of the live model by every way in, and sound ones get in."""

import numpy as np
import polars as pl
import pytest

from headrace.core.errors import InputError
from headrace.engine.overriding import drop, promote, rollback
from headrace.engine.planning import waiting
from headrace.models import load
from headrace.models.kinds import KINDS
from headrace.models.wild_values import find_wild
from headrace.reports.content import way_out
from headrace.storage import Store
from headrace.storage.lineage import with_statuses
from support import blobs, customers, real_data, rows_for, write

PLAN = pl.col("plan")
LABELS = {
    "shifted": PLAN.replace({"basic": "plus", "plus": "pro", "pro": "basic"}),
    "unknown": pl.lit("unknown"),
    "recoded": "code " + PLAN,
    "one class": pl.lit("pro"),
    "out of step": PLAN.shift(1),
}
PLACES = {"a": (1, 1), "b": (12, 1), "c": (1, 30)}


def statuses():
    return [version["batch"] for version in with_statuses(Store(), "model")]


def shifted(seed):
    return write("t.csv", customers(100, seed).with_columns(plan=LABELS["shifted"]), append=True)


@pytest.mark.parametrize("damage", LABELS)
def test_broken_labels_are_held_as_an_update_a_correction_and_a_refit(classify, damage):
    known, later = customers(600), customers(300, 1, 1000)
    classify(write("t.csv", known), id="id")
    for rows, refit in ((later, False), (known, False), (known, True)):
        path = write("t.csv", rows.with_columns(plan=LABELS[damage]))
        result = classify(path, id="id", refit=refit)
        assert result["live_version"] == 1
        assert 'log loss of "plan" goes from' in result["held"]["reason"]


def test_a_change_that_persists_stays_held_is_overdue_and_can_be_dropped(classify):
    classify(write("t.csv", customers(600)))
    runs = [classify(shifted(seed)) for seed in range(1, 5)]
    assert [run["held"]["overdue"] for run in runs] == [False, False, True, True]
    assert "headrace drop model 5" in way_out(runs[-1]) and "Overdue" in way_out(runs[-1])
    assert drop(Store(), "model", 5) == [2, 3, 4, 5]
    assert classify(write("t.csv", customers(100, 9), append=True))["rows_total"] == 700
    rollback(Store(), "model", 1, skip=True)
    assert statuses() == ["learned", *["dropped"] * 4, "skipped"]
    with pytest.raises(InputError, match="is not held"):
        drop(Store(), "model", 5)


def test_what_waits_is_never_pruned_and_is_bounded(classify, monkeypatch):
    monkeypatch.setattr(waiting, "MOST_WAITING", 1)
    classify(write("t.csv", customers(600)), keep_mb=0)
    classify(shifted(1), keep_mb=0)
    for seed in range(2, 6):
        classify(write("t.csv", customers(30, seed), append=True), keep_mb=0)
    with pytest.raises(InputError, match=r"no more can wait.*headrace drop model 2"):
        classify(shifted(6), keep_mb=0)
    assert promote(Store(), "model", 2)["rows_total"] == 820
    assert classify("t.csv")["rows_learned"] == 100


@pytest.mark.parametrize("kind", KINDS)
def test_a_refit_on_a_cut_off_export_is_held_and_changes_nothing(learn, kind):
    rows, options = rows_for(kind, 700)
    learn(kind, write("t.csv", rows[:600]), **options)
    result = learn(kind, write("t.csv", rows[:25]), refit=True, **options)
    assert result["live_version"] == 1 and "only 25 rows" in result["held"]["reason"]
    result = learn(kind, write("t.csv", rows), **options)
    assert (result["parent"], result["rows_learned"], result["rows_total"]) == (1, 100, 700)


@pytest.mark.usefixtures("either_store")
def test_a_promoted_refit_goes_on_from_its_own_rows_and_excuses_no_other(classify):
    rows = customers(600)
    classify(write("t.csv", rows))
    for _ in range(2):
        classify(write("t.csv", rows[:100]), refit=True)
    assert statuses() == ["learned", "undone", "held"]
    assert promote(Store(), "model", 3)["live_version"] == 3
    assert statuses() == ["undone", "undone", "learned"]
    assert classify(write("t.csv", rows[:10]), refit=True)["live_version"] == 3
    assert classify("t.csv", refit=True, patience=2)["live_version"] == 5
    assert classify(write("t.csv", rows))["rows_learned"] == 590


def test_a_refit_may_have_other_rows_or_cure_scrambled_labels(classify):
    classify(write("t.csv", customers(600).with_columns(PLAN.shuffle(0))))
    assert classify(write("t.csv", customers(600)), refit=True)["held"] is None
    assert classify(write("t.csv", customers(600, 1)), refit=True)["held"] is None


@pytest.mark.parametrize(
    ("cells", "told"),
    [
        ({"x": "y", "y": "x"}, "changed places"),
        ({"y": pl.lit(-20)}, "is now -20 in every row"),
        ({"y": pl.lit(None)}, "has gone empty"),
    ],
)
def test_damaged_columns_are_held_and_named(learn, cells, told):
    rows = blobs(PLACES, 600).with_row_index("id")
    learn("cluster", write("t.csv", rows), k=3, id="id")
    for refit in (False, True):
        result = learn(
            "cluster", write("t.csv", rows.with_columns(**cells)), k=3, id="id", refit=refit
        )
        assert told in result["held"]["reason"]


def test_a_sorted_source_may_go_on_with_one_class_whatever_its_rows_are_like(classify):
    classify(write("t.csv", customers(600).sort("plan")))
    later = customers(300, 1).filter(plan="plus").with_columns(plan=pl.lit("pro"))[:40]
    assert classify(write("t.csv", later, append=True))["held"] is None


def test_flags_that_change_places_are_held(learn):
    rows = pl.read_ndjson(
        real_data("wikiticker-2015-09-12-sampled.json.gz"), infer_schema_length=None
    )
    rows = rows.sample(4000, seed=0, shuffle=True)
    rows = rows.select("user", "comment", "delta", title="page", bot="isRobot", minor="isMinor")
    learn("edits", write("t.csv", rows[:3000]))
    swapped = rows[3000:].with_columns(bot="minor", minor="bot")
    assert (
        "changed places" in learn("edits", write("t.csv", swapped, append=True))["held"]["reason"]
    )


def test_a_sign_of_damage_that_does_no_harm_holds_nothing(classify):
    def rows(seed, factor):
        noise = np.random.default_rng(seed + 9).normal(50, 5, 1500)
        return customers(1500, seed).with_columns(noise=noise * factor)

    classify(write("t.csv", rows(0, 1)))
    result = classify(write("t.csv", rows(1, 10)[:200], append=True))
    assert result["held"] is None and result["metrics"]["drift"][0]["name"] == "noise"


@pytest.mark.parametrize("kind", ["pca", "cluster"])
def test_a_row_with_a_sentinel_is_set_aside(learn, kind):
    rows, options = rows_for(kind, 600)
    rows[7, "spend"] = rows[599, "visits"] = 9999999
    assert learn(kind, write("t.csv", rows[:590]), **options)["rows_total"] == 589
    assert learn(kind, write("t.csv", rows), **options)["rows_rejected"] == 1
    first, last = Store().rejects("model")
    assert (first["line"], last["line"]) == (9, 601) and '"visits" holds 9999999' in last["reason"]
    assert learn(kind, "t.csv", "all", keep_outliers=True, **options)["rows_total"] == 600


def test_heavy_tails_far_groups_and_rare_values_are_not_wild():
    random = np.random.default_rng(0)
    tails = np.hstack([random.lognormal(0, 2, (2000, 40)), random.pareto(1, (2000, 40))])
    others = np.column_stack([random.normal(size=(2000, 2)), np.zeros((2000, 2))])
    others[:5, 0], others[:3, 1] = random.normal(5000, 1, 5), -999
    others[0, 2], others[0, 3] = 5000, 9999999
    values = np.hstack([others, tails])
    assert find_wild(lambda: np.split(values, 4), values[:0]) == {1: [-999], 3: [9999999]}
    assert find_wild(lambda: [values[:1]], values[1:]) == {3: [9999999]}


def test_a_sentinel_does_not_spoil_a_classifiers_scale(classify):
    rows = customers(600)
    deviation = rows["spend"].std()
    rows[7, "spend"] = rows[599, "spend"] = 9999999
    classify(write("t.csv", rows[:500]))
    assert classify(write("t.csv", rows))["rows_total"] == 600
    arrays = load("model").arrays()
    assert arrays["deviations"][arrays["numbers"] == "spend"] == pytest.approx(deviation, rel=0.02)
