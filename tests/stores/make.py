"""Writes the present format's store: `PYTHONPATH=tests python tests/stores/make.py [h2o]`."""

import lzma
import os
import sys
import tempfile
from pathlib import Path

from headrace.engine import storing
from headrace.engine.steps import Steps
from headrace.models import load
from headrace.models.kinds import KINDS
from headrace.storage import Store
from headrace.storage.state_format import FORMAT
from headrace.storage.tables import REVISION
from headrace.storage.upkeep import back_up
from support import rows_for, write

engine = {"engine": "h2o"} if sys.argv[1:] == ["h2o"] else {}
target = (
    Path(__file__).resolve().parent / f"{'h2o-' * bool(engine)}schema-{REVISION}-format-{FORMAT}"
)
target.mkdir()
storing.artifact_text = lambda history: ""
with tempfile.TemporaryDirectory(prefix="store") as folder:
    os.chdir(folder)
    for kind in ("pca", "cluster") if engine else KINDS:
        rows, options = rows_for(kind, 160)
        for end in (100, 140):
            write(f"{kind}.csv", rows[:end])
            Steps().run(
                KINDS[kind].settings.parse(
                    options | engine | {"source": f"{kind}.csv", "name": kind}
                )
            )
        write(target / f"{kind}.csv", rows)
        write(target / f"{kind}-predicted.csv", load(kind).predict(rows[140:]))
    back_up(Store(), Path("copy.db"))
    (target / "store.db.xz").write_bytes(lzma.compress(Path("copy.db").read_bytes()))
