"""The settings that spread a run's work over Dask."""

import re
from typing import Self

from pydantic import field_validator, model_validator

from ..core.extras import need_extra
from .settings import Settings


class DaskSettings(Settings):
    unrecorded = (*Settings.unrecorded, "dask")

    dask: str | None = None
    """Spread the work over Dask: local, or a scheduler such as tcp://scheduler:8786."""

    @field_validator("dask")
    @classmethod
    def _local_or_address(cls, value: str | None) -> str | None:
        if value and value.lower() == "local":
            return "local"
        if value and not re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", value):
            raise ValueError("expected local, or an address such as tcp://scheduler:8786")
        return value

    @model_validator(mode="after")
    def _can_be_spread(self) -> Self:
        for key, sequential in (("engine", ("h2o", "gensim")), ("method", ("hdp", "minibatch"))):
            if self.dask and (value := getattr(self, key, None)) in sequential:
                raise ValueError(f"--{key} {value} does not run on Dask. Leave out one of the two.")
        return self

    def need_extras(self) -> None:
        if self.dask:
            need_extra("dask", "prefect_dask", "--dask")
