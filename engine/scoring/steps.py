"""The order of a predict pipeline's steps, written once for the Prefect tasks and the plain functions."""

import time
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from ...core.types import Json
from ...models.predict_settings import PredictSettings
from . import delivering, downloading, predicting
from .run import ScoringRun, open_scoring_run


class ScoringSteps(NamedTuple):
    download: Callable[[ScoringRun], downloading.Found] = downloading.download
    predict: Callable[[ScoringRun, downloading.Found], predicting.Scored] = predicting.predict
    deliver: Callable[[ScoringRun, predicting.Scored], Json] = delivering.deliver

    def run(self, settings: PredictSettings) -> Json:
        with open_scoring_run(settings) as run:
            times = [time.perf_counter()]
            found = self.download(run)
            times.append(time.perf_counter())
            scored = self.predict(run, found)
            times.append(time.perf_counter())
            result = self.deliver(run, scored)
            times.append(time.perf_counter())
        seconds = (end - start for start, end in pairwise(times))
        return result | {"seconds": dict(zip(self._fields, seconds, strict=True))}
