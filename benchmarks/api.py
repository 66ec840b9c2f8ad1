"""The scoring API.

`headrace api` against `mlflow models serve` with a scikit-learn pipeline, each with one worker and a
model of `telco-churn`. Clients on the same machine send `dataframe_split` bodies over connections that
stay open, for 10 seconds a line. In the last line, the live version changes every two seconds, and an
error is any answer but that version's own numbers. MLflow needs an older PyArrow than Headrace, so
install it in an environment of its own, and set `HEADRACE_MLFLOW` to that environment's folder.
"""

import asyncio
import json
import os
import signal
import subprocess
import time
from collections import Counter
from contextlib import chdir, contextmanager
from itertools import cycle
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from headrace.engine.overriding import rollback
from headrace.models import load
from headrace.storage import Store

from .common import ROOT, Row, chain, command, save_still, scratch, seconds, support
from .tables import churn_table

SECONDS = float(os.environ.get("HEADRACE_BENCHMARK_SECONDS", 10))
TOKEN = "benchmark"


@contextmanager
def mlflow_server(folder):
    if "HEADRACE_MLFLOW" not in os.environ:
        raise SystemExit("Set HEADRACE_MLFLOW to a virtual environment that has mlflow.")
    programs, servers = Path(os.environ["HEADRACE_MLFLOW"], "bin"), support("servers")
    environment = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
    }
    script = ROOT / "benchmarks" / "churn_peer.py"
    command(programs / "python", "-P", script, "train.csv", "peer", folder=folder, **environment)
    port = servers.free_port()
    options = ["-m", "peer", "-h", "127.0.0.1", "-p", str(port), "--env-manager", "local"]
    with subprocess.Popen(
        [programs / "mlflow", "models", "serve", *options],
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            servers.eventually(lambda: servers.is_listening(port))
            yield f"http://127.0.0.1:{port}/invocations"
        finally:
            os.killpg(process.pid, signal.SIGTERM)


async def _client(url, body, until, latencies, answers):
    place = urlsplit(url)
    request = (
        f"POST {place.path} HTTP/1.1\r\nHost: {place.netloc}\r\nAuthorization: Bearer {TOKEN}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    ).encode() + body
    reader, writer = await asyncio.open_connection(place.hostname, place.port)
    while (start := time.perf_counter()) < until:
        writer.write(request)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        length = int(head.partition(b"content-length:")[2].split()[0])
        answers[int(head.split()[1]), await reader.readexactly(length)] += 1
        latencies.append(time.perf_counter() - start)
    writer.close()


def hammer(url, rows, clients, duration, meanwhile=None):
    """Requests a second, the 99th percentile, and how often each status and body came."""
    body = json.dumps({"dataframe_split": {"columns": rows.columns, "data": rows.rows()}}).encode()
    latencies, answers = [], Counter()

    async def all_clients():
        await _client(url, body, time.perf_counter() + 0.3, [], Counter())
        start = time.perf_counter()
        jobs = [_client(url, body, start + duration, latencies, answers) for _ in range(clients)]
        others = [asyncio.to_thread(meanwhile, start + duration)] if meanwhile else []
        await asyncio.gather(*jobs, *others)
        return time.perf_counter() - start

    spent = asyncio.run(all_clients())
    return len(latencies) / spent, np.quantile(latencies, 0.99), answers


def compared(urls, rows, clients):
    (ours, our_tail, answers), (peer, peer_tail, theirs) = (
        hammer(url, rows, clients, SECONDS) for url in urls
    )
    assert {status for status, _ in answers + theirs} == {200}
    has_target = rows.height == 1
    return Row(
        f"{'One row' if has_target else f'{rows.height:,} rows'}, {clients} at a time",
        f"{ours:,.0f} a second, p99 {seconds(our_tail)}",
        f"MLflow: {peer:,.0f} a second, p99 {seconds(peer_tail)}",
        f"{ours / peer:.2f}x",
        "5x, lower p99" if has_target else "",
        bool(ours >= 5 * peer and our_tail < peer_tail) if has_target else None,
    )


def while_versions_change(url, row):
    def change(until):
        for version in cycle([1, 2]):
            if time.perf_counter() >= until:
                return
            rollback(Store("s.db"), "model", version)
            time.sleep(min(2, max(0, until - time.perf_counter())))

    rate, tail, answers = hammer(url, row, 32, 6 * SECONDS, change)
    right = [
        {"predictions": load("model", "s.db", n).predict(row).to_dicts(), "version": n}
        for n in (1, 2)
    ]
    good = [
        count
        for (status, body), count in answers.items()
        if status == 200 and json.loads(body) in right
    ]
    errors = answers.total() - sum(good)
    return Row(
        f"32 at a time for {6 * SECONDS:g} s, while versions change",
        f"{rate:,.0f} a second, p99 {seconds(tail)}",
        "",
        f"{errors} errors in {answers.total():,}, from {len(good)} versions",
        "no error",
        not errors and len(good) == 2,
    )


def run():
    table = churn_table()
    rows = table.drop("Churn").drop_nulls()
    with scratch() as folder, chdir(folder):
        for part in (table[:5000], table):
            save_still(part, "train.csv")
            chain("classify", "train.csv", "s.db", label="Churn", id="customerID")
        started = support("servers").scoring_api(
            folder, "--store", "s.db", HEADRACE_API_TOKEN=TOKEN
        )
        with started as (_, address):
            url = f"{address}/models/model/invocations"
            with mlflow_server(folder) as peer:
                for count, clients in ((1, 1), (1, 32), (1000, 1), (1000, 4)):
                    yield compared((url, peer), rows[:count], clients)
            yield while_versions_change(url, rows[:1])
