"""The store task, which also tells Prefect and people what the run did."""

import re

from ..core.telemetry import untracked
from ..core.types import Json
from ..engine import storing
from ..engine.handles import Evaluation
from ..engine.run import Run
from ..reports.content import outcome
from ..storage.records import changes_model
from .announcing import announce_version
from .options import step

with untracked():
    from prefect.artifacts import create_markdown_artifact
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
        # Prefect's keys take only these characters.
        slug = re.sub("[^a-z0-9]+", "-", f"{result['name']}-{key}".lower()).strip("-")
        try:
            create_markdown_artifact(markdown, slug, f"Version {result['version']}")
        except Exception:  # the version is committed, so the run has not failed
            log.exception("The artifact could not be published.")
    if is_new:
        announce_version(result, run.settings.notify)
    return result


store = step(_store, name="store")
