"""train: continues from the live version, and saves a checkpoint between slices."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

from ..models.base import Model
from ..models.blocks import Blocks
from ..models.kinds import find_kind
from ..models.loading import restore
from ..storage.state_format import pack_state
from . import checkpoints
from .handles import Candidate, Prepared
from .planning.plan import Plan
from .planning.waiting import admit, hold
from .position import Position
from .preprocessing import encode_slice
from .rows.encoding import encode_rows
from .rows.files import count_rows
from .rows.kept import KeptRows
from .rows.samples import RunSamples
from .rows.segments import Segment
from .run import Run, out_of_order


def train(run: Run, prepared: Prepared, candidate: Candidate | None = None) -> Candidate:
    """Slices after the first need the candidate that the one before them gave.

    Given a candidate whose objection was overruled, it learns the waiting batches and then the
    run's own.
    """
    with run.timing("train"):
        candidate, plan = candidate or Candidate(), run.plan
        if candidate.accepted:
            candidate = learn_waiting(run, candidate, *hold(run, plan))
            # The result tells of the run's own rows. The others were counted when they came.
            own = {name: getattr(plan, name) for name in ("counts", "notes", "rejects", "mended")}
            run.plan = replace(run.plan, **own)
            return candidate
        if prepared.number != (candidate.last.number + 1 if candidate.last else 0):
            raise out_of_order()
        state = candidate.state or (str(Path(run.scratch, "candidate")) if plan.resumed else None)
        places = plan.slice(prepared.number, prepared.new_rows.slices)
        if plan.way and (places or state is None):
            state = _learn(run, plan, state, prepared.blocks, places.start)
            if places.stop < len(plan.rows):
                checkpoints.save(run, plan, places.stop, Path(state).read_bytes())
    return Candidate(state, copy(prepared))


def learn_waiting(
    run: Run, candidate: Candidate, start: Position, own: Sequence[Segment] = ()
) -> Candidate:
    """The live version, after the batches of `candidate.includes` in order, and then `own`."""
    schema = run.snapshot.snapshot.schema
    encoder = find_kind(run.settings.kind).model.encoder_class(run.settings, schema)
    run.plan = plan = admit(run, encoder, start, candidate.includes, own)
    blocks = encode_slice(run, plan, range(len(plan.rows)))
    return replace(candidate, state=_learn(run, plan, None, blocks, 0))


def samples_of(run: Run, plan: Plan, model: Model, files_done: int) -> RunSamples:
    assert plan.samples is not None
    done = count_rows(plan.rows[:files_done])
    earlier = plan.before.census.rows - count_rows(plan.old_forms) + done
    return RunSamples(
        plan.samples,
        KeptRows(run.segments, plan.after.kept, model.encoder),
        model.encoder,
        done,
        current=plan.after.census.rows,
        earlier=0 if plan.way == "rebuild" else earlier,
        new=plan.counts.rows_learned,
        changed=plan.counts.rows_changed,
        are_all_new=plan.way == "add" and not plan.counts.rows_changed,
    )


def _learn(run: Run, plan: Plan, state: str | None, blocks: Blocks, files_done: int) -> str:
    assert plan.schema is not None
    continues = run.parent and plan.way != "rebuild"
    start = run.snapshot.snapshot.data if continues else None
    model = restore(run.settings, plan.schema, Path(state).read_bytes() if state else start)
    model.first_free_id, model.workers = run.first_free_id, run.workers
    samples = samples_of(run, plan, model, files_done)
    if state is None:
        if run.live and not continues:
            model.inherit(run.live)
        elif old := run.replaced:
            (model.inherit if old.is_comparable(model.encoder) else model.succeed)(old.model)
        model.begin_run()
    if plan.old_forms:
        folder = run.new_folder("blocks")
        model.unlearn(encode_rows(plan.old_forms, run.settings, plan.schema, folder, run.workers))
    for each in (*plan.encoded, blocks):
        if each.rows or plan.old_forms:
            model.learn(each, samples, run.live)
    (path := Path(run.scratch, "candidate")).write_bytes(pack_state(model.to_state()))
    return str(path)
