"""The settings that say where rows come from and how to read them."""

import codecs
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from ..core.durations import Duration

Format = Literal["csv", "jsonl", "json", "sse", "lines", "documents", "parquet", "xlsx", "npy"]


class SourceOptions(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    source: str = Field(min_length=1)
    """A file, folder, glob, URL, database URL or named data set."""
    format: Format | None = None
    """The files' format, where their names and contents do not tell."""
    encoding: str | None = None
    """The text encoding, such as cp1252. Detected by default."""
    separator: str | None = Field(None, min_length=1, max_length=1)
    """The character between CSV fields, or "tab". Detected by default."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark. Detected by default."""
    header: Literal["yes", "no"] | None = None
    """Whether a CSV file or sheet has a header row. Detected by default."""
    sheet: str | None = None
    """The sheet of a workbook. By default the first that holds a table."""
    table: str | None = None
    """The table to read from a database."""
    query: str | None = None
    """The SELECT statement to read from a database, in place of a table."""
    cursor: str | None = None
    """A column that rises with each new or changed row. A database is read only past it."""
    checkpoint_mb: float = Field(2048, gt=0)
    """Megabytes of input between checkpoints."""

    @field_validator("separator", mode="before")
    @classmethod
    def _named_separator(cls, value: object) -> object:
        return "\t" if value in ("tab", "\\t") else value

    @field_validator("separator")
    @classmethod
    def _usable_separator(cls, value: str | None) -> str | None:
        if value and (not value.isascii() or value in '"\r\n'):
            raise ValueError("expected one ASCII character that is not a quote or a line end")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            return value and codecs.lookup(value).name
        except LookupError:
            raise ValueError("expected an encoding such as utf-8, utf-16 or cp1252") from None


class FeedOptions(SourceOptions):
    contact: str | None = Field(None, pattern=r"^[ -~]+$")
    """Your email address or user page, sent to the wiki so that its operators can reach you."""
    lookback: Duration | None = None
    """How far back a first run reads a wiki, such as 6h. By default, about 5,000 edits."""
    wiki: list[str] = []
    """Keep only this wiki's edits, such as enwiki."""
    duration: Duration = "60s"
    """How long to listen to an event stream."""
    max_edits: int | None = Field(None, gt=0)
    """Stop listening to an event stream after this many edits."""
