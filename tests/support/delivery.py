"""Predict pipelines without Prefect, and their outputs as a reader finds them."""

import os
import threading
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from headrace.engine.scoring.steps import ScoringSteps
from headrace.models.predict_settings import PredictSettings

from . import faults


def deliver(source, output, **options):
    values = {"source": source, "output": output, "model": "model", "name": "scores", **options}
    return ScoringSteps().run(PredictSettings.parse(values))


def sql(url, *statements):
    """The last statement's rows."""
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            result = connection.execute(sa.text(statement))
        return [dict(row) for row in result.mappings()] if result.returns_rows else None


def read(output, table="scores", **types):
    if "://" in output:
        rows = pl.DataFrame(sql(output, f"select * from {table}"), infer_schema_length=None)
    elif output.endswith(".csv"):
        rows = pl.read_csv(output, schema_overrides=types, infer_schema_length=None)
        rows = rows.rename(lambda name: name.replace('""', '"'))  # Polars leaves them doubled
    elif output.endswith(".jsonl"):
        rows = pl.read_ndjson(output, infer_schema_length=None)
    else:
        rows = pl.read_parquet(Path(output).read_bytes())
    return rows.sort(rows.columns[:1]) if rows.width else rows


def _deliver_and_die(folder, environment, source, output, options, moment):
    from headrace.engine.scoring import delivering, run

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    announce, change = run.ScoringRun.announce_write, delivering._change

    def timed(*given):
        (timer := threading.Timer(moment, faults._die)).daemon = True
        timer.start()
        return change(*given)

    def halfway(*given):
        whole = change(*given)
        object.__setattr__(whole, "blocks", _dying(whole.blocks))
        return whole

    if moment == "announced":
        run.ScoringRun.announce_write = lambda *given: (announce(*given), faults._die())
    elif moment == "written":
        delivering.log_delivery = lambda *_: faults._die()
    else:
        delivering._change = halfway if moment == "writing" else timed
    deliver(source, output, **options)


def _dying(blocks):
    yield next(iter(blocks))
    faults._die()


def killed_delivery(source, output, moment, **options):
    """It dies at the named moment, or that many seconds into the write. Returns whether it did."""
    given = os.getcwd(), dict(os.environ), source, output, options, moment
    (process := faults.PROCESSES.Process(target=_deliver_and_die, args=given)).start()
    process.join()
    assert process.exitcode in (0, -9)
    return bool(process.exitcode)
