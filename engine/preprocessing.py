"""preprocess: finds which rows are new or changed, and encodes a slice of them."""

import shutil
from copy import copy
from dataclasses import replace
from pathlib import Path

from ..models.blocks import Blocks
from . import checkpoints
from .handles import Candidate, NewRows, Prepared
from .planning.plan import Plan
from .planning.reading import plan_run
from .rows.encoding import encode_rows
from .rows.files import count_rows
from .run import Run, out_of_order


def preprocess(
    run: Run, new_rows: NewRows, number: int = 0, candidate: Candidate | None = None
) -> Prepared:
    """Slices after the first need the candidate that the one before them gave."""
    with run.timing("preprocess"):
        if number != (candidate.last.number + 1 if candidate and candidate.last else 0):
            raise out_of_order()
        if not number:
            run.plan = _resumed(run, plan_run(run, list(new_rows.notes)))
        if candidate and candidate.last:  # only one slice need be on disk
            shutil.rmtree(candidate.last.blocks.folder, ignore_errors=True)
        plan = run.plan
        blocks = encode_slice(run, plan, plan.slice(number, new_rows.slices))
    return Prepared(copy(new_rows), number, blocks)


def encode_slice(run: Run, plan: Plan, places: range) -> Blocks:
    folder = run.new_folder("blocks")
    if not places or plan.schema is None:
        return Blocks(str(folder), ())
    files = [plan.rows[at] for at in places]
    return encode_rows(files, run.settings, plan.schema, folder, run.workers)


def _resumed(run: Run, plan: Plan) -> Plan:
    if (found := checkpoints.find(run, plan)) is None:
        return plan
    Path(run.scratch, "candidate").write_bytes(found[1])
    rows = count_rows(plan.rows[: found[0]])
    note = f"Resumed an unfinished run from its checkpoint at {rows:,} rows."
    return replace(plan, resumed=found[0], notes=[*plan.notes, note])
