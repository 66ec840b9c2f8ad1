"""The settings of the kinds that learn from a table's numbers."""

from pydantic import Field

from .settings import Settings


class NumericSettings(Settings):
    fixed = (*Settings.fixed, "scale", "number", "truth")

    scale: bool = False
    """Divide each column by its standard deviation over all rows so far."""
    keep_outliers: bool = False
    """Learn rows that have a lone value far beyond all others, such as 9999999."""
    truth: str | None = None
    """A column of known groups, to score against. It is not learned from."""
    number: list[str] = Field([])
    """A column to use, though it looks like an id or a code."""
