"""A store of format 1 gets a ledger from what its positions prove, whatever its source."""

import shutil
import sqlite3
import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from headrace.core.errors import InputError
from headrace.models import load
from headrace.storage import Store
from headrace.storage.database import pack_json, unpack_json
from headrace.tasks import promote, rollback
from support import ROOT, rows_for, write
from support.old_cases import CASES, ROWS, grow, serving_files


@pytest.fixture(autouse=True)
def old_store(monkeypatch):
    with tarfile.open(ROOT / "tests/stores/cases-format-1.tar.xz") as archive:
        archive.extractall()
    monkeypatch.setenv("HEADRACE_STORE", "store.db")
    # The files are known by where they were, which is now here.
    with sqlite3.connect("store.db") as database:
        for table in ("models", "states"):
            for row, packed in database.execute(f"SELECT rowid, position FROM {table}").fetchall():
                position = unpack_json(packed)
                files = position.get("files", {}).items()
                here = {
                    (
                        str(Path(*Path(label).parts[3:]).absolute()) if label[0] == "/" else label
                    ): entry
                    for label, entry in files
                }
                moved = pack_json(position | {"files": here})
                database.execute(f"UPDATE {table} SET position = ? WHERE rowid = ?", [moved, row])
    database.close()
    with serving_files():
        yield


@pytest.fixture
def run(learn):
    """Runs a case as it was run before, after adding a batch if one is named."""

    def run(case, batch=None, **options):
        stored = Store().version(case)["settings"]
        given = {
            key: stored[key]
            for key in ("id", "label", "components", "scale", "k", "topics")
            if key in stored
        }
        kind, settings = (
            grow(case, batch)
            if batch
            else (case.partition("-")[2], given | {"source": f"{case}.csv"})
        )
        return learn(kind, **settings | {"name": case} | options)

    return run


def reverse(case):
    header, *lines = Path(f"{case}.csv").read_text().splitlines(keepends=True)
    write(f"{case}.csv", header + "".join(reversed(lines)))


@pytest.mark.parametrize("case", CASES)
def test_it_predicts_the_same_and_learns_nothing_twice(run, case):
    predicted = load(case).predict(rows_for(case.partition("-")[2], 5, 9)[0])
    expected = pl.read_csv(f"{case}.predicted", schema_overrides=predicted.schema)
    assert_frame_equal(predicted, expected, rel_tol=1e-4)
    total = load(case).info["rows_total"] + ROWS
    result = run(case, 3)
    assert (result["rows_learned"], result["rows_changed"]) == (ROWS, 0)
    assert (result["live_version"], result["rows_total"]) == (4, total)
    assert not any("no longer" in note for note in result["notes"])
    if Path(f"{case}.csv").exists() and not case.startswith("url"):
        reverse(case)
        assert run(case)["version"] == 4
    if case.startswith("held"):
        assert promote(Store(), case, 2)["rows_total"] == total + ROWS
        reverse(case)
        assert run(case)["version"] == 5


@pytest.mark.parametrize("case", ["held-classify", "held-pca", "held-topics"])
def test_a_held_batch_is_promoted_before_any_run_and_with_no_source(run, case):
    Path(f"{case}.csv").rename("away")
    assert promote(Store(), case, 2)["rows_total"] == 5 * ROWS
    Path("away").rename(f"{case}.csv")
    assert run(case)["notes"] == []
    reverse(case)
    assert run(case)["version"] == 4


def test_a_file_that_is_no_longer_the_source_still_proves_its_rows(run):
    rows = pl.read_csv("skipped-pca.csv")
    result = run("skipped-pca", source=write("other.csv", rows.reverse()))
    assert (result["version"], result["rows_repeated"]) == (3, 5 * ROWS)


def test_corrections_reach_rows_that_were_learned_before(run):
    rows = pl.read_csv("id-pca.csv")
    assert run("id-pca")["version"] == 3
    write("id-pca.csv", rows := rows.with_columns(pl.col("visits") + (pl.col("id") < 40)))
    assert run("id-pca")["rows_changed"] == 39
    arrays = load("id-pca").arrays()
    assert arrays["mean"][list(arrays["columns"]).index("visits")] == pytest.approx(
        rows["visits"].mean()
    )


def test_rows_that_are_gone_are_said_to_be_unknown_and_their_ids_still_count(run):
    rows = pl.read_csv("id-pca.csv")
    write("id-pca.csv", rows[500:])
    assert "no longer has 500 of the 750" in run("id-pca")["notes"][0]
    write("id-pca.csv", rows)
    assert run("id-pca")["version"] == 3
    shutil.rmtree("folder-pca")
    Path("folder-pca").mkdir()
    result = run("folder-pca", 3)
    assert result["rows_total"] == 6 * ROWS and "no longer has 750" in result["notes"][0]
    result = run("folder-pca", 4, mirror=True)
    assert (result["rows_removed"], result["rows_total"]) == (5 * ROWS, 2 * ROWS)


def test_a_file_that_was_rewritten_since_stops_the_run(run):
    reverse("held-pca")
    with pytest.raises(InputError, match="rewritten after an earlier release"):
        run("held-pca")


def test_rows_of_a_table_that_were_never_learned_are_learned_now(run):
    with sqlite3.connect("table-pca.db") as database:
        database.execute(
            "INSERT INTO t SELECT -id, spend + 1, visits, city, member, note, plan FROM t LIMIT 7"
        )
    database.close()
    assert run("table-pca", 3)["rows_total"] == 6 * ROWS + 7


@pytest.mark.parametrize("skip", [False, True])
def test_rolling_back_into_format_1(run, skip):
    run("folder-pca", 3)
    rollback(Store(), "folder-pca", 2, skip)
    assert run("folder-pca", 4)["rows_total"] == (5 if skip else 7) * ROWS
