"""Kills, races and a full disk. With HEADRACE_TEST_ALL=1, HEADRACE_KILLS=200 makes it the full test."""

import os
import resource
import signal
import sqlite3
from pathlib import Path

import numpy as np
import pytest

from headrace.core.errors import StoreError
from headrace.engine.steps import Steps
from headrace.models import load
from headrace.models.kinds import KINDS
from headrace.storage import Store
from headrace.storage.workspace import locate_store
from support import in_ci_only, rows_for, write
from support.faults import start_run

KILLS = int(os.environ.get("HEADRACE_KILLS", "10"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("either_store")
@in_ci_only
def test_a_killed_run_loses_and_repeats_nothing(learn, kind):
    number = list(KINDS).index(kind)
    random, probe = np.random.default_rng(number), rows_for(kind, 50, 999)[0]
    moments = [*np.roll(Steps._fields, number).tolist(), *[None] * 5]
    killed = runs = 0
    while killed < KILLS // len(KINDS):
        rows, options = rows_for(kind, 300, runs)
        # Several slices a run, so that kills fall around checkpoints too.
        options |= {"checkpoint_mb": 0.008, "patience": 1}
        write("t.csv", rows, append=True)
        moment = moments[runs * 3 % len(moments)] or random.uniform(0.02, 0.6)
        victim = start_run(kind, options | {"source": "t.csv", "name": "model"}, moment)
        victim.join()
        assert victim.exitcode in (0, -signal.SIGKILL)
        killed, runs = killed + (victim.exitcode != 0), runs + 1
        result = learn(kind, "t.csv", **options)
        learn(kind, "t.csv", store="unbroken.db", **options)
        assert (result["version"], result["rows_total"]) == (runs, 300 * runs)
        assert load("model").predict(probe).equals(load("model", "unbroken.db").predict(probe))
    assert list(Store().workspace.folder("scratch").iterdir()) == []


@pytest.mark.usefixtures("either_store")
def test_eight_runs_race_on_a_new_store_and_all_end_well():
    write("t.csv", rows_for("edits", 2000)[0])
    # Each in a folder of its own, so that only the store keeps them apart.
    store = os.environ.get("HEADRACE_STORE") or locate_store(None)
    values = {"source": os.path.abspath("t.csv"), "name": "model", "store": store}
    racers = [start_run("edits", values, folder=write(f"{n}/note", "").parent) for n in range(8)]
    assert [racer.join() or racer.exitcode for racer in racers] == [0] * 8
    assert [version["rows_total"] for version in Store().history("model")] == [2000]


@pytest.mark.usefixtures("either_store")
def test_reading_does_not_wait_for_a_run_or_its_commit(learn):
    learn("edits", write("t.csv", rows := rows_for("edits", 500)[0]))
    store = Store()
    with store.workspace.turn("model"), store.database.transaction(write=True) as connection:
        connection.exec_driver_sql("DELETE FROM states")
        assert len(load("model").predict(rows)) == 500


@pytest.mark.parametrize("room", [20_000, 150_000])
def test_a_full_disk_is_a_clear_error_and_destroys_nothing(learn, room):
    rows, options = rows_for("classify", 6000)
    learn("classify", write("t.csv", rows[:5900]), **options)
    write("t.csv", rows)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(StoreError, match="Nothing was changed"):
            learn("classify", "t.csv", **options)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert learn("classify", "t.csv", **options)["rows_total"] == 6000


def test_a_damaged_store_is_a_clear_error_and_is_left_as_it_is(learn):
    learn("edits", write("t.csv", rows_for("edits", 500)[0]))
    path = Path(".headrace/headrace.db")
    with sqlite3.connect(path) as database:
        database.execute("UPDATE states SET data = substr(data, 1, 5000)")
    database.close()
    with pytest.raises(StoreError, match="damaged"):
        load("model")
    path.write_bytes(damaged := b"not a database" + path.read_bytes()[14:])
    with pytest.raises(StoreError, match="restore a backup"):
        learn("edits", "t.csv")
    assert path.read_bytes() == damaged
