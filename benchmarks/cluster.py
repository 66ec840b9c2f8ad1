"""K-means.

K is 12. The tables are 30,000 Fashion-MNIST images, and a generated one of the 1990 US census's
shape (2,458,285 x 68), whose classes are taken to be its best clusters. Inertia is measured on all
rows, relative to ten-start `KMeans`. faiss is timed at the quickest of several settings that is
within 0.1% of our inertia, and like the others, labels every row. The script reads the CSV with
pandas and makes one pass of `MiniBatchKMeans.partial_fit` for each K from 4 to 12; the two
are compared at the K that Headrace chose.
"""

import json
import sys
from functools import partial

import faiss
import numpy as np
import polars as pl
from sklearn.cluster import KMeans

from headrace.learners import StreamingKMeans

from .common import DATA, HEADRACE, Row, command, scratch, speed_row, timed
from .pca import memory
from .tables import census_like

SCRIPT = """
import json, pandas, sklearn.cluster
def search():
    X = pandas.read_csv("table.csv").drop(columns="caseid").to_numpy("float32")
    inertias = {}
    for k in range(4, 13):
        model = sklearn.cluster.MiniBatchKMeans(k, random_state=0, compute_labels=False)
        for start in range(0, len(X), 10_000):
            model.partial_fit(X[start : start + 10_000])
        inertias[k] = -model.score(X) / len(X)
    print(json.dumps(inertias))
"""
ENDINGS = {
    "the script": "search()",
    "the script as a flow": "import prefect; prefect.flow(search)()",
}


def inertia(X, centres):
    return faiss.knn(X, np.ascontiguousarray(centres, np.float32), 1)[0].sum(dtype=np.float64)


def instalments(name, X, classes, best):
    model = StreamingKMeans(12)
    for part in np.array_split(X[np.argsort(classes, kind="stable")], 20):
        model.partial_fit(part)
    gap = inertia(X, model.cluster_centers_) / best - 1
    return Row(
        f"Inertia, {name}, sorted, 20 instalments",
        f"{1 + gap:.4f}",
        "ten-start `KMeans`: 1",
        f"{gap:+.2%}",
        "1%",
        gap <= 0.01,
    )


def speed(X, best):
    def mean_of(fit):
        runs = [timed(lambda seed=seed: fit(seed)) for seed in range(3)]
        return np.mean([(spent, inertia(X, centres) / best) for spent, centres in runs], axis=0)

    def by_faiss(seed, points, starts):
        model = faiss.Kmeans(
            X.shape[1], 12, nredo=starts, max_points_per_centroid=points, seed=seed
        )
        model.train(X)
        model.assign(X)
        return model.centroids

    ours = mean_of(lambda seed: StreamingKMeans(12, random_state=seed).fit(X).cluster_centers_)
    one_start = mean_of(
        lambda seed: KMeans(12, n_init=1, random_state=seed).fit(X).cluster_centers_
    )
    tried = [
        mean_of(lambda s, p=p, n=n: by_faiss(s, p, n))
        for p in (256, 1024, 4096)
        for n in (1, 4, 16)
    ]
    matching = [each for each in tried if each[1] <= ours[1] + 0.001] or [
        min(tried, key=lambda each: each[1])
    ]
    for name, peer, target in (
        ("one-start `KMeans`", one_start, 5),
        ("faiss", min(matching, key=lambda each: each[0]), 2),
    ):
        notes = (f"inertia {each[1]:.4f}" for each in (ours, peer))
        yield speed_row("One fit, census-like", ours[0], name, peer[0], target, *notes)


def whole_command(table):
    with scratch() as folder:
        table.write_csv(folder / "table.csv")
        arguments = (HEADRACE, "cluster", "table.csv", "--k", "4..12", "--refit", "--json")
        ours, printed = timed(lambda: command(*arguments, folder=folder), 3)
        metrics = json.loads(printed)["metrics"]
        for name, ending in ENDINGS.items():
            script = partial(command, sys.executable, "-c", SCRIPT + ending, folder=folder)
            peer, theirs = timed(script, 2)
            found = metrics["inertia_per_row"], json.loads(theirs)[str(metrics["k"])]
            notes = (f"inertia {each:.1f}" for each in found)
            row = speed_row("Whole command, K from 4 to 12", ours, name, peer, 3, *notes)
            row.met = row.met and found[0] < found[1]
            yield row


def run():
    images, table = pl.read_csv(DATA / "fashion-mnist-30k.csv.gz"), census_like()
    for name, frame in (
        ("Fashion-MNIST", images.drop("label")),
        ("census-like", table.drop("caseid")),
    ):
        X = frame.to_numpy(order="c").astype(np.float32)
        batch = KMeans(12, n_init=10, random_state=0).fit(X)
        best = inertia(X, batch.cluster_centers_)
        yield instalments(name, X, images["label"] if name.startswith("F") else batch.labels_, best)
    yield from speed(X, best)
    yield from whole_command(table)
    yield from memory("cluster", k="4..12")
