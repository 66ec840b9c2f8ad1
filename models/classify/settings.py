"""The settings of `headrace classify`."""

from pydantic import Field

from ..settings import Settings


class ClassifySettings(Settings):
    """Learn to predict a table's labels from its numbers, categories and text."""

    kind = "classify"
    fixed = (*Settings.fixed, "label", "number", "category", "text", "label_separator", "hash_bits")

    label: list[str] = Field(min_length=1)
    """A column to predict."""
    number: list[str] = Field([])
    """A column to treat as a number, whatever it looks like."""
    category: list[str] = Field([])
    """A column to treat as a category, whatever it looks like."""
    text: list[str] = Field([])
    """A column to treat as free text, whatever it looks like."""
    label_separator: str | None = None
    """The mark between several labels in one cell, or "none". Detected by default."""
    hash_bits: int = Field(18, ge=8, le=24)
    """Words and categories share 2^N weights for each class."""
    passes: int | None = Field(None, ge=1, le=100)
    """Passes over a run's new rows. By default from 5, for few rows, down to 1."""
