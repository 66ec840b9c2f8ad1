"""Servers on loopback: a scriptable mock, a real wiki, and `headrace serve`."""

import importlib.util
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

import requests

from . import HEADRACE, SHARED, eventually, need


@contextmanager
def mock_server(answer):
    """`answer(request)` returns a status, headers and a body. Yields the address and a log."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self)
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode() if isinstance(body, str) else body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def local_wiki(folder):
    tool = SHARED / "tools" / "local-wiki"
    need(tool.exists() and Path("/usr/share/mediawiki/api.php").exists(), "a local MediaWiki")
    port = free_port()
    process = subprocess.Popen([tool, folder, str(port)], stderr=subprocess.DEVNULL)
    try:
        eventually(lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}/api.php"
    finally:
        process.terminate()
        process.wait()


@contextmanager
def postgresql():
    """A server of its own. Yields a function that makes a new database and returns its URL."""
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    need(programs and importlib.util.find_spec("psycopg"), "PostgreSQL and psycopg")
    import psycopg

    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        run = partial(subprocess.run, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)
        run([programs[-1], "-D", "data", "-U", "ann", "-A", "trust", "-E", "UTF8", "--no-sync"])
        control = [programs[-1].with_name("pg_ctl"), "-D", "data"]
        run([*control, "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F", "start"])

        def new_database():
            name, server = f"store_{uuid4().hex}", f"postgresql://ann:hunter2@127.0.0.1:{port}"
            with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"{server}/{name}"

        try:
            yield new_database
        finally:
            run([*control, "-m", "immediate", "stop"])


class DaskCluster:
    """A scheduler with its dashboard, and one-thread workers, each a process of its own."""

    def __init__(self, folder, n_workers):
        need(importlib.util.find_spec("prefect_dask"), "the dask extra")
        self.folder, port, self.dashboard = folder, free_port(), f"127.0.0.1:{free_port()}"
        self.address, self.workers = f"tcp://127.0.0.1:{port}", []
        self.scheduler = self._start(
            "scheduler", "--port", port, "--dashboard-address", self.dashboard
        )
        for _ in range(n_workers):
            self.add_worker()

    def add_worker(self):
        options = (
            "--nthreads",
            1,
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        )
        self.workers.append(self._start("worker", self.address, *options))

    def _start(self, *arguments):
        command = [Path(HEADRACE).with_name("dask"), *map(str, arguments), "--host", "127.0.0.1"]
        environment = os.environ | {"POLARS_MAX_THREADS": "1", "OMP_NUM_THREADS": "1"}
        with (self.folder / "dask.log").open("a") as log:
            return subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=log, stderr=log
            )

    def wait_for(self, n_workers):
        from distributed import Client

        with Client(self.address, set_as_default=False, timeout=60) as client:
            eventually(lambda: len(client.nthreads()) == n_workers)

    def close(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


def listening_addresses(pids):
    import psutil

    sockets = [each for pid in pids for each in psutil.Process(pid).net_connections("inet")]
    return {each.laddr.ip.removeprefix("::ffff:") for each in sockets if not each.raddr}


class Editor:
    def __init__(self, api, user=None):
        self.api, self.session = api, requests.Session()
        if user:
            token = self.call(action="query", meta="tokens", type="login")["query"]["tokens"]
            login = {"lgname": user, "lgpassword": "local-wiki-password"}
            self.call(action="login", lgtoken=token["logintoken"], **login)
        self.token = self.call(action="query", meta="tokens")["query"]["tokens"]["csrftoken"]

    def call(self, **data):
        reply = self.session.post(self.api, {"format": "json", "formatversion": 2, **data}).json()
        assert "error" not in reply, reply
        return reply

    def edit(self, title, **more):
        return self.call(action="edit", title=title, appendtext="x", token=self.token, **more)[
            "edit"
        ]


class Served:
    """A `headrace serve` process in a folder."""

    def __init__(self, folder, **environment):
        self.folder, self.log = folder, folder / "serve.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [HEADRACE, "serve", "--port", "0"],
                cwd=folder,
                stdout=log,
                stderr=log,
                env=os.environ | environment,
                start_new_session=True,
            )
        eventually(lambda: "Ctrl-C" in self.log.read_text() or self.process.poll() is not None)
        found = re.search(r"(http://\S+)/enter#token=(\S+)", self.log.read_text())
        assert found, self.log.read_text()
        self.link, self.address, self.secret = found[0], found[1], found[2]

    def api(self, path, body=None, method="POST"):
        def attempt():
            url, login = f"{self.address}/api/{path}", tuple(self.secret.split(":"))
            reply = requests.request(method, url, json=body, auth=login)
            return reply.status_code != 503 and [reply]

        (reply,) = eventually(attempt)
        assert reply.ok, reply.text
        return reply.json() if reply.content else None

    def deployment(self, flow, name):
        return self.api(f"deployments/name/{flow}/{name}", method="GET")

    def tasks_of(self, run_id):
        query = {"flow_runs": {"id": {"any_": [run_id]}}, "sort": "EXPECTED_START_TIME_ASC"}
        return [
            (t["name"].split("-")[0], t["state_type"]) for t in self.api("task_runs/filter", query)
        ]

    def processes(self):
        """Those that work in the folder, which is how the server and the runs can be told."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if (entry / "cwd").resolve(strict=True).is_relative_to(self.folder):
                    found.append(int(entry.name))
            except OSError:
                continue
        return [pid for pid in found if pid != os.getpid()]

    def interrupt(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(60)


@contextmanager
def scoring_api(folder, *arguments, **environment):
    """A `headrace api` process. Yields it and its address."""
    command = [HEADRACE, "api", "--port", "0", *arguments]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            yield process, re.search(r"http://\S+\d", process.stdout.readline())[0]
        finally:
            process.terminate()
            process.communicate(timeout=30)
