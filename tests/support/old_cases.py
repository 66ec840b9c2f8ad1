"""Sources of every sort, which grow a batch at a time. Format 1 has learned some of each."""

import gzip
import json
import os
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import polars as pl

from . import rows_for, tickets, write
from .servers import mock_server

KINDS = ("classify", "pca", "cluster", "edits", "topics")
ROWS = 150


def spoiled(kind, rows):
    if kind == "classify":
        return rows.with_columns(pl.col("plan").replace({"basic": "pro", "pro": "basic"}))
    if kind == "edits":
        return rows.with_columns(~pl.col("bot", "minor"))
    if kind == "topics":
        return tickets(len(rows), themes={"spam": ["casino"]}).with_columns(id=rows["id"])
    return rows.with_columns(pl.col("spend") * 1000)


def grow(case, number):
    """Add the batch of this number to the case's source. Returns the kind and the settings."""
    how, _, kind = case.partition("-")
    rows, options = rows_for(kind, ROWS * (3 if number == 0 else 1), number)
    rows = spoiled(kind, rows) if how.startswith("held") and number == 1 else rows
    options |= {"name": case, "source": f"{case}.csv"} | ({"id": "id"} if "id" in how else {})
    if how == "folder":
        if number:
            rows.write_parquet(f"{case}/{number}.parquet")
        else:
            write(f"{case}/0.csv.gz", gzip.compress(rows.write_csv().encode()))
        options["source"] = case
    elif how in ("table", "query"):
        with closing(sqlite3.connect(f"{case}.db")) as database, database:
            names = ", ".join(rows.columns[1:])
            database.execute(f"CREATE TABLE IF NOT EXISTS t (id INTEGER PRIMARY KEY, {names})")
            marks = ", ".join("?" * rows.width)
            database.executemany(f"INSERT INTO t VALUES ({marks})", rows.rows())
        read = {"table": "t"} if how == "table" else {"query": "SELECT * FROM t", "cursor": "id"}
        options |= read | {"source": f"sqlite:///{case}.db"}
    elif how == "feed":
        changes = rows.rename({"id": "rcid", "delta": "newlen"}).with_columns(
            type=pl.lit("edit"), oldlen=0, timestamp=pl.lit("2026-01-01T00:00:00Z")
        )
        write(f"{case}.jsonl", changes.write_ndjson(), append=True)
        options |= {"source": f"http://wiki.test/{case}.jsonl/api.php", "keep_days": 100_000}
    else:
        write(f"{case}.csv", rows, append=True)
        options |= {"source": f"http://files.test/{case}.csv"} if how == "url" else {}
    return kind, options


CASES = [
    *(f"held-{kind}" for kind in KINDS),
    "held_by_id-classify",
    "id-pca",
    "skipped-pca",
    "skipped_by_id-pca",
    "folder-pca",
    "table-pca",
    "query-pca",
    "url-pca",
    "feed-edits",
]


@contextmanager
def serving_files():
    """As a proxy, so that the addresses stay the same whatever port is free."""

    def answer(request):
        content = Path(request.path.split("/")[3]).read_text()
        if "api.php" not in request.path:
            return 200, {}, content
        query = {"recentchanges": list(map(json.loads, content.splitlines()))}
        return 200, {}, json.dumps({"curtimestamp": "2026-01-01T00:01:00Z", "query": query})

    with (
        mock_server(answer) as (address, _),
        mock.patch.dict(os.environ, http_proxy=address, no_proxy=""),
    ):
        yield
