"""Predict pipelines: which rows they score, and what a reader of the output finds."""

import os
import random
from datetime import date
from pathlib import Path
from uuid import UUID

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from headrace.cli.main import cli
from headrace.core.errors import InputError
from headrace.engine.overriding import rollback
from headrace.models import load
from headrace.sinks import loaders
from headrace.storage import Store
from headrace.storage.upkeep import give_name
from support import and_in_ci, customers, in_ci_only, rows_for, write
from support.delivery import deliver, killed_delivery, read, sql

NEW = customers(60, seed=5, first_id=1001).drop("plan")
SQLITE = "sqlite:///out.db"


@pytest.fixture(params=and_in_ci(["out.csv", SQLITE], "out.jsonl", "out.parquet", "postgresql"))
def output(request):
    if request.param == "postgresql":
        return request.getfixturevalue("new_database")()
    return request.param


@pytest.fixture(params=and_in_ci([SQLITE], "postgresql"))
def database(request):
    return SQLITE if request.param == SQLITE else request.getfixturevalue("new_database")()


@pytest.fixture
def model(classify):
    def learn_more(rows):
        return classify(write("train.csv", rows, append=True), id="id", patience=1)

    learn_more(customers(200))
    return learn_more


def assert_current(output, rows):
    found, live = read(output), load("model")
    wanted = live.predict(rows.sort("id"))
    assert found["id"].to_list() == wanted["id"].to_list()
    assert found["plan"].to_list() == wanted["plan"].to_list()
    assert np.allclose(found["p_pro"], wanted["p_pro"], atol=1e-6)
    assert set(found["model_version"]) == {live.info["version"]}


def changed(rows, *ids):
    return rows.with_columns(spend=pl.col("spend") + 2000 * pl.col("id").is_in(ids))


def test_each_night_scores_what_is_new_and_all_for_a_new_version(model, output):
    def night(rows):
        result = deliver(write("new.csv", rows), output, mirror=True, keep=["city", "member"])
        assert_current(output, rows)
        return result["rows_scored"], result["rows_removed"], result["rows_total"]

    assert night(NEW[:40]) == (40, 0, 40)
    assert night(NEW[:40].reverse()) == (0, 0, 40)
    assert night(rows := changed(NEW[5:50], 1010, 1011)) == (12, 5, 45)
    assert night(rows := rows[1:]) == (0, 1, 44)
    assert read(output)["city"].to_list() == rows["city"].to_list()
    model(customers(100, 1, 300).with_columns(pl.col("plan").replace("basic", '50% "off"')))
    assert night(rows) == (44, 0, 44)
    assert read(output)['p_50% "off"'].null_count() == 0
    rollback(Store(), "model", 1)
    assert night(rows) == (44, 0, 44)
    assert all(row.get('p_50% "off"') is None for row in read(output).to_dicts())


@in_ci_only
def test_without_mirror_a_row_that_left_keeps_its_score_until_it_returns(model, output):
    deliver(write("new.csv", NEW[:30]), output)
    model(customers(100, 1, 300))
    assert deliver(write("new.csv", NEW[20:]), output)["rows_total"] == 60
    assert read(output)["model_version"].to_list() == [1] * 20 + [2] * 40
    assert deliver(write("new.csv", NEW), output)["rows_scored"] == 20
    assert_current(output, NEW)


def test_ids_keep_their_spelling_when_text_joins_numbers(model, output):
    def night(*ids):
        rows = NEW[: len(ids)].with_columns(id=pl.Series(ids))
        deliver(write("new.csv", rows), output, mirror=True)
        return read(output, **({"id": pl.String} if "007" in ids else {}))["id"].to_list()

    assert night("7", "8") == [7, 8]
    if "://" in output and output != SQLITE:
        sql(output, "create index own on scores (plan)")
    elif output == SQLITE:
        sql(output, "create view own as select id from scores")
    odd = ["007", "7", "=1+1", "a,\n'b\"; drop table scores", "NA"]
    shown = sorted(f"'{each}" if each[0] == "=" and ".csv" in output else each for each in odd)
    assert night(*odd) == shown
    assert night(*odd[:-1], "z") == [*(each for each in shown if each != "NA"), "z"]


