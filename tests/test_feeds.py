"""Event streams and rate limits, against a mock on loopback."""

import json
import time
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest

from headrace.core.errors import HeadraceError, SourceUnavailableError
from headrace.sources import addresses, web
from headrace.sources.wiki import mediawiki
from support import rows_for, write
from support.delivery import deliver, read
from support.servers import mock_server

START = int(time.time()) - 3600


def frame(number, wiki="enwiki", **changes):
    when = START + number * 10
    meta = {
        "id": f"event-{number}",
        "dt": datetime.fromtimestamp(when, UTC).isoformat(),
        "domain": "x",
    }
    edit = {"id": number, "type": "edit", "title": f"T{number}", "user": "U", "comment": "c"}
    event = edit | {
        "meta": meta,
        "wiki": wiki,
        "bot": False,
        "minor": True,
        "length": {"old": 1, "new": 2},
    }
    topics = [{"topic": "eqiad", "partition": 0, "timestamp": when * 1000 + 1}]
    topics.append({"topic": "codfw", "partition": 0, "offset": -1})
    return f"event: message\nid: {json.dumps(topics)}\ndata: {json.dumps(event | changes)}\n\n"


def stream(frames, cut_first_at=None):
    """Resumes by time as Wikimedia's does. Frame n belongs to time START + 10n."""
    calls = []

    def answer(request):
        calls.append(request)
        topics = json.loads(request.headers.get("Last-Event-ID", "[]"))
        since = min((topic["timestamp"] for topic in topics), default=0)
        body = ":ok\n\n" + "".join(f for n, f in frames.items() if (START + n * 10) * 1000 >= since)
        return (
            200,
            {"Content-Type": "text/event-stream"},
            body[: cut_first_at if len(calls) == 1 else None],
        )

    return mock_server(answer)


def test_a_stream_resumes_across_runs_and_survives_a_cut_mid_event(learn):
    frames = {number: frame(number) for number in range(1, 31)}
    with stream(frames, cut_first_at=len(frame(1)) * 7 + 250) as (address, seen):
        source = f"{address}/v2/stream/recentchange"
        assert learn("edits", source, max_edits=20)["rows_learned"] == 20
        assert len(seen) == 2
        result = learn("edits", source, duration="0.4s", contact="me@example.org")
        assert (result["rows_learned"], result["rows_total"], result["rows_rejected"]) == (
            10,
            30,
            0,
        )
        assert result["rows_repeated"] == 0
        assert (
            learn("edits", source, duration="0.4s", contact="me@example.org")["rows_learned"] == 0
        )
    assert "(me@example.org)" in seen[-1].headers["User-Agent"]
    assert all("offset" not in topic for topic in json.loads(seen[-1].headers["Last-Event-ID"]))


def test_a_stream_keeps_only_edits_of_the_wikis_asked_for(learn):
    frames = {
        1: frame(1),
        2: frame(2, "dewiki"),
        3: frame(3, type="categorize"),
        4: frame(4, meta={"domain": "canary"}),
        5: frame(5, type="new", length={"new": 7}),
    }
    with stream(frames) as (address, _):
        result = learn("edits", f"{address}/v2/stream/recentchange", wiki="enwiki", duration="0.4s")
    assert (result["rows_learned"], result["metrics"]["labels"]["new"]["rate"]) == (2, 0.5)


def test_a_stream_that_never_answers_is_an_error(learn):
    with (
        mock_server(lambda _: (500, {}, "")) as (address, _),
        pytest.raises(SourceUnavailableError),
    ):
        learn("edits", f"{address}/v2/stream/recentchange", duration="0.4s")


def api_reply(_):
    change = {"type": "edit", "rcid": 1, "title": "A", "user": "U", "comment": "", "oldlen": 1}
    change |= {"newlen": 2, "bot": False, "minor": False, "timestamp": "2026-01-01T00:00:00Z"}
    return (
        200,
        {},
        json.dumps({"curtimestamp": "2026-01-01T06:00:00Z", "query": {"recentchanges": [change]}}),
    )


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(web.time, "sleep", lambda seconds: seconds and asked.append(seconds))
    return asked


def test_busy_answers_are_waited_out_for_as_long_as_they_ask(learn, waits):
    trouble = [(429, {"Retry-After": "17"}, "slow down"), (503, {}, "<html>"), (200, {}, "<html>")]
    with mock_server(lambda r: trouble.pop(0) if trouble else api_reply(r)) as (address, seen):
        assert learn("edits", f"{address}/w/api.php", lookback="2h")["rows_learned"] == 1
    assert waits == [17, 10, 0.5]
    asked = parse_qs(urlsplit(seen[-1].path).query)
    assert (asked["rcstart"], asked["maxlag"]) == (["2026-01-01T04:00:00Z"], ["5"])


def test_a_very_long_wait_ends_the_run_without_asking_again(learn, waits):
    with mock_server(lambda _: (429, {"Retry-After": "4000"}, "")) as (address, seen):
        with pytest.raises(HeadraceError, match="4000 s") as caught:
            learn("edits", f"{address}/w/api.php")
        assert len(seen) == 1 and not isinstance(caught.value, SourceUnavailableError)


@pytest.mark.parametrize(("contact", "per_minute"), [(None, 10), ("me@example.org", 200)])
def test_wikimedias_rate_limit_is_kept(learn, waits, monkeypatch, contact, per_minute):
    monkeypatch.setattr(mediawiki, "is_wikimedia", lambda address: True)
    monkeypatch.setattr(mediawiki.time, "monotonic", lambda: 100.0)
    with mock_server(api_reply) as (address, _):
        learn("edits", f"{address}/w/api.php", contact=contact)
    assert len(waits) == 1 and 60 / per_minute <= waits[0] < 66 / per_minute


def test_wikimedia_hosts_are_known_and_spelled_out():
    assert addresses.full_address("de.wikipedia.org") == "https://de.wikipedia.org/w/api.php"
    assert addresses.source_type(addresses.full_address("stream.wikimedia.org")) == "stream"
    assert addresses.is_wikimedia("https://www.wikidata.org/w/api.php")
    assert not addresses.is_wikimedia("https://wikipedia.org.example.com/w/api.php")


def test_a_predict_pipeline_scores_each_edit_of_a_stream_once(learn):
    learn("edits", write("edits.csv", rows_for("edits", 100)[0]))
    frames = {number: frame(number) for number in range(1, 31)} | {5: frame(5, type="log")}
    with stream(frames) as (address, _):
        source = f"{address}/v2/stream/recentchange"
        first = deliver(source, "out.jsonl", max_edits=20, keep=["meta.dt"])
        second = deliver(source, "out.jsonl", duration="0.3s", keep=["meta.dt"])
    assert first["rows_scored"] + second["rows_scored"] == second["rows_total"] == 29
    assert sorted(read("out.jsonl")["id"]) == [number for number in frames if number != 5]
