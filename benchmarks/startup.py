"""Start-up.

Whole processes, best of five, with bytecode cached and Prefect's database already made. The stock
flow has five empty tasks and uses Prefect's temporary server. The cold start is the first run of a
new project with no compiled kernels.
"""

import shutil
import sys

from .common import HEADRACE, ROOT, Row, command, scratch, seconds, speed_row, timed
from .edits import captures

STOCK_FLOW = """
from prefect import flow, task

@task
def step(value):
    return value

@flow
def five():
    step(step(step(step(step(0)))))

five()
"""


def first_demo():
    """From a copy with no bytecode or kernels, where neither can be written beside the code."""
    with scratch() as folder:
        for package in (path.parent for path in ROOT.glob("*/py.typed")):
            shutil.copytree(
                package,
                folder / "site" / "headrace" / package.name,
                ignore=shutil.ignore_patterns("__pycache__"),
            )
        for package in {path.parent for path in (folder / "site").rglob("*.py")}:
            (package / "__pycache__").touch()  # a file in the folder's place stops even root
        places = {"PYTHONPATH": str(folder / "site"), "XDG_CACHE_HOME": str(folder / "cache")}
        spent, compiled = [], []
        for store in ("first.db", "second.db"):
            spent.append(
                timed(
                    lambda s=store: command(HEADRACE, "demo", "--store", s, folder=folder, **places)
                )[0]
            )
            compiled.append(
                {path: path.stat().st_mtime for path in (folder / "cache").rglob("*.nbc")}
            )
    yield Row(
        "First `demo`, read-only install",
        seconds(spent[0]),
        "",
        f"{len(compiled[0])} kernels compiled",
        "60 s",
        spent[0] < 60,
    )
    again = len(compiled[1].items() - compiled[0].items())
    yield Row(
        "Second `demo`",
        seconds(spent[1]),
        "",
        f"{again} compiled",
        "none",
        bool(compiled[0]) and not again,
    )


def run():
    yield from first_demo()
    _, edits, _, _ = list(captures())[1]
    with scratch() as folder:
        ends = iter(range(20_000, edits.height, 100))

        def update():
            edits.head(next(ends)).write_csv(folder / "edits.csv")
            arguments = (HEADRACE, "edits", "edits.csv", "--name", "model")
            kernels = str(folder / "kernels")
            return timed(lambda: command(*arguments, folder=folder, NUMBA_CACHE_DIR=kernels))[0]

        def best(*arguments):
            command(*arguments, folder=folder)
            return timed(lambda: command(*arguments, folder=folder), 5)[0]

        yield Row("Cold start, 20,000 edits", seconds(update()), "", "")
        ours = min(update() for _ in range(5))
        stock = best(sys.executable, "-c", STOCK_FLOW)
        yield speed_row("A run of 100 new edits", ours, "stock flow", stock, 1 / 0.7)
        importing = best(sys.executable, "-c", "from prefect import flow")
        for arguments in (["--help"], ["list"], ["show", "model"]):
            ours = best(HEADRACE, *arguments)
            yield speed_row(f"`{arguments[0]}`", ours, "importing `flow`", importing, 2)
