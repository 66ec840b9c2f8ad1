"""What the engine needs from a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import polars as pl

from ..core.array import Array
from ..core.types import Json
from ..core.workers import HERE
from ..sources.reader import Chunk
from .blocks import Blocks
from .drift import Profile
from .encoders.base import Encoder
from .gate import Losses, Objection
from .samples import Samples


class Predictions(NamedTuple):
    """A row for each row of a chunk."""

    frame: pl.DataFrame
    # Which rows concern the model, if not all.
    concerns: Array | None = None


class Model(ABC):
    """A learner's state, with the scores of the run that made it. It holds no rows."""

    encoder_class: ClassVar[type[Encoder]]

    def __init__(self, encoder: Any, state: Any) -> None:
        self.encoder = encoder
        self.settings = encoder.settings
        # Ids below this were given out by some version, perhaps not this one's forebear.
        self.first_free_id = 0
        self.workers = HERE

    def begin_run(self) -> None:  # noqa: B027 - some kinds have nothing to clear
        """Clear the scores and events of the run before."""

    def inherit(self, live: Any) -> None:  # noqa: B027 - some kinds have no meaning to keep
        """Called on an empty model that will learn all the rows again, in place of `live`.

        Take over what keeps the meaning (ids, signs, the order of classes), and no row's part.
        """

    def succeed(self, live: Any) -> None:  # noqa: B027 - as above
        """As `inherit`, for a refit with other settings or columns than those of `live`."""

    @property
    def can_unlearn(self) -> bool:
        return False

    def unlearn(self, blocks: Blocks) -> None:
        """Take rows out exactly, as if they had never been learned."""
        raise NotImplementedError

    @abstractmethod
    def learn(self, blocks: Blocks, samples: Samples, live: Any) -> None:
        """Score and learn one slice of a run. After `unlearn`, it may have no rows.

        `blocks` can be read many times. `live` is the live version, if any, and stays frozen.
        """

    @abstractmethod
    def metrics(self, samples: Samples) -> Json:
        """The run's scores."""

    @abstractmethod
    def describe(self, samples: Samples) -> Json:
        """What the model has learned, for people."""

    @abstractmethod
    def predict(self, chunk: Chunk, explain: bool) -> Predictions:
        """It must change nothing, as it runs on many threads."""

    def profile(self, block: pl.DataFrame) -> Profile:
        profile: Profile = self.encoder.profile(self.encoder.joined(block))
        return profile

    def losses(self, live: Any, block: pl.DataFrame) -> dict[str, Losses]:
        """By the name of a score, the live version's loss and this one's on each row."""
        return {}

    def objection(self, live: Any, samples: Samples) -> Objection | None:
        """Why this candidate is far worse than the live version, if it is."""
        return None

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """What has been learned, for `export`."""

    def library_object(self) -> Any:
        """The same model as an object of scikit-learn or gensim, if one fits."""
        return None

    @abstractmethod
    def to_state(self) -> Mapping[str, Any]: ...
