"""A long life.

Each kind learns 2,000 rows, and then gets 2,000 updates of 20 real rows, drawn at random,
through the five steps in one process; charts are drawn only in the runs that are timed. Each
time is the median of eleven runs around the 20th or at the end. A run by `headrace serve` or the command
adds Prefect's start-up, which does not change. The store's size leaves out the table of versions,
which holds the metrics.
"""

import sqlite3
from unittest import mock

import numpy as np

from headrace.tasks import storing

from .common import Row, chain, scratch, seconds, timed
from .replays import replays

UPDATES = 2000


def megabytes(path):
    with sqlite3.connect(path) as database:
        (metrics,) = database.execute(
            "SELECT sum(length(metrics) + length(model) + length(settings)) FROM versions"
        ).fetchone()
    database.close()
    return (path.stat().st_size - metrics) / 1e6


def run():
    for kind, (rows, options) in {
        kind: (rows, options) for kind, _, rows, options in replays()
    }.items():
        times, sizes = {}, {}
        with scratch() as folder:
            for number in range(1, UPDATES + 1):
                with (folder / "t.jsonl").open("ab") as file:
                    rows.sample(2000 if number == 1 else 20, seed=number).write_ndjson(file)
                is_timed = 15 <= number <= 25 or number > UPDATES - 11
                with mock.patch.object(
                    storing, "artifact_text", storing.artifact_text if is_timed else lambda _: ""
                ):
                    times[number] = timed(
                        lambda k=kind, o=options: chain(k, folder / "t.jsonl", folder / "s.db", **o)
                    )[0]
                if number in (UPDATES * 3 // 4, UPDATES):
                    sizes[number] = megabytes(folder / "s.db")
        early, late = (
            np.median([times[n] for n in range(end - 10, end + 1)]) for end in (25, UPDATES)
        )
        yield Row(
            f"`{kind}`, run {UPDATES:,}",
            seconds(late),
            f"run 20: {seconds(early)}",
            f"{late / early:.2f}x",
            "1.2x",
            late <= 1.2 * early,
        )
        before, after = sizes.values()
        met = after < 200 and after <= 1.1 * before
        yield Row(
            f"`{kind}`, store",
            f"{after:.0f} MB",
            f"at run {min(sizes):,}: {before:.0f} MB",
            f"{after / before:.2f}x",
            "level, under 200 MB",
            met,
        )
