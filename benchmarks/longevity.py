"""A long life.

Each kind learns 2,000 real rows, and then gets 2,000 updates of 20, drawn at random: wiki edits for
`edits` and `classify`, their comments for `topics`, and every eighth pixel of Fashion-MNIST for the
others. The store is copied after 19 updates. At the end, the copy and the store take turns at more
updates: best of two by the whole command, and of five by the five steps alone. The store's size
leaves out each version's metrics and description.
"""

import multiprocessing
import os
import shutil
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from unittest import mock

import polars as pl

from headrace.engine import storing

from .common import DATA, HEADRACE, Row, chain, command, scratch, seconds, timed

UPDATES = 2000
OPTIONS = {
    "topics": {"text": "comment"},
    "cluster": {"ignore": "label", "k": "10"},
    "classify": {"label": "minor"},
    "edits": {},
    "pca": {"ignore": "label"},
}


def rows_for(kind):
    if kind in ("pca", "cluster"):
        images = pl.read_csv(DATA / "fashion-mnist-30k.csv.gz")
        return images[["label", *images.columns[5::8]]]
    return pl.read_csv(DATA / "edits-2024-11-11.csv.gz").drop("id").drop_nulls()


def append(rows, folder, seed, count=20):
    with (path := folder / "t.csv").open("ab") as file:
        rows.sample(count, seed=seed).write_csv(file, include_header=not file.tell())
    return path


def megabytes(path):
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT sum(length(metrics) + length(model) + length(settings)) FROM versions"
        return (path.stat().st_size - database.execute(query).fetchone()[0]) / 1e6


def grow_old(kind, folder):
    """The store's size after three quarters of the updates, and after all."""
    storing.artifact_text = lambda history: "x" * 100_000  # as large as the charts, and quicker
    rows, sizes = rows_for(kind), []
    (old := folder / kind / "old").mkdir(parents=True)
    for number in range(UPDATES + 1):
        chain(
            kind, append(rows, old, number, 20 if number else 2000), old / "s.db", **OPTIONS[kind]
        )
        if number == 19:
            shutil.copytree(old, old.with_name("young"))
        if number in (UPDATES * 3 // 4, UPDATES):
            sizes.append(megabytes(old / "s.db"))
    return sizes


def update_times(kind, folder):
    """(young, old) seconds by the command, and by the steps alone."""
    rows, places = rows_for(kind), [folder / kind / age for age in ("young", "old")]
    flags = [part for key, value in OPTIONS[kind].items() for part in (f"--{key}", value)]

    def by_command(place):
        command(HEADRACE, kind, "t.csv", "--name", "model", "--store", "s.db", *flags, folder=place)

    def by_steps(place):
        chain(kind, place / "t.csv", place / "s.db", **OPTIONS[kind])

    def once(update, place, turn):
        append(rows, place, 10_000 + turn)
        return timed(lambda: update(place))[0]

    # The first of each also makes Prefect's database, or loads kernels.
    for update, turns in ((by_command, range(3)), (by_steps, range(3, 9))):
        times = [[once(update, place, turn) for place in places] for turn in turns]
        yield [min(each) for each in zip(*times[1:], strict=True)]


def run():
    with scratch() as folder:
        one_thread = dict.fromkeys(
            ["HEADRACE_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1"
        )
        with (
            mock.patch.dict(os.environ, one_thread),
            ProcessPoolExecutor(None, multiprocessing.get_context("spawn")) as pool,
        ):
            sizes = list(pool.map(grow_old, OPTIONS, [folder] * len(OPTIONS)))
        print("Timing.", flush=True)
        for kind, (before, after) in zip(OPTIONS, sizes, strict=True):
            for how, (young, old) in zip(
                ("command", "steps alone"), update_times(kind, folder), strict=True
            ):
                target = ("1.2x", old <= 1.2 * young) if how == "command" else ()
                yield Row(
                    f"`{kind}`, {how}",
                    seconds(old),
                    f"run 20: {seconds(young)}",
                    f"{old / young:.2f}x",
                    *target,
                )
            target = ("level, under 200 MB", after < 200 and after <= 1.1 * before)
            yield Row(
                f"`{kind}`, store",
                f"{after:.0f} MB",
                f"at run 1,500: {before:.0f} MB",
                f"{after / before:.2f}x",
                *target,
            )
