"""What the tasks hand on. Each handle is small and serialisable; bulk data stays on disk.

A handle holds a copy of the one before it. Prefect would draw an edge to the original's task.
"""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from ..core.types import Json
from ..models.batches import Batches
from ..sources.delivery import Slice

_SLICE = TypeAdapter(Slice)


@dataclass(frozen=True)
class Totals:
    """The run so far, over all its slices. A checkpoint keeps it."""

    rows_read: int = 0
    rows_learned: int = 0
    rows_rejected: int = 0
    # Those of earlier runs, which had been held.
    rows_waited: int = 0
    schema: Json | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class NewRows:
    """The source's new rows, in slices, each with the position that follows it."""

    folder: str
    slices: int
    notes: list[str]

    def save(self, number: int, part: Slice) -> None:
        Path(self.folder, f"slice-{number}.json").write_bytes(_SLICE.dump_json(part))

    def slice(self, number: int) -> Slice:
        return _SLICE.validate_json(Path(self.folder, f"slice-{number}.json").read_bytes())


@dataclass(frozen=True)
class Prepared:
    """One slice as batches of features. Its bad rows and ids lie beside them."""

    new_rows: NewRows
    number: int
    batches: Batches
    totals: Totals


@dataclass(frozen=True)
class Candidate:
    """A model in training: the file of its state, if it has learned anything."""

    state: str | None
    totals: Totals
    last: Prepared | None = None
    slices: tuple[Batches, ...] = ()
    # An objection that was overruled, and the versions whose batches waited on that.
    accepted: str | None = None
    includes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Evaluation:
    """The file that holds the candidate's metrics and description, if there is a new model."""

    candidate: Candidate
    scores: str | None
    held: Json | None = None
    must_learn_waiting: bool = False
