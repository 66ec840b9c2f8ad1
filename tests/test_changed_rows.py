"""With a key, a row counts once, in its latest form."""

import shutil
import sqlite3

import numpy as np
import polars as pl
import pytest
from sklearn.decomposition import PCA

from headrace.core.errors import InputError
from headrace.models import load
from headrace.storage import Store
from headrace.storage.lineage import with_statuses
from headrace.storage.upkeep import delete_model
from headrace.tasks import promote, rollback
from support import customers, write

TABLE = customers(600)
NUMBERS = TABLE.select("id", "spend", "visits")


def edited(rows, ids, by=7):
    return rows.with_columns(visits=pl.col("visits") + by * pl.col("id").is_in(ids))


def inverted(rows):
    return rows.with_columns(pl.col("plan").replace({"basic": "pro", "pro": "basic"}))


def counts(result):
    return tuple(result[f"rows_{what}"] for what in ("learned", "changed", "repeated", "total"))


def assert_is_pca_of(rows):
    ours, theirs = load("model").export()[-1], PCA().fit(rows["spend", "visits"])
    assert load("model").info["rows_total"] == len(rows)
    assert ours.explained_variance_ == pytest.approx(theirs.explained_variance_, rel=1e-9)


@pytest.fixture
def pca(learn):
    return lambda source, **options: learn("pca", source, **{"id": "id", "components": 2} | options)


def test_the_newest_file_wins_and_an_old_one_never_undoes_it(pca):
    write("in/day-9.csv", NUMBERS[:400])
    write("in/day-10.csv", now := edited(NUMBERS[:500], range(50)))
    assert counts(pca("in")) == (500, 0, 400, 500)
    shutil.copy("in/day-9.csv", "in/z-copy.csv")
    NUMBERS[:400].reverse().write_parquet("in/z-saved.parquet")
    write("in/day-9.csv", NUMBERS[:400].write_csv(line_terminator="\r\n"))
    assert pca("in")["version"] == 1
    write("in/day-9.csv", edited(NUMBERS[:400], [300]))
    assert counts(pca("in")) == (0, 1, 399, 500)
    assert_is_pca_of(edited(now, [300]))
    write("in/day-11.csv", NUMBERS)
    assert counts(pca("in")) == (100, 50, 450, 600)
    assert_is_pca_of(NUMBERS)


def test_a_file_that_is_put_back_takes_its_values_back(pca):
    for rows, changed in ((NUMBERS, 0), (edited(NUMBERS, [5]), 1), (NUMBERS, 1)):
        assert pca(write("t.csv", rows))["rows_changed"] == changed
    assert pca(write("t.csv", edited(NUMBERS[4:5], [5]), append=True))["rows_changed"] == 1
    assert_is_pca_of(edited(NUMBERS, [5]))


def test_a_change_to_a_column_that_is_not_used_makes_no_version(classify):
    for day in ("2026-01-01", "2026-01-02"):
        result = classify(write("t.csv", TABLE.with_columns(exported=pl.lit(day))), id="id")
    assert (result["version"], *counts(result)) == (1, 0, 0, 600, 600)


def test_a_compound_id_and_ids_as_a_spreadsheet_saves_them(pca):
    rows = NUMBERS.with_columns(
        shop=pl.col("id") % 3, id=(pl.col("id") // 3).cast(str).str.zfill(5)
    )
    assert pca(write("t.csv", rows), id=["shop", "id"])["rows_total"] == 600
    resaved = rows.with_columns(pl.col("id").cast(int))
    assert pca(write("t.csv", resaved), id=["id", "shop"])["rows_repeated"] == 600


def test_dates_in_an_id_that_are_written_another_way_stop_the_run(pca):
    rows = NUMBERS.with_columns(id=pl.date(2020, 1, 1) + pl.duration(days="id"))
    pca(write("t.csv", rows))
    assert pca(write("t.csv", rows.write_csv(date_format="%Y/%m/%d")))["rows_repeated"] == 600
    with pytest.raises(InputError, match=r'has "\d\d.01.2020", where earlier rows had'):
        pca(write("t.csv", rows.write_csv(date_format="%d.%m.%Y")))


def test_ids_that_differ_only_in_spelling_stay_apart(pca):
    rows = NUMBERS[:30].with_columns(id=pl.format("1.{}", "id"))
    assert pca(write("t.csv", rows))["rows_total"] == 30


def test_two_values_for_one_id_need_a_cursor(pca):
    rows = pl.concat([edited(NUMBERS[:5], [3]), NUMBERS[2:]]).with_columns(
        at=pl.when(pl.int_range(pl.len()) < 5)
        .then(pl.lit("2026-02-01T09:00"))
        .otherwise(pl.lit("2026-01-31"))
    )
    with pytest.raises(InputError, match=r'id "3" on lines 4 and 7.*--cursor'):
        pca(write("t.csv", rows))
    pca("t.csv", cursor="at")
    assert_is_pca_of(edited(NUMBERS, [3]))


def test_an_emptied_label_takes_its_row_out(classify):
    classify(write("t.csv", TABLE), id="id")
    result = classify(
        write("t.csv", TABLE.with_columns(plan=pl.when(pl.col("id") > 9).then("plan"))), id="id"
    )
    assert (result["rows_removed"], result["rows_unlabelled"], result["rows_total"]) == (9, 9, 591)
    assert classify(write("t.csv", TABLE), id="id")["rows_learned"] == 9


@pytest.mark.parametrize("keys", [{}, {"id": "id"}])
def test_a_held_batch_that_is_corrected_in_place_is_learned_as_it_is_now(classify, keys):
    classify(write("t.csv", TABLE[:300]), **keys)
    assert classify(write("t.csv", inverted(TABLE[300:]), append=True), **keys)["held"]
    again = pl.concat([inverted(TABLE[300:]), TABLE[:300]])
    assert classify(write("t.csv", again), **keys)["rows_learned"] == 0
    result = classify(write("t.csv", TABLE), **keys)
    assert (result["live_version"], result["rows_total"]) == (3, 600)
    assert [each["batch"] for each in with_statuses(Store(), "model")] == [
        "learned",
        "mended",
        "learned",
    ]


@pytest.mark.parametrize("keys", [{}, {"id": "id"}])
def test_a_batch_of_two_files_is_let_in_once_the_bad_one_is_mended(classify, keys):
    classify(write("in/1.csv", TABLE[:300]).parent, **keys)
    write("in/2.csv", TABLE[300:330])
    write("in/3.csv", inverted(TABLE[330:]))
    assert classify("in", **keys)["held"]
    write("in/3.csv", TABLE[330:])
    assert classify("in", **keys)["rows_total"] == 600


def test_a_held_batch_goes_on_waiting_while_a_window_rolls_past_it(classify):
    rows = customers(1000)
    rows = pl.concat([rows[:400], inverted(rows[400:600]), rows[600:]])
    for stop, total in ((400, 400), (600, 400), (750, 550), (900, 700), (1000, 800)):
        classify(write("t.csv", rows[stop - 400 : stop]))
        assert load("model").info["rows_total"] == total
    assert promote(Store(), "model", 2)["rows_total"] == 1000


@pytest.mark.parametrize("first_plainly", [False, True])
def test_skipped_rows_stay_out_until_they_are_corrected(pca, first_plainly):
    pca(write("t.csv", NUMBERS[:400]))
    pca(write("t.csv", wrong := edited(NUMBERS, range(390, 601))), patience=1)
    if first_plainly:
        rollback(Store(), "model", 1)
    rollback(Store(), "model", 1, skip=True)
    assert counts(pca(write("t.csv", wrong.reverse()[1:])))[:3] == (0, 0, 599)
    assert counts(pca(write("t.csv", NUMBERS))) == (200, 0, 400, 600)
    assert_is_pca_of(NUMBERS)


def test_a_rollback_learns_the_corrections_again(pca):
    pca(write("t.csv", NUMBERS))
    pca(write("t.csv", now := edited(NUMBERS, range(20))))
    rollback(Store(), "model", 1)
    assert_is_pca_of(NUMBERS)
    assert pca("t.csv")["rows_changed"] == 19
    assert_is_pca_of(now)


def test_past_the_cap_the_source_or_the_kept_old_forms_serve_and_else_it_is_said(pca):
    rows = customers(30_000).select(NUMBERS.columns)
    small = {"keep_rows_mb": 0.2}
    write("in/1.csv", rows[:29_000])
    write("in/2.csv", rows[29_000:])
    pca("in", **small)
    write("in/1.csv", (rows := edited(rows, range(100)))[:29_000])
    assert pca("in", **small)["notes"] == []
    assert_is_pca_of(rows)
    write("in/1.csv", rows[:100])
    write("in/2.csv", (rows := edited(rows, [29_990]))[29_000:])
    assert pca("in", **small)["notes"] == []
    assert_is_pca_of(rows)
    write("in/1.csv", edited(rows[:100], range(100)))
    result = pca("in", **small)
    assert result["rows_total"] == 30_000
    assert "old values of 99 rows" in result["notes"][0] and "--keep-rows-mb" in result["notes"][0]


def test_versions_share_kept_rows_and_deleting_the_model_removes_them(learn):
    def stored():
        with sqlite3.connect(".headrace/headrace.db") as database:
            query = "SELECT coalesce(sum(length(content)), 0) FROM segment_pages"
            return database.execute(query).fetchone()[0]

    rows = pl.DataFrame(np.random.default_rng(0).random((5200, 8)))
    learn("pca", write("t.csv", rows[:5000]))
    first = stored()
    for start in range(5000, 5200, 20):
        learn("pca", write("t.csv", rows[start : start + 20], append=True))
    assert 5000 * 8 * 6 < first < stored() < 1.3 * first
    learn("pca", "t.csv", refit=True, keep_mb=0)
    for start in range(3):
        learn("pca", write("t.csv", rows[start : start + 1] + 1, append=True), keep_mb=0)
    assert stored() < 1.1 * first
    delete_model(Store(), "model")
    assert stored() == 0