@in_ci_only
def test_a_database_is_source_and_output_with_its_own_types(model, new_database):
    url = new_database()
    sql(
        url,
        "create table people (id uuid primary key, joined date, seen timestamptz, code text, spend "
        "numeric, visits int, city text, member bool, note text)",
        "insert into people select md5(n::text)::uuid, '2026-01-31', '2026-02-01 10:00+01', '0' || n, "
        "1000 * n, n, 'Oslo', true, 'fine' from generate_series(1, 4) n",
    )
    options = {"table": "people", "mirror": True, "keep": ["joined", "seen", "code", "member"]}
    deliver(url, url, **options)
    sql(url, "delete from people where visits = 1", "update people set spend = 1 where visits = 2")
    result = deliver(url, url, **options)
    assert (result["rows_scored"], result["rows_removed"]) == (1, 1) and "hunter2" not in str(
        result
    )
    rows = sql(url, "select * from people join scores using (id, joined, seen, code, member)")
    assert len(rows) == len(sql(url, "select * from scores")) == 3
    assert isinstance(rows[0]["id"], UUID) and rows[0]["joined"] == date(2026, 1, 31)
    for reads in ({"table": "people"}, {"query": 'select * from public."people" p'}):
        with pytest.raises(InputError, match="is read by the source"):
            deliver(url, url.replace("hunter2", "other"), output_table="people", **reads)


def test_a_table_keeps_what_people_added_and_is_refilled_if_emptied(model, database):
    deliver(write("new.csv", NEW), database)
    sql(database, "alter table scores add called text", "update scores set called = 'yes'")
    model(customers(100, 1, 300))
    deliver("new.csv", database)
    assert read(database)["called"].to_list() == ["yes"] * 60
    sql(database, "delete from scores where id < 1010")
    deliver("new.csv", database)
    assert_current(database, NEW)
    sql(database, "alter table scores rename to old_scores")
    deliver("new.csv", database)
    assert_current(database, NEW)


@in_ci_only
def test_long_class_names_get_columns_of_their_own(classify, new_database):
    rows = customers(200).with_columns(plan="é" * 40 + pl.col("plan"))
    classify(write("train.csv", rows), id="id")
    url = new_database()
    for count in (30, 60):
        deliver(write("new.csv", NEW[:count]), url)
    assert np.allclose(read(url).select(pl.sum_horizontal("^p_.*$")), np.ones((60, 1)))


@in_ci_only
def test_the_path_for_other_databases(model, monkeypatch):
    def load_plainly(connection, table, blocks, keys, retired):
        loaders._delete_and_insert(connection, table, blocks, keys)

    monkeypatch.setattr("headrace.sinks.tables.load", load_plainly)
    deliver(write("new.csv", NEW[:40]), SQLITE)
    deliver(write("new.csv", rows := changed(NEW, 1001)), SQLITE)
    assert_current(SQLITE, rows)


def test_it_leaves_alone_what_it_did_not_make(model, database):
    write("new.csv", NEW)
    sql(database, "create table scores (id int)", "insert into scores values (1)")
    with pytest.raises(InputError, match="made by someone else"):
        deliver("new.csv", database)
    assert read(database).rows() == [(1,)]
    deliver("new.csv", database, output_table="ours")
    with pytest.raises(InputError, match="made by someone else"):
        deliver("new.csv", database, output_table="ours", name="other")
    with pytest.raises(InputError, match="the id is now another"):
        deliver("new.csv", database, output_table="ours", id=["id", "city"])


def test_files_that_are_not_its_own_and_its_sources_are_refused(model):
    write("in/new.csv", NEW)
    deliver("in", "out.csv")
    for name in ("mine.csv", "out.csv"):
        before = write(name, "a note\n", append=True).read_text()
        with pytest.raises(InputError, match="not made by this pipeline, or was changed"):
            deliver("in", name)
        assert Path(name).read_text() == before
    for source, output in [("in", "in/s.csv"), ("in/*.csv", "in/s.csv"), ("in", "train.csv")]:
        with pytest.raises(InputError, match="would be part of the source"):
            deliver(source, output)
    with pytest.raises(InputError, match="own store"):
        deliver("in", "sqlite:///.headrace/headrace.db")
    Path("out.csv").unlink()
    assert deliver("in", "out.csv")["rows_scored"] == 60


