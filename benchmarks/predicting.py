"""Predicting.

`load(name).predict` on a Polars frame, against the scikit-learn script of `benchmarks/scripts.py`,
each having learned the usual number of rows. For a million rows, its LDA is timed on 100,000 and
scaled. Memory is the peak of `headrace predict`, from CSV to Parquet.
"""

from contextlib import chdir

from headrace.models import load

from .common import Row, chain, peak_memory, save_still, scratch, speed_row, timed
from .jobs import JOBS
from .scripts import learned


def measure(kind, job):
    rows = job.rows(1_000_000)
    save_still(rows.head(job.usual), "usual.csv")
    chain(kind, "usual.csv", "s.db", **job.options)
    models = load("model", "s.db"), learned(job.peers[-1](), "usual.csv")
    ours, peer = (timed(lambda m=model: m.predict(rows[-1]), 300)[0] for model in models)
    yield speed_row(f"`{kind}`, one row", ours, "scikit-learn", peer, 1)
    share = 10 if kind == "topics" else 1
    ours = timed(lambda: models[0].predict(rows), 2)[0]
    peer = (
        share
        * timed(
            lambda: models[1].predict(rows[: rows.height // share]),
            1 + (kind in ("pca", "cluster")),
        )[0]
    )
    yield speed_row(f"`{kind}`, 1M rows", ours, "scikit-learn", peer, 2)
    peaks = []
    for count in (250_000, 1_000_000):
        save_still(rows.head(count), "new.csv")
        arguments = ["predict", "model", "new.csv", "--store", "s.db", "--output", "out.parquet"]
        peaks.append(
            peak_memory(
                f"from headrace.cli.main import cli; cli({arguments}, standalone_mode=False)"
            )[1]
        )
    few, many = peaks
    yield Row(
        f"`{kind}`, memory for 1M rows",
        f"{many:.2f} GB",
        f"250,000: {few:.2f} GB",
        f"{many / few:.2f}x",
        "1.3x",
        many < 1.3 * few,
    )


def run():
    for kind, job in JOBS.items():
        with scratch() as folder, chdir(folder):
            yield from measure(kind, job)
