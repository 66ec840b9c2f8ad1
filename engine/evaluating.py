"""evaluate: scores the candidate, compares it with the live version, and gives the verdict."""

import json
from copy import copy
from dataclasses import replace
from pathlib import Path

from ..models.drift import find_drift
from ..models.gate import switched_units
from ..models.loading import restore
from ..storage.lineage import waiting_streak
from .handles import Candidate, Evaluation
from .run import Run


def evaluate(run: Run, candidate: Candidate) -> Evaluation:
    with run.timing("evaluate"):
        candidate = copy(candidate)
        if not candidate.totals.rows_learned + candidate.totals.rows_waited:
            return Evaluation(candidate, None)
        assert candidate.state and candidate.totals.schema is not None
        model = restore(run.settings, candidate.totals.schema, Path(candidate.state).read_bytes())
        objection, drift = None, []
        if live := run.live:
            before, now = (
                model.profile(live.sample.rows.head(2000)),
                model.profile(model.fresh.rows),
            )
            drift = find_drift(before, now)
            if run.settings.patience > 1 and not candidate.accepted:
                objection = switched_units(before.numbers, now.numbers) or model.objection(live)
        scores = Path(run.scratch, "scores.json")
        scores.write_text(
            json.dumps({"metrics": model.metrics() | {"drift": drift}, "model": model.describe()})
        )
        if objection is None:
            return Evaluation(candidate, str(scores))
        if objection.cause == run.accepted:  # the change that was accepted goes on
            return Evaluation(replace(candidate, accepted=objection.cause), str(scores))
        streak = waiting_streak(run.store, run.head, run.head.newest_version, objection.cause)
        if len(streak) + 1 < run.settings.patience:
            return Evaluation(candidate, str(scores), objection._asdict())
        note = (
            f"{objection.reason} That has held for {len(streak) + 1} runs, so it is taken for "
            "a real change."
        )
        totals = replace(candidate.totals, notes=[*candidate.totals.notes, note])
        overruled = replace(
            candidate, totals=totals, accepted=objection.cause, includes=tuple(streak)
        )
        return Evaluation(overruled, None, must_learn_waiting=True)