@pytest.mark.parametrize("left", and_in_ci([0], 20))
def test_a_mirror_stops_if_the_source_is_mostly_gone(model, left):
    deliver(write("new.csv", NEW), SQLITE, mirror=True)
    model(customers(100, 1, 300))
    with pytest.raises(InputError, match=f"has {left or 'no'} rows, and had 60.*max_removed"):
        deliver(write("new.csv", NEW[:left]), SQLITE, mirror=True)
    assert read(SQLITE).height == 60
    deliver("new.csv", SQLITE, mirror=True, max_removed=1)
    assert read(SQLITE).height == left


def test_bad_rows_lose_their_scores_and_spoil_no_other(model):
    deliver(write("new.csv", NEW), "out.csv")
    rows = NEW.cast({"id": pl.String, "spend": pl.String})
    rows[0, "spend"], rows[1, "id"] = "lots", None
    result = deliver(write("new.csv", rows), "out.csv")
    assert (
        result["rows_rejected"] == 2 and 'line 2: column "spend" holds "lots"' in result["notes"][0]
    )
    assert read("out.csv")["plan"].is_null().to_list() == [True] + [False] * 59
    with pytest.raises(InputError, match="60 of 60 rows are bad, so nothing was written"):
        deliver(write("new.csv", rows.with_columns(spend=pl.lit("lots"))), "out.csv")
    with pytest.raises(InputError, match='the id "1001" on lines 2 and 62'):
        deliver(write("new.csv", pl.concat([NEW, changed(NEW[:1], 1001)])), "out.csv")
    with pytest.raises(InputError, match='Cannot keep "plan"'):
        deliver("train.csv", "out.csv", keep=["plan"])


@in_ci_only
@pytest.mark.parametrize("mirror", [True, False])
def test_the_latest_form_holds_across_files_and_versions(model, mirror):
    def night(rows):
        result = deliver("in", "out.parquet", mirror=mirror)
        assert_current("out.parquet", rows)
        return result["rows_scored"]

    write("in/1.csv", NEW[:50])
    night(NEW[:50])
    write("in/1.csv", changed(NEW[:1], 1001), append=True)
    write("in/2.csv", changed(NEW[40:55], 1041))
    assert night(changed(NEW[:55], 1001, 1041)) == 7
    write("in/2.csv", changed(NEW[40:], 1041).reverse())
    assert night(rows := changed(NEW, 1001, 1041)) == 5
    model(customers(100, 1, 300))
    assert night(rows) == 60


@pytest.mark.parametrize("kind", and_in_ci(["cluster"], "edits", "topics", "pca"))
def test_every_kind_of_model_delivers(learn, kind):
    rows, options = rows_for(kind, 200)
    learn(kind, write("rows.csv", rows[:150]), **options)
    deliver("rows.csv", SQLITE, explain=True)
    assert deliver(write("rows.csv", rows), SQLITE, explain=True)["rows_scored"] == 50
    column = {"edits": "p_bot", "topics": "topic", "pca": "pc1", "cluster": "cluster"}[kind]
    wanted = load("model").predict(rows)[column]
    assert np.allclose(read(SQLITE)[column].sort(), wanted.sort(), atol=1e-5)
    if kind in ("topics", "cluster"):
        give_name(Store(), "model", wanted[0], "Named")
        deliver("rows.csv", SQLITE, explain=True)
        assert set(read(SQLITE).filter(**{f"{column}_name": "Named"})[column]) == {wanted[0]}


@in_ci_only
def test_rows_with_no_id_replace_the_output(learn):
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(50, 300)).round(3), orient="row")
    learn("pca", write("rows.csv", rows[:40]), components=2)
    assert "no id" in deliver("rows.csv", "out.csv", keep=["column_1"])["notes"][0]
    assert deliver("rows.csv", "out.csv", keep=["column_1"])["rows_scored"] == 0
    deliver(
        write("rows.csv", rows := pl.concat([rows[5:], rows[-1]])), "out.csv", keep=["column_1"]
    )
    found = pl.read_csv("out.csv")
    assert found["column_1"].equals(rows["column_1"])
    assert np.allclose(found["pc1"], load("model").predict(rows)["pc1"], atol=1e-4)


