"""A user's script with no `__main__` guard. `test_dask.py` has the same for a local cluster."""

import subprocess
import sys

from support import in_ci_only, tickets, write

SCRIPT = """
import multiprocessing
from headrace.models.kinds import KINDS
from headrace.engine.steps import Steps

print("started", flush=True)
values = {"source": "t.csv", "topics": 3, "engine": "gensim", "workers": 2}
print(Steps().run(KINDS["topics"].settings.parse(values))["rows_learned"])
print(multiprocessing.get_start_method() == "loky")
"""


@in_ci_only
def test_with_gensims_workers_it_runs_once_and_keeps_its_start_method(gensim):
    write("t.csv", tickets(200))
    script = write("script.py", SCRIPT)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=180)
    assert done.stdout.split() == ["started", "200", "False"], done.stderr
    assert "Traceback" not in done.stderr and "leaked" not in done.stderr
