"""The store task, which also tells Prefect and people what the run did."""

from ..core.telemetry import untracked
from ..core.types import Json
from ..engine import storing
from ..engine.handles import Evaluation
from ..engine.run import Run
from ..reports.content import outcome
from ..storage.records import changes_model
from .announcing import announce_no_change, announce_version, publish
from .options import step

with untracked():
    from prefect.logging import get_run_logger


def _store(run: Run, evaluation: Evaluation) -> Json:
    result = storing.store(run, evaluation)
    log = get_run_logger()
    for note in result["notes"]:
        log.warning("%s", note)
    log.info("%s", outcome(result))
    is_new = changes_model(result)
    artifacts = run.store.artifacts(run.head, result["version"]) if is_new else {}
    for key, markdown in artifacts.items():
        publish(result["name"], key, markdown, result["version"])
    if is_new:
        announce_version(result, run.settings.notify)
    elif result["live_version"]:
        announce_no_change(result)
    return result


store = step(_store, name="store")
