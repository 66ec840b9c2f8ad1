"""The three tasks of a predict pipeline."""

from ..core.telemetry import untracked
from ..core.types import Json
from ..engine.scoring import delivering, downloading, predicting
from ..engine.scoring.predicting import Scored
from ..engine.scoring.run import ScoringRun
from ..engine.scoring.steps import ScoringSteps
from ..reports.deliveries import delivery_outcome
from ..reports.markdown import delivery_text
from .announcing import announce_delivery, publish
from .downloading import RETRYING
from .options import step

with untracked():
    from prefect.logging import get_run_logger


def _deliver(run: ScoringRun, scored: Scored) -> Json:
    result = delivering.deliver(run, scored)
    log = get_run_logger()
    for note in result["notes"]:
        log.warning("%s", note)
    log.info("%s", delivery_outcome(result))
    if result["rows_scored"] or result["rows_removed"]:
        publish(result["name"], "report", delivery_text(result), result["model_version"])
    announce_delivery(result)
    return result


download = step(downloading.download, **RETRYING)
predict = step(predicting.predict)
deliver = step(_deliver, name="deliver")

SCORING_STEPS = ScoringSteps(download, predict, deliver)
