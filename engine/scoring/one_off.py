"""`headrace predict` into a database: every row of a source, in place of the table's."""

from collections.abc import Sequence
from itertools import chain

from ...core.errors import InputError
from ...core.paths import temporary_folder
from ...core.secrets import conceal, shown, unwrap
from ...core.types import Json
from ...models.loading import LoadedModel
from ...sinks.base import Change
from ...sources.columns.column import fold_name
from ...storage.workspace import locate_store
from .cell_types import CellType
from .outputs import open_sink, refuse_own_source, table_of
from .predicting import now
from .rows import RowScorer, Spool


def predict_into(
    output: str,
    table: str | None,
    model: LoadedModel,
    store: str | None,
    source: str,
    keep: Sequence[str],
    explain: bool,
    options: Json,
) -> Spool:
    """`output` is concealed. The table must be new, or one that this wrote for the same model."""
    name = model.info["name"]
    table = table_of(output, table, f"{name}_scores")
    refuse_own_source(
        output, table, conceal(unwrap(source)), options.get("table") or options.get("query")
    )
    sink = open_sink(output, table, f"predict {name}", locate_store(store))
    sink.is_intact({}, ())
    with temporary_folder() as scratch:
        delivery = model.download(source, scratch, **options)
        has = set(map(fold_name, delivery.pieces[0].layout.names))
        ids = model.model.encoder.id_columns or delivery.primary_key
        ids = [name for name in ids if fold_name(name) in has]
        scorer = RowScorer(model, delivery, ids, keep, explain, needs_ids=False)
        spool = scorer.spool(scratch)
        types: dict[str, CellType] = {name: found or "text" for name, found in spool.types.items()}
        blocks = scorer.scores([each.file for each in spool.filed if each.file.rows], types, now())
        if (first := next(blocks, None)) is None:
            raise InputError(f"{shown(source)} has no rows to predict.")
        uuids = [name for name in types if types[name] == "uuid"]
        sink.write(Change(first.schema, chain([first], blocks), uuids=uuids), {}, lambda _: None)
    return spool
