"""The real H2O, against scikit-learn. test_h2o.py runs these in a network namespace."""

import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import psutil
import pytest
import requests
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from headrace.core.errors import HeadraceError, InputError
from headrace.models import load
from headrace.models.h2o.server import local_h2o
from headrace.reports.html import model_page
from headrace.storage import Store
from headrace.tasks import rollback
from support import ROOT, blobs, customers, eventually, headrace_json, write
from support.old_stores import check_old_store
from support.servers import free_port, listening_addresses

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    pytest.skip("needs a network namespace with only loopback", allow_module_level=True)

PLACES = {"a": (0, 0), "b": (20, 0), "c": (0, 20)}
WINES = pl.DataFrame(load_wine().data, orient="row")


def javas(below=None):
    return [
        each for each in psutil.Process(below).children(recursive=True) if each.name() == "java"
    ]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with local_h2o(tmp_path_factory.mktemp("h2o")) as started:
        yield started


@pytest.fixture
def fit(learn, address):
    """Runs on a cluster that holds a frame of somebody else's, and checks what is left there."""
    requests.post(f"{address}/99/Rapids", {"ast": "(assign theirs (seq_len 3))"}).raise_for_status()
    yield lambda kind, source, **options: learn(kind, source, engine="h2o", h2o=address, **options)
    frames, models, metrics = (
        requests.get(f"{address}/3/{what}").json() for what in ("Frames", "Models", "ModelMetrics")
    )
    assert [each["frame_id"]["name"] for each in frames["frames"]] == ["theirs"]
    assert models["models"] == metrics["model_metrics"] == []


def test_it_listens_on_loopback_behind_a_password_and_joins_no_multicast_group(address):
    assert (
        listening_addresses([javas()[0].pid]) == {"127.0.0.1"}
        and javas()[0].net_connections("udp") == []
    )
    assert requests.get(f"http://127.0.0.1:{urlsplit(address).port}/3/Cloud").status_code == 401


@pytest.mark.parametrize("method", ["auto", "power", "randomized", "glrm"])
def test_each_method_of_pca_agrees_with_scikit_learn(fit, method):
    result = fit("pca", write("t.csv", WINES), method=method, components=2, scale=True)
    theirs, tolerance = PCA(2).fit(scale(WINES)), 1e-9 if method == "auto" else 0.02
    np.testing.assert_allclose(
        result["model"]["explained_variance_ratio"],
        theirs.explained_variance_ratio_,
        rtol=tolerance,
    )
    np.testing.assert_allclose(
        load("model").arrays()["components"], theirs.components_, atol=tolerance
    )


def test_an_update_refits_on_all_rows_says_so_and_keeps_the_signs(fit):
    wines = WINES.sample(fraction=1, shuffle=True, seed=0).with_columns(
        same=7, column_2=pl.when(pl.int_range(178) % 9 > 0).then("column_2")
    )
    fit("pca", write("in/1.csv", wines[:90]).parent, scale=True, components=0.6)
    before = load("model").arrays()["components"]
    Path("in/1.csv").unlink()
    result = fit("pca", write("in/2.csv", wines[90:]).parent, scale=True, components=0.6)
    assert (result["rows_learned"], result["rows_total"]) == (88, 178) and "all 178 rows" in result[
        "notes"
    ][0]
    theirs = PCA(0.6).fit(scale(wines.fill_null(strategy="mean")))
    np.testing.assert_allclose(
        result["model"]["explained_variance_ratio"], theirs.explained_variance_ratio_
    )
    assert ((before[:3] * load("model").arrays()["components"][:3]).sum(axis=1) > 0.5).all()
    assert fit("pca", "in", scale=True, components=0.6)["version"] == 2


def test_standardised_clusters_have_the_inertia_of_scikit_learn(fit):
    result = fit("cluster", write("t.csv", WINES), k=3, scale=True, starts=3)
    theirs = KMeans(3, n_init=10, random_state=0).fit(scale(WINES)).inertia_
    assert result["metrics"]["inertia_per_row"] * 178 == pytest.approx(theirs, rel=0.005)
    assert (load("model").predict(WINES)["distance"] ** 2).mean() == pytest.approx(
        result["metrics"]["inertia_per_row"]
    )


