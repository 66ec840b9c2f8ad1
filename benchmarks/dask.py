"""Dask.

A scheduler and its workers are separate processes on loopback, and every process has one thread.
Times are of the five steps, with kernels loaded. `pca` gets Fashion-MNIST and `cluster` the
census-like table, each repeated. The documents are 60-word stretches of the newsgroup posts, at
K=100. The result with two workers is compared with that of a run without Dask: the largest
difference in the components, and the inertia and perplexity on the same rows. Bytes are all that
crossed loopback during a round, with two workers, headers included. Most cross twice, by way of
the scheduler.
"""

import os
import time
from collections import defaultdict
from contextlib import closing
from unittest.mock import patch

import numpy as np
import polars as pl
import psutil

from headrace.engine.dask_workers import DaskWorkers
from headrace.models import load
from headrace.sources.reader import Chunk

from .common import DATA, Row, chain, scratch, seconds, speed_row, support
from .tables import census_like
from .texts import newsgroups, stretches

ROUNDS = {
    "spool": "preprocessing, for each 8 MB",
    "_low_draws": "a sample",
    "summarise": "moments or vocabulary",
    "_picked": "rows to grow the tree on",
    "_sort_part": "cells",
    "rows": "an exploring round's documents",
    "_settle_part": "topics out, counts back",
}


def loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def counted(moved):
    """Patches the workers to note the bytes of each round."""
    real = DaskWorkers._map

    def counting(self, work, groups):
        before, results = loopback_bytes(), list(real(self, work, groups))
        name = getattr(work, "func", work).__name__
        moved[name].append((loopback_bytes() - before) / (len(results) if name == "spool" else 1))
        return iter(results)

    return patch.object(DaskWorkers, "_map", counting)


def agreement(kind, here, there, rows):
    if kind == "pca":
        gap = np.abs(here.arrays()["components"] - there.arrays()["components"]).max()
        return "Components", f"differ by {gap:.0e}", "", "", "1e-9", gap < 1e-9
    if kind == "cluster":
        name, limit = "Inertia per row", 0.01
        local, spread = ((model.predict(rows)["distance"] ** 2).mean() for model in (here, there))
    else:
        name, limit = "Perplexity", 0.03
        batch = here.model.encoder.encode_chunk(Chunk(rows, {}, np.arange(0), ()))
        local, spread = (model.model.perplexity(batch) for model in (here, there))
    gap = spread / local - 1
    return (
        name,
        f"{spread:.1f}",
        f"without Dask: {local:.1f}",
        f"{gap:+.2%}",
        f"{limit:.0%}",
        abs(gap) <= limit,
    )


def job(kind, path, small, rows, folder, **options):
    spent, moved = [], defaultdict(list)
    chain(kind, path, folder / f"{kind}.db", **options)
    with (
        closing(support("servers").DaskCluster(folder, 0)) as cluster,
        patch.dict(os.environ, HEADRACE_THREADS="1"),
    ):
        for count in (1, 2):
            cluster.add_worker()
            cluster.wait_for(count)
            chain(
                kind,
                small,
                folder / "warm.db",
                name=f"{kind}{count}",
                dask=cluster.address,
                **options,
            )
            os.sync()
            started = time.perf_counter()
            with counted(moved if count == 2 else defaultdict(list)):
                result = chain(
                    kind, path, folder / f"{kind}{count}.db", dask=cluster.address, **options
                )
            spent.append(time.perf_counter() - started)
    what = (
        f"`{kind}`, {result['rows_total']:,} rows ({path.stat().st_size / 1e9:.1f} GB), two workers"
    )
    finding = f"of which {seconds(result['seconds']['download'])} finding the new rows"
    row = speed_row(what, spent[1], "one", spent[0], 1.6, finding)
    row.met = row.met and spent[0] >= 60
    yield row
    name, *cells = agreement(
        kind, *(load("model", folder / f"{kind}{n}.db") for n in ("", 2)), rows
    )
    yield Row(f"`{kind}`, {name.lower()}", *cells)
    for name, sizes in moved.items():
        yield Row(
            f"`{kind}`, bytes a round: {ROUNDS[name]}",
            f"{np.mean(sizes) / 1e6:.2g} MB",
            "",
            f"rounds: {len(sizes)}",
        )


def run():
    with scratch() as folder:
        path, small = folder / "table.csv", folder / "small.csv"
        images = pl.read_csv(DATA / "fashion-mnist-30k.csv.gz").drop("label")
        for kind, table, copies, options in (
            ("pca", images, 75, {"components": 20}),
            ("cluster", census_like(), 24, {"k": 12}),
        ):
            table.head(table.height // 4).write_csv(small)
            with path.open("wb") as file:
                for copy in range(copies):
                    table.write_csv(file, include_header=not copy)
            yield from job(kind, path, small, table, folder, **options)
        stretches(150_000).select("text").write_csv(small)
        stretches(4_000_000).select("text").write_csv(path)
        yield from job("topics", path, small, newsgroups("test").select("text"), folder, topics=100)
