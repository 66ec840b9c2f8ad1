"""The settings of `headrace cluster`."""

import re
from typing import Literal

from pydantic import Field, field_validator

from ..h2o.settings import H2oSettings
from ..numeric_settings import NumericSettings

MOST_CLUSTERS = 256


class ClusterSettings(H2oSettings, NumericSettings):
    """Group a table's rows by K-means, and choose K."""

    kind = "cluster"
    fixed = (*NumericSettings.fixed, "engine", "k", "pca", "method", "half_life")

    k: int | str = "auto"
    """The number of clusters, a range such as 4..12 to choose from, or auto for 2..20."""
    pca: int | None = Field(None, ge=1)
    """Cluster along this many principal components."""
    half_life: int | None = Field(None, ge=10)
    """A row counts half after this many later ones. By default nothing is forgotten."""
    method: Literal["summary", "full", "minibatch"] = "summary"
    """full goes on to Lloyd's iterations over each run's rows; minibatch is the plain kind."""
    init: Literal["k-means++", "random"] = "k-means++"
    """How starts are chosen."""
    starts: int = Field(10, ge=1, le=1000)
    """The number of starts."""

    @field_validator("k")
    @classmethod
    def _count_or_range(cls, value: int | str) -> str:
        text = str(value).lower().replace(" ", "")
        found = re.fullmatch(r"(\d+)(?:(?:\.\.|-)(\d+))?", text)
        if text != "auto" and not (
            found and 1 <= int(found[1]) <= int(found[2] or found[1]) <= MOST_CLUSTERS
        ):
            raise ValueError(
                f"expected a number from 1 to {MOST_CLUSTERS}, a range such as 4..12, or auto"
            )
        return text.replace("-", "..")

    def _lacking_in_engine(self) -> str | None:
        given = {
            "--pca": self.pca,
            "--half-life": self.half_life,
            f"--method {self.method}": self.method != "summary",
        }
        return next((option for option, value in given.items() if value and self.refits), None)
