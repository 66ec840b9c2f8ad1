"""The settings of `headrace edits`."""

from typing import Literal

from pydantic import Field

from ...sources.options import FeedOptions
from ..settings import Settings

LABELS = ("bot", "minor", "new")


class EditsSettings(FeedOptions, Settings):
    """Learn whether a wiki edit is a bot's, minor, or a new page."""

    kind = "edits"
    fixed = (*Settings.fixed, "recipe", "wiki")

    source: str = Field("https://en.wikipedia.org/w/api.php", min_length=1)
    """A wiki's api.php, an EventStreams address, or saved edits."""
    recipe: Literal["default", "classic"] = "default"
    """Choose classic for the textbook model: plain SGD on the size, comment, user and title."""
    checkpoint_mb: float = Field(512, gt=0)
    """Megabytes of input between checkpoints."""
