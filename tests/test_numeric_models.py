"""PCA and K-means through the chain."""

import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from headrace.core.errors import InputError
from headrace.models import load
from headrace.models.cluster.description import shape_of
from headrace.storage import Store
from headrace.storage.upkeep import give_name
from support import blobs, customers, real_data, write

DIGITS = pl.DataFrame(load_digits().data).with_columns(digit=load_digits().target)
PLACES = {"a": (0, 0), "b": (12, 0), "c": (0, 30)}


def events(result):
    return [(event["event"], event["id"]) for event in result["model"]["events"]]


@pytest.mark.parametrize("kind", ["pca", "cluster"])
def test_the_census_id_and_text_are_left_out_and_said(learn, kind):
    result = learn(kind, real_data("census1990-sample.csv.gz"))
    assert len(result["model"]["columns"]) == 68 and "Left out as ids: caseid" in result["notes"][0]
    result = learn(kind, write("t.csv", customers(100)), "mixed")
    assert result["model"]["columns"] == ["spend", "visits", "member"]
    assert "text: note. Left out as categories: city, plan" in result["notes"][0]
    with pytest.raises(InputError, match="no column of numbers"):
        learn(kind, write("u.csv", customers(100)["id", "city"]), "none")


@pytest.mark.parametrize("kind", ["pca", "cluster"])
def test_a_first_run_of_one_row_says_so_and_carries_on(learn, kind):
    rows = blobs(PLACES, 300).drop("group")
    assert learn(kind, write("t.csv", rows[:1]))["model"]["cautions"]
    result = learn(kind, write("t.csv", rows))
    assert result["rows_total"] == 300 and len(load("model").predict(rows)) == 300


def test_pca_over_runs_equals_batch_and_scores_new_rows_first(learn):
    X = DIGITS.drop("digit").to_numpy()
    learn("pca", write("t.csv", DIGITS[:1000]), components=10, truth="digit")
    earlier = load("model").predict(DIGITS)
    result = learn("pca", write("t.csv", DIGITS), components=10, truth="digit")
    batch, metrics, scores = (
        PCA(10, svd_solver="full").fit(X),
        result["metrics"],
        load("model").predict(DIGITS),
    )
    assert result["model"]["explained_variance_ratio"] == pytest.approx(
        batch.explained_variance_ratio_, abs=1e-9
    )
    np.testing.assert_allclose(
        np.abs(scores.drop("reconstruction_error").to_numpy()),
        np.abs(batch.transform(X)),
        atol=1e-7,
    )
    assert metrics["reconstruction_error"] == pytest.approx(scores["reconstruction_error"].mean())
    assert metrics["served_reconstruction_error"] == pytest.approx(
        earlier["reconstruction_error"][1000:].mean()
    )
    assert all(np.corrcoef(earlier[name], scores[name])[0, 1] > 0 for name in scores.columns)
    assert metrics["accuracy_before"] > metrics["accuracy_after"] > 0.8


def test_cluster_ids_and_names_hold_through_a_birth_and_a_merge(learn):
    first = learn("cluster", write("t.csv", blobs(PLACES, 900)), k=3, truth="group")
    places = pl.DataFrame(list(PLACES.values()), ["x", "y"], orient="row")
    a, b, c = load("model").predict(places)["cluster"]
    assert first["model"]["centres"][str(c)] == pytest.approx([0, 30], abs=0.2)
    assert first["metrics"]["v_measure"] == pytest.approx(1)
    give_name(Store(), "model", c, "North")
    result = learn(
        "cluster", write("t.csv", blobs({"d": (90, 90)}, 300), append=True), k=3, truth="group"
    )
    merged, _, still_c = load("model").predict(places)["cluster"]
    assert still_c == c and sorted(events(result)) == [("born", 3), ("merged", a + b - merged)]
    assert {each["id"]: (each["name"], each["size"]) for each in result["model"]["clusters"]}[
        c
    ] == ("North", 300)


def test_a_split_is_recorded(learn):
    places = {"a": (0, 0), "b": (3, 0), "c": (0, 30)}
    learn("cluster", write("t.csv", blobs(places, 3000, spread=1.5)), k="2..3")
    result = learn(
        "cluster",
        write("t.csv", blobs({"a": (-3, 0), "b": (6, 0)}, 6000, spread=0.3), append=True),
        k="2..3",
    )
    assert events(result) in ([("born", 2)], [("split", 2)]) and result["model"]["k"] == 3


def test_clustering_after_pca_matches_the_batch_pipeline(learn):
    for end in (900, len(DIGITS)):
        result = learn("cluster", write("t.csv", DIGITS[:end]), k=10, pca=8, truth="digit")
    reduced = PCA(8).fit_transform(DIGITS.drop("digit").to_numpy())
    ours = np.square(load("model").predict(DIGITS)["distance"]).mean()
    assert ours < 1.01 * KMeans(10, n_init=10, random_state=0).fit(reduced).inertia_ / len(reduced)
    assert result["metrics"]["inertia_per_row"] == pytest.approx(ours, rel=1e-4)
    assert len(result["model"]["centres"]["0"]) == 64


@pytest.mark.parametrize(
    ("change", "caution"),
    [
        ({}, None),
        ({"x": pl.col("x") * 1000}, '"x" has 100%'),
        (
            {"y": pl.col("y") + 4 * (pl.col("x") - pl.col("x").mean().over("group"))},
            "as long as wide",
        ),
        ({n: pl.when(group="a").then(pl.col(n) / 10).otherwise(n) for n in "xy"}, "as spread out"),
    ],
)
def test_data_that_does_not_suit_k_means_is_called_out(learn, change, caution):
    rows = blobs({"a": (0, 0), "b": (40, 0), "c": (20, 40)}, 900).with_columns(**change)
    cautions = learn("cluster", write("t.csv", rows), k=3)["model"]["cautions"]
    assert caution in cautions[0] if caution else cautions == []


@pytest.mark.parametrize("shape", [(40, 5), (40, 300), (40, 1), (3, 50)])
def test_the_shape_of_a_cluster_is_that_of_its_svd(shape):
    points = np.random.default_rng(0).normal(1e3, 1, shape)
    _, lengths, directions = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    found, plane = shape_of(points)
    assert found == pytest.approx(lengths, abs=1e-5)
    assert np.abs(plane @ directions[:2].T) == pytest.approx(np.eye(len(plane)), abs=1e-8)


def test_a_list_of_rows_predicts_as_an_array_does(learn):
    X = np.random.default_rng(0).normal(size=(50, 4))
    np.save("t.npy", X)
    learn("pca", "t.npy")
    assert load("model").predict(X[:4].tolist()).equals(load("model").predict(X[:4]))
