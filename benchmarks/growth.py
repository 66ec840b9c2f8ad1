"""Growth.

Each point is the five steps in a new process, with kernels compiled but not yet loaded. The data is
that of "Every interface", but for the columns, which are generated decimals. Unless the axis says
otherwise, K is 12 and there are 100,000 rows. A batch is one update to a model that has as many.
For `topics`, read 10,000.
"""

from contextlib import chdir
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from .common import ROOT, chain, chain_in_process, save_still, scratch
from .jobs import JOBS
from .pca import low_rank

K_OPTIONS = {"pca": "components", "cluster": "k", "topics": "topics"}


def measure(kind, rows, earlier=None, **options):
    with scratch() as folder, chdir(folder):
        options = JOBS[kind].options | options | {"patience": 1}
        if earlier is not None:
            save_still(earlier, "in/earlier.csv")
            chain(kind, "in", "s.db", **options)
        save_still(rows, "in/new.csv")
        return chain_in_process(kind, "in", Path("s.db"), **options)


def by_columns(kind, width):
    X = low_rank(100_000, width, min(width, 30)).round(2)
    table = pl.DataFrame(X, orient="row")
    return measure(kind, table.with_columns(label=X[:, 0] > 0) if kind == "classify" else table)


def curves():
    """(axis, kind, size, seconds, gigabytes)."""
    for kind, job in JOBS.items():
        rows = job.rows(30 * job.usual)
        for size in (job.usual // 100, job.usual // 10, job.usual, 10 * job.usual, 30 * job.usual):
            yield "rows", kind, size, *measure(kind, rows[:size])
        for width in (4, 16, 64, 256, 1024) if kind not in ("edits", "topics") else ():
            yield "columns", kind, width, *by_columns(kind, width)
        for k in (2, 8, 32, 64 if kind == "pca" else 128) if kind in K_OPTIONS else ():
            yield "K", kind, k, *measure(kind, rows[: job.usual], **{K_OPTIONS[kind]: k})
        for size in (10, 1000, 100_000):
            yield "batch size", kind, size, *measure(kind, rows[-size:], rows[: job.usual])


def run():
    points = pl.DataFrame(
        list(curves()), ["axis", "kind", "size", "seconds", "peak GB"], orient="row"
    )
    figure = Figure(figsize=(11, 5.4), layout="constrained")
    grid = figure.subplots(2, 4, sharex="col", sharey="row")
    for column, axis in zip(grid.T, ("rows", "columns", "K", "batch size"), strict=True):
        for axes, what in zip(column, ("seconds", "peak GB"), strict=True):
            for number, kind in enumerate(JOBS):
                own = points.filter(axis=axis, kind=kind)
                axes.plot(own["size"], own[what], marker="os^Dv"[number], markersize=4, label=kind)
            axes.set(xscale="log", yscale="log" if what == "seconds" else "linear")
            axes.grid(alpha=0.3)
        column[1].set_xlabel(axis)
    grid[0, 0].set_ylabel("seconds")
    grid[1, 0].set(ylabel="peak memory, GB", ylim=(0, None))
    grid[0, 0].legend(frameon=False)
    figure.savefig(ROOT / "docs" / "growth.png", dpi=90, metadata={"Software": None})
    yield "![Time and memory against rows, columns, K and batch size](growth.png)"
