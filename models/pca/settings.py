"""The settings of `headrace pca`."""

from typing import Literal

from pydantic import Field, field_validator

from ..h2o.settings import H2oSettings
from ..numeric_settings import NumericSettings


class PcaSettings(H2oSettings, NumericSettings):
    """Find the principal components of a table's numbers."""

    kind = "pca"
    fixed = (*NumericSettings.fixed, "engine", "components", "method", "whiten", "nonzeros")

    components: float = Field(0.95, gt=0)
    """A count, or below 1, the share of the variance to keep."""
    method: Literal["auto", "exact", "randomized", "incremental", "sparse", "power", "glrm"] = (
        "auto"
    )
    """auto is exact up to 1,500 columns, and randomized beyond. power and glrm are H2O's."""
    whiten: bool = False
    """Give each component's scores a variance of 1."""
    nonzeros: int | None = Field(None, ge=1)
    """The loadings of each sparse component. By default, a tenth of the columns."""

    @field_validator("components")
    @classmethod
    def _count_or_share(cls, value: float) -> float:
        if value > 1 and not value.is_integer():
            raise ValueError("expected a whole number, or a share between 0 and 1")
        return value

    def _lacking_in_engine(self) -> str | None:
        lacking = ("incremental", "sparse") if self.refits else ("power", "glrm")
        return f"--method {self.method}" if self.method in lacking else None
