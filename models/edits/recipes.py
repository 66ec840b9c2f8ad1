"""The two recipes: which features feed the same logistic regression, and how fast it learns."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import shorten
from ...core.types import State
from ...learners.linear.label_history import LabelHistory
from ...learners.linear.logistic import Logistic, Rows
from ...learners.linear.scaler import RunningScaler
from ...sources.columns.arrays import list_buffers, list_column, row_hashes
from ..encoders.edits.traits import HISTORIES, SLOT_BITS, hash_edits
from ..explain import Namer
from .settings import LABELS


class Recipe(ABC):
    """Hashed features come from the edit alone. Dense ones also depend on the edits before it."""

    n_features: ClassVar[int]
    rate: ClassVar[float]
    adaptive: ClassVar[bool]

    @abstractmethod
    def __init__(self, state: State | None) -> None: ...

    @classmethod
    def new_weights(cls) -> Logistic:
        return Logistic(cls.n_features, [1] * len(LABELS), cls.rate, cls.adaptive)

    @staticmethod
    @abstractmethod
    def hashed(edits: pl.DataFrame) -> list[pl.Series]:
        """The column "slots", and any others that `dense` reads."""

    @abstractmethod
    def dense(self, batch: pl.DataFrame, labels: Array | None) -> Array:
        """Given labels, each edit is recorded once its own features are taken."""

    @abstractmethod
    def namer(self, edits: pl.DataFrame) -> Namer: ...

    @abstractmethod
    def to_state(self) -> State: ...

    def rows(self, batch: pl.DataFrame, labels: Array | None = None) -> Rows:
        return Rows(self.dense(batch, labels), *list_buffers(batch["slots"]))


class DefaultRecipe(Recipe):
    n_dense = len(HISTORIES) * len(LABELS)
    n_features = n_dense + (1 << SLOT_BITS)
    rate = 0.22
    adaptive = True

    def __init__(self, state: State | None) -> None:
        self._history = LabelHistory.from_state(state) if state else LabelHistory(len(LABELS), 17)

    @staticmethod
    def hashed(edits: pl.DataFrame) -> list[pl.Series]:
        hashed = hash_edits(edits)
        keys = pl.Series("history", hashed.history_keys)
        return [list_column("slots", hashed.indptr, hashed.slots), keys]

    def dense(self, batch: pl.DataFrame, labels: Array | None) -> Array:
        keys = batch["history"].to_numpy()
        if labels is None:
            return self._history.recall(keys)
        return self._history.recall_then_record(keys, labels)

    def namer(self, edits: pl.DataFrame) -> Namer:
        hashed = hash_edits(edits, with_names=True)

        def name(row: int, entry: int) -> str:
            if entry >= self.n_dense:
                return hashed.feature_name(row, entry - self.n_dense)
            key, label = divmod(entry, len(LABELS))
            return f"recent {LABELS[label]} flags of {hashed.history_name(row, key)}"

        return name

    def to_state(self) -> State:
        return self._history.to_state()


class ClassicRecipe(Recipe):
    whole_fields = ("comment", "user", "title")
    n_slots = 1 << 18
    n_features = 1 + n_slots
    rate = 0.1
    adaptive = False

    def __init__(self, state: State | None) -> None:
        self._scaler = RunningScaler.from_state(state) if state else RunningScaler(1)

    @staticmethod
    def hashed(edits: pl.DataFrame) -> list[pl.Series]:
        fields = ClassicRecipe.whole_fields
        # The field's name is hashed too, so an empty comment and a hidden user differ.
        hashes = [row_hashes(edits.select(name=pl.lit(f), value=f)) for f in fields]
        slots = (np.stack(hashes, axis=1) % ClassicRecipe.n_slots).astype(np.int32)
        return [list_column("slots", np.arange(edits.height + 1) * len(fields), slots.ravel())]

    def dense(self, batch: pl.DataFrame, labels: Array | None) -> Array:
        sizes = np.abs(batch["delta"].to_numpy())[:, None]
        return self._scaler.scale(sizes) if labels is None else self._scaler.record_and_scale(sizes)

    def namer(self, edits: pl.DataFrame) -> Namer:
        def name(row: int, entry: int) -> str:
            field = self.whole_fields[entry - 1]
            return f'{field} "{shorten(edits[field][int(row)])}"' if entry else "size"

        return name

    def to_state(self) -> State:
        return self._scaler.to_state()


RECIPES: dict[str, type[Recipe]] = {"default": DefaultRecipe, "classic": ClassicRecipe}
