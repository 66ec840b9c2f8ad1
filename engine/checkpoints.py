"""A long run's state between slices. It serves a later run that would learn the very same rows."""

import numpy as np

from ..core.types import Json
from ..storage.writing import read_checkpoint, save_checkpoint
from .planning.plan import Plan
from .rows.files import FORM
from .run import Run


def save(run: Run, plan: Plan, files: int, state: bytes) -> None:
    """`state` has learned so many of the plan's files."""
    save_checkpoint(run.store.database, run.head, _signature(run, plan, files), state)


def find(run: Run, plan: Plan) -> tuple[int, bytes] | None:
    """How many of the plan's files an unfinished run has learned, and its state after them."""
    if plan.way == "add" and (found := read_checkpoint(run.store.database, run.head)):
        files = len(found[0]["files"])
        if files < len(plan.rows) and found[0] == _signature(run, plan, files):
            return files, found[1]
    return None


def _signature(run: Run, plan: Plan, files: int) -> Json:
    forms = (file.hashes()[FORM].to_numpy() for file in plan.rows[:files])
    return {
        "start": [run.head.revision, run.parent],
        "settings": run.settings.model_dump(mode="json", include=set(run.settings.fixed)),
        "schema": plan.schema,
        "files": [int(each @ np.arange(1, 2 * len(each), 2)) for each in forms],
    }
