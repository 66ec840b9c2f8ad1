"""The five steps as Prefect tasks."""

import re
from typing import Any

from ..core.errors import SourceUnavailableError
from ..core.telemetry import untracked
from ..core.types import Json
from ..engine import downloading, evaluating, preprocessing, storing, training
from ..engine.handles import Evaluation
from ..engine.run import Run
from .announcing import announce_version

with untracked():
    from prefect import task
    from prefect.artifacts import create_markdown_artifact
    from prefect.cache_policies import NO_CACHE
    from prefect.logging import get_run_logger

# The store is the only memory between runs: Prefect must neither cache nor pickle a handle.
_OPTIONS: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}


def _may_recover(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), SourceUnavailableError)


download = task(retries=2, retry_delay_seconds=[1, 4], retry_condition_fn=_may_recover, **_OPTIONS)(
    downloading.download
)
preprocess = task(**_OPTIONS)(preprocessing.preprocess)
train = task(**_OPTIONS)(training.train)
evaluate = task(**_OPTIONS)(evaluating.evaluate)


@task(**_OPTIONS)
def store(run: Run, evaluation: Evaluation) -> Json:
    result = storing.store(run, evaluation)
    log = get_run_logger()
    for note in result["notes"]:
        log.warning("%s", note)
    log.info(
        "Learned %d rows; the newest version is %s.", result["rows_learned"], result["version"]
    )
    artifacts = run.store.artifacts(run.head, result["version"]) if result["rows_learned"] else {}
    for key, markdown in artifacts.items():
        # Prefect's keys take only these characters.
        slug = re.sub("[^a-z0-9]+", "-", f"{result['name']}-{key}".lower()).strip("-")
        try:
            create_markdown_artifact(markdown, slug, f"Version {result['version']}")
        except Exception:  # the version is committed, so the run has not failed
            log.exception("The artifact could not be published.")
    if result["rows_learned"]:
        announce_version(result, run.settings.notify)
    return result
