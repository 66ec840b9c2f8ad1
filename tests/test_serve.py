"""A real Prefect server, its UI in Chromium, and our flows among a user's own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import requests
from playwright.sync_api import expect, sync_playwright
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from headrace.cli.demo_data import generated_edits
from headrace.engine.steps import Steps
from headrace.models.classify.settings import ClassifySettings
from headrace.storage import Store
from support import customers, eventually, headrace, headrace_json, in_ci_only, need, python, write
from support.servers import Served

pytestmark = in_ci_only

FIVE_DONE = [
    (name, "COMPLETED") for name in ("download", "preprocess", "train", "evaluate", "store")
]
HOSTILE = "![x](http://127.0.0.1:9/x.png) <img src=//127.0.0.1:9/y> | **b**"
EDITS = generated_edits(1500)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write(folder / "edits.csv", EDITS[:1000])
    write(
        folder / "headrace.toml",
        '[pipelines.patrol]\nkind = "edits"\nsource = "edits.csv"\nevery = "5s"\n',
    )
    server = Served(folder)
    yield server
    server.interrupt()


@pytest.fixture(autouse=True)
def in_project(served, monkeypatch):
    monkeypatch.chdir(served.folder)


def runs_named(served, name):
    query = {"flow_runs": {"name": {"any_": [name]}, "state": {"type": {"any_": ["COMPLETED"]}}}}
    return served.api("flow_runs/filter", query)


def test_the_schedule_keeps_learning(served):
    eventually(lambda: "patrol" in Store().names())
    write("edits.csv", EDITS[1000:], append=True)
    eventually(lambda: Store().version("patrol")["rows_total"] == 1500)
    patrol = served.deployment("learn-edits", "patrol")
    served.api(f"deployments/{patrol['id']}/pause_deployment")
    assert [version["rows_learned"] for version in Store().history("patrol")] == [1000, 500]


def test_other_sites_and_strangers_are_refused(served):
    url, login = f"{served.address}/api/flows/filter", tuple(served.secret.split(":"))
    assert requests.post(url, auth=login, headers={"Origin": served.address}).status_code == 200
    assert requests.post(url).status_code == 401
    assert requests.post(url, auth=login, headers={"Origin": "http://site.test"}).status_code == 403
    assert requests.post(url, auth=login, headers={"Host": "site.test"}).status_code == 403
    with pytest.raises(InvalidStatus):
        connect(served.address.replace("http", "ws") + "/api/events/in", origin="http://site.test")
    assert Path(".headrace/headrace.db.d/prefect/secret").stat().st_mode & 0o077 == 0
    assert "already running" in headrace("serve", "--port", "0", status=2).stderr


def test_a_one_off_run_uses_the_projects_server(served):
    assert headrace_json("edits", "edits.csv", "--name", "by-hand")["version"] == 1
    (run,) = runs_named(served, "by-hand")
    eventually(lambda: served.tasks_of(run["id"]) == FIVE_DONE)
    assert not Path(".headrace/headrace.db.d/prefect/private.log").exists()


def test_the_printed_command_starts_a_run(served):
    write("t.csv", customers(99))
    exports = [line for line in served.log.read_text().splitlines() if "export PREFECT" in line]
    start = "prefect deployment run learn-classifier/ad-hoc -p source=t.csv -p 'label=[\"plan\"]'"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        "\n".join([*exports, start]), shell=True, check=True, env=os.environ | {"PATH": path}
    )
    eventually(lambda: "classify-t" in Store().names())


def test_a_users_own_flow_and_server_are_used_and_left_as_they_were(served):
    code = """
import os, polars as pl
from prefect import flow
from prefect.settings import get_current_settings
before = dict(os.environ), get_current_settings()
from headrace.flows import learn_edits
from headrace.tasks import download

@flow
def mine():
    rows = pl.read_csv("edits.csv")
    learn = learn_edits.with_options(retries=1)
    return [learn(rows[:end], name="inner", store="other.db")["rows_learned"] for end in (100, 300)]

