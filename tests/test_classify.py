import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from headrace.core.errors import InputError
from headrace.models import blocks, load
from support import customers, in_ci_only, real_data, write

TABLE, LATER = customers(1000), customers(500, 1, 5000)


def accuracy(rows, label, name="model"):
    return (load(name).predict(rows)[label] == rows[label].cast(pl.String)).mean()


def digits():
    X, y = load_digits(return_X_y=True)
    table = pl.DataFrame(X).with_columns(digit=y)
    batch = LogisticRegression(max_iter=500).fit(X[::2] / 16, y[::2]).score(X[1::2] / 16, y[1::2])
    return table[::2].sort("digit"), table[1::2], batch


@in_ci_only
def test_sorted_newsgroups_come_within_two_points_of_a_batch_model(learn):
    train, test = (pl.read_ndjson(real_data(f"20news-{s}.jsonl.gz")) for s in ("train", "test"))
    result = learn("classify", real_data("20news-train.jsonl.gz"), label="group")
    assert result["model"]["columns"] == {
        "numbers": [],
        "categories": [],
        "texts": ["text"],
        "id": "id",
    }
    peer = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(train["text"], train["group"])
    assert accuracy(test, "group") > peer.score(test["text"], test["group"]) - 0.02
    assert 'text has "hockey"' in str(result["model"]["strongest_features"]["rec.sport.hockey"])


def test_a_sorted_source_of_many_blocks_is_as_good_as_a_shuffled_one(learn, monkeypatch):
    monkeypatch.setattr(blocks, "_ROUND_BYTES", 100_000)
    train, test, batch = digits()
    for digit in range(10):
        train.filter(digit=digit).write_parquet(write(f"in/{digit}.parquet", b""))
    assert learn("classify", "in", label="digit")["metrics"]["labels"]["digit"]["rows"] == len(
        train
    )
    assert accuracy(test, "digit") > batch - 0.02


@in_ci_only
def test_classes_that_arrive_one_run_each_are_all_kept(learn):
    train, test, batch = digits()
    for digit in range(10):
        learn("classify", write("t.csv", train.filter(digit=digit), append=True), label="digit")
    assert accuracy(test, "digit") > batch - 0.03
    chances = load("model").predict(test).select(f"p_{digit}" for digit in range(10))
    np.testing.assert_allclose(chances.sum_horizontal(), 1)


@in_ci_only
def test_a_class_absent_from_many_runs_is_not_forgotten(classify):
    classify(write("t.csv", TABLE))
    before = accuracy(LATER.filter(plan="plus"), "plan")
    for run in range(15):
        classify(
            write("t.csv", customers(300, run + 2).filter(pl.col("plan") != "plus"), append=True)
        )
    assert accuracy(LATER.filter(plan="plus"), "plan") > before - 0.15


def test_roles_are_inferred_said_and_can_be_overridden(classify):
    extra = {"day": pl.date(2026, 1, pl.col("id") % 28 + 1), "shop_id": pl.col("id") % 5}
    path = write(
        "t.csv", TABLE.with_columns(**extra, zip=pl.format("0{}", pl.col("id") % 9 + 1000))
    )
    result = classify(path)
    assert result["model"]["columns"] == {
        "numbers": ["member", "spend", "visits"],
        "categories": ["city", "shop_id", "zip"],
        "texts": ["note"],
        "id": "id",
    }
    assert "left out as ids: id; left out as dates: day" in result["notes"][0]
    columns = classify(path, name="other", category=["Visits", "note"], ignore="zip")["model"][
        "columns"
    ]
    assert columns["categories"] == ["city", "note", "shop_id", "visits"]
    with pytest.raises(InputError, match='Did you mean "plan"'):
        classify(path, name="typo", label="plna")


def test_spelling_and_column_order_change_nothing(classify):
    clean = classify(write("a.csv", TABLE), name="clean")
    odd = pl.when(pl.col("id") % 3 == 0).then(" " + pl.col("plan", "city").str.to_uppercase())
    messy = TABLE.with_columns(
        odd.otherwise(pl.col("plan", "city")).name.keep(),
        pl.col("member").replace_strict({True: "Yes", False: "no"}),
    )
    result = classify(
        write("b.csv", messy.select(reversed(messy.columns)).write_csv(separator=";"))
    )
    assert result["metrics"]["log_loss"] == clean["metrics"]["log_loss"]


def test_served_loss_matches_scikit_learn_and_unlabelled_rows_are_not_learned(classify):
    classify(write("t.csv", TABLE))
    chances = load("model").predict(LATER)["p_basic", "p_plus", "p_pro"].to_numpy()
    write("t.csv", pl.concat([LATER, LATER[:70].with_columns(plan=pl.lit(" "))]), append=True)
    result = classify("t.csv")
    assert (result["rows_learned"], result["rows_rejected"]) == (500, 0)
    assert result["metrics"]["served_log_loss"] == pytest.approx(log_loss(LATER["plan"], chances))


