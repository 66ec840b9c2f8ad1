"""The parts of a report, free of any medium. The terminal, Markdown and HTML each draw them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from .types import Json

type Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    # Whether the short summary after a run shows it too.
    is_brief: bool = False


@dataclass(frozen=True)
class Plot:
    """Named series of (x, y) points."""

    title: str
    x_label: str
    y_label: str
    series: dict[str, Sequence[Sequence[float | None]]]
    style: Literal["lines", "curves", "points"] = "lines"
    # Names for x = 0, 1, 2 and so on, such as dates.
    x_names: Sequence[str] = ()


@dataclass(frozen=True)
class Matrix:
    """Counts of what was true (rows) against what was predicted (columns)."""

    title: str
    names: Sequence[str]
    counts: Sequence[Sequence[int]]


type Block = Table | Plot | Matrix


@dataclass(frozen=True)
class View:
    """How a kind of model shows itself, from the JSON of its versions alone."""

    # The metrics that lead, by key, with their names for people.
    headline: dict[str, str]
    # Given recent versions, the blocks for the last of them.
    blocks: Callable[[list[Json]], list[Block]]
    # How many of the first headline metrics share a scale, and so a chart over the versions.
    charted: int = 1
