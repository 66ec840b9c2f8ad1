"""Stored models, opened to predict. Nothing here imports Prefect."""

import os
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..core.array import Array
from ..core.errors import InputError
from ..core.paths import explaining, temporary_folder
from ..core.secrets import shown
from ..core.threads import map_in_order, one_blas_thread
from ..core.types import Json
from ..sources.columns.arrays import as_text
from ..sources.columns.column import Column, find_name
from ..sources.columns.values import convert
from ..sources.delivery import Delivery, Piece
from ..sources.download import download
from ..sources.formats.frames import to_frame
from ..sources.formats.parsed import Parsed
from ..sources.options import FeedOptions
from ..sources.reader import Chunk, group_pieces, pick_columns, read_chunk, typed_chunk
from ..storage import Store
from ..storage.records import groups_of
from ..storage.state_format import unpack_state
from .base import Model, Predictions
from .kinds import find_kind
from .settings import Settings
from .upgrade import upgrade

# Rows of a data frame are predicted this many cells at a time.
_CELLS_PER_BLOCK = 1 << 21


def restore(settings: Settings, schema: Json, data: bytes | None) -> Model:
    """A model from its packed state; with none, one that has learned nothing."""
    model = find_kind(settings.kind).model
    return model(model.encoder_class(settings, schema), unpack_state(data) if data else None)


def load(
    name: str, store: str | os.PathLike[str] | None = None, version: int | None = None
) -> LoadedModel:
    """Open a model's live version, or the one named."""
    opened = Store(store, create=False)
    head = opened.find(name)
    info = opened.version(name, head.live_version if version is None else version)
    snapshot = opened.snapshot(head, info["version"])
    settings_class = find_kind(head.kind).settings
    settings_class.refuse_newer(info["settings"])
    settings = settings_class.parse(info["settings"])
    snapshot = upgrade(settings, snapshot).snapshot
    return LoadedModel(restore(settings, snapshot.schema, snapshot.data), info)


def _with_empty_words(frame: pl.DataFrame, columns: list[Column]) -> pl.DataFrame:
    """Put back a category such as "NA", which pandas reads as an empty cell."""
    for column in columns:
        if column.empty_words and frame[column.name].has_nulls():
            word = max(column.empty_words)
            if len(column.empty_words) == 1:
                frame = frame.with_columns(
                    convert(frame[column.name], column, "point")[0].fill_null(word)
                )
            elif not (as_text(frame[column.name]) == word).any():
                warnings.warn(
                    f'Column "{column.name}" has empty cells, which may have been "{word}": a value '
                    "that the model has learned. With pandas, read with keep_default_na=False.",
                    stacklevel=3,
                )
    return frame


def read_as_given(pieces: Sequence[Piece], names: Sequence[str]) -> pl.DataFrame:
    """Some columns of a group of pieces: as text, unless the source has types of its own."""
    columns = [Column(name, "text") for name in names]
    if not columns:
        return pl.DataFrame()
    if pieces[0].layout.format == "arrow":
        return pick_columns(pl.read_ipc(pieces[0].path), columns, pieces[0].file).frame
    return read_chunk(pieces, columns).frame.select(names)


def refuse_keeping(kept: Sequence[str], written: Sequence[str]) -> None:
    """Databases take names that differ only in case for the same."""
    taken = {name.casefold() for name in written}
    for name in kept:
        if name.casefold() in taken:
            raise InputError(
                f'Cannot keep "{name}": the output has a column of that name already. Leave it out, '
                "or give it another name in the source."
            )


