"""What every encoder does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypedDict

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.types import Json
from ...sources.columns.column import Column
from ...sources.delivery import Piece
from ...sources.formats.parsed import POLARS_TYPES
from ...sources.reader import Chunk
from ..drift import Profile


def sample_rows(row_bytes: float) -> int:
    """How many rows to sample: 6 MB of them, but 2,000 to 20,000 if that fits in 24 MB."""
    return int(max(50, min(np.clip(6e6 / row_bytes, 2000, 20_000), 24e6 / row_bytes)))


def optional_text(chunk: Chunk, name: str) -> pl.Series:
    """All null if the source lacks the column."""
    if name in chunk.frame.columns:
        return chunk.frame[name]
    return pl.repeat(None, chunk.frame.height, dtype=pl.String, eager=True)


class Schema(TypedDict):
    """What every kind's first run decides. The engine adds "trims_ids"."""

    # A column that looks like an id, or the one that was named.
    id: str | None
    # See `group_pieces`.
    decimals: Json
    trims_ids: bool


class Typed(NamedTuple):
    """A chunk's rows as the ledger hashes them and the store keeps them: not yet encoded.

    A column of `rows` is text, a number, or an Array of numbers. Every chunk of a model gives the
    same columns, though numbers may come in a narrower type. Stored ledgers depend on their names
    and values, so changing one is a change of format.
    """

    rows: pl.DataFrame
    # Which rows concern the model, if not all.
    concerns: Array | None = None
    # Which rows have a label, if not all.
    labelled: Array | None = None
    # For a kind whose rows have ids of their own: a hash of each, or 0 where there is none.
    keys: Array | None = None


class Encoded(NamedTuple):
    """A learner's input for each typed row."""

    frame: pl.DataFrame
    # Facts about the block as a whole, such as how its words are spelled.
    side: pl.DataFrame | None = None


class Encoder(ABC):
    """It learns nothing, so it can run on many threads.

    `schema` holds what the first run decided about the columns.
    """

    # False where the kind knows a row by its own fields, under whatever names a source has them.
    has_fixed_columns: ClassVar[bool] = True
    # The column that a lone sentence stands for, if the model needs no other.
    text_column: str | None = None
    # How many rows the even sample should have.
    sample_rows: int
    # The typed column, if any, of whose every value the sample should have some rows.
    stratum: str | None = None
    # The typed columns that hold labels.
    label_columns: Sequence[str] = ()
    # Typed columns that serve only reports. They may come and go, so no row is known by them.
    unlearned_columns: ClassVar[Sequence[str]] = ("date", "truth")

    def __init__(self, settings: Any, schema: Any) -> None:
        self.settings = settings
        self.schema = schema

    @classmethod
    def infer(cls, settings: Any, pieces: Sequence[Piece], notes: list[str]) -> Json:
        """Decide the `Schema` from a first run's rows, and say what was decided."""
        return {"id": None, "decimals": {}}

    @abstractmethod
    def columns(self, training: bool) -> list[Column]:
        """Those to read from the source."""

    @property
    @abstractmethod
    def sources(self) -> dict[str, list[str]]:
        """For each typed column, the source's name for it, or for each number of an Array."""

    @abstractmethod
    def typed(self, chunk: Chunk, training: bool) -> Typed:
        """A row for each row of the chunk. It may add to `chunk.problems`."""

    def encode(self, rows: pl.DataFrame, training: bool) -> Encoded:
        """By default, typed rows are what the learner takes. There may be no rows."""
        return Encoded(rows)

    def joined(self, *samples: pl.DataFrame) -> pl.DataFrame:
        """Encoded rows as one frame, which has its columns even if it has no rows."""
        filled = [sample for sample in samples if sample.height]
        return pl.concat(filled, how="diagonal_relaxed") if filled else self._no_rows

    @cached_property
    def _no_rows(self) -> pl.DataFrame:
        types = {column.name: POLARS_TYPES[column.type] for column in self.columns(True)}
        chunk = Chunk(pl.DataFrame(schema=types), {}, np.arange(0), ())
        return self.encode(self.typed(chunk, True).rows, True).frame

    def encode_chunk(self, chunk: Chunk) -> pl.DataFrame:
        """Rows to predict."""
        return self.encode(self.typed(chunk, False).rows, False).frame

    def profile(self, block: pl.DataFrame) -> Profile:
        """Encoded rows as columns that can be compared for drift; by default, none."""
        return Profile()

    @property
    def id_columns(self) -> list[str]:
        """The columns that `predict` copies to its output."""
        return list(self.settings.id or filter(None, [self.schema["id"]]))
