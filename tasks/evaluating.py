"""evaluate: scores the candidate, beside the live version."""

import json
from copy import copy
from pathlib import Path

from ..models.loading import restore
from .handles import Candidate, Evaluation
from .run import Run


def evaluate(run: Run, candidate: Candidate) -> Evaluation:
    with run.timing("evaluate"):
        if not candidate.totals.rows_learned:
            return Evaluation(copy(candidate), None)
        assert candidate.state and candidate.totals.schema is not None
        model = restore(run.settings, candidate.totals.schema, Path(candidate.state).read_bytes())
        scores = Path(run.scratch, "scores.json")
        scores.write_text(json.dumps({"metrics": model.metrics(), "model": model.describe()}))
    return Evaluation(copy(candidate), str(scores))
