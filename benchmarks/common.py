"""What the suites share: data, timing, and the rows of the performance page."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from headrace.engine.steps import Steps
from headrace.models.kinds import KINDS

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("HEADRACE_DATA", ROOT.parent / "shared" / "data")).resolve()
HEADRACE = str(Path(sys.executable).with_name("headrace"))


@dataclass
class Row:
    """One measurement. `met` is None where there is no target."""

    measure: str
    ours: str
    peer: str
    result: str
    target: str = ""
    met: bool | None = None


def speed_row(measure, ours, peer_name, peer, target=None, ours_note="", peer_note=""):
    """Times in seconds; the target is how many times as fast Headrace should be."""
    return Row(
        measure,
        f"{seconds(ours)}{ours_note and ', '}{ours_note}",
        f"{peer_name}: {seconds(peer)}{peer_note and ', '}{peer_note}",
        f"{peer / ours:.2f}x" if peer < 10 * ours else f"{peer / ours:.0f}x",
        f"{target:.3g}x" if target else "",
        peer / ours >= target if target else None,
    )


def seconds(value):
    return f"{value * 1000:.3g} ms" if value < 0.1 else f"{value:.3g} s"


def timed(work, repeats=1):
    """The shortest time, and the last result."""
    best = float("inf")
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - started)
    return best, result


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="headrace-benchmark-") as folder:
        yield Path(folder)


def support(module):
    """The tests' own helpers, for starting servers."""
    sys.path.append(str(ROOT / "tests"))
    return import_module(f"support.{module}")


def chain(kind, source, store, **options):
    """The five steps in this process, with no Prefect around them."""
    values = {"source": source, "store": store, "name": "model", **options}
    return Steps().run(KINDS[kind].settings.parse(values))


def chain_in_process(kind, source, store, **options):
    """The seconds of the five steps, and the peak gigabytes of a process that runs only them."""
    spent, peak = peak_memory(
        f"import sys; sys.path.append({str(ROOT)!r}); from benchmarks.common import *;"
        f"KINDS[{kind!r}].preload();"
        f"print(sum(chain({kind!r}, {str(source)!r}, {str(store)!r}, **{options!r})['seconds'].values()))"
    )
    return float(spent), peak


def peak_memory(code):
    """What the code prints in a process of its own, and that process's peak gigabytes."""
    code += "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    printed, _, kibibytes = (
        command(sys.executable, "-c", code, folder=Path.cwd()).strip().rpartition("\n")
    )
    return printed, int(kibibytes) * 1024 / 1e9


def save_still(table, path):
    """As CSV, dated so that it does not count as still being written."""
    Path(path).parent.mkdir(exist_ok=True)
    table.write_csv(path)
    os.utime(path, (time.time() - 60,) * 2)


def memory_rows(noun, runs, limit):
    """From `chain_in_process` at two sizes, one ten times the other."""
    (few, (short, low)), (many, (long, high)) = runs.items()
    what = f"{many:,} {noun}"
    yield Row(
        f"Time, {what}",
        seconds(long),
        f"{few:,}: {seconds(short)}",
        f"{long / short:.1f}x",
        "linear",
        long < 11 * short,
    )
    target, met = f"under {limit} GB and 1.3x", high < limit and high <= 1.3 * low
    yield Row(
        f"Peak memory, {what}",
        f"{high:.2f} GB",
        f"{few:,}: {low:.2f} GB",
        f"{high / low:.2f}x",
        target,
        met,
    )


def to_model(result):
    """The seconds from the file to the trained model."""
    return sum(result["seconds"][task] for task in ("download", "preprocess", "train"))


def command(*arguments, folder, **environment):
    """Run a whole process; returns its standard output."""
    quiet = {
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_HOME": str(folder / "prefect-home"),
    }
    done = subprocess.run(
        list(map(str, arguments)),
        cwd=folder,
        env=os.environ | quiet | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-3000:])
    return done.stdout
