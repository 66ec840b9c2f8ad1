"""The download task, which is tried again if the source does not answer."""

from typing import Any

from ..core.errors import SourceUnavailableError
from ..engine import downloading
from .options import step


def _may_recover(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), SourceUnavailableError)


RETRYING = {"retries": 2, "retry_delay_seconds": [1, 4], "retry_condition_fn": _may_recover}

download = step(downloading.download, **RETRYING)
