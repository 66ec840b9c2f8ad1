"""Writes a format 1 store with each case of `support.old_cases`, and their sources.

Run it as `PYTHONPATH=OLD:tests python tests/stores/make_cases.py`, with 52693da in OLD/headrace.
"""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path

from headrace.models import load
from headrace.models.kinds import KINDS
from headrace.storage import Store
from headrace.storage.upkeep import back_up
from headrace.tasks import rollback, storing
from headrace.tasks.steps import Steps
from support import rows_for
from support.old_cases import CASES, grow, serving_files

target = Path(__file__).resolve().with_name("cases-format-1.tar.xz")
storing.artifact_text = lambda history: ""
with tempfile.TemporaryDirectory(prefix="store") as folder, serving_files():
    os.chdir(folder)
    for case in CASES:
        for number in range(3):
            kind, options = grow(case, number)
            result = Steps().run(KINDS[kind].settings.parse(options))
            assert bool(result["held"]) == (case.startswith("held") and number == 1), case
            if case.startswith("skipped") and number == 1:
                rollback(Store(), case, 1, skip=True)
        load(case).predict(rows_for(kind, 5, 9)[0]).write_csv(f"{case}.predicted")
    back_up(Store(), Path("store.db"))
    shutil.rmtree(".headrace")
    with tarfile.open(target, "w:xz") as archive:
        archive.add(".")
