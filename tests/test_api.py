"""The scoring API, as a process of its own."""

import json
import shutil
import socket
import threading
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from headrace.engine.overriding import rollback
from headrace.models import load
from headrace.storage import Store
from headrace.storage.upkeep import delete_model, give_name
from headrace.web.bodies import MOST_BYTES
from support import and_in_ci, customers, eventually, in_ci_only, need, rows_for, write
from support.servers import listening_addresses, scoring_api

NEW = customers(5, seed=5).drop("plan")


class Client:
    def __init__(self, folder, process, address):
        self.folder, self.process, self.address = folder, process, address
        self.token_file = folder / ".headrace/headrace.db.d/api/token"
        self.login = {"Authorization": f"Bearer {self.token_file.read_text()}"}

    def post(self, body, model="model", content_type="application/json"):
        data = body if isinstance(body, bytes) else json.dumps(body)
        url = f"{self.address}/models/{model}/invocations"
        return requests.post(url, data, headers=self.login | {"Content-Type": content_type})

    def predictions(self, *request):
        reply = self.post(*request)
        assert reply.ok, reply.text
        return reply.json()["predictions"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    Store(folder / ".headrace/headrace.db")
    with scoring_api(folder) as started:
        yield Client(folder, *started)


@pytest.fixture
def api(server, own_folder, monkeypatch, classify):
    monkeypatch.chdir(server.folder)
    if "model" not in Store().names():
        classify(write("train.csv", customers(300)), id="id")
    return server


def test_each_of_mlflows_bodies_gives_the_numbers_of_predict(api):
    wanted = load("model").predict(NEW).to_dicts()
    split = {"columns": NEW.columns, "data": NEW.rows(), "index": list(range(5))}
    for body in (
        {"dataframe_records": NEW.to_dicts()},
        {"dataframe_split": split, "params": {"unknown": 1}},
        {"inputs": NEW.to_dict(as_series=False)},
        {"instances": NEW.to_dicts()},
    ):
        assert api.post(body).json() == {"predictions": wanted, "version": 1}
    assert api.predictions({"inputs": NEW.to_dicts()[0]}) == [pytest.approx(wanted[0], abs=1e-6)]
    as_csv = api.predictions(NEW.write_csv().encode(), "model", "text/csv; charset=UTF-8")
    assert as_csv == [row | {"id": str(row["id"])} for row in wanted]
    assert api.predictions({"dataframe_records": []}) == []
    assert api.predictions({"inputs": NEW.to_dicts(), "params": {"explain": True}})[0]["why_plan"]
    many = customers(1000, 6)
    assert api.predictions({"inputs": many.to_dicts()}) == load("model").predict(many).to_dicts()


@pytest.mark.parametrize("kind", and_in_ci(["cluster"], "edits", "topics", "pca"))
def test_every_kind_answers_as_predict_does(api, learn, kind):
    rows, options = rows_for(kind, 150)
    learn(kind, write(f"{kind}.csv", rows), kind, **options)
    wanted = load(kind).predict(rows[:3]).to_dicts()
    if kind == "cluster":
        give_name(Store(), kind, wanted[0]["cluster"], "Regulars")
    found = api.predictions({"dataframe_records": json.loads(rows[:3].write_json())}, kind)
    for got, row in zip(found, wanted, strict=True):
        assert {key: got[key] for key in row} == pytest.approx(row, abs=1e-5)
    assert kind != "cluster" or found[0]["cluster_name"] == "Regulars"
    if kind == "topics":
        assert (
            api.predictions({"inputs": [rows["body"][0]]}, kind)[0]["topic"] == wanted[0]["topic"]
        )


def test_a_bad_row_gets_its_own_error(api):
    good = NEW.to_dicts()[0]
    odd = [{"spend": "lots"}, {"spend": [1]}, {"spend": float("inf")}, {"spend": 10**400}]
    fine = [{"spend": str(good["spend"])}, {"member": str(good["member"])}, {"id": "007"}]
    empty = [{"spend": float("nan")}, {"spend": None}]
    found = api.predictions({"inputs": [7, *(good | each for each in odd + fine + empty)]})
    assert found[0]["error"] == "the row is not an object"
    assert found[1]["error"] == 'column "spend" holds "lots", expected a finite number'
    assert all(row["plan"] is None and row["error"] for row in found[:5])
    alone = api.predictions({"inputs": [good]})[0]
    assert np.allclose([row["p_pro"] for row in found[5:8]], alone["p_pro"], atol=1e-6)
    assert found[7]["id"] == "007" and found[8] == pytest.approx(found[9]) and found[8]["plan"]
    short = api.predictions((NEW[:1].write_csv() + "1,2\n").encode(), "model", "text/csv")
    assert "error" not in short[0] and "has 2 values" in short[1]["error"]


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (b"{", 400, "not valid JSON"),
        (b"[" * 100_000, 400, "not valid JSON"),
        ({"rows": []}, 400, "It has rows"),
        ({"inputs": [], "dataframe_records": []}, 400, "exactly one"),
        ({"dataframe_records": {"a": 1}}, 400, '"dataframe_records" must be a list'),
        ({"dataframe_split": {"columns": []}}, 400, '"dataframe_split.data" must be'),
        ({"inputs": {"spend": [1], "visits": [1, 2]}}, 400, '"inputs.spend" has 1 values'),
        ({"inputs": NEW.drop("spend").to_dicts()}, 400, '"inputs" has no column "spend"'),
        ({"inputs": [], "params": {"explain": "no"}}, 400, '"params.explain" must be'),
        ({"inputs": [0] * 100_001}, 413, "over 100,000 rows"),
    ],
    ids=range(10),
)
def test_a_bad_body_is_told_which_field(api, body, status, said):
    reply = api.post(body)
    assert reply.status_code == status and said in reply.json()["message"]


