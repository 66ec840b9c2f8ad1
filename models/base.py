"""What the chain needs from a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import polars as pl

from ..core.array import Array
from ..core.types import Json, State
from ..core.workers import HERE
from ..sources.columns.column import Column
from ..sources.delivery import Piece
from ..sources.reader import Chunk
from .batches import Batches
from .drift import Profile
from .gate import Objection
from .sample import Sample

_FRESH_ROWS = 1000


class Built(NamedTuple):
    """A row of features, or of predictions, for each row of a chunk."""

    frame: pl.DataFrame
    # Which rows concern the model, if not all.
    kept: Array | None = None
    # Facts about the batch as a whole, such as how its words are spelled.
    side: pl.DataFrame | None = None


class Features(ABC):
    """Turns rows into a learner's input. It learns nothing, so it can run on many threads.

    `schema` holds what the first run decided about the columns.
    """

    # The column that a lone sentence stands for, if the model needs no other.
    text_column: str | None = None

    def __init__(self, settings: Any, schema: Json) -> None:
        self.settings = settings
        self.schema = schema

    @classmethod
    def infer(cls, settings: Any, pieces: Sequence[Piece], notes: list[str]) -> Json:
        """Decide the schema from a first run's rows, and say what was decided."""
        return {}

    @abstractmethod
    def columns(self, training: bool) -> list[Column]: ...

    @abstractmethod
    def build(self, chunk: Chunk, training: bool) -> Built:
        """It may add to `chunk.problems`."""

    def profile(self, batch: pl.DataFrame) -> Profile:
        """Rows of features as columns that can be compared for drift; by default, none."""
        return Profile()

    @property
    def id_column(self) -> str | None:
        """The column that `predict` copies to its output."""
        return self.settings.id or self.schema.get("id")


class Model(ABC):
    """A learner's state, with the tally of the run that made it."""

    features_class: ClassVar[type[Features]]

    def __init__(self, features: Any, state: State | None) -> None:
        self.features = features
        self.settings = features.settings
        self.sample = Sample(self.settings.seed, state["sample"] if state else None)
        # Of the latest run alone.
        self.fresh = Sample(self.settings.seed, state["fresh"] if state else None)
        # Ids below this were given out by some version, perhaps not this one's forebear.
        self.first_free_id = 0
        self.workers = HERE
        # For an engine that must fit afresh: all the rows that have been learned.
        self.kept_rows: list[Batches] = []

    def begin_run(self) -> None:
        """Clear the tally."""
        self.fresh = Sample(self.settings.seed, None)

    def remember(
        self, batch: pl.DataFrame, size: int, groups: tuple[str, int] | None = None
    ) -> None:
        """Offer rows to the samples."""
        self.sample.add(batch, size, groups)
        self.fresh.add(batch, min(size // 2, _FRESH_ROWS))

    def remember_parts(self, parts: list[Batches], size: int) -> None:
        self.sample.add_parts(parts, size, self.workers)
        self.fresh.add_parts(parts, min(size // 2, _FRESH_ROWS), self.workers)

    @abstractmethod
    def learn(self, batches: Batches, live: Any) -> int:
        """Score and learn one slice of a run, and return the count of rows learned.

        `batches` can be read many times. `live` is the live version, if any, and stays frozen.
        """

    @abstractmethod
    def metrics(self) -> Json:
        """The run's scores."""

    @abstractmethod
    def describe(self) -> Json:
        """What the model has learned, for people."""

    @abstractmethod
    def predict(self, chunk: Chunk, explain: bool) -> Built:
        """A row of predictions for each row. It must change nothing, as it runs on many threads."""

    def profile(self, batch: pl.DataFrame) -> Profile:
        profile: Profile = self.features.profile(batch)
        return profile

    def objection(self, live: Any) -> Objection | None:
        """Why this candidate should not take the live version's place, if there is a reason."""
        return None

    def accept_change(self) -> None:  # noqa: B027 - most kinds have nothing to do
        """Called before learning rows that the gate had objected to."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """What has been learned, for `export`."""

    def library_object(self) -> Any:
        """The same model as an object of scikit-learn or gensim, if one fits."""
        return None

    def to_state(self) -> State:
        return {"sample": self.sample.to_state(), "fresh": self.fresh.to_state()}
