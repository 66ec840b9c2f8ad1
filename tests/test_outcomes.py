"""Delivered scores, judged when their labels arrive."""

from datetime import UTC, datetime

import polars as pl
import pytest
from sklearn.metrics import log_loss, precision_score, recall_score, roc_auc_score

from headrace.engine.overriding import promote, rollback
from headrace.engine.scoring import log, predicting
from headrace.reports.html import model_page
from headrace.storage import Store
from headrace.storage.pipelines import delivered_figures, pipelines_of
from support import customers, in_ci_only, write
from support.delivery import deliver, read

ALL = customers(700).with_columns(
    plan=pl.when(pl.col("plan") == "plus").then(pl.lit("yes")).otherwise(pl.lit("no"))
)


@pytest.fixture
def export(classify):
    def learn(labelled, rows=ALL):
        known = rows.with_columns(pl.when(pl.col("id") <= labelled).then("plan"))
        return classify(write("all.csv", known), id="id")

    learn(300)
    return learn


@pytest.fixture
def deliver_in(monkeypatch):
    def run(month, year=2027, **options):
        monkeypatch.setattr(predicting, "now", lambda: datetime(year, month, 9, tzinfo=UTC))
        deliver("all.csv", "out.parquet", **options)
        return read("out.parquet")

    return run


def figures():
    return {each["month"]: each for each in delivered_figures(pipelines_of(Store(), "model"))}


def assert_judged(month, delivered, first, last, truth=ALL):
    given, truth = delivered[first:last], truth["plan"][first:last]
    wanted = {
        "rows_judged": last - first,
        "positive": "yes",
        "accuracy": (given["plan"] == truth).mean(),
        "precision": precision_score(truth, given["plan"], pos_label="yes"),
        "recall": recall_score(truth, given["plan"], pos_label="yes"),
        "log_loss": log_loss(truth, given["p_yes"]),
        "roc_auc": roc_auc_score(truth, given["p_yes"]),
    }
    assert {key: figures()[month][key] for key in wanted} == pytest.approx(wanted, abs=1e-3)


def test_each_month_is_judged_by_the_scores_that_it_delivered(export, deliver_in):
    january = deliver_in(1)
    assert figures()["2027-01"]["rows_delivered"] == 400
    export(500)
    assert_judged("2027-01", january, 300, 500)
    # The new version scores rows that it has learned too, and those must not count.
    february = deliver_in(2)
    export(700)
    assert_judged("2027-01", january, 300, 700)
    assert_judged("2027-02", february, 500, 700)
    deliver_in(2)
    assert_judged("2027-02", february, 500, 700)
    assert "that scores delivered have proved" in model_page(Store(), "model")


@in_ci_only
def test_a_corrected_label_counts_and_a_held_one_only_once_promoted(export, deliver_in):
    def flipped(last):
        other = pl.col("plan").replace({"yes": "no", "no": "yes"})
        return ALL.with_columns(
            plan=pl.when(pl.col("id").is_between(301, last)).then(other).otherwise("plan")
        )

    january = deliver_in(1)
    export(700)
    export(700, flipped(305))
    assert_judged("2027-01", january, 300, 700, flipped(305))
    assert export(700, flipped(700))["held"]
    deliver_in(1)
    assert_judged("2027-01", january, 300, 700, flipped(305))
    promote(Store(), "model", 4)
    deliver_in(1)
    assert (
        figures()["2027-01"]["accuracy"] == (january["plan"] == flipped(700)["plan"])[300:].mean()
    )


@in_ci_only
def test_a_rollback_does_not_rewrite_what_was_acted_on(export, deliver_in):
    export(400)
    january = deliver_in(1)
    export(600)
    rollback(Store(), "model", 1)
    deliver_in(1)
    assert_judged("2027-01", january, 400, 600)


@in_ci_only
def test_the_log_is_bounded(export, deliver_in, monkeypatch):
    monkeypatch.setattr(log, "MOST_ENTRIES", 120)
    deliver_in(1)
    export(500)
    before = figures()["2027-01"]
    assert 60 < before["rows_delivered"] <= 120 and before["share_logged"] == 0.25
    deliver_in(2, 2028)
    export(700)
    assert figures()["2027-01"] == before and figures()["2028-02"]["rows_judged"]
    assert pipelines_of(Store(), "model")["scores"]["log"]["months"]["2027-01"]["entries"] == []


def test_a_model_with_no_id_says_that_it_cannot_be_judged(classify):
    classify(write("all.csv", ALL))
    assert "cannot be judged" in deliver("all.csv", "out.csv")["notes"][0]


@in_ci_only
def test_several_labels_are_each_judged(classify):
    table = customers(500).with_columns(pl.when(pl.col("id") <= 300).then(pl.col("plan", "member")))
    options = {"id": "id", "label": ["plan", "member"]}
    classify(write("all.csv", table), **options)
    deliver("all.csv", "out.parquet")
    given = read("out.parquet")[300:]
    classify(write("all.csv", customers(500)), **options)
    found = {each["label"]: each for each in delivered_figures(pipelines_of(Store(), "model"))}
    truth = customers(500)[300:]
    assert found["plan"]["accuracy"] == (given["plan"] == truth["plan"]).mean()
    assert found["plan"]["roc_auc"] is None
    assert found["member"]["log_loss"] == pytest.approx(
        log_loss(truth["member"], given["p_member"]), 1e-4
    )