@pytest.mark.parametrize("is_scaled", [False, True])
def test_tiny_values_give_what_the_native_engine_does(fit, learn, is_scaled):
    random = np.random.default_rng(0)
    amps = random.choice([2e-7, 8e-7], 300) + random.normal(0, 2e-8, 300)
    noise = random.normal(size=300) * (1 if is_scaled else 1e-8)
    path = write("t.csv", pl.DataFrame({"amps": amps, "noise": noise, "leak": amps + 1e-7 * noise}))
    for kind, key, options in (
        ("cluster", "centres", {"k": 2, "starts": 3}),
        ("pca", "explained_variance", {"components": 2}),
    ):
        there = fit(kind, path, name=f"{kind}-there", scale=is_scaled, **options)
        here = learn(kind, path, f"{kind}-here", scale=is_scaled, **options)
        found, expected = (np.sort(load(r["name"]).arrays()[key], axis=0) for r in (there, here))
        np.testing.assert_allclose(found, expected, rtol=1e-6)
        if kind == "cluster":
            inertias = (r["metrics"]["inertia_per_row"] for r in (there, here))
            np.testing.assert_allclose(*inertias, rtol=1e-4)


@pytest.mark.parametrize("method", ["randomized", "glrm"])
def test_constant_and_repeated_columns_do_not_stall_a_method(fit, method):
    table = WINES[:, :4].with_columns(same=7, both=pl.col("column_0") + pl.col("column_1"))
    result = fit("pca", write("t.csv", table), method=method)
    expected = PCA(0.95).fit(table).explained_variance_ratio_
    np.testing.assert_allclose(result["model"]["explained_variance_ratio"], expected, rtol=0.02)


def test_it_estimates_k_and_ids_hold_and_all_but_learning_needs_no_java(fit, monkeypatch):
    def rows(places, count):
        """With two columns, H2O would want each new cluster to take 68% off the inertia."""
        return blobs(places, count).with_columns(u="x", v="y", w="x", z="y")

    probes = rows(PLACES, 3)
    assert fit("cluster", write("t.csv", rows(PLACES, 300)))["model"]["k"] == 3
    before = load("model").predict(probes)["cluster"]
    result = fit("cluster", write("t.csv", rows({"d": (25, 25)}, 100), append=True))
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    assert [(e["event"], e["id"]) for e in result["model"]["events"]] == [("born", 3)]
    assert load("model").predict(probes)["cluster"].equals(before)
    assert "estimate of K is 4" in model_page(Store(), "model")


def test_a_refit_has_the_rows_of_its_forebears_and_no_held_or_skipped_ones(fit):
    def add(rows):
        return fit("pca", write("t.csv", rows, append=True), components=1, keep_mb=0)

    good = [customers(200, seed, 1000 * seed) for seed in range(6)]
    for rows in good[:3]:
        add(rows)
    assert add(customers(200, 9).with_columns(pl.col("spend") * 1000))["held"]
    add(good[3]), add(good[4])
    rollback(Store(), "model", 5, skip=True)
    assert "all 1,000 rows" in add(good[5])["notes"][0]
    spread = pl.concat(good[:4] + good[5:])["spend"].var()
    assert load("model").arrays()["explained_variance"][0] == pytest.approx(spread, rel=1e-4)


@pytest.mark.parametrize("kind", ["pca", "cluster"])
@pytest.mark.parametrize(
    "rows", ["1.5,2\n", "1.5,2\n" * 30, "1.5,2\n3,4\n"], ids=["one", "alike", "two"]
)
def test_too_few_distinct_rows_still_make_a_version(fit, kind, rows):
    assert fit(kind, write("t.csv", "x,y\n" + rows), scale=True)["rows_total"] == rows.count("\n")


@pytest.mark.parametrize("kind", ["pca", "cluster"])
@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("tests/stores/h2o-*")), ids=lambda folder: folder.name
)
def test_what_earlier_releases_stored_carries_on(fit, folder, kind):
    check_old_store(fit, folder, kind)


def test_failures_are_one_message_without_the_password(learn, address, monkeypatch):
    path = write("t.csv", WINES)
    wrong = f"http://headrace:hunter2@127.0.0.1:{urlsplit(address).port}"
    for cluster in (wrong, f"http://127.0.0.1:{free_port()}"):
        with pytest.raises(HeadraceError, match="H2O at http://") as failure:
            learn("pca", path, engine="h2o", h2o=cluster)
        assert "hunter2" not in str(failure.value)
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(InputError, match="needs Java"):
        learn("pca", path, engine="h2o")


def test_the_command_starts_its_own_and_prints_only_json():
    before = {each.pid for each in psutil.process_iter(["name"]) if each.info["name"] == "java"}
    assert headrace_json("pca", write("t.csv", WINES), "--engine", "h2o")["rows_total"] == 178
    assert {
        each.pid for each in psutil.process_iter(["name"]) if each.info["name"] == "java"
    } == before


def test_java_goes_with_a_run_that_is_killed():
    code = "from headrace.models.h2o.server import *\nwith local_h2o(Path.cwd()): time.sleep(60)"
    run = subprocess.Popen([sys.executable, "-c", code])
    (java,) = eventually(lambda: javas(run.pid))
    run.kill()
    eventually(lambda: not java.is_running(), 10)
