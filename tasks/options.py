"""What the five tasks share."""

from functools import partial
from typing import Any

from ..core.telemetry import untracked

with untracked():
    from prefect import task
    from prefect.cache_policies import NO_CACHE

# The store is the only memory between runs: Prefect must neither cache nor pickle a handle.
step: Any = partial(task, cache_policy=NO_CACHE, persist_result=False)
