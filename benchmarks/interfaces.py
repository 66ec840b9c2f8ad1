"""Every interface.

Each cell is Headrace's time, and how many times as fast that is as the peer's; below 1 is bold. The
peer is whichever script of `benchmarks/scripts.py` is fastest on those rows. Where Headrace runs
under Prefect, so does the script: as five tasks that score 100 rows, publish one chart and pickle
the model. "Flow" is a call in a warm process, and "served" runs from Pending to Completed, both on
one `headrace serve`. The others are whole processes, with kernels compiled, but for the estimators,
which get the same arrays as their peers. `predict`, `report` and `export` are beside the
scikit-learn script's: predictions as CSV, a page with one chart, and the arrays with a pickle.
The tables are generated, the texts are stretches of newsgroup posts, and the edits are copies of
the 2024 capture under new user names, which flatters every score on them.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import chdir
from datetime import datetime
from itertools import count
from pathlib import Path

from headrace.learners import OnlineClassifier, OnlineLDA, StreamingKMeans, StreamingPCA
from headrace.models import load
from headrace.models.kinds import KINDS

from . import scripts
from .common import HEADRACE, chain, command, save_still, scratch, seconds, support, timed
from .jobs import JOBS, peers_for, split
from .scripts import GROUPS

INTERFACES = ("estimator", "flow", "CLI", "served", "predict", "report", "export")
ESTIMATORS = {"pca": StreamingPCA, "cluster": StreamingKMeans, "topics": OnlineLDA}
FLOWS = """
import json, sys, time, script_flow
from headrace import flows
from prefect.events.worker import EventsWorker
def best(call):
    times = []
    for turn in range(3):
        started = time.perf_counter()
        call(turn)
        times.append(time.perf_counter() - started)
        EventsWorker.drain_all()
        if sum(times) > 3:
            break
    return min(times)
print(json.dumps([
    (best(lambda turn: getattr(flows, flow)(source, name=f"flow{at}-{turn}", **options)),
     best(lambda _: script_flow.learn(peer, source)))
    for at, (flow, source, options, peer) in enumerate(json.loads(sys.argv[1]))
]))
"""
_numbers = count()


def best(work):
    """The shortest of up to five tries; no new one starts after two seconds."""
    times = []
    while len(times) < 5 and sum(times) < 2:
        times.append(timed(work)[0])
    return min(times)


def estimators(kind, rows):
    peer = JOBS[kind].peers[-1 if kind in ("edits", "classify") else 0]()
    X, labels = peer.encode(rows), rows.select(scripts.labels_of(rows)).to_numpy()
    y = labels[:, 0] if labels.shape[1] == 1 else labels
    ours = ESTIMATORS[kind](GROUPS) if kind in ESTIMATORS else OnlineClassifier()
    return best(lambda: ours.fit(X, y)), best(lambda: peer.fit(X, rows))


def processes(kind, source, peer):
    flags = [text for key, value in JOBS[kind].options.items() for text in (f"--{key}", value)]

    def run(*arguments):
        return best(
            lambda: command(*(a() if callable(a) else a for a in arguments), folder=Path.cwd())
        )

    ours = run(HEADRACE, kind, source, *flags, "--name", lambda: f"m{next(_numbers)}")
    yield "CLI", ours, run(sys.executable, "script_flow.py", peer, source)
    Path("model.pickle").write_bytes(pickle.dumps(quickly_learned(kind, source)))
    name = Path(source).stem
    for action, given, output in (
        ("predict", [source], "p.csv"),
        ("report", [], "r.html"),
        ("export", [], "out"),
    ):
        ours = run(HEADRACE, action, name, *given, "--output", output)
        yield action, ours, run(sys.executable, "-m", "benchmarks.scripts", action, *given)


def quickly_learned(kind, source):
    """scikit-learn's LDA takes minutes on all the rows, and predicts no faster for having had them."""
    peer, table = JOBS[kind].peers[-1](), scripts.read(source)
    X = peer.encode(table)
    peer.fit(X[:2000], table[:2000])
    return peer


