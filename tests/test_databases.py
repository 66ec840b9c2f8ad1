"""Tables and queries as sources."""

import sqlite3
from pathlib import Path

import pytest
import sqlalchemy as sa

from headrace.core.errors import InputError
from headrace.models import load
from headrace.sources.sql import reading
from headrace.storage import Store

SHOP = "sqlite:///shop.db"


@pytest.fixture
def shop():
    database = sqlite3.connect("shop.db", isolation_level=None)
    database.execute(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, at TIMESTAMP, spend REAL, plan TEXT)"
    )
    yield database
    database.close()


@pytest.fixture
def insert(shop):
    def add(ids, at="2026-01-01 10:00:00", spend=None):
        rows = [(n, at, spend or n % 7 * 1.5, "ab"[n % 2]) for n in ids]
        shop.executemany("INSERT INTO orders VALUES (?, ?, ?, ?)", rows)

    return add


@pytest.mark.parametrize(
    "options",
    [
        {"table": "orders"},
        {"table": "orders", "cursor": "AT", "checkpoint_mb": 0.001},
        {"query": "SELECT at, spend, plan FROM orders"},
        {
            "query": "SELECT at, spend, plan FROM orders WHERE at > '2020-01-01 00:00';",
            "cursor": "at",
        },
    ],
)
def test_tied_and_late_rows_are_learned_once(classify, insert, monkeypatch, options):
    monkeypatch.setattr(reading, "OVERLAP_ROWS", 30)
    insert(range(100))
    insert(range(110, 120), "2026-01-01 10:05:00")
    assert classify(SHOP, **options)["rows_learned"] == 110
    insert(range(120, 150), "2026-01-01 10:05:00")
    insert([105], "2026-01-01 10:04:00")
    assert classify(SHOP, **options)["rows_learned"] == 31
    assert classify(SHOP, **options)["rows_learned"] == 0
    insert(range(150, 170), "2026-01-01 10:06:00")
    insert([170], "2026-01-01 10:06:00", "abcd")
    assert classify(SHOP, **options)["rows_total"] == 161
    assert classify(SHOP, **options)["rows_rejected"] == len(Store().rejects("model")) == 1
    insert([101], "2025-01-01 10:00:00")
    assert classify(SHOP, **options)["rows_total"] == 162
    blocks = load("model").predict_source(SHOP, table="orders")
    assert sum(len(block) for block, _ in blocks) == 163


def test_a_cursor_reads_only_the_last_rows_and_those_that_have_none(classify, insert, monkeypatch):
    monkeypatch.setattr(reading, "OVERLAP_ROWS", 10)
    for n in range(100):
        insert([n], f"2026-01-01 10:00:00.{n:03}")
    classify(SHOP, table="orders", cursor="at")
    insert([100], None)
    result = classify(SHOP, table="orders", cursor="at")
    assert (result["rows_learned"], result["rows_repeated"]) == (1, 10)


def test_labels_are_filled_in_and_corrected_under_the_primary_key(classify, shop, insert):
    insert(range(200))
    shop.execute("UPDATE orders SET plan = NULL WHERE id < 50")
    assert classify(SHOP, table="orders")["rows_unlabelled"] == 50
    shop.execute("UPDATE orders SET plan = 'a' WHERE id < 60")
    result = classify(SHOP, table="orders")
    assert (result["rows_learned"], result["rows_changed"], result["rows_total"]) == (50, 5, 200)
    shop.execute("DELETE FROM orders WHERE id >= 190")
    Path("shop.db").rename("moved.db")
    for options in ({"table": "orders"}, {"query": "SELECT * FROM orders"}):
        assert classify("sqlite:///moved.db", **options)["version"] == 2
    assert classify("sqlite:///moved.db", table="orders", mirror=True)["rows_total"] == 190


def test_ids_that_are_used_again_need_a_word(classify, shop, insert):
    insert(range(100))
    classify(SHOP, table="orders")
    shop.execute("UPDATE orders SET at = '2026-05-05', spend = 3, plan = 'c' WHERE id > 89")
    with pytest.raises(InputError, match=r"used again.*--id id"):
        classify(SHOP, table="orders")
    assert classify(SHOP, table="orders", id="id")["rows_changed"] == 10
    assert classify(SHOP, table="orders", id="id")["rows_repeated"] == 100


def test_an_update_under_a_query_is_not_learned_twice(classify, shop, insert):
    insert(range(100))
    classify(SHOP, query="SELECT * FROM orders")
    shop.execute("UPDATE orders SET spend = 2 WHERE id < 30")
    with pytest.raises(InputError, match=r"except in spend.*--id id"):
        classify(SHOP, query="SELECT * FROM orders")
    result = classify(SHOP, query="SELECT * FROM orders", id="id")
    assert (result["rows_changed"], result["rows_total"]) == (30, 100)


def test_two_queries_do_not_share_a_default_name(learn, insert):
    insert(range(200))
    learn("pca", SHOP, None, query="SELECT * FROM orders WHERE id < 100")
    with pytest.raises(InputError, match=r"--name pca-shop"):
        learn("pca", SHOP, None, query="SELECT * FROM orders WHERE id >= 100")
    assert learn("pca", SHOP, None, query="SELECT * FROM orders")["rows_total"] == 200


def test_the_time_zone_of_a_session_changes_no_row(learn, new_database, monkeypatch):
    address = new_database().replace("postgresql:", "postgresql+psycopg:")
    with sa.create_engine(address, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql(
            "CREATE TABLE readings AS SELECT timestamptz '2026-03-01 00:00Z' + n * interval '1 hour'"
            " AS at, sin(n) AS x, (n / 7.0)::numeric(8, 3) AS y FROM generate_series(1, 900) n"
        )
    for zone in ("UTC", "Asia/Kolkata", "America/New_York"):
        monkeypatch.setenv("PGTZ", zone)
        for name, options in (("whole", {}), ("followed", {"cursor": "at"})):
            assert learn("pca", address, name, table="readings", **options)["version"] == 1


def test_mistakes_are_named(classify, insert):
    insert([1], None)
    for options, message in (
        ({}, "--table or --query"),
        ({"table": "order"}, 'Did you mean "orders"'),
        ({"query": "SELECT nothing FROM"}, "syntax error"),
        ({"table": "orders", "cursor": "when"}, 'no column "when"'),
    ):
        with pytest.raises(InputError, match=message):
            classify(SHOP, **options)
    with pytest.raises(InputError, match=r"no database file"):
        classify("sqlite:///typo.db", table="orders")