class LoadedModel:
    """One version of a model. `info` is what `headrace show --json` prints."""

    def __init__(self, model: Model, info: Json) -> None:
        self.model = model
        self.info = info
        encoder = model.encoder
        self._ids: list[str] = encoder.id_columns
        self._decimals: Json = encoder.schema["decimals"]
        # A data frame's ids keep their own type.
        self._frame_columns: list[Column] = encoder.columns(training=False)
        read = {column.name for column in self._frame_columns}
        ids = [Column(name, "text", optional=True) for name in self._ids if name not in read]
        self._columns = self._frame_columns + ids

    def __repr__(self) -> str:
        return f"<{self.info['kind']} model {self.info['name']!r}, version {self.info['version']}>"

    def arrays(self) -> dict[str, Array]:
        """What the model has learned, as plain arrays."""
        return self.model.arrays()

    def export(self) -> Any:
        """A scikit-learn pipeline for PCA and K-means, or gensim's `LdaModel` for topics."""
        if (exported := self.model.library_object()) is None:
            raise InputError(
                "No object of scikit-learn has a classifier's hashed features. Use arrays()."
            )
        return exported

    def predict(self, data: Any, explain: bool = False) -> Any:
        """A row for each row of a data frame, array or list of records.

        The result is a pandas frame with the same index for pandas input, and else a Polars one.
        A row that cannot be read gets empty predictions, and a warning.
        """
        frame = pick_columns(to_frame(data), self._columns, "The data").frame
        frame = _with_empty_words(frame, self._frame_columns)
        decimal = self.model.settings.decimal or next(iter(self._decimals.values()), "point")

        def predict_block(start: int) -> tuple[pl.DataFrame, Any, list[tuple[int, str]]]:
            block = frame.slice(start, step)
            parsed = Parsed(block, np.arange(start, start + block.height), {})
            chunk = typed_chunk(parsed, self._frame_columns, (), decimal)
            result, kept = self._predict(chunk, explain, block)
            rows = chunk.lines if kept is None else chunk.lines[kept]
            return result, rows, [(start + row, why) for row, why in chunk.problems.items()]

        step = min(1 << 15, max(256, _CELLS_PER_BLOCK // max(1, frame.width)))
        if frame.height <= step:
            blocks = [predict_block(0)]
        else:
            with one_blas_thread():
                blocks = list(map_in_order(predict_block, range(0, frame.height, step)))
        if problems := [problem for _, _, found in blocks for problem in found]:
            row, reason = min(problems)
            message = f"{len(problems)} rows have no prediction. Row {row}: {reason}."
            warnings.warn(message, stacklevel=2)
        result = pl.concat([predictions for predictions, _, _ in blocks])
        if not type(data).__module__.startswith("pandas"):
            return result
        return result.to_pandas().set_axis(data.index[np.concatenate([b[1] for b in blocks])])

    def predict_source(
        self,
        source: str | os.PathLike[str],
        explain: bool = False,
        keep: Sequence[str] = (),
        **options: Any,
    ) -> Iterator[tuple[pl.DataFrame, list[Json]]]:
        """Predictions for any source in bounded memory: each block, with its bad rows.

        The columns in `keep` are copied, after the predictions.
        """
        with explaining(), temporary_folder() as scratch:
            groups = group_pieces(self.download(source, scratch, **options).pieces, self._decimals)
            yield from map_in_order(partial(self._predict_group, explain, keep), groups)

    def download(self, source: str | os.PathLike[str], scratch: Path, **options: Any) -> Delivery:
        """Every row of a source."""
        settings = self.model.settings
        shared = {key: getattr(settings, key, None) for key in ("contact",) if key not in options}
        given = {key: value for key, value in shared.items() if value} | options
        wanted = type(settings).parse(
            settings.model_dump(exclude=set(FeedOptions.model_fields)) | given | {"source": source}
        )
        delivery = download(wanted, scratch)
        for note in delivery.notes:
            warnings.warn(note, stacklevel=3)
        if not delivery.pieces:
            raise InputError(f"{Path(shown(source)).name} has no rows to predict.")
        return delivery

    def _predict_group(
        self, explain: bool, keep: Sequence[str], pieces: Sequence[Piece]
    ) -> tuple[pl.DataFrame, list[Json]]:
        chunk = read_chunk(pieces, self._columns)
        result, kept = self._predict(chunk, explain, chunk.frame)
        if keep:
            names = dict.fromkeys(find_name(k, pieces[0].layout.names, chunk.file) for k in keep)
            cells = read_as_given(pieces, [name for name in names if name not in self._ids])
            cells = pl.DataFrame(list(map(as_text, cells)))  # blocks may differ in their types
            refuse_keeping(cells.columns, result.columns)
            result = result.hstack(cells if kept is None or not cells.width else cells.filter(kept))
        return result, chunk.rejects()

    def with_group_names(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """`cluster_name` or `topic_name`, beside the group's id."""
        if not (names := {group["id"]: group["name"] for group in groups_of(self.info)}):
            return predictions
        column = "cluster" if "clusters" in self.info["model"] else "topic"
        named = predictions[column].replace_strict(names, default=None, return_dtype=pl.String)
        place = predictions.get_column_index(column) + 1
        return predictions.clone().insert_column(place, named.alias(f"{column}_name"))

    def predict_chunk(self, chunk: Chunk, explain: bool) -> Predictions:
        """With no ids. A bad row's predictions are empty."""
        result, kept = self.model.predict(chunk, explain)
        if chunk.problems:
            good = chunk.good()
            result = result.select(pl.when(pl.lit(pl.Series(good))).then(pl.all()).name.keep())
            kept = None if kept is None else kept | ~good
        return Predictions(result, kept)

    def _predict(
        self, chunk: Chunk, explain: bool, source: pl.DataFrame
    ) -> tuple[pl.DataFrame, Any]:
        result, kept = self.predict_chunk(chunk, explain)
        if ids := [source[name] for name in self._ids if name in source.columns]:
            result = pl.DataFrame([*ids, *result.drop([cells.name for cells in ids], strict=False)])
        return (result if kept is None else result.filter(kept)), kept