@pytest.mark.parametrize("form", ["columns", "list", "json"])
def test_multilabel(learn, form):
    truth = {"rich": pl.col("spend") > 3000, "norse": pl.col("city") == "Oslo"}
    table = TABLE.drop("plan")
    tags = pl.concat_list(
        pl.when(rule).then(pl.lit(name)) for name, rule in truth.items()
    ).list.drop_nulls()
    if form == "columns":
        learn("classify", write("t.csv", table.with_columns(**truth)), label=list(truth))
    elif form == "json":
        learn(
            "classify", write("t.jsonl", table.with_columns(tags=tags).write_ndjson()), label="tags"
        )
    else:
        listed = tags.list.concat(pl.lit("seen")).list.join(" | ")
        learn("classify", write("t.csv", table.with_columns(tags=listed)), label="tags")
    predicted = load("model").predict(LATER)
    for name, rule in truth.items():
        assert ((predicted[f"p_{name}"] > 0.5) == LATER.select(rule).to_series()).mean() > 0.95


def test_predict_keeps_rows_order_and_a_pandas_index(classify):
    classify(write("t.csv", TABLE))
    rows = LATER[:5].to_pandas().set_axis(list("vwxyz")).astype({"spend": object})
    rows.loc["w", "spend"], rows.loc["x", "spend"], rows.loc["y", "city"] = "abcd", None, "Lima"
    with pytest.warns(UserWarning, match='Row 1: column "spend" holds "abcd"'):
        result = load("model").predict(rows[rows.columns[::-1]], explain=True)
    assert result.columns.tolist() == ["id", "plan", "p_basic", "p_plus", "p_pro", "why_plan"]
    assert (result.index.tolist(), result["id"].tolist()) == (list("vwxyz"), rows["id"].tolist())
    assert result["p_pro"].isna().tolist() == [False, True, False, False, False]
    assert "spend" in result.loc["v", "why_plan"]


def test_a_measurement_as_label_is_refused(classify):
    with pytest.raises(InputError, match="over 1,000 classes"):
        classify(write("t.csv", customers(3000)), label="spend", category="spend")


def coded(**choices):
    random = np.random.default_rng(0)
    table = pl.DataFrame({name: random.choice(values, 600) for name, values in choices.items()})
    firsts = sum((pl.col(name) == values[0]).cast(int) for name, values in choices.items())
    return table.with_columns(size=random.normal(size=600), y=firsts > 1)


def test_categories_are_known_again_after_a_reader_has_typed_them(learn):
    table = coded(
        zip=["02134", "00501", "94110"],
        version=["2.0", "2.10", "beta"],
        region=["NA", "EU"],
        state=["yes", "no", "maybe"],
    )
    learn("classify", write("t.csv", table), label="y")
    model, rows = load("model"), table.filter(pl.col("version") != "beta", state="yes")
    expected = next(model.predict_source(write("new.csv", rows)))[0]["p_true"].to_list()
    typed = pd.read_csv("new.csv").assign(state=True)
    assert typed["zip"].dtype == int and typed["version"].dtype == float and typed["region"].hasnans
    for data in (typed, typed.to_dict("records"), pl.read_csv("new.csv")):
        assert list(model.predict(data)["p_true"]) == expected
    resaved = write("resaved.csv", rows.cast({"zip": int}))
    assert next(model.predict_source(resaved))[0]["p_true"].to_list() == expected


def test_an_empty_cell_that_may_have_been_a_category_is_pointed_out(learn):
    learn("classify", write("t.csv", coded(region=["NA", "EU", ""], shop=["a", "b"])), label="y")
    with pytest.warns(UserWarning, match='"region".*"NA".*keep_default_na'):
        load("model").predict(pd.read_csv("t.csv"))


def test_codes_whose_leading_zeros_come_late_are_categories(learn):
    table = coded(zip=["02134", "60601", "94110"], shop=["a", "b"]).sort("zip", descending=True)
    assert (
        "categories: shop, zip" in learn("classify", write("t.csv", table), label="y")["notes"][0]
    )


def test_records_from_pandas_predict_as_its_frame_does(learn):
    learn("classify", write("t.csv", coded(region=["", "EU"], shop=["a", "b"])), label="y")
    frame = pd.read_csv("t.csv").assign(huge=2**70)
    expected = list(load("model").predict(frame)["p_true"])
    assert (
        list(load("model").predict(frame.drop(columns="huge").to_dict("records"))["p_true"])
        == expected
    )


def test_memory_follows_the_features_that_were_met(learn):
    rows = pl.DataFrame({"body": [f"w{n % 300} and w{n}" for n in range(900)]})
    rows = rows.with_columns(team="t" + (pl.int_range(900) % 300).cast(pl.String))
    tracemalloc.start()
    try:
        learn("classify", write("t.csv", rows), label="team", text="body")
        chosen = load("model").predict(rows)["team"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # A weight for every slot and class would take 630 MB.
    assert peak < 200e6 and (chosen == rows["team"]).mean() > 0.9


@pytest.mark.parametrize("amounts", [pl.col("spend"), pl.col("spend").cast(int)])
def test_amounts_are_not_taken_for_classes_unless_they_are_called_codes(learn, amounts):
    write("t.csv", customers(100).with_columns(amounts))
    with pytest.raises(InputError, match=r"looks like amounts.*--category spend"):
        learn("classify", "t.csv", label="spend")
    assert learn("classify", "t.csv", label="spend", category="spend")["rows_total"] == 100