print(mine(), before == (dict(os.environ), get_current_settings()))
"""
    own = {"PREFECT_API_URL": f"{served.address}/api", "PREFECT_API_AUTH_STRING": served.secret}
    assert python(code, **own).strip() == "[100, 200] True"
    inner = runs_named(served, "inner")
    assert len(inner) == 2 and all(run["parent_task_run_id"] for run in inner)
    assert inner[0]["parameters"]["source"].endswith("dataframe.parquet")
    assert not Path("other.db.d/prefect").exists()


def test_deployed_pipelines_run_on_a_process_worker(served):
    own = {"PREFECT_API_URL": f"{served.address}/api", "PREFECT_API_AUTH_STRING": served.secret}
    served.api("work_pools/", {"name": "models", "type": "process"})
    pipeline = '[pipelines.remote]\nkind = "pca"\nsource = "{}"\n'
    arguments = ("deploy", "--file", "site/headrace.toml", "--work-pool")
    write("site/headrace.toml", pipeline.format("https://ann:secret@127.0.0.1:9/t.csv"))
    assert "${NAME}" in headrace(*arguments, "models", status=2, **own).stderr
    write("site/headrace.toml", pipeline.format("rows.csv"))
    write("site/rows.csv", EDITS[:700].write_csv())
    assert 'Did you mean "models"' in headrace(*arguments, "model", status=2, **own).stderr
    headrace(*arguments, "models", **own)
    served.api(
        f"deployments/{served.deployment('learn-components', 'remote')['id']}/create_flow_run", {}
    )
    worker = [
        Path(sys.executable).with_name("prefect"),
        "worker",
        "start",
        "--pool",
        "models",
        "--run-once",
    ]
    subprocess.run(worker, env=os.environ | own, check=True, capture_output=True, timeout=120)
    assert Store("site/.headrace/headrace.db").version("remote")["rows_total"] == 700


def test_a_run_from_the_form_shows_its_tasks_and_artifact(served):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need(chromium, "Chromium")
    odd = EDITS.filter(user="DateBot", bot=True)[0].with_columns(id=0, bot=False)
    write(
        "form.csv",
        EDITS.write_csv()
        + odd.write_csv(include_header=False).replace("DateBot", "DateBot" + HOSTILE),
    )
    deployment = served.deployment("learn-edits", "ad-hoc")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        expect.set_options(timeout=60_000)
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(served.address)
        expect(page.locator("input[type=password]")).to_be_visible()
        page.goto(served.link)
        page.wait_for_url("**/dashboard*")
        page.goto(f"{served.address}/v2/deployments/deployment/{deployment['id']}/run")
        page.get_by_text("https://en.wikipedia.org/w/api.php").first.fill("form.csv")
        page.get_by_role("button", name="Submit").click()
        (run,) = eventually(lambda: runs_named(served, "edits-form"))
        eventually(lambda: served.tasks_of(run["id"]) == FIVE_DONE)
        page.goto(f"{served.address}/v2/runs/flow-run/{run['id']}")
        page.get_by_role("tab", name="Task Runs").click()
        for name, _ in FIVE_DONE:
            expect(page.get_by_role("link", name=f"{name}-").first).to_be_visible()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("edits-form-report").first.click()
        expect(page.get_by_role("img", name="Label combinations")).to_be_visible()
        expect(page.get_by_role("cell", name="DateBot" + HOSTILE, exact=True)).to_be_visible()
        assert [
            url for url in asked if not url.startswith((served.address, "data:", "blob:"))
        ] == []


def test_scores_follow_every_run_of_their_model_and_the_api_answers(served):
    write("people.csv", table := customers(200))
    pipelines = """
[pipelines.plans]
kind = "classify"
source = "people.csv"
label = "plan"
id = "id"

[pipelines.plan-scores]
kind = "predict"
model = "plans"
source = "people.csv"
output = "plans.csv"
after = "plans"
"""
    classify = ("classify", "people.csv", "--label", "plan", "--id", "id", "--name", "plans")
    Steps().run(ClassifySettings(source="people.csv", label=["plan"], id=["id"], name="plans"))
    write("headrace.toml", pipelines, append=True)
    eventually(lambda: "predict-rows/plan-scores" in served.log.read_text())
    assert headrace_json(*classify)["rows_learned"] == 0
    (run,) = eventually(lambda: runs_named(served, "plan-scores"))
    tasks = [(name, "COMPLETED") for name in ("download", "predict", "deliver")]
    eventually(lambda: served.tasks_of(run["id"]) == tasks)
    assert (
        "Scored 200 rows" in served.api("artifacts/plan-scores-report/latest", method="GET")["data"]
    )

    token = Path(".headrace/headrace.db.d/api/token").read_text()
    url, login = f"{served.address}/models/plans/invocations", {"Authorization": f"Bearer {token}"}
    body = {"dataframe_records": table.to_dicts()}
    found = requests.post(url, json=body, headers=login).json()["predictions"]
    assert [row["plan"] for row in found] == pl.read_csv("plans.csv")["plan"].to_list()
    assert requests.post(url, json=body, auth=tuple(served.secret.split(":"))).status_code == 401
    assert requests.post(f"{served.address}/api/flows/filter", headers=login).status_code == 401
    assert requests.get(f"{served.address}/health").json() == {"status": "ok"}


def test_ctrl_c_leaves_no_process(served):
    need(Path("/proc").exists(), "/proc")
    assert len(served.processes()) >= 2
    assert served.interrupt() == 0
    eventually(lambda: not served.processes(), 5)