def test_a_large_body_is_refused_before_it_is_sent(api):
    place = urlsplit(api.address)
    with socket.create_connection((place.hostname, place.port), 10) as connection:
        headers = api.login | {"Host": "localhost", "Content-Length": MOST_BYTES + 1}
        head = "\r\n".join(f"{name}: {value}" for name, value in headers.items())
        connection.sendall(f"POST /models/model/invocations HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    url, chunks = f"{api.address}/models/model/invocations", (b" " * (1 << 20) for _ in range(17))
    assert requests.post(url, chunks, headers=api.login).status_code == 413
    assert api.post(b"", "model", "application/xml").status_code == 415


def test_only_the_token_opens_it_on_loopback_with_no_prefect(api):
    for model in ("model", "unknown"):
        for headers in ({}, {"Authorization": "Bearer é"}):
            reply = requests.post(f"{api.address}/models/{model}/invocations", headers=headers)
            assert reply.status_code == 401
    assert 'Did you mean "model"' in api.post({}, "modle").json()["message"]
    assert requests.get(f"{api.address}/health").json() == {"status": "ok"}
    assert api.token_file.stat().st_mode & 0o077 == 0
    assert not Path(".headrace/headrace.db.d/prefect").exists()
    assert listening_addresses([api.process.pid]) == {"127.0.0.1"}


def test_new_versions_and_rollbacks_go_live_with_no_request_dropped(api, classify):
    classify(write("more.csv", customers(200)), name="moving")
    replies, done = [], threading.Event()

    def ask():
        while not done.wait(0.01):
            replies.append(api.post({"inputs": NEW.to_dicts()}, "moving"))

    def wait_for(version):
        eventually(lambda: replies and replies[-1].json().get("version") == version, 10, 0.05)

    (thread := threading.Thread(target=ask)).start()
    try:
        wait_for(1)
        classify(write("more.csv", customers(200, 1, 500), append=True), name="moving")
        wait_for(2)
        rollback(Store(), "moving", 1)
        wait_for(1)
    finally:
        done.set()
        thread.join()
    wanted = {n: load("moving", version=n).predict(NEW).to_dicts() for n in (1, 2)}
    assert all(each.json()["predictions"] == wanted[each.json()["version"]] for each in replies)
    delete_model(Store(), "moving")
    eventually(lambda: api.post({"inputs": []}, "moving").status_code == 404, 10)


@in_ci_only
def test_the_openapi_page_asks_no_other_host(api):
    need(browser := shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        page, asked = playwright.chromium.launch(executable_path=browser).new_page(), []

        def only_ours(route):
            asked.append(route.request.url)
            route.continue_() if asked[-1].startswith(api.address) else route.abort()

        page.route("**/*", only_ours)
        page.goto(f"{api.address}/docs")
        page.get_by_text("Score rows").click()
        expect(page.get_by_text("The token is missing or wrong.")).to_be_visible()
        expect(page.get_by_role("button", name="Authorize").first).to_be_visible()
    assert [url for url in asked if not url.startswith(api.address)] == []
