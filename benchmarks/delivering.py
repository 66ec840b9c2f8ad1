"""Delivering scores.

Rows drawn from `telco-churn`, from a CSV file into a table. Headrace's time is the three steps of a
predict pipeline, with its ledger, its log and a unique index. The peer reads with pandas, scores with a
scikit-learn pipeline, and writes the same columns with `DataFrame.to_sql` and no index. Each runs in a
process of its own, timed after its imports; Headrace has first delivered 100 rows, to load its kernels.
PostgreSQL is on the same machine, with `fsync` off.
"""

import os
from contextlib import chdir

from .common import ROOT, Row, chain, peak_memory, save_still, scratch, speed_row, support
from .tables import churn_table

ROWS = int(os.environ.get("HEADRACE_BENCHMARK_ROWS", 1_000_000))
_START = f"import sys; sys.path.append({str(ROOT)!r}); from time import perf_counter as now;"


def ours(source, url, name):
    """Seconds and peak gigabytes."""
    printed, peak = peak_memory(
        f"{_START} from headrace.engine.scoring.steps import *;"
        f"run = lambda source, name: ScoringSteps().run(PredictSettings.parse(dict(source=source, "
        f"name='into-' + name, model='model', store='s.db', output={url!r})));"
        f"run('few.csv', '{name}-few'); start = now(); run({source!r}, {name!r}); print(now() - start)"
    )
    return float(printed), peak


def peers(url):
    printed, peak = peak_memory(
        f"{_START} from benchmarks.churn_peer import *; import sqlalchemy; model = fitted('train.csv');"
        f"start = now(); score_into(model, 'all.csv', {url!r}); print(now() - start)"
    )
    return float(printed), peak


def learn(rows):
    save_still(rows, "train.csv")
    chain("classify", "train.csv", "s.db", label="Churn", id="customerID")


def run():
    with scratch() as folder, chdir(folder), support("servers").postgresql() as new_database:
        table, rows = churn_table(), churn_table(ROWS).drop("Churn")
        for name, count in (("few", 100), ("some", ROWS // 4), ("all", ROWS)):
            save_still(rows.head(count), f"{name}.csv")
        learn(table[:-100])
        urls, peer_times = {"PostgreSQL": new_database(), "SQLite": "sqlite:///out.db"}, {}
        for name, url in urls.items():
            low = ours("some.csv", url, f"some-{name}")[1]
            (spent, high), (peer_times[name], peer_peak) = ours("all.csv", url, name), peers(url)
            yield speed_row(f"{ROWS:,} scores into {name}", spent, "`to_sql`", peer_times[name], 3)
            yield Row(
                f"Peak memory, {name}",
                f"{high:.2f} GB; {ROWS // 4:,} rows: {low:.2f} GB",
                f"`to_sql`: {peer_peak:.2f} GB",
                f"{high / low:.2f}x",
                "1.3x",
                high < 1.3 * low,
            )
        learn(table)
        for name, url in urls.items():
            spent = ours("all.csv", url, name)[0]
            yield speed_row(
                f"All again for a new version, {name}", spent, "`to_sql`", peer_times[name]
            )
