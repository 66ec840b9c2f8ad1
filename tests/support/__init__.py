"""What the tests share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from headrace.cli.demo_data import generated_edits

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
HEADRACE = str(Path(sys.executable).with_name("headrace"))


def need(available, what):
    """Skip without it, except in CI, which must run everything."""
    if not available:
        (pytest.fail if os.environ.get("HEADRACE_TEST_ALL") else pytest.skip)(f"needs {what}")


in_ci_only = pytest.mark.skipif(
    not os.environ.get("HEADRACE_TEST_ALL"), reason="slow; set HEADRACE_TEST_ALL=1"
)


def and_in_ci(usual, *others):
    """Parameters for a test, of which a default run takes only the usual ones."""
    return [*usual, *(pytest.param(each, marks=in_ci_only) for each in others)]


def real_data(name):
    need((SHARED / "data" / name).exists(), f"the data file {name}")
    return SHARED / "data" / name


def write(path, content, append=False):
    """Write text, bytes or a frame as CSV, dated so that the file counts as still."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pl.DataFrame):
        content = content.write_csv(include_header=not (append and path.exists()))
    with path.open("ab" if append else "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    os.utime(path, (time.time() - 10,) * 2)
    return path


def customers(count, seed=0, first_id=1):
    """A table in which each sort of column tells something about `plan`."""
    random = np.random.default_rng(seed)
    plan = random.integers(3, size=count)
    hint = np.where(random.random(count) < 0.7, plan, random.integers(3, size=count))
    notes = np.array(["too dear for me", "works well, mostly", 'the "best" of all'])
    return pl.DataFrame(
        {
            "id": np.arange(first_id, first_id + count),
            "spend": (1500 * (plan + 1) + random.normal(0, 400, count)).round(2),
            "visits": random.poisson(3 + 2 * plan),
            "city": np.array(["Zürich", "Besançon", "Oslo"])[hint],
            "member": random.random(count) < 0.2 + 0.3 * plan,
            "note": notes[np.where(random.random(count) < 0.7, plan, hint[::-1])],
            "plan": np.array(["basic", "plus", "pro"])[plan],
        }
    )


def blobs(places, count, seed=0, spread=1.0):
    """Rows around each named place in turn."""
    groups = np.resize(list(places), count)
    points = np.random.default_rng(seed).normal([places[group] for group in groups], spread)
    return pl.DataFrame(points.round(4), ["x", "y"], orient="row").with_columns(group=groups)


THEMES = {
    "billing": [
        "invoice",
        "refunds",
        "payment",
        "credit card",
        "tax",
        "price",
        "receipt",
        "discount",
        "bank",
    ],
    "hardware": [
        "battery",
        "batteries",
        "battery",
        "screen",
        "cable",
        "charger",
        "keyboard",
        "fan",
        "disk",
    ],
    "delivery": [
        "parcel",
        "courier",
        "address",
        "late",
        "tracking",
        "box",
        "door",
        "driver",
        "depot",
    ],
}


def tickets(count, seed=0, themes=THEMES):
    """Short texts, each on one theme."""
    random = np.random.default_rng(seed)
    chosen = random.choice(list(themes), count)
    bodies = [", the ".join(random.choice(themes[theme], 8)).capitalize() + "." for theme in chosen]
    return pl.DataFrame({"id": np.arange(count), "theme": chosen, "body": bodies})


def headrace(*arguments, status=0, **environment):
    """Run the real command in the current folder."""
    done = subprocess.run(
        [HEADRACE, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=240,
    )
    assert done.returncode == status, done.stderr
    return done


def headrace_json(*arguments, **environment):
    return json.loads(headrace(*arguments, "--json", **environment).stdout)


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def eventually(check, seconds=90, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return result


def rows_for(kind, count, seed=0):
    """Ordinary rows for a kind of model, and the settings to learn them with."""
    if kind == "edits":
        return generated_edits(count, seed).with_columns(pl.col("id") + seed * 100_000), {}
    if kind == "topics":
        return tickets(count, seed), {"topics": 3}
    table = customers(count, seed, 1 + seed * 100_000)
    options = {"classify": {"label": "plan"}, "pca": {"components": 2, "scale": True}}
    return table, options.get(kind, {"k": 3, "scale": True})
