import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from headrace.cli.demo_data import generated_edits
from headrace.core.errors import ConflictError, InputError, StoreError
from headrace.engine.run import Run
from headrace.engine.steps import Steps
from headrace.models import load
from headrace.models.edits.model import EditsModel
from headrace.models.kinds import KINDS
from headrace.storage import Store, state_format, tables, writing
from headrace.tasks import promote
from support import write

EDITS = generated_edits(2000)


@pytest.mark.usefixtures("either_store")
def test_the_migrations_make_the_schema_that_the_code_uses():
    with Store().database.transaction() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": "headrace_revision"}
        )
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == tables.REVISION


def test_state_is_arrays_and_json_only():
    state = {"a": [np.arange(3, dtype=np.uint8), {"b": None}], "c": "é"}
    back = state_format.unpack_state(state_format.pack_state(state))
    assert back["a"][0].dtype == np.uint8 and (back["a"][1], back["c"]) == ({"b": None}, "é")
    for unsafe in (object(), np.array([object()])):
        with pytest.raises((TypeError, ValueError)):
            state_format.pack_state({"a": unsafe})


def test_a_store_or_state_from_a_newer_release_is_refused(learn, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(state_format, "FORMAT", 99)
        learn("edits", write("e.csv", EDITS))
    with pytest.raises(StoreError, match="Upgrade Headrace"):
        load("model")
    with sqlite3.connect(".headrace/headrace.db") as database:
        database.execute("UPDATE versions SET settings = json_set(settings, '$.turbo', 1)")
    for use in (lambda: load("model"), lambda: learn("edits", "e.csv")):
        with pytest.raises(StoreError, match='"turbo", from a newer release'):
            use()
    with sqlite3.connect(".headrace/headrace.db") as database:
        database.execute("UPDATE headrace_revision SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer release"):
        Store()


def test_another_programs_database_is_left_alone():
    sqlite3.connect("shop.db").execute("CREATE TABLE orders (id)").connection.close()
    before = Path("shop.db").read_bytes()
    with pytest.raises(InputError, match="another program"):
        Store("shop.db")
    assert Path("shop.db").read_bytes() == before


def test_stored_files_are_private(learn):
    learn("edits", write("e.csv", EDITS))
    assert [path.stat().st_mode & 0o077 for path in Path(".headrace").iterdir()] == [0, 0]
    assert list(Path(".headrace/headrace.db.d/scratch").iterdir()) == []


@pytest.mark.usefixtures("either_store")
def test_a_commit_that_fails_midway_leaves_nothing(learn, monkeypatch):
    learn("edits", write("e.csv", EDITS[:1000]))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(writing, "prune", lambda *_: 1 / 0)
        learn("edits", write("e.csv", EDITS))
    result = learn("edits", "e.csv")
    assert (result["version"], result["rows_learned"], result["rows_total"]) == (2, 1000, 2000)


@pytest.mark.usefixtures("either_store")
def test_of_two_runs_that_ignore_the_lock_only_one_commits(learn, tmp_path):
    learn("edits", write("e.csv", EDITS[:1000]))
    settings, steps = (
        KINDS["edits"].settings(source=str(write("e.csv", EDITS)), name="model"),
        Steps(),
    )
    late = Run(settings, tmp_path, Store())
    candidate = steps.train(late, steps.preprocess(late, steps.download(late), 0, None), None)
    learn("edits", "e.csv")
    with pytest.raises(ConflictError):
        steps.store(late, steps.evaluate(late, candidate))
    assert [version["rows_total"] for version in Store().history("model")] == [1000, 2000]


@pytest.mark.usefixtures("either_store")
def test_runs_at_once_take_turns(learn):
    write("e.csv", EDITS)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: learn("edits", "e.csv"), range(4)))
    assert sorted(result["rows_learned"] for result in results) == [0, 0, 0, 2000]


@pytest.fixture
def slices(monkeypatch):
    """The sizes of the slices learned. The fourth fails."""
    sizes, real = [], EditsModel.learn

    def learn(self, blocks, *others):
        sizes.append(blocks.rows)
        assert len(sizes) != 4, "planted"
        return real(self, blocks, *others)

    monkeypatch.setattr(EditsModel, "learn", learn)
    return sizes


