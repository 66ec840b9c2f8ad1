"""`headrace serve`, left to itself. The tests run in order, on one project."""

import json
import os
import signal
import sqlite3
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from filelock import FileLock

from headrace.storage import Store
from support import eventually, headrace, in_ci_only, need, rows_for, write
from support.servers import Served, mock_server

pytestmark = in_ci_only

PROJECT = """
notify = "{notify}"
[pipelines.plans]
kind = "classify"
source = "plans.csv"
label = "plan"
[pipelines.shapes]
kind = "pca"
source = "plans.csv"
after = "plans"
[pipelines.resting]
kind = "pca"
source = "plans.csv"
cron = "0 6 1 1 *"
timezone = "Europe/Paris"
"""


class Project:
    def start(self, flow="learn-classifier", name="plans", **body):
        deployment = self.served.deployment(flow, name)
        return self.served.api(f"deployments/{deployment['id']}/create_flow_run", body)["id"]

    def state(self, run):
        return self.served.api(f"flow_runs/{run}", method="GET")["state_type"]

    def events(self):
        query = {"filter": {"event": {"prefix": ["headrace."]}}}
        return {event["event"] for event in self.served.api("events/filter", query)["events"]}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    need(Path("/proc").exists(), "/proc")
    project, folder = Project(), tmp_path_factory.mktemp("recovery")
    project.messages = []

    def receive(request):
        project.messages.append(
            json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        )
        return 200, {}, ""

    with mock_server(receive) as (address, _):
        write(folder / "plans.csv", rows_for("classify", 1000)[0])
        write(
            folder / "headrace.toml",
            PROJECT.format(notify=address.replace("http", "json") + "/h00k"),
        )
        project.served = Served(folder)
        yield project
        project.served.interrupt()


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project.served.folder)


def test_a_follower_runs_and_holds_drift_and_failures_are_told(project):
    project.start()
    eventually(lambda: Store().names() == ["plans", "shapes"])
    assert project.messages == []
    write(
        "plans.csv",
        rows_for("classify", 400, 1)[0].with_columns(pl.col("spend") * 100),
        append=True,
    )
    project.start()
    project.start(parameters={"source": "gone.csv", "name": "lost"})
    eventually(lambda: len(project.messages) == 2)
    held, failed = sorted(project.messages, key=lambda message: message["title"], reverse=True)
    assert (
        "held" in held["title"]
        and "column spend" in held["message"]
        and "gone.csv" in failed["message"]
    )
    wanted = {
        "headrace.version.live",
        "headrace.version.held",
        "headrace.drift",
        "headrace.run.failed",
    }
    eventually(lambda: project.events() == wanted)
    assert Store().version("shapes")["version"] == 1
    headrace("promote", "plans", 2)
    eventually(lambda: Store().version("shapes")["version"] == 2)
    stored = (path.read_bytes() for path in Path(".headrace").rglob("*.db*") if path.is_file())
    assert not any(b"h00k" in content for content in stored)


def test_changes_to_the_file_are_picked_up_and_a_mistake_stops_no_other(project):
    def deployments():
        return {each["name"] for each in project.served.api("deployments/filter", {})}

    good = Path("headrace.toml").read_text()
    write("headrace.toml", good + "[pipelines.more\n")
    eventually(lambda: "line 16" in project.served.log.read_text())
    more = '[pipelines.more]\nkind = "pca"\nsource = "plans.csv"\ncron = "@yearly"\n'
    bad = good.replace('label = "plan"', 'lable = "plan"').replace("0 6 1 1 *", "0 6 * * 5L")
    write("headrace.toml", bad + more)
    eventually(lambda: "more" in deployments())
    assert "plans" in deployments() and "[pipelines.plans]" in project.served.log.read_text()
    assert "resting" in deployments() and "5L" in project.served.log.read_text()
    write("headrace.toml", good)
    eventually(lambda: "more" not in deployments())


def test_cancelling_leaves_the_store_whole_and_no_scratch_files(project):
    scratch = Path(".headrace/headrace.db.d/scratch")
    with mock_server(lambda _: (429, {"Retry-After": "200"}, "")) as (address, seen):
        run = project.start(parameters={"source": f"{address}/t.csv"})
        eventually(lambda: seen)
        assert list(scratch.iterdir())
        environments = [Path(f"/proc/{pid}/environ") for pid in project.served.processes()]
        assert not any(b"h00k" in path.read_bytes() for path in environments)
        project.served.api(f"flow_runs/{run}/set_state", {"state": {"type": "CANCELLING"}})
        eventually(lambda: project.state(run) == "CANCELLED")
    eventually(lambda: not list(scratch.iterdir()), 10)
    assert Store().version("plans")["version"] == 2


def test_it_comes_back_whole_after_everything_is_killed(project):
    served, store = project.served, Store()
    resting = served.deployment("learn-components", "resting")
    served.api(f"deployments/{resting['id']}/pause_deployment")
    with FileLock(store.workspace.lock_of("plans")):
        stuck = [project.start(), project.start()]
        eventually(lambda: [project.state(run) for run in stuck] == ["RUNNING"] * 2)
        soon = (datetime.now(UTC) + timedelta(seconds=4)).isoformat()
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": soon}}
        late = [project.start(state=state) for _ in range(4)]
        for process in served.processes():
            os.kill(process, signal.SIGKILL)
        eventually(
            lambda: served.process.poll() is not None and datetime.now(UTC).isoformat() > soon
        )
    with sqlite3.connect(store.workspace.root / "prefect" / "prefect.db") as database:
        database.executemany(
            "UPDATE flow_run SET auto_scheduled = 1 WHERE id = ?", [[run] for run in late]
        )
    database.close()
    project.served = served = Served(served.folder)
    assert [project.state(run) for run in stuck] == ["CRASHED"] * 2
    assert served.deployment("learn-components", "resting")["paused"]
    (kept,) = served.api("flow_runs/filter", {"flow_runs": {"id": {"any_": late}}})
    eventually(lambda: project.state(kept["id"]) == "COMPLETED", 25)