def test_a_pipeline_and_a_model_cannot_share_a_name(model, classify):
    with pytest.raises(InputError, match='"model" is a model of kind classify'):
        deliver(write("new.csv", NEW), "out.csv", name="model")
    deliver("new.csv", "out.csv")
    with pytest.raises(InputError, match='"scores" is a pipeline of kind predict'):
        classify("train.csv", name="scores")
    assert Store().names() == ["model"]


def test_the_predict_command_writes_a_table_and_keeps_columns(model, database):
    def predict(*arguments):
        return CliRunner().invoke(cli, ["predict", "model", *arguments], catch_exceptions=False)

    for rows in (NEW, NEW[:10]):
        predict(str(write("new.csv", rows)), "--output", database, "--output-table", "scores")
        assert_current(database, rows)
    predict("new.csv", "--output", database, "--keep", "Member")
    assert read(database, "model_scores").columns[-3:] == ["Member", "model_version", "scored_at"]
    lines = predict("new.csv", "--keep", "member", "--keep", "id").stdout.splitlines()
    assert lines[0] == "id,plan,p_basic,p_plus,p_pro,member"
    assert lines[1].endswith(str(NEW["member"][0]).lower())
    sql(database, "create table theirs (id int)")
    with pytest.raises(InputError, match="made by someone else"):
        predict("new.csv", "--output", database, "--output-table", "theirs")
    NEW.to_pandas().to_sql("people", sa.create_engine(database, poolclass=sa.NullPool), index=False)
    reading = (database, "--table", "people", "--output", database, "--output-table")
    predict(*reading, "scores")
    assert_current(database, NEW)
    with pytest.raises(InputError, match="is read by the source"):
        predict(*reading, "people")


def test_a_kill_leaves_a_whole_output_and_the_next_run_the_right_rows(model, output):
    """HEADRACE_KILLS=50 adds so many kills, at random moments of a longer write."""
    count, chance = int(os.environ.get("HEADRACE_KILLS", 0)), random.Random(0)
    table = customers(20_000 if count else 60, 5, 1001).drop("plan")
    usual, other = table[:-10], changed(table[10:], *range(1011, 1011 + table.height // 2))
    deliver(write("new.csv", usual), output, mirror=True)
    moments = ["writing", "announced", "written"][:: 1 if count else 2]
    seconds, kills = 0.1, -len(moments)
    while kills < count:
        before, moment = read(output), moments.pop() if moments else chance.uniform(0, seconds)
        kills += killed_delivery(write("new.csv", other), output, moment, mirror=True)
        if moment == "written" or not read(output).equals(before):
            assert moment not in ("writing", "announced")
            assert_current(output, other)
        # The source goes back, so the ledger alone would see nothing to do.
        result = deliver(write("new.csv", usual), output, mirror=True)
        seconds = result["seconds"]["deliver"] if result["rows_scored"] else seconds
        assert_current(output, usual)


@in_ci_only
@pytest.mark.parametrize("source", ["new.parquet", "new.jsonl"])
def test_a_typed_source_in_many_blocks_keeps_its_types(model, output, source):
    rows = NEW.with_columns(
        pl.col("id").cast(pl.String),
        day=pl.date(2026, 1, 1) + pl.duration(days="visits"),
        late=pl.when(pl.col("id") > 1030).then("visits"),
    )
    options = {"id": ["id", "day"], "keep": ["late"], "mirror": True, "checkpoint_mb": 0.003}
    for part in (rows[:50], changed(NEW, 1020)[["spend"]].hstack(rows.drop("spend"))[5:]):
        part.write_parquet(source) if "parquet" in source else write(source, part.write_ndjson())
        result = deliver(source, output, **options)
    assert (result["rows_scored"], result["rows_removed"], result["rows_total"]) == (11, 5, 55)
    found = read(output, id=pl.String)
    assert found["id"].equals(part["id"]) and found["late"].equals(part["late"])
    assert found["day"].cast(pl.String).equals(part["day"].cast(pl.String))
