"""What the tasks hand on. Each handle is small and serialisable; bulk data stays on disk.

A handle holds a copy of the one before it. Prefect would draw an edge to the original's task.
"""

from dataclasses import dataclass

from ..core.types import Json
from ..models.blocks import Blocks


@dataclass(frozen=True)
class NewRows:
    """What the source has that may be new. It is learned in slices, with a checkpoint between."""

    slices: int
    notes: list[str]


@dataclass(frozen=True)
class Prepared:
    """One slice, encoded."""

    new_rows: NewRows
    number: int
    blocks: Blocks


@dataclass(frozen=True)
class Candidate:
    """A model in training: the file of its state, if it has learned anything."""

    state: str | None = None
    last: Prepared | None = None
    # An objection that was overruled, and the versions whose batches waited on that.
    accepted: str | None = None
    includes: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evaluation:
    """The file that holds the candidate's metrics and description, if there is a new model."""

    candidate: Candidate
    scores: str | None
    held: Json | None = None
    must_learn_waiting: bool = False
