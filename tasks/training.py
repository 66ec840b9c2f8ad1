"""train: continues from the live version, and saves a checkpoint between slices."""

from copy import copy
from dataclasses import asdict, replace
from pathlib import Path

from ..models.loading import restore
from ..storage.state_format import pack_state
from .handles import Candidate, Prepared
from .preprocessing import leavings
from .run import Run


def train(run: Run, prepared: Prepared, candidate: Candidate | None = None) -> Candidate:
    """Slices after the first need the candidate that the one before them gave."""
    with run.timing("train"):
        store, totals, state = run.store, prepared.totals, (candidate or run.start).state
        if prepared.batches.rows:
            assert totals.schema is not None
            stored = store.snapshot(run.head, run.parent).data if run.parent else None
            live = restore(run.settings, totals.schema, stored) if stored else None
            model = restore(
                run.settings, totals.schema, Path(state).read_bytes() if state else stored
            )
            model.first_free_id = run.first_free_id
            if state is None:
                model.begin_run()
            learned = model.learn(prepared.batches, live)
            totals = replace(totals, rows_learned=totals.rows_learned + learned)
            state = str(Path(run.scratch, "candidate"))
            Path(state).write_bytes(pack_state(model.to_state()))
        if prepared.number + 1 < prepared.new_rows.slices:
            store.save_checkpoint(
                run.head,
                {"signature": run.signature, "totals": asdict(totals)},
                prepared.new_rows.slice(prepared.number).position,
                Path(state).read_bytes() if state else b"",
                leavings(prepared),
            )
            run.checkpointed()
    return Candidate(state, totals, copy(prepared))