@pytest.mark.usefixtures("either_store")
def test_a_crash_in_a_backfill_costs_one_slice_and_makes_one_version(learn, slices):
    write("e.csv", EDITS)
    with pytest.raises(AssertionError, match="planted"):
        learn("edits", "e.csv", checkpoint_mb=0.02)
    assert Store().names() == []
    resumed = learn("edits", "e.csv", checkpoint_mb=0.02)
    assert sum(slices) - slices[3] == 2000
    unbroken = learn("edits", "e.csv", "unbroken")
    assert (resumed["version"], resumed["rows_learned"]) == (1, 2000)
    assert resumed["metrics"]["log_loss"] == pytest.approx(unbroken["metrics"]["log_loss"])
    assert load("model").predict(EDITS).equals(load("unbroken").predict(EDITS))


@pytest.mark.usefixtures("either_store")
def test_a_checkpoint_is_dropped_if_its_rows_were_rewritten(learn, slices):
    with pytest.raises(AssertionError, match="planted"):
        learn("edits", write("e.csv", EDITS), checkpoint_mb=0.02)
    assert learn("edits", write("e.csv", EDITS.reverse()))["rows_total"] == 2000


@pytest.mark.usefixtures("either_store")
def test_changed_settings_are_refused_and_refit_keeps_old_versions(learn):
    learn("edits", write("e.csv", EDITS))
    before = load("model").predict(EDITS)
    with pytest.raises(InputError, match=r"--recipe default.*--refit.*--name"):
        learn("edits", "e.csv", recipe="classic")
    with pytest.raises(InputError, match="kind edits"):
        learn("classify", "e.csv", label="bot")
    result = learn("edits", "e.csv", recipe="classic", refit=True)
    assert (result["version"], result["parent"], result["rows_total"]) == (2, None, 2000)
    assert load("model", version=1).predict(EDITS).equals(before)
    assert not load("model").predict(EDITS).equals(before)


def test_two_sources_do_not_share_a_default_name_by_accident(learn):
    assert learn("edits", write("a/e.csv", EDITS[:500]), None)["name"] == "edits-e"
    with pytest.raises(InputError, match="--name edits-e"):
        learn("edits", write("b/e.csv", EDITS[500:]), None)
    assert learn("edits", "b/e.csv", "edits-e")["rows_total"] == 2000
    learn("edits", write("a/in/e.csv", EDITS[:500]).parent, None)
    with pytest.raises(InputError, match="--name edits-in"):
        learn("edits", write("b/in/e.csv", EDITS[500:]).parent, None)


def test_a_default_name_follows_its_rows_and_no_others(learn):
    learn("edits", write("x/data.csv", EDITS[:500]), None)
    Path("x/data.csv").unlink()
    with pytest.raises(InputError, match="--name edits-data"):
        learn("edits", write("y/data.csv", EDITS[500:]), None)
    assert learn("edits", write("z/data.csv", EDITS[:600].reverse()), None)["rows_total"] == 600
    assert learn("edits", write("z/data.csv", EDITS[600:700]), None)["rows_total"] == 700


def test_steps_out_of_order_store_nothing(tmp_path):
    values = {"source": str(write("e.csv", EDITS)), "name": "model", "checkpoint_mb": 0.05}
    run, steps = Run(KINDS["edits"].settings(**values), tmp_path, Store()), Steps()
    new_rows = steps.download(run)
    first = steps.train(run, steps.preprocess(run, new_rows, 0, None), None)
    for mistake in (
        lambda: steps.evaluate(run, first),
        lambda: steps.preprocess(run, new_rows, 2, first),
        lambda: steps.train(run, steps.preprocess(run, new_rows, 1, first), None),
    ):
        with pytest.raises(InputError, match="left out or repeated"):
            mistake()
    assert Store().names() == []


def test_a_resumed_batch_that_is_held_and_promoted_is_learned_whole(learn, slices):
    rows = generated_edits(4000)
    learn("edits", write("e.csv", rows[:2000]))
    write("e.csv", rows[2000:].with_columns(~pl.col("bot", "minor")), append=True)
    with pytest.raises(AssertionError, match="planted"):
        learn("edits", "e.csv", checkpoint_mb=0.02)
    result = learn("edits", "e.csv", checkpoint_mb=0.02)
    assert result["held"] and "Resumed" in result["notes"][0]
    learn("edits", write("e.csv", generated_edits(4100)[4000:], append=True))
    del slices[4:]
    assert promote(Store(), "model", 2)["rows_total"] == 4100 and slices[4:] == [2000]
