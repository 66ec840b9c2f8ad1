"""Rows that change.

The five steps in a new process, with kernels compiled but not yet loaded, beside release 0.2.0
(52693da), which keeps no ledger. Each time is the best of two. `pca` has 20 decimal columns, and
`classify` ten numbers, six categories and a short text.

The change is of 1% of the rows, in a full CSV export with an id. Headrace's time includes correcting
and storing the model. dlt only merges the rows into DuckDB, from Arrow blocks that DuckDB's reader
makes, with the faster of its two strategies and its telemetry off. Neither time includes imports.
"""

import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

from .common import ROOT, Row, command, peak_memory, save_still, scratch, speed_row
from .tables import mixed_table

ROWS = int(os.environ.get("HEADRACE_ROWS", "10000000"))
OPTIONS = {"pca": {"components": 5}, "classify": {"label": "label"}}
RUN = """
import sys; sys.path[:0] = {path!r}
from headrace.{steps}.steps import Steps
from headrace.models.kinds import KINDS
result = Steps().run(KINDS[{kind!r}].settings.parse({values!r}))
assert not result["held"] and result["rows_total"] == {total}, result["rows_total"]
print(sum(result["seconds"].values()))"""
MERGE = """
import sys, time, dlt, duckdb
pipeline = dlt.pipeline("p", pipelines_dir="dlt", destination="duckdb", dataset_name="d")
started = time.perf_counter()
blocks = duckdb.read_csv("t.csv").to_arrow_reader(100_000)
how = {"disposition": "merge", "strategy": sys.argv[1]}
pipeline.run(iter(blocks), table_name="t", primary_key="id", write_disposition=how)
print(time.perf_counter() - started)"""


def table(kind, rows):
    if kind == "classify":
        return mixed_table(rows)
    random = np.random.default_rng(0)
    return pl.DataFrame({f"x{at}": random.normal(at, 1 + at, rows).round(3) for at in range(20)})


def steps(kind, total, store, release=None, **options):
    """The seconds and peak gigabytes of one run on a copy of the store, which becomes `store`.last."""
    values = {"source": "t.csv", "store": f"{store}.last", "name": "m"} | OPTIONS[kind] | options
    path, package = ([str(release)], "tasks") if release else ([], "engine")
    runs = []
    for _ in range(2):
        Path(values["store"]).unlink(missing_ok=True)
        if Path(store).exists():
            shutil.copy(store, values["store"])
        os.sync()
        code = RUN.format(path=path, steps=package, kind=kind, values=values, total=total)
        spent, peak = peak_memory(code)
        runs.append((float(spent), peak))
    os.replace(values["store"], store)
    return min(runs)


def growing(kind, release):
    rows = table(kind, ROWS + 1000)
    save_still(rows[: ROWS // 10], "t.csv")
    steps(kind, ROWS // 10, "warm.db", release)
    _, low = steps(kind, ROWS // 10, "small.db")
    save_still(rows[:ROWS], "t.csv")
    more = rows[ROWS:].write_csv(include_header=False)
    del rows
    (ours, high), (theirs, _) = steps(kind, ROWS, "new.db"), steps(kind, ROWS, "old.db", release)
    yield speed_row(f"`{kind}`: first run, {ROWS:,} rows", ours, "0.2.0", theirs, 1 / 1.15)
    memory = f"{high:.2f} GB", f"{ROWS // 10:,} rows: {low:.2f} GB", f"{high / low:.2f}x"
    yield Row(f"`{kind}`: its peak memory", *memory, "under 1.3x", high <= 1.3 * low)
    with open("t.csv", "a") as file:
        file.write(more)
    ours, theirs = (
        steps(kind, ROWS + 1000, *each)[0] for each in (["new.db"], ["old.db", release])
    )
    yield speed_row(f"`{kind}`: 1,000 rows more", ours, "0.2.0", theirs, 1)


def changing(kind):
    rows = table(kind, ROWS // 10).with_row_index("id")
    column = rows.columns[1]
    edited = rows.with_columns(pl.col(column) + 0.5 * (pl.col("id") % 100 == 0))
    merges = []
    for strategy in ("delete-insert", "upsert"):
        with scratch() as folder:
            for export in (rows, edited):
                save_still(export, folder / "t.csv")
                quiet = {"RUNTIME__DLTHUB_TELEMETRY": "false"}
                spent = command(sys.executable, "-c", MERGE, strategy, folder=folder, **quiet)
            merges.append(float(spent))
    for export in (rows, edited):
        save_still(export, "t.csv")
        ours, _ = steps(kind, rows.height, "keyed.db", id="id")
    yield speed_row(f"`{kind}`: 1% of {rows.height:,} rows changed", ours, "dlt", min(merges), 2)


def run():
    with scratch() as release:
        command("git", "clone", "--quiet", ROOT, "headrace", folder=release)
        command("git", "checkout", "--quiet", "52693da", folder=release / "headrace")
        for kind in OPTIONS:
            with scratch() as folder, chdir(folder):
                yield from growing(kind, release)
                yield from changing(kind)
