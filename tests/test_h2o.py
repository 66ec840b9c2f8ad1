"""Runs the tests of the real H2O where it could reach nothing, whatever it tried."""

import importlib.util
import shutil
import subprocess
import sys

from support import ROOT, need

ISOLATED = [
    "unshare",
    "--net",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
]


def test_in_a_network_namespace_with_only_loopback():
    need(importlib.util.find_spec("h2o") and shutil.which("java"), "the h2o extra and Java")
    can = shutil.which("unshare") and subprocess.run([*ISOLATED, "true"]).returncode == 0
    need(can, "network namespaces")
    command = [*ISOLATED, sys.executable, "-m", "pytest", "-n0", "-q", "tests/isolated_h2o.py"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout
