"""The settings of a predict pipeline."""

from pydantic import Field, field_validator

from ..core.secrets import conceal, unwrap
from ..sources.options import FeedOptions
from .settings import RunSettings


class PredictSettings(FeedOptions, RunSettings):
    """Keep a model's predictions for a source's rows current, in a file or a table."""

    kind = "predict"

    model: str = Field(min_length=1)
    """The model whose live version scores the rows."""
    output: str = Field(min_length=1)
    """A .csv, .jsonl or .parquet file, or a database URL."""
    output_table: str | None = None
    """The table to write in a database. By default the pipeline's name, with _ for - and dots."""
    keep: list[str] = Field([])
    """A column of the source to copy to the output."""
    explain: bool = False
    """Add the features that drove each prediction."""
    name: str | None = Field(None, pattern=r"^\w[\w.-]*$", max_length=100)
    """The pipeline's name, under which it remembers what it delivered. By default MODEL-scores."""
    id: list[str] = Field([])
    """A column that identifies a row. By default the model's."""
    mirror: bool = False
    """Remove the scores of rows that have left the source."""
    max_removed: float = Field(0.5, ge=0, le=1)
    """The share by which the output may shrink in one run. Above it, the run fails."""
    max_rejected: float = Field(0.1, ge=0, le=1)
    """The share of bad rows above which a run fails."""
    log_months: int = Field(12, ge=0)
    """Months for which a delivered score waits for its label, to be judged. 0 keeps no log."""
    notify: list[str] = Field([])
    """An Apprise URL to tell of failures."""

    @field_validator("output")
    @classmethod
    def _output_without_secrets(cls, output: str) -> str:
        return conceal(unwrap(output))

    @property
    def model_name(self) -> str:
        """The pipeline's own name, which its runs, lock and events go by."""
        return self.name or f"{self.model}-scores"
