"""What every output does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from ..core.array import Array
from ..core.types import Json

# Given the id columns of some rows that the output has, says which of them it holds for.
type RowTest = Callable[[pl.DataFrame], Array]


@dataclass(frozen=True)
class Change:
    """The rows to write. Each takes the place of the output's row with its id."""

    schema: pl.Schema
    blocks: Iterable[pl.DataFrame]
    # The columns that no two rows share. With none, the rows replace all that the output has.
    ids: Sequence[str] = ()
    is_replaced: RowTest | None = None
    # The rows to remove, if there may be any.
    has_left: RowTest | None = None
    # Text columns whose source had them as UUIDs.
    uuids: Collection[str] = ()


class Sink(ABC):
    """A receipt is what a sink needs, next time, to know its own work."""

    # The output as messages name it.
    label: str

    @abstractmethod
    def is_intact(self, receipt: Json, ids: Sequence[str] | None = None) -> bool:
        """Whether the output is there, as the receipt has it. Refuses one that is not ours."""

    @abstractmethod
    def write(self, change: Change, receipt: Json, announce: Callable[[Json], None]) -> Json:
        """All or nothing. Returns the new receipt, whose "rows" counts the output's.

        Before a reader can see the change, `announce` gets a receipt that holds for either outcome.
        """
