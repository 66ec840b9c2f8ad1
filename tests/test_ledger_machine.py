"""Random things that happen to exports and tables, against a plain dictionary of rows.

HEADRACE_SEQUENCES=10000 makes it the full test.
"""

import os
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    precondition,
    rule,
    run_state_machine_as_test,
)

from headrace.engine.steps import Steps
from headrace.models import load
from headrace.models.kinds import KINDS
from headrace.storage import Store
from headrace.tasks import rollback
from support import write

SEQUENCES = int(os.environ.get("HEADRACE_SEQUENCES", "12"))
STEPS = int(os.environ.get("HEADRACE_STEPS", "6"))
NUMBERS = st.integers(0, 999)
CHANGES = st.lists(st.tuples(st.integers(0, 99), NUMBERS), min_size=1, max_size=3)


class KilledError(Exception):
    pass


def die(*_):
    raise KilledError


class Source:
    """`rows` is what it says now of each id. With no key, no row is ever edited."""

    def __init__(self, has_key):
        self.has_key, self.next_id, self.random = has_key, 0, np.random.default_rng(0)

    def fresh(self, count):
        self.next_id += count
        return {key: self.values() for key in range(self.next_id - count, self.next_id)}

    def values(self):
        return tuple(self.random.integers(10**6, size=2) / 100)


class Folder(Source):
    """A log that is rotated, beside exports in several formats. They agree on every row."""

    def __init__(self, has_key):
        super().__init__(has_key)
        self.files, self.rotations = {"t.csv": self.fresh(5)}, 0
        self.options = {"source": "in", "id": ["id"] * has_key}
        self.save("t.csv")

    @property
    def rows(self):
        return {key: row for rows in self.files.values() for key, row in rows.items()}

    def save(self, name, **dialect):
        rows = [(key, *row) for key, row in self.files[name].items()]
        frame = pl.DataFrame(rows, {"id": int, "x": float, "y": float}, orient="row")
        if name.endswith(".parquet"):
            frame.write_parquet(f"in/{name}")
        else:
            is_json = name.endswith(".jsonl")
            write(f"in/{name}", frame.write_ndjson() if is_json else frame.write_csv(**dialect))

    def changes(self):
        always = [self.append, self.append, self.delete, self.sort, self.rotate, self.merge]
        return [*always, self.resave, self.overwrite, self.touch] + [self.edit] * 3 * self.has_key

    def pick(self, number):
        return sorted(self.files)[number % len(self.files)]

    def append(self, number):
        self.files["t.csv"] |= self.fresh(1 + number % 4)
        self.save("t.csv")

    def overwrite(self, number):
        self.files["t.csv"] = self.fresh(1 + number % 4)
        self.save("t.csv")

    def delete(self, number):
        rows = self.files[name := self.pick(number)]
        if len(rows) > 1:
            del rows[list(rows)[number % len(rows)]]
            self.save(name)

    def edit(self, number):
        key, values = list(self.rows)[number % len(self.rows)], self.values()
        for name, rows in self.files.items():
            if key in rows:
                rows[key] = values
                self.save(name)

    def sort(self, number):
        rows = list(self.files[name := self.pick(number)].items())
        self.files[name] = dict(rows[at] for at in self.random.permutation(len(rows)))
        self.save(name)

    def resave(self, number):
        self.save(self.pick(number), separator=";,\t"[number % 3], line_terminator="\r\n")

    def touch(self, number):
        Path("in", self.pick(number)).touch()

    def rotate(self, number):
        self.rotations += 1
        for age in reversed(range(self.rotations)):
            if (old := f"t.csv.{age}" if age else "t.csv") in self.files:
                self.files[new := f"t.csv.{age + 1}"] = self.files.pop(old)
                os.rename(f"in/{old}", f"in/{new}")
        self.overwrite(number)

    def merge(self, number):
        name = f"merged-{self.next_id}-{number}.{('csv', 'parquet', 'jsonl')[number % 3]}"
        rows = self.rows
        for old in set(self.files) - {"t.csv"} if number % 2 else ():
            del self.files[old]
            os.remove(f"in/{old}")
        self.files[name] = dict(sorted(rows.items(), key=lambda pair: pair[1]))
        self.save(name)


