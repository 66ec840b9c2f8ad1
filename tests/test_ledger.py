"""The ledger's parts: hashes of cells, pages of entries, and segments."""

from datetime import UTC, date, datetime, timedelta, timezone
from itertools import combinations

import numpy as np
import polars as pl
import pytest

from headrace.engine.ledger import entries, ledger
from headrace.engine.position import stored_position
from headrace.engine.rows.segments import Segments
from headrace.sources.columns.hashes import cell_hashes, text_hashes
from headrace.storage import Store
from support import customers, write

ALIKE = [
    ["", " ", None, "NA", "nan", "NULL"],
    ["0", "-0", "0.0", "0,00", "false", "No"],
    ["1", "1.0", " +1 ", "001", "TRUE", "yes"],
    ["0.3", "0,30", ".3", "0.30000000000000004", "3e-1", "0.29999999999999999"],
    ["-0.3"],
    ["1200", "1200.00", "1.2E+3"],
    ["12e5"],
    ["1200000"],
    ["123456789012345678"],
    ["123456789012345679"],
    ["2026-03-01", "2026/03/01", "2026-03-01 00:00", "2026-03-01T05:30:00.000+05:30"],
    ["2026-02-28T23:00:00.5Z", "2026-02-28 23:00:00.500000 UTC", "2026-03-01 00:00:00.5+01"],
    ["two\nlines", "two\r\nlines "],
    ["Z\u00fcrich", "Zu\u0308rich"],
    ["1.2.3"],
    ["Ab"],
    ["aB"],
]


def test_cells_have_one_hash_just_if_they_have_one_value():
    found = [set(text_hashes(pl.Series(cells, dtype=str), False).tolist()) for cells in ALIKE]
    assert [len(hashes) for hashes in found] == [1] * len(ALIKE) and found[0] == {0}
    assert not any(first & second for first, second in combinations(found, 2))


def test_times_are_hashed_as_the_instants_that_python_takes_them_for():
    random = np.random.default_rng(0)
    start = datetime(1899, 1, 1, tzinfo=UTC)
    times = [start + timedelta(seconds=each) for each in random.integers(1e10, size=3000).tolist()]
    zones = [
        timezone(timedelta(minutes=15 * each)) for each in random.integers(-48, 56, 3000).tolist()
    ]
    local = pl.Series(
        [time.astimezone(zone).isoformat() for time, zone in zip(times, zones, strict=True)]
    )
    assert (text_hashes(local, False) == text_hashes(pl.Series(times), False)).all()
    days = pl.date_range(date(1899, 1, 1), date(2200, 1, 1), eager=True)
    assert len(np.unique(text_hashes(days, False))) == len(days)


def test_a_number_has_its_hash_in_any_type_and_large_ones_stay_apart():
    numbers = pl.Series([0.1, -3.25, 1234.56, 7.0, None])
    assert (cell_hashes(numbers) == cell_hashes(numbers.cast(pl.Float32))).all()
    near = pl.Series([1.7e9, 1.7e9 + 1, 9_000_000.01, 9_000_000.02, 0.0, None])
    assert len(np.unique(cell_hashes(near))) == len(near)


def test_stored_hashes_do_not_change(learn):
    """If they did, every stored ledger would take its rows for new ones."""
    text = "id,x,kind,day,y\nA7,1.5,Red,2026-01-31,yes\nB8,70000.25,,2026-02-01 10:00,no\n"
    found = []
    for name, key in (("plain", []), ("keyed", ["id"])):
        learn("classify", write("t.csv", text), name, label="y", id=key)
        head = (store := Store()).find(name)
        parts = stored_position(store.position(head)).ledger
        stored = ledger.Ledger(Segments(store, head, "."), parts).entries(*ledger.key_ranges(0))
        found += stored[:, :2].ravel().tolist()
    assert found == [
        *(-5580841036907371933, -5580841036907371933, 7786189901621147134, 7786189901621147134),
        *(-8589771536277186538, -7819560592386835085, -1274761915282315778, 6895164173955181950),
    ]


@pytest.mark.parametrize("seed", range(2))
def test_segments_that_are_merged_by_size_act_as_a_dictionary(seed, monkeypatch):
    monkeypatch.setattr(ledger, "_ROWS_PER_RANGE", 700)
    random, store = np.random.default_rng(seed), Store()
    keys = np.r_[random.integers(-(2**63), 2**63 - 1, 5000), -(2**63), 2**63 - 1]
    book, known = ledger.Ledger(Segments(store, store.claim("m", "pca"), "."), ()), {}
    for size in [3000, *random.integers(1, 400, 30)]:
        changes = []
        for key in np.sort(random.choice(keys, size, replace=False)).tolist():
            forms = random.integers(2, 2**62, random.integers(3)).tolist()
            known[key] = [[key, form, -form % 900 - 450, form % 3, form % 70_000] for form in forms]
            changes += known[key] or [[key, entries.NO_FORM, 0, 0, 0]]
        book = book.updated([np.array(changes)])
        assert len(book.parts) <= 8
    everything = np.concatenate([book.entries(span) for span in ledger.key_ranges(book.size)])
    assert everything.tolist() == [entry for key in sorted(known) for entry in known[key]]
    some = np.sort(random.choice(keys, 50, replace=False))
    found = book.entries(*ledger.key_ranges(0), some).tolist()
    assert found == [entry for key in some.tolist() for entry in known.get(key, [])]


@pytest.mark.parametrize("key", [[], ["id"]])
def test_many_ranges_and_files_give_what_one_does(learn, monkeypatch, key):
    monkeypatch.setattr(ledger, "_ROWS_PER_RANGE", 300)
    rows, small = customers(3000), {"id": key, "checkpoint_mb": 0.02}
    learn("pca", write("t.csv", rows[:2000]), **small)
    result = learn("pca", write("t.csv", rows[500:].reverse()), mirror=True, **small)
    assert (result["rows_learned"], result["rows_removed"], result["rows_total"]) == (
        1000,
        500,
        2500,
    )
