"""The two recipes: which features feed the same logistic regression, and how fast it learns."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import shorten
from ...learners.linear.label_history import LabelHistory, LabelHistoryState
from ...learners.linear.logistic import Logistic, Rows
from ...learners.linear.scaler import RunningScaler, ScalerState
from ...sources.columns.arrays import list_buffers
from ..encoders.edits.encoder import WHOLE_FIELD_SLOTS, WHOLE_FIELDS
from ..encoders.edits.traits import HISTORIES, SLOT_BITS, hash_edits
from ..explain import Namer
from .settings import LABELS

type RecipeState = LabelHistoryState | ScalerState


class Recipe(ABC):
    """Hashed features come from the edit alone. Dense ones also depend on the edits before it."""

    n_features: ClassVar[int]
    rate: ClassVar[float]
    adaptive: ClassVar[bool]

    @abstractmethod
    def __init__(self, state: Any) -> None: ...

    @classmethod
    def new_weights(cls) -> Logistic:
        return Logistic(cls.n_features, [1] * len(LABELS), cls.rate, cls.adaptive)

    @abstractmethod
    def dense(self, block: pl.DataFrame, labels: Array | None) -> Array:
        """Given labels, each edit is recorded once its own features are taken."""

    @abstractmethod
    def namer(self, edits: pl.DataFrame) -> Namer: ...

    @abstractmethod
    def to_state(self) -> RecipeState: ...

    def rows(self, block: pl.DataFrame, labels: Array | None = None) -> Rows:
        return Rows(self.dense(block, labels), *list_buffers(block["slots"]))


class DefaultRecipe(Recipe):
    n_dense = len(HISTORIES) * len(LABELS)
    n_features = n_dense + (1 << SLOT_BITS)
    rate = 0.22
    adaptive = True

    def __init__(self, state: LabelHistoryState | None) -> None:
        self._history = LabelHistory.from_state(state) if state else LabelHistory(len(LABELS), 17)

    def dense(self, block: pl.DataFrame, labels: Array | None) -> Array:
        keys = block["history"].to_numpy()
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

    def to_state(self) -> LabelHistoryState:
        return self._history.to_state()


class ClassicRecipe(Recipe):
    n_features = 1 + WHOLE_FIELD_SLOTS
    rate = 0.1
    adaptive = False

    def __init__(self, state: ScalerState | None) -> None:
        self._scaler = RunningScaler.from_state(state) if state else RunningScaler(1)

    def dense(self, block: pl.DataFrame, labels: Array | None) -> Array:
        sizes = np.abs(block["delta"].to_numpy())[:, None]
        return self._scaler.scale(sizes) if labels is None else self._scaler.record_and_scale(sizes)

    def namer(self, edits: pl.DataFrame) -> Namer:
        def name(row: int, entry: int) -> str:
            field = WHOLE_FIELDS[entry - 1]
            return f'{field} "{shorten(edits[field][int(row)])}"' if entry else "size"

        return name

    def to_state(self) -> ScalerState:
        return self._scaler.to_state()


RECIPES: dict[str, type[Recipe]] = {"default": DefaultRecipe, "classic": ClassicRecipe}
