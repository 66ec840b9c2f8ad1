"""Edits.

The captures are 39,244 edits from 2015 (JSON lines, three labels) and 40,725 from 2024 (CSV, two).
Headrace runs with its defaults, which were chosen on these two captures. The peers get plain
features (user, title, comment, wiki, size bucket, comment words), and each figure is the best of
four River (AdaGrad) and six Vowpal Wabbit (FTRL) settings on that capture. Served loss freezes the
model for each window, and leaves out the first.

For speed, a capture is repeated to a million edits, with new user names and ids in each copy.
Headrace's time is download, preprocess and train from the raw file, with kernels loaded. Vowpal
Wabbit reads lines whose features are already made, with its parser and learner threads: once for
each label, and in one pass with `--multilabel_oaa`. River, which has one thread, is timed on the
first 50,000 edits and scaled.
"""

import numpy as np
import polars as pl

from . import edits_peers as peers
from .common import DATA, Row, chain, scratch, speed_row, timed, to_model

WINDOWS = (1, 500, 5000)
MILLION = 1_000_000
NAMES_2015 = {
    "channel": "wiki",
    "page": "title",
    "isRobot": "bot",
    "isMinor": "minor",
    "isNew": "new",
}


def captures():
    old = pl.read_ndjson(DATA / "wikiticker-2015-09-12-sampled.json.gz", infer_schema_length=None)
    yield "2015", old, NAMES_2015, "jsonl"
    yield "2024", pl.read_csv(DATA / "edits-2024-11-11.csv.gz"), {}, "csv"


def save(frame, path):
    (frame.write_csv if path.suffix == ".csv" else frame.write_ndjson)(path)
    return path


def labels_of(edits):
    return edits.select(name for name in ("bot", "minor", "new") if name in edits).to_numpy()


def our_loss(raw, window, path):
    store = path.with_name(f"{window}.db")
    if window == 1:
        return chain("edits", save(raw, path), store)["metrics"]["log_loss"]
    ends = range(window, raw.height + window, window)
    runs = [chain("edits", save(raw.head(end), path), store) for end in ends][1:]
    served = [run["metrics"]["served_log_loss"] for run in runs]
    return np.average(served, weights=[run["rows_learned"] for run in runs])


def quality(year, raw, edits, path):
    features = [peers.plain_features(edit) for edit in edits.iter_rows(named=True)]
    tried = [
        (name, peers.losses(learner, setting, features, labels_of(edits), WINDOWS))
        for name, learner, setting in peers.GRID
    ]
    for at, window in enumerate(WINDOWS):
        best = {name: min(each[at] for n, each in tried if n == name) for name, _ in tried}
        ours, target = our_loss(raw, window, path), 0.35 if window == 1 else 0.2
        gain = 1 - ours / min(best.values())
        what = "Test-then-train" if window == 1 else f"Served, updating every {window:,} edits:"
        yield Row(
            f"{what} log loss, {year}",
            f"{ours:.4f}",
            ", ".join(f"{name}: {loss:.4f}" for name, loss in best.items()),
            f"{gain:.1%} below",
            f"{target:.0%}",
            gain >= target,
        )


def enlarged(raw, count=MILLION):
    copies = [
        raw.with_columns(pl.format("{}{}", pl.lit(f"{copy:02}"), "user").alias("user"))
        for copy in range(-(-count // raw.height))
    ]
    large = pl.concat(copies).head(count)
    return large.with_columns(id=pl.int_range(count)) if "id" in large else large


def speed(year, raw, names, path):
    large = enlarged(raw)
    save(large, path)
    runs = [chain("edits", path, path.with_name(f"speed{n}.db")) for n in range(4)][1:]
    ours = min(map(to_model, runs))
    edits = large.rename(names)
    labels = labels_of(edits)
    lines = [peers.vw_line(peers.plain_features(edit)) for edit in edits.iter_rows(named=True)]

    def vw_seconds(heads, options):
        prepared = path.with_name("lines.vw")
        prepared.write_text("".join(f"{a} {b}\n" for a, b in zip(heads, lines, strict=True)))
        return timed(lambda: peers.vw_file(prepared, options), 3)[0]

    def river():
        models = [peers.River(0.4) for _ in labels.T]
        for edit, truths in zip(edits.head(50_000).iter_rows(named=True), labels, strict=False):
            row = peers.River.encode(peers.plain_features(edit))
            for model, truth in zip(models, truths, strict=True):
                model.predict(row)
                model.learn(row, truth)

    each_label = sum(vw_seconds(2 * column.astype(int) - 1, "") for column in labels.T)
    listed = [",".join(map(str, np.flatnonzero(row))) for row in labels]
    one_pass = vw_seconds(listed, f"--multilabel_oaa {labels.shape[1]}")
    what = f"1M edits, {year} ({path.stat().st_size / 1e6:.0f} MB)"
    yield speed_row(what, ours, "Vowpal Wabbit, a pass a label", each_label, 2)
    yield speed_row(what, ours, "Vowpal Wabbit, one pass", one_pass, 2)
    yield speed_row(what, ours, "River", timed(river)[0] * MILLION / 50_000, 10)


def run():
    for year, raw, names, ending in captures():
        with scratch() as folder:
            yield from quality(year, raw, raw.rename(names), folder / f"edits.{ending}")
            yield from speed(year, raw, names, folder / f"large.{ending}")
