"""Against a real MediaWiki."""

import sqlite3
import threading
import time
from pathlib import Path

import pytest

from headrace.core.errors import HeadraceError, InputError
from headrace.engine import training
from headrace.models import load
from headrace.sources import web
from headrace.sources.wiki import mediawiki
from support.manual import follow
from support.servers import Editor, local_wiki


@pytest.fixture(scope="module")
def wiki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wiki")
    with local_wiki(folder) as api:
        Editor(api).edit("First")
        yield api, folder


@pytest.fixture
def api(wiki, learn):
    """The wiki, with a model that has learned all of it so far."""
    learn("edits", wiki[0])
    yield wiki[0]
    (wiki[1] / "extra.php").unlink(missing_ok=True)


def test_edits_between_runs_are_learned_once_across_pages(api, learn, monkeypatch):
    monkeypatch.setitem(mediawiki._EDITS, "rclimit", "2")
    bot, admin = Editor(api, "TestBot"), Editor(api, "Admin")
    admin.edit("Tea", summary="start")
    for _ in range(4):
        bot.edit("Tea", bot=1, minor=1, summary="tidy")
    admin.call(action="protect", title="Unmade", protections="create=sysop", token=admin.token)
    result = learn("edits", api)
    rates = {name: scores["rate"] for name, scores in result["metrics"]["labels"].items()}
    assert (result["rows_learned"], rates) == (5, {"bot": 0.8, "minor": 0.8, "new": 0.2})
    again = learn("edits", api)
    assert (again["rows_learned"], again["version"], again["notes"]) == (0, result["version"], [])
    assert learn("edits", api, refit=True)["rows_total"] == result["rows_total"]
    assert sum(len(block) for block, _ in load("model").predict_source(api)) == result["rows_total"]


def test_a_row_that_arrives_late_is_learned(api, wiki, learn):
    (wiki[1] / "extra.php").write_text(
        "<?php $wgHooks['RevisionFromEditComplete'][] = function ($p) {"
        " if ($p->getTitle()->getText() === 'Slow') DeferredUpdates::addCallableUpdate("
        f"function () {{ while (!file_exists('{wiki[1]}/go')) usleep(20000); }},"
        " DeferredUpdates::PRESEND); };"
    )
    with local_wiki(wiki[1]) as second:
        slow = threading.Thread(target=Editor(second).edit, args=["Slow"])
        slow.start()
        try:
            time.sleep(2.2)
            Editor(api).edit("Quick")
            assert learn("edits", api)["rows_learned"] == 1
        finally:
            (wiki[1] / "go").touch()
            slow.join()
    listed = Editor(api).call(action="query", list="recentchanges")["query"]["recentchanges"]
    assert [row["title"] for row in listed[:2]] == ["Quick", "Slow"]
    assert learn("edits", api)["rows_learned"] == 1


def test_a_hidden_user_and_comment_are_ordinary(api, learn):
    admin = Editor(api, "Admin")
    revision = Editor(api).edit("Secret", summary="rude")["newrevid"]
    admin.call(
        action="revisiondelete",
        type="revision",
        ids=revision,
        hide="user|comment",
        token=admin.token,
    )
    result = learn("edits", api)
    assert (result["rows_learned"], result["rows_rejected"]) == (1, 0)


def test_maxlag_is_waited_out(api, learn, monkeypatch):
    waits = []

    def sleep(seconds):
        if seconds:
            waits.append(seconds)
            monkeypatch.setattr(mediawiki, "MAXLAG", 5 if len(waits) == 2 else -2)

    Editor(api).edit("Lagged")
    monkeypatch.setattr(mediawiki, "MAXLAG", -2)
    monkeypatch.setattr(web.time, "sleep", sleep)
    assert learn("edits", api)["rows_learned"] == 1
    assert waits == [5, 5]
    monkeypatch.setattr(mediawiki, "MAXLAG", -2)
    with pytest.raises(HeadraceError, match="maxlag"):
        learn("edits", api)


def test_a_private_wiki_is_a_clear_error(api, wiki, learn):
    (wiki[1] / "extra.php").write_text("<?php $wgGroupPermissions['*']['read'] = false;")
    with pytest.raises(InputError, match="readapidenied"):
        learn("edits", api)


def test_expired_rows_survive_a_failed_training_and_a_gap_is_reported(
    api, wiki, learn, monkeypatch
):
    def expire():
        with sqlite3.connect(wiki[1] / "db" / "localwiki.sqlite") as database:
            database.execute("DELETE FROM recentchanges")

    Editor(api).edit("Kept")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(training, "pack_state", lambda state: 1 / 0)
        learn("edits", api)
    expire()
    time.sleep(1.1)
    Editor(api).edit("Later")
    result = learn("edits", api)
    assert result["rows_learned"] == 2
    assert result["notes"][0].startswith("Gap:")


def test_the_guide_to_unflagged_bots(wiki, learn):
    page, bot, admin = (
        "docs/guides/unflagged-bots.md",
        Editor(wiki[0], "TestBot"),
        Editor(wiki[0], "Admin"),
    )
    for number in range(12):
        bot.edit(f"Mill {number % 3}", bot=1, summary=f"Rescuing {number} sources")
    admin.edit("Mill 1", summary="expand the lead")
    follow(page, wiki[0], end=2)
    bot.edit("Mill 2", summary="Rescuing 3 sources")
    update, _, _, suspects, _ = follow(page, wiki[0])
    assert "TestBot" in update and suspects == "1 TestBot\n"
    assert "why_bot" in Path("edits.csv").read_text()
