"""The gate.

Each data set arrives in 25 instalments, in time order, shuffled, or sorted so that new classes and
themes keep coming; a hold there is a false one. Then spoiled copies of four instalments are each
offered to the final model: labels inverted or shifted, a column times 1,000 or 0.001, or text that
is random letters, random words or one post over and over.
"""

import numpy as np
import polars as pl

from headrace.storage import Store
from headrace.tasks import rollback

from .common import Row, chain, scratch
from .replays import replays

PARTS = 25


def spoiled(kind, rows, whole, turn):
    random = np.random.default_rng(turn)
    if kind == "edits":
        rows = rows.with_columns(~pl.col("minor" if turn % 2 else "bot"))
        return rows.drop("id", strict=False)
    if kind == "classify":
        names = whole["group"].unique().sort()
        return rows.with_columns(
            pl.col("group").replace(names, names.shift(1, fill_value=names[-1]))
        )
    if kind != "topics":
        return rows.with_columns(
            pl.col(rows.columns[40 + 3 * turn]) * (1000 if turn % 2 else 0.001)
        )
    if turn == 3:
        return rows.with_columns(text=pl.lit(rows["text"][0]))
    letters = [
        "".join(word)
        for word in random.choice(list("abcdefghijklmnopqrstuvwxyz"), (60_000 if turn else 3000, 7))
    ]
    known = (
        whole["text"]
        .str.extract_all("[a-z]{4,}")
        .explode()
        .value_counts()
        .filter(pl.col("count") > 20)["text"]
        .sort()
    )
    words = np.array(letters if turn < 2 else known.to_list())
    return rows.with_columns(
        text=pl.Series([" ".join(random.choice(words, 80)) for _ in range(rows.height)])
    )


def run():
    for kind, what, rows, options in replays():
        with scratch() as folder:

            def offer(name, part, kind=kind, options=options, folder=folder):
                part.write_parquet(path := folder / f"{name}.parquet")
                return chain(kind, path, folder / "s.db", **options)

            results = [
                offer(n, part) for n, part in enumerate(rows.iter_slices(-(-rows.height // PARTS)))
            ]
            false, missed = sum(bool(result["held"]) for result in results), 0
            for turn in range(4):
                part = rows.sample(rows.height // PARTS, seed=turn)
                missed += not offer(f"bad{turn}", spoiled(kind, part, rows, turn))["held"]
                rollback(Store(folder / "s.db"), "model", results[-1]["live_version"])
        yield Row(
            f"`{kind}`, {what}", f"{false} false holds in {PARTS - 1}", "", f"{missed} of 4 missed"
        )
