"""Edits as their fields, and as each recipe's hashed features."""

import numpy as np
import polars as pl

from ....core.array import Array
from ....core.errors import InputError, choices
from ....sources.columns.arrays import list_column, row_hashes
from ....sources.columns.column import Column
from ....sources.reader import Chunk
from ...drift import Profile, words_in
from ...edits.settings import LABELS, EditsSettings
from ..base import Encoded, Encoder, Schema, Typed
from .fields import FIELDS, edit_columns, ignored_fields, read_edits
from .traits import hash_edits

# The classic recipe hashes each of these as a whole.
WHOLE_FIELDS = ("comment", "user", "title")
WHOLE_FIELD_SLOTS = 1 << 18


class EditEncoder(Encoder):
    """Typed rows have `FIELDS`. In encoded rows an unknown label is -1, and "slots" are added."""

    has_fixed_columns = False
    sample_rows = 3000
    label_columns = LABELS

    def __init__(self, settings: EditsSettings, schema: Schema) -> None:
        super().__init__(settings, schema)
        self._ignored = ignored_fields(settings.ignore)

    def columns(self, training: bool) -> list[Column]:
        return edit_columns(self._ignored, training)

    @property
    def sources(self) -> dict[str, list[str]]:
        return {field: [field] for field in FIELDS}

    def typed(self, chunk: Chunk, training: bool) -> Typed:
        edits, concerns = read_edits(chunk, self._ignored, self.settings.wiki if training else [])
        if not training:
            return Typed(edits, concerns)
        labelled = edits.select(pl.any_horizontal(pl.col(LABELS).is_not_null())).to_series()
        if (concerns & chunk.good()).any() and not labelled.any():
            raise InputError(
                f"{chunk.file} has none of the labels {', '.join(LABELS)}, so nothing can be "
                f"learned from it. {choices('', chunk.pieces[0].layout.names, 'columns')} To "
                "score such edits, use `headrace predict`."
            )
        return Typed(edits, concerns, labelled.to_numpy(), _keys(edits))

    def encode(self, rows: pl.DataFrame, training: bool) -> Encoded:
        edits = rows.select(FIELDS).with_columns(
            pl.col("delta").cast(pl.Float64), pl.col(LABELS).cast(pl.Int8).fill_null(-1)
        )
        if training:
            edits = edits.with_columns(pl.Series("key", _keys(edits)))
        hashed = _whole_fields if self.settings.recipe == "classic" else _traits
        return Encoded(edits.with_columns(hashed(edits)))

    def profile(self, block: pl.DataFrame) -> Profile:
        spelled = {0: "no", 1: "yes"}
        return Profile(
            numbers={"delta": block["delta"].to_numpy()},
            categories={name: block[name] for name in ("wiki", "user")},
            labels={name: block[name].replace_strict(spelled, default=None) for name in LABELS},
            words={"comments": words_in(block["comment"])},
        )


def _keys(edits: pl.DataFrame) -> Array:
    """A hash of the wiki, id and title; 0 for an edit with no id."""
    has_id = edits["id"].is_not_null().to_numpy()
    if not has_id.any():
        return np.zeros(edits.height, np.uint64)
    keys: Array = row_hashes(edits["wiki", "id", "title"]) * has_id
    return keys


def _traits(edits: pl.DataFrame) -> list[pl.Series]:
    hashed = hash_edits(edits)
    keys = pl.Series("history", hashed.history_keys)
    return [list_column("slots", hashed.indptr, hashed.slots), keys]


def _whole_fields(edits: pl.DataFrame) -> list[pl.Series]:
    # The field's name is hashed too, so an empty comment and a hidden user differ.
    hashes = [row_hashes(edits.select(name=pl.lit(field), value=field)) for field in WHOLE_FIELDS]
    slots = (np.stack(hashes, axis=1) % WHOLE_FIELD_SLOTS).astype(np.int32)
    return [list_column("slots", np.arange(edits.height + 1) * len(WHOLE_FIELDS), slots.ravel())]
