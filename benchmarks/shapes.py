"""Unusual shapes.

From the CSV to the model, in a warm process, against the fastest of the scripts in
`benchmarks/scripts.py`, which read with Polars and hold everything in memory. Scores are on 1,000
other rows. The tables are generated, the texts are stretches of the newsgroup posts, and the edits
are copies of the 2024 capture, which flatters every score on them. Vowpal Wabbit has 2^20 slots for
features. Headrace's default is 2^18, which costs accuracy at a million categories, so that target
is taken with `--hash-bits 20`.
"""

from contextlib import chdir

import numpy as np
import polars as pl

from headrace.models import load

from .common import chain, save_still, scratch, speed_row, timed, to_model
from .jobs import JOBS, peers_for, split
from .pca import low_rank
from .scripts import learned
from .texts import stretches


def wide():
    X = low_rank(4000, 10_000, 30).round(2)
    return pl.DataFrame(X, orient="row").with_columns(label=np.where(X[:, 0] > 0, "up", "down"))


def many_categories():
    random = np.random.default_rng(0)
    codes = np.r_[np.arange(1_000_000), random.zipf(1.2, 1_001_000) % 1_000_000]
    codes = np.r_[random.permutation(codes[:-1000]), codes[-1000:]]
    odds = random.normal(0, 2, 1_000_000)[codes] + random.logistic(size=len(codes))
    return pl.DataFrame(
        {"shop": "s" + pl.Series(codes).cast(pl.String), "label": np.where(odds > 0, "up", "down")}
    )


def compare(kind, what, table, files=1, target=1, **options):
    rows, unseen = split(table)
    job = JOBS[kind]
    with scratch() as folder, chdir(folder):
        for number, part in enumerate(rows.iter_slices(-(-rows.height // files))):
            save_still(part, folder / "in" / f"{number}.csv")
        ours = min(
            to_model(chain(kind, "in", f"{n}.db", **job.options, **options)) for n in range(2)
        )
        tried = [
            timed(lambda p=peer: learned(p(), "in"), 1 + (kind != "topics"))
            for peer in peers_for(kind)
        ]
        spent, peer = min(tried, key=lambda each: each[0])
        scores = (
            job.score(model.predict(unseen), unseen) for model in (load("model", "0.db"), peer)
        )
        return speed_row(f"`{kind}`, {what}", ours, peer.name, spent, target, *scores)


def run():
    table = wide()
    for kind in ("classify", "pca", "cluster"):
        yield compare(kind, "3,000 rows of 10,000 columns", table)
    long = pl.concat([stretches(500, 20_000), stretches(1000, 200)])
    for kind in ("classify", "topics"):
        yield compare(kind, "500 texts of 20,000 words", long)
    table = many_categories()
    yield compare("classify", "2M rows with 1M categories", table, target=None)
    yield compare("classify", "the same, with 2^20 slots", table, hash_bits=20)
    for kind, job in JOBS.items():
        yield compare(kind, "5,000 files of 20 rows", job.rows(101_000), 5000)
