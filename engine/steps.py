"""The order of the five steps, written once for the Prefect tasks and for the plain functions."""

from collections.abc import Callable
from typing import NamedTuple

from ..core.types import Json
from ..models.settings import Settings
from . import downloading, evaluating, preprocessing, storing, training
from .handles import Candidate, Evaluation, NewRows, Prepared
from .run import Run, open_run


class Steps(NamedTuple):
    download: Callable[[Run], NewRows] = downloading.download
    preprocess: Callable[[Run, NewRows, int, Candidate | None], Prepared] = preprocessing.preprocess
    train: Callable[[Run, Prepared, Candidate | None], Candidate] = training.train
    evaluate: Callable[[Run, Candidate], Evaluation] = evaluating.evaluate
    store: Callable[[Run, Evaluation], Json] = storing.store

    def run(self, settings: Settings) -> Json:
        with open_run(settings) as run:
            new_rows = self.download(run)
            candidate = self.train(run, self.preprocess(run, new_rows, 0, None), None)
            for number in range(1, new_rows.slices):
                prepared = self.preprocess(run, new_rows, number, candidate)
                candidate = self.train(run, prepared, candidate)
            evaluation = self.evaluate(run, candidate)
            if evaluation.must_learn_waiting and (last := evaluation.candidate.last):
                evaluation = self.evaluate(run, self.train(run, last, evaluation.candidate))
            return self.store(run, evaluation)
