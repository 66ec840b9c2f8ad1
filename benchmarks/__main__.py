"""Runs suites, and rewrites their sections of the performance page."""

import argparse
import os
import platform
import re
from importlib import import_module
from pathlib import Path

from .common import ROOT

SUITES = (
    *("edits", "classify", "topics", "pca", "cluster", "reading", "startup", "predicting"),
    *("delivering", "api"),
    *("changes", "interfaces", "shapes", "growth", "dask", "h2o", "gate", "longevity"),
)
PAGE = ROOT / "docs" / "performance.md"


def hardware():
    cpu = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", cpu.read_text()) if cpu.exists() else None
    name = found[1] if found else platform.machine()
    return (
        f"{os.cpu_count()} cores ({name}), {platform.system()}, Python {platform.python_version()}"
    )


def section(name):
    suite = import_module(f"benchmarks.{name}")
    title, _, method = suite.__doc__.strip().partition("\n\n")
    lines = ["| Measure | Headrace | Peer | Result | Target |", "| --- | --- | --- | --- | --- |"]
    passages = []
    for row in suite.run():
        if isinstance(row, str):
            passages.append(row)
            continue
        verdict = {None: "", True: ": met", False: ": **missed**"}[row.met]
        cells = (row.measure, row.ours, row.peer, row.result, row.target + verdict)
        lines.append(f"| {' | '.join(cells)} |")
        print(lines[-1], flush=True)
    origin = f"`python -m benchmarks {name}`, on {hardware()}."
    table = ["\n".join(lines)] if lines[2:] else []
    return title.rstrip("."), "\n\n".join([method, *table, *passages, origin])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; by default all")
    for name in parser.parse_args().suites or SUITES:
        title, body = section(name)
        intro, *parts = re.split(r"(?m)^## ", PAGE.read_text())
        sections = dict(part.strip().split("\n\n", 1) for part in parts) | {title: body}
        ordered = sorted(
            sections.items(),
            key=lambda pair: SUITES.index(re.findall(r"-m benchmarks (\w+)", pair[1])[-1]),
        )
        PAGE.write_text(intro + "\n".join(f"## {key}\n\n{text}\n" for key, text in ordered))


if __name__ == "__main__":
    main()
