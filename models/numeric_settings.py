"""The settings of the kinds that learn from a table's numbers."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from ..core.secrets import conceal
from .dask_settings import DaskSettings


class NumericSettings(DaskSettings):
    fixed = (*DaskSettings.fixed, "scale", "number", "truth", "engine")
    unrecorded = (*DaskSettings.unrecorded, "h2o")

    scale: bool = False
    """Divide each column by its standard deviation over all rows so far."""
    truth: str | None = None
    """A column of known groups, to score against. It is not learned from."""
    number: list[str] = Field([])
    """A column to use, though it looks like an id or a code."""
    engine: Literal["native", "h2o"] = "native"
    """Whose implementation learns. H2O fits all the rows again at each run."""
    h2o: str | None = Field(None, pattern=r"^(https?://|\$\{)")
    """A running H2O cluster, such as http://h2o.example.org:54321. By default a local one starts."""

    @field_validator("h2o")
    @classmethod
    def _without_login(cls, address: str | None) -> str | None:
        return address and conceal(address)

    @model_validator(mode="after")
    def _suits_the_engine(self) -> Self:
        if self.h2o and self.engine != "h2o":
            raise ValueError("--h2o names a cluster for --engine h2o. Give that too.")
        if option := self._lacking_in_engine():
            raise ValueError(f"--engine {self.engine} has no {option}. Choose the other engine.")
        return self

    def _lacking_in_engine(self) -> str | None:
        return None

    @property
    def refits(self) -> bool:
        return self.engine == "h2o"
