"""The settings of the kinds that H2O can learn."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from ...core.extras import need_extra
from ...core.secrets import conceal
from ..dask_settings import DaskSettings


class H2oSettings(DaskSettings):
    unrecorded = (*DaskSettings.unrecorded, "h2o")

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

    def need_extras(self) -> None:
        super().need_extras()
        if self.engine == "h2o":
            need_extra("h2o", "h2o", "--engine h2o")