def served(cases):
    servers = support("servers")
    server = servers.Served(Path.cwd())
    login = {"PREFECT_API_URL": f"{server.address}/api", "PREFECT_API_AUTH_STRING": server.secret}
    quiet = {
        "DO_NOT_TRACK": "1",
        "PREFECT_HOME": "prefect-home",
        "PREFECT_RUNNER_POLL_FREQUENCY": "2",
    }
    runner = subprocess.Popen(
        [sys.executable, "script_flow.py", "serve"],
        env=os.environ | login | quiet,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )

    def run(flow, name, parameters):
        made = server.api(
            f"deployments/{server.deployment(flow, name)['id']}/create_flow_run",
            {"parameters": parameters},
        )

        def states():
            found = {
                s["type"]: s["timestamp"]
                for s in server.api(f"flow_run_states/?flow_run_id={made['id']}", method="GET")
            }
            assert not found.keys() & {"FAILED", "CRASHED"}, server.log.read_text()[-2000:]
            return "COMPLETED" in found and found

        found = servers.eventually(states, 300, pause=1)
        return (
            datetime.fromisoformat(found["COMPLETED"]) - datetime.fromisoformat(found["PENDING"])
        ).total_seconds()

    try:
        calls = [
            (KINDS[kind].flow, source, JOBS[kind].options, peer) for kind, source, peer in cases
        ]
        in_process = json.loads(
            command(sys.executable, "-c", FLOWS, json.dumps(calls), folder=Path.cwd(), **login)
        )
        for (kind, source, peer), pair in zip(cases, in_process, strict=True):
            flow, options = KINDS[kind].flow, JOBS[kind].options
            yield source, "flow", *pair
            ours = run(
                flow.replace("_", "-"),
                "ad-hoc",
                KINDS[kind]
                .settings.parse(options | {"source": source, "name": f"m{next(_numbers)}"})
                .model_dump(exclude_unset=True),
            )
            yield source, "served", ours, run("learn", "peer", {"name": peer, "source": source})
    finally:
        runner.kill()
        server.interrupt()


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def cell(ours, peer):
    ratio = f"{peer / ours:.2g}x" if peer < 10 * ours else f"{peer / ours:.0f}x"
    return f"{seconds(ours)}, {ratio if peer >= ours else f'**{peer / ours:.2f}x**'}"


def run():
    times, cases, about = defaultdict(dict), [], {}
    with scratch() as folder, chdir(folder):
        for name in ("scripts.py", "script_flow.py"):
            shutil.copy(Path(__file__).with_name(name), name)
        Path("benchmarks").symlink_to(Path(__file__).parent)
        for kind, job in JOBS.items():
            all_rows, unseen = split(job.rows(10 * job.usual + 1000))
            for size in (100, job.usual, 10 * job.usual):
                save_still(rows := all_rows[:size], source := f"{kind}{size}.csv")
                chain(kind, source, ".headrace/headrace.db", name=Path(source).stem, **job.options)
                tried = [
                    timed(lambda p=peer, s=source: scripts.learned(p(), s), 1 + (size == 100))
                    for peer in peers_for(kind)
                ]
                peer = min(tried, key=lambda each: each[0])[1]
                scores = [
                    job.score(m.predict(unseen), unseen) for m in (load(Path(source).stem), peer)
                ]
                about[source] = [f"`{kind}`", f"{size:,}", scores[0], f"{peer.name}: {scores[1]}"]
                cases.append((kind, source, type(peer).__name__))
                if len(cases) == 1:  # the first of each makes Prefect's database
                    list(processes(*cases[0]))
                times[source]["estimator"] = estimators(kind, rows)
                times[source] |= {name: pair for name, *pair in processes(*cases[-1])}
                print(
                    source, {name: cell(*pair) for name, pair in times[source].items()}, flush=True
                )
        for source, name, *pair in served(cases):
            times[source][name] = pair
    yield table(
        ["Kind", "Rows", *INTERFACES],
        [[*about[s][:2], *(cell(*times[s][name]) for name in INTERFACES)] for s in about],
    )
    gaps = sorted(
        (peer / ours, f"{about[s][0]} {name}, {about[s][1]} rows")
        for s in about
        for name, (ours, peer) in times[s].items()
    )
    behind = [f"{what} ({ratio:.2f}x)" for ratio, what in gaps if ratio < 1]
    worst = f" The worst: {'; '.join(behind[:5])}." * bool(behind)
    yield f"Headrace is behind in {len(behind)} of {len(gaps)} cells.{worst}"
    yield "What the models score on 1,000 other rows:"
    yield table(["Kind", "Rows", "Headrace", "Peer"], about.values())
