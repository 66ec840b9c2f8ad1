"""One version of a model, ready to answer requests."""

from collections import defaultdict

import numpy as np
import polars as pl
from pydantic_core import to_json

from ..core.types import Json
from ..models.loading import LoadedModel
from ..sources.columns.column import Column, match_columns
from ..sources.formats.parsed import POLARS_TYPES
from ..sources.reader import Chunk
from .bodies import RefusalError, Rows
from .cells import Known, read_cells

_MOST_CELLS = 20_000_000


class Scorer:
    """A cell is read by its own type, so that no row's answer depends on the rows beside it."""

    def __init__(self, model: LoadedModel) -> None:
        self.model, encoder = model, model.model.encoder
        self.version: int = model.info["version"]
        self.text_column: str | None = encoder.text_column
        self._columns: list[Column] = encoder.columns(training=False)
        self._ids = [Column(name, "text", optional=True) for name in encoder.id_columns]
        self._decimals: Json = encoder.schema["decimals"]
        self._known: dict[str, Known] = defaultdict(dict)
        # Other kinds look for their numbers by name.
        self._takes_matrix: bool = encoder.has_fixed_columns

    def warm_up(self) -> None:
        """Loads the kernels, which a request would else wait for."""
        self.answer(Rows(1, [column.name for column in self._columns], lambda _: [None]))

    def answer(self, rows: Rows) -> bytes:
        return to_json(
            {"predictions": self._records(rows), "version": self.version}, inf_nan_mode="null"
        )

    def _records(self, rows: Rows) -> list[Json]:
        if len(rows.problems) == rows.count:
            return [{"error": rows.problems[at]} for at in range(rows.count)]
        if rows.count * len(self._columns) > _MOST_CELLS:
            raise RefusalError(
                413, f"The rows have over {_MOST_CELLS:,} cells. Send fewer at a time."
            )
        chunk = self._chunk(rows)
        predictions, concerns = self.model.predict_chunk(chunk, rows.explain)
        predictions = self.model.with_group_names(predictions)
        places = match_columns(self._ids, rows.names, rows.place)
        # Ids go back just as they came.
        columns = {name: rows.cells(place) for name, place in places.items()}
        columns |= {
            cells.name: cells.to_list() for cells in predictions if cells.name not in places
        }
        records = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
        others = () if concerns is None else np.flatnonzero(~concerns).tolist()
        reasons = dict.fromkeys(others, "the row is not of the sort that the model scores")
        for at, reason in (reasons | chunk.problems).items():
            records[at] |= dict.fromkeys(columns.keys() - places.keys()) | {"error": reason}
        return records

    def _chunk(self, rows: Rows) -> Chunk:
        places = match_columns(self._columns, rows.names, rows.place)
        own = self._decimals.get(",") if rows.is_csv else next(iter(self._decimals.values()), None)
        decimal = self.model.model.settings.decimal or own or "point"
        problems, series, numbers = dict(rows.problems), [], []
        for column in self._columns:
            if column.name not in places:
                continue
            read = read_cells(
                rows.cells(places[column.name]), column, decimal, problems, self._known[column.name]
            )
            if column.type == "number" and self._takes_matrix:
                numbers.append(read)
                continue
            values = pl.Series(column.name, read, POLARS_TYPES[column.type], strict=False)
            # A client that reads with pandas sends a category such as "NA" as an empty cell.
            if len(column.empty_words) == 1 and not rows.is_csv:
                values = values.fill_null(column.empty_words[0])
            series.append(values)
        frame = pl.DataFrame(series) if series else pl.DataFrame(height=rows.count)
        matrix = np.array(numbers, np.float64).T.copy() if numbers else None
        return Chunk(frame, problems, np.arange(rows.count), (), decimal, matrix)
