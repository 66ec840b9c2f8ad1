"""train: continues from the live version, and saves a checkpoint between slices."""

from collections.abc import Sequence
from copy import copy
from dataclasses import asdict, replace
from pathlib import Path

from ..models.base import Model
from ..models.batches import Batches
from ..models.loading import restore
from ..storage.lineage import learned_versions
from ..storage.state_format import pack_state
from ..storage.writing import save_checkpoint
from .handles import Candidate, Prepared
from .preprocessing import leavings
from .run import Run
from .stored_rows import stored_slices


def train(run: Run, prepared: Prepared, candidate: Candidate | None = None) -> Candidate:
    """Slices after the first need the candidate that the one before them gave.

    Given a candidate whose objection was overruled, it learns the waiting batches and then the
    run's own.
    """
    with run.timing("train"):
        candidate = candidate or run.start
        if candidate.accepted:
            return learn_waiting(run, candidate, candidate.slices)
        totals, state = prepared.totals, candidate.state
        if prepared.batches.rows:
            assert totals.schema is not None
            data = Path(state).read_bytes() if state else run.parent_state()
            model = restore(run.settings, totals.schema, data)
            _equip(model, run)
            if state is None:
                model.begin_run()
            learned = _learn(model, run, prepared.batches)
            totals, state = (
                replace(totals, rows_learned=totals.rows_learned + learned),
                _save(run, model),
            )
            if run.settings.refits and run.parent:
                rows = sum(batches.rows for batches in model.kept_rows)
                note = f"H2O cannot continue a model, so it was fitted again on all {rows:,} rows."
                totals = replace(totals, notes=[*totals.notes, note])
        if prepared.number + 1 < prepared.new_rows.slices:
            save_checkpoint(
                run.store.database,
                run.head,
                {"signature": run.signature, "totals": asdict(totals)},
                prepared.new_rows.slice(prepared.number).position,
                Path(state).read_bytes() if state else b"",
                leavings(prepared),
            )
            run.checkpointed()
    return Candidate(state, totals, copy(prepared), (*candidate.slices, prepared.batches))


def learn_waiting(run: Run, candidate: Candidate, own: Sequence[Batches]) -> Candidate:
    """The live version, after the batches of `candidate.includes` in order, and then `own`."""
    model = run.restore_parent()
    assert model is not None
    _equip(model, run)
    model.begin_run()
    model.accept_change()
    waiting = (part for version in candidate.includes for part in stored_slices(run, version))
    waited = sum(_learn(model, run, batches) for batches in waiting if batches.rows)
    learned = sum(_learn(model, run, batches) for batches in own if batches.rows)
    totals = replace(candidate.totals, rows_learned=learned, rows_waited=waited)
    return replace(candidate, state=_save(run, model), totals=totals)


def _equip(model: Model, run: Run) -> None:
    model.first_free_id, model.workers = run.first_free_id, run.workers
    if run.settings.refits and run.parent:
        versions = learned_versions(run.store, run.head, run.parent)
        model.kept_rows = [part for version in versions for part in stored_slices(run, version)]


def _learn(model: Model, run: Run, batches: Batches) -> int:
    if run.settings.refits:
        model.kept_rows.append(batches)
    return model.learn(batches, run.live)


def _save(run: Run, model: Model) -> str:
    (path := Path(run.scratch, "candidate")).write_bytes(pack_state(model.to_state()))
    return str(path)
