"""The real data sets, cut into instalments for each kind."""

import polars as pl

from .common import DATA


def replays():
    """(kind, what the data is, rows in order of arrival, settings)."""
    edits = pl.read_csv(DATA / "edits-2024-11-11.csv.gz")
    older = pl.read_ndjson(DATA / "wikiticker-2015-09-12-sampled.json.gz", infer_schema_length=None)
    older = older.select(
        "user", "comment", "delta", title="page", bot="isRobot", minor="isMinor", new="isNew"
    )
    posts = pl.read_ndjson(DATA / "20news-train.jsonl.gz")
    images = pl.read_csv(DATA / "fashion-mnist-30k.csv.gz").head(10_000)
    # Every eighth pixel, which keeps the runs short and the table a usual width.
    images = images[["label", *images.columns[5::8]]]
    yield "edits", "2024 edits", edits, {}
    yield "edits", "2015 edits", older, {}
    for order, arrange in (
        ("shuffled", lambda t, _: t.sample(fraction=1, shuffle=True, seed=0)),
        ("sorted", pl.DataFrame.sort),
    ):
        yield "classify", f"newsgroups, {order}", arrange(posts, "group"), {"label": "group"}
        yield "topics", f"newsgroups, {order}", arrange(posts, "group"), {}
        yield "pca", f"images, {order}", arrange(images, "label"), {"ignore": "label"}
        yield "cluster", f"images, {order}", arrange(images, "label"), {"ignore": "label", "k": 10}
