"""Retention, backups and deletion."""

import json
import sqlite3
from pathlib import Path

import pytest

from headrace.core.errors import InputError
from headrace.models import load
from headrace.storage import Store
from headrace.storage.upkeep import pin
from headrace.tasks import rollback
from support import headrace, headrace_json, rows_for, write
from support.servers import mock_server


def test_old_states_go_but_metrics_the_newest_and_the_pinned_stay(learn):
    sizes = []
    for seed in range(14):
        learn(
            "edits",
            write("t.csv", rows_for("edits", 3000 if seed == 0 else 20, seed)[0], append=True),
            keep_mb=0,
        )
        if seed == 1:
            pin(Store(), "model", 2, True)
        sizes.append(Path(".headrace/headrace.db").stat().st_size)
    store = Store()
    assert store.kept_versions(store.find("model")) == {2: True, 12: False, 13: False, 14: False}
    assert [version["metrics"]["log_loss"] > 0 for version in store.history("model")] == [True] * 14
    assert sizes[-1] < 1.3 * sizes[6]
    for use in (lambda: load("model", version=5), lambda: rollback(store, "model", 5)):
        with pytest.raises(InputError, match="no longer kept"):
            use()
    assert rollback(store, "model", 2)["rows_total"] == 3020


def test_a_feeds_rows_expire_once_learned_and_a_refit_says_so(learn):
    change = {"type": "edit", "title": "A", "user": "U", "oldlen": 1, "newlen": 2, "bot": False}
    changes = []

    def answer(_):
        return (
            200,
            {},
            json.dumps(
                {"curtimestamp": "2026-01-01T00:01:00Z", "query": {"recentchanges": changes}}
            ),
        )

    with mock_server(answer) as (address, _):
        for rcid in (1, 2):
            changes.append(change | {"rcid": rcid, "timestamp": "2026-01-01T00:00:00Z"})
            result = learn("edits", f"{address}/api.php", keep_days=0, refit=rcid == 2)
    assert result["rows_total"] == 1 and result["notes"][0].startswith("Gap:")
    assert (
        sqlite3.connect(".headrace/headrace.db").execute("SELECT * FROM feed_pages").fetchall()
        == []
    )


def test_a_store_moves_to_postgresql_and_back_and_its_password_shows_nowhere(learn, new_database):
    rows, options = rows_for("classify", 300)
    options |= {"id": "id"}
    learn("classify", write("t.csv", rows[:100].write_csv() + "bad\0row\n"), **options)
    printed = headrace("backup", url := new_database()).stdout
    printed += (
        headrace("backup", url, status=2).stderr
        + headrace("list", "--store", url + "x", status=1).stderr
    )
    assert (
        "already has models" in printed and "does not exist" in printed and "hunter2" not in printed
    )
    result = learn("classify", write("t.csv", rows.reverse()), store=url, **options)
    assert result["rows_learned"] == 200 and "hunter2" not in str(result)
    learn("pca", "t.csv", "second", store=url)
    headrace("backup", "back.db", "--store", url)
    assert load("model", "back.db").predict(rows).equals(load("model", url).predict(rows))
    assert Store("back.db").rejects("model") == Store().rejects("model") != []


def test_a_backup_is_a_store_and_delete_leaves_no_trace(learn):
    rows, options = rows_for("topics", 200)
    learn("topics", write("t.csv", rows), **options)
    learn("edits", write("e.csv", rows_for("edits", 99)[0]), "other")
    theirs = write("copy.db.d/notes.txt", "Someone else's.")
    headrace("backup", "copy.db")
    assert theirs.exists()
    assert "exists" in headrace("backup", "copy.db", status=2).stderr
    assert (
        Path("copy.db").stat().st_mode & 0o077 == 0 and b"courier" in Path("copy.db").read_bytes()
    )
    headrace("delete", "model", "--yes")
    assert [model["name"] for model in headrace_json("list")] == ["other"]
    assert not any(
        b"courier" in path.read_bytes()
        for path in Path(".headrace").glob("*.db*")
        if path.is_file()
    )
    assert (
        learn("topics", write("t.csv", rows[:5], append=True), store="copy.db", **options)[
            "rows_total"
        ]
        == 205
    )
