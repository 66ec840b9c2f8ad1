"""Against a real scheduler and workers, each in its own process."""

import os
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import requests

from headrace.core.errors import HeadraceError, InputError
from headrace.engine.steps import Steps
from headrace.learners.lda import topics
from headrace.models import load
from headrace.models.blocks import Blocks
from headrace.models.kinds import KINDS
from headrace.sources import reader
from headrace.sources.files import contents
from headrace.storage import Store
from headrace.tasks import rollback
from support import blobs, customers, python, real_data, write
from support.servers import DaskCluster, free_port, listening_addresses


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(DaskCluster(tmp_path_factory.mktemp("dask"), 2)) as started:
        started.wait_for(2)
        yield started


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module in (contents, reader):
        monkeypatch.setattr(module, "BLOCK_BYTES", 200_000)


@pytest.fixture
def both(learn, cluster, monkeypatch):
    """The results of a run here, and of one on the cluster in which this process reads no block."""

    def run(kind, source, **options):
        here = learn(kind, source, "here", **options)
        with monkeypatch.context() as patch:
            patch.delattr(Blocks, "read")
            return here, learn(kind, source, "there", dask=cluster.address, **options)

    return run


def test_pca_equals_the_local_result_with_bad_rows_empty_cells_and_an_update(both):
    for seed in range(2):
        rows = (
            customers(20_000, seed)
            .sort("plan")
            .with_columns(visits=pl.when(pl.col("id") % 7 > 0).then("visits"))
        )
        write("t.csv", rows, append=True)
        here, there = both(
            "pca",
            write("t.csv", "1,abc,1,Oslo,true,x,pro\n", append=True),
            scale=True,
            components=2,
        )
        assert (there["version"], there["rows_total"], there["rows_rejected"]) == (
            seed + 1,
            20_000 * (seed + 1),
            1,
        )
        assert here["model"]["picture"] == there["model"]["picture"]  # so, the same sample
    for name, values in list(load("here").arrays().items())[1:]:
        np.testing.assert_allclose(load("there").arrays()[name], values, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("keep_rows_mb", [9, 0.01], ids=["relearned", "subtracted"])
def test_corrected_pca_equals_a_fresh_fit(learn, cluster, keep_rows_mb):
    rows = customers(12_000).with_columns(visits=pl.when(pl.col("id") % 7 > 0).then("visits"))
    options = {"id": "id", "scale": True, "components": 2}
    learn("pca", write("t.csv", rows), "fresh", **options)
    options |= {"dask": cluster.address, "keep_rows_mb": keep_rows_mb}
    learn(
        "pca",
        write("u.csv", rows.with_columns(pl.col("spend") + pl.col("id") % 2 * 300)),
        **options,
    )
    assert learn("pca", write("u.csv", rows[::2]), **options)["rows_changed"] == 6000
    for name, values in list(load("fresh").arrays().items())[1:]:
        np.testing.assert_allclose(np.abs(load("model").arrays()[name]), np.abs(values), rtol=1e-9)


def test_inertia_is_within_one_percent_on_images_sorted_by_class(both):
    images = pl.read_csv(real_data("fashion-mnist-30k.csv.gz"))[:, ::8].sort("label")
    both("cluster", write("t.csv", images), k=12, ignore="label")
    here, there = (
        (load(name).predict(images)["distance"] ** 2).sum() for name in ("here", "there")
    )
    assert there == pytest.approx(here, rel=0.01)


def test_perplexity_is_within_three_percent_over_many_rounds(both, monkeypatch):
    monkeypatch.setattr(topics, "_MOST_ENTRIES", 100_000)
    posts = pl.read_ndjson(real_data("20news-train.jsonl.gz"))[:8000]
    both("topics", write("t.jsonl", posts.write_ndjson()), topics=12)
    unseen = pl.read_ndjson(real_data("20news-test.jsonl.gz"))[:5000:3].select("text")
    here, there = (load(name).model for name in ("here", "there"))
    block = here.encoder.encode(unseen, training=False).frame
    assert there.perplexity(block) == pytest.approx(here.perplexity(block), rel=0.03)
    assert there.topics.n_documents == posts.height
    assert np.isin(here.vocabulary.keys, there.vocabulary.keys).mean() > 0.99
    assert there.topics.counts.sum() == pytest.approx(here.topics.counts.sum(), rel=1e-3)


def test_ids_the_gate_and_checkpoints_work_as_they_do_locally(learn, cluster):
    def run(rows):
        options = {"id": "id", "k": 3, "patience": 2, "checkpoint_mb": 0.5, "dask": cluster.address}
        return learn("cluster", write("t.csv", rows, append=True), **options)

    assert run(pl.concat([customers(15_000)] * 2))["rows_total"] == 15_000
    for turn in (1, 2):
        result = run(customers(500, turn, turn * 20_000).with_columns(pl.col("spend") * 100))
    assert (result["live_version"], result["includes"], result["rows_total"]) == (3, [2], 16_000)
    assert (
        rollback(Store(), "model", 1)["rows_total"] == 15_000 and "dask" not in result["settings"]
    )


def test_a_killed_worker_costs_time_and_no_row(learn, cluster):
    rows = blobs({"a": (0, 0), "b": (9, 3)}, 1_000_000)
    victim, made = cluster.workers.pop(0), []

    def kill_mid_run():
        while len(made) < 10 and victim.poll() is None:
            made[:] = Path(".headrace").glob("*/scratch/**/rows-*.hashes")
            time.sleep(0.002)
        victim.kill()

    threading.Thread(target=kill_mid_run, daemon=True).start()
    result = learn("pca", write("t.csv", rows), components=2, dask=cluster.address)
    assert victim.wait(5) == -9 and len(made) < os.path.getsize("t.csv") / 200_000 / 2
    assert (result["version"], result["rows_total"]) == (1, 1_000_000)
    np.testing.assert_allclose(
        load("model").arrays()["mean"], rows["x", "y"].mean().row(0), rtol=1e-9
    )
    cluster.add_worker()


def test_the_dashboard_is_up_and_on_loopback(cluster):
    assert "bokeh" in requests.get(f"http://{cluster.dashboard}/status").text.lower()
    assert listening_addresses([cluster.scheduler.pid, cluster.workers[0].pid]) == {"127.0.0.1"}


def test_a_cluster_that_cannot_work_is_named_and_nothing_is_lost(
    learn, cluster, tmp_path, monkeypatch
):
    from headrace.engine import dask_workers

    with (
        pytest.raises(InputError, match="cannot read /no/such/place"),
        dask_workers.dask_workers(cluster.address, "/no/such/place"),
    ):
        pass
    path = write("t.csv", customers(99))
    with closing(DaskCluster(tmp_path, 0)) as idle:
        idle.wait_for(0)
        monkeypatch.setattr(dask_workers, "PATIENCE_SECONDS", 1)
        for address, message in (
            (idle.address, "no worker"),
            (f"127.0.0.1:{free_port()}", "No Dask scheduler"),
            (f"tls://127.0.0.1:{free_port()}", "needs certificates"),
        ):
            with pytest.raises(HeadraceError, match=message):
                learn("pca", path, dask=address)
        idle.add_worker()
        idle.wait_for(1)
        steps = Steps(train=lambda *given: (idle.scheduler.kill(), Steps().train(*given))[1])
        with pytest.raises(HeadraceError, match="stopped answering"):
            steps.run(KINDS["pca"].settings.parse({"source": path, "dask": idle.address}))
    assert learn("pca", path)["rows_total"] == 99


def test_a_local_cluster_works_from_a_plain_script_on_loopback_and_is_stopped(cluster):
    write("t.csv", customers(500))
    write(
        "script.py",
        f"""
import os, sys, psutil
sys.path.append({str(Path(__file__).parent)!r})
from headrace.models.kinds import KINDS
from headrace.tasks import open_run
from headrace.engine.steps import Steps
from support.servers import listening_addresses

def store(run, evaluation):
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    print(*listening_addresses(each.pid for each in family), run.workers.count)
    global workers
    workers = [each for each in family if "popen_loky" in " ".join(each.cmdline())]
    return Steps().store(run, evaluation)

settings = KINDS["pca"].settings.parse({{"source": "t.csv", "dask": "Local"}})
print(Steps(store=store).run(settings)["rows_total"], [each.is_running() for each in workers])
assert "POLARS_MAX_THREADS" not in os.environ
""",
    )
    printed = python(
        "import runpy; runpy.run_path('script.py', run_name='__main__')", HEADRACE_THREADS="2"
    )
    assert printed == "127.0.0.1 2\n500 [False, False]\n"


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        ("pca", {"dask": "scheduler"}, "expected local, or an address"),
        ("topics", {"dask": "local", "engine": "gensim"}, "does not run on Dask"),
        ("classify", {"dask": "local", "label": "a"}, 'no setting "dask"'),
        ("pca", {"method": "power"}, "native has no --method power"),
        ("cluster", {"engine": "h2o", "half_life": 100}, "h2o has no --half-life"),
        ("cluster", {"h2o": "http://127.0.0.1:1"}, "Give that too"),
    ],
)
def test_settings_that_do_not_go_together(kind, values, message):
    with pytest.raises(InputError, match=message):
        KINDS[kind].settings.parse({"source": "t.csv", **values})
