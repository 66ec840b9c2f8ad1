"""deliver: changes the output, and then commits what the pipeline knows of it."""

import base64
import io
from dataclasses import replace

import polars as pl

from ...core.types import Json
from ...sinks.base import Change, RowTest
from ...sources.columns.arrays import as_text
from ...storage.pipelines import delivered_figures
from ..rows.files import count_rows
from .cell_types import CellType, typed
from .key_set import KeySet
from .outcomes import log_delivery
from .predicting import Scored
from .rows import keys_of
from .run import ScoringRun


def deliver(run: ScoringRun, scored: Scored) -> Json:
    """Returns the run's result."""
    position, start, counts = scored.position, run.position, scored.counts
    if scored.files:
        no_rows = scored.files[0].typed().clear()
        schema = base64.b64encode(no_rows.write_ipc(None).getvalue()).decode()
        position = replace(position, schema=schema)
    if position.schema and (scored.files or counts["rows_removed"] or scored.staying):
        change = _change(scored, pl.read_ipc(io.BytesIO(base64.b64decode(position.schema))).schema)
        receipt = run.sink.write(change, start.receipt, run.announce_write)
        position = replace(position, receipt=receipt)
    log, notes = log_delivery(run, scored)
    if (position := replace(position, log=log)) != run.position:
        run.commit(position)
    return {
        "name": run.head.name,
        "kind": run.head.kind,
        "model": run.settings.model,
        "model_version": run.model.info["version"],
        "output": run.sink.label,
        "rows_scored": count_rows(scored.files),
        **counts,
        "rows_total": position.receipt.get("rows", 0),
        "delivered": delivered_figures({run.head.name: run.store.position(run.head)}),
        "notes": scored.notes + notes,
    }


def _change(scored: Scored, schema: pl.Schema) -> Change:
    types = scored.position.types
    is_written, stays = (_test(keys, types) for keys in (scored.written, scored.staying))
    return Change(
        schema,
        (file.typed() for file in scored.files),
        scored.position.ids or (),
        is_written,
        stays and (lambda ids: ~stays(ids)),
        [name for name, cell_type in types.items() if cell_type == "uuid"],
    )


def _test(keys: KeySet | None, types: dict[str, CellType]) -> RowTest | None:
    """Whether ids that are read back from the output, in whatever spelling, are in the set."""
    if keys is None:
        return None
    return lambda ids: keys.has(
        keys_of(pl.DataFrame([as_text(typed(cells, types[cells.name])) for cells in ids]))
    )