class Table(Source):
    def __init__(self, has_key):
        super().__init__(has_key)
        self.rows, self.file = self.fresh(5), "shop.db"
        self.options = {"source": "sqlite:///shop.db", "query": "SELECT * FROM t"}
        self.options |= {"id": ["id"] * has_key}
        self.save()

    def save(self):
        with sqlite3.connect(self.file) as database:
            database.executescript("DROP TABLE IF EXISTS t; CREATE TABLE t (id, x, y)")
            rows = [(key, *row) for key, row in self.rows.items()]
            database.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        database.close()

    def changes(self):
        always = [self.append, self.append, self.delete, self.sort, self.move]
        return always + [self.edit] * 3 * self.has_key

    def append(self, number):
        self.rows |= self.fresh(1 + number % 4)
        self.save()

    def delete(self, number):
        if len(self.rows) > 3:
            del self.rows[list(self.rows)[number % len(self.rows)]]
            self.save()

    def edit(self, number):
        self.rows[list(self.rows)[number % len(self.rows)]] = self.values()
        self.save()

    def sort(self, number):
        self.rows = dict(reversed(self.rows.items()))
        self.save()

    def move(self, number):
        self.file = shutil.move(self.file, f"shop-{self.next_id}-{number}.db")
        self.options["source"] = f"sqlite:///{self.file}"
        self.options |= {"query": None, "table": "t"} if number % 2 else {}


class Machine(RuleBasedStateMachine):
    def __init__(self, source_class, has_key, home):
        super().__init__()
        (home / "sequence").mkdir()
        os.chdir(home / "sequence")
        shutil.copy(home / "empty.db", "store.db")
        self.source = source_class(has_key)
        # The rows that the live model must have, and those that were skipped; also by version.
        self.model, self.skipped, self.versions = {}, set(), {}
        self.learn([], False)

    def teardown(self):
        shutil.rmtree(Path.cwd())

    def run(self, steps, **options):
        values = self.source.options | {"name": "m", "store": "store.db", "patience": 1} | options
        return steps.run(KINDS["pca"].settings.parse(values | {"number": ["x", "y"]}))

    def change(self, changes):
        for which, number in changes:
            known = self.source.changes()
            known[which % len(known)](number)

    @rule(changes=CHANGES, mirror=st.sampled_from([False, False, False, True]))
    def learn(self, changes, mirror):
        self.change(changes)
        rows, before = self.source.rows, self.model
        wanted = {key: row for key, row in rows.items() if (key, row) not in self.skipped}
        if mirror and (self.skipped or len(wanted) < 2):
            mirror = False
        result = self.run(Steps(), mirror=mirror)
        self.model = wanted if mirror else before | wanted
        self.skipped = {(key, row) for key, row in self.skipped if key not in wanted}
        changed = sum(before[key] != row for key, row in wanted.items() if key in before)
        counts = len(wanted.keys() - before.keys()), changed, len(before.keys() - self.model.keys())
        assert (result["rows_learned"], result["rows_changed"], result["rows_removed"]) == counts
        if any(counts):
            self.versions[result["version"]] = self.model, self.skipped
        self.check()

    @rule(changes=CHANGES, step=st.sampled_from(["train", "evaluate", "store"]))
    def kill(self, changes, step):
        self.change(changes)
        with pytest.raises(KilledError):
            self.run(Steps()._replace(**{step: die}), checkpoint_mb=1e-4)

    @precondition(lambda self: len(self.versions) > 1)
    @rule(number=NUMBERS, skip=st.booleans())
    def roll_back(self, number, skip):
        store = Store("store.db")
        # Skipping goes by the newest version's rows, which the dictionary knows only if it is live.
        skip = skip and store.find("m").live_version == max(self.versions)
        version = sorted(self.versions)[number % len(self.versions)]
        rollback(store, "m", version, skip)
        later = set(self.model.items()) | self.skipped if skip else set()
        self.model, skipped = self.versions[version]
        self.skipped = skipped | (later - set(self.model.items()))
        self.check()

    def check(self):
        """Exact PCA's mean shows a row that is lost, doubled or out of date."""
        loaded, rows = load("m", "store.db"), np.array(list(self.model.values()))
        arrays = loaded.arrays()
        assert loaded.info["rows_total"] == len(rows)
        assert arrays["mean"] == pytest.approx(rows.mean(axis=0), rel=1e-9)


@pytest.mark.parametrize("has_key", [False, True], ids=["no key", "key"])
@pytest.mark.parametrize("source_class", [Folder, Table])
@pytest.mark.usefixtures("learn")
def test_no_row_is_lost_or_doubled(source_class, has_key, tmp_path):
    Store("empty.db")

    @seed(int(os.environ.get("HEADRACE_SEED", "0")))
    def machine():
        return Machine(source_class, has_key, tmp_path)

    limits = settings(
        max_examples=SEQUENCES // 4,
        stateful_step_count=STEPS,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=limits)
