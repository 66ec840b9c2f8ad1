"""Runs in processes of their own, to be killed."""

import multiprocessing
import os
import signal
import threading

from headrace.engine import storing
from headrace.engine.steps import Steps
from headrace.models.kinds import KINDS

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        "headrace.engine.steps",
        "headrace.engine.scoring.steps",
        "nltk",
        "sklearn.feature_extraction.text",
        "pyarrow",
        "alembic.command",
    ]
)


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _run(folder, environment, kind, values, moment):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    storing.artifact_text = lambda history: ""
    steps = Steps()
    if isinstance(moment, float):
        (timer := threading.Timer(moment, _die)).daemon = True
        timer.start()
    elif moment:
        real = getattr(steps, moment)
        steps = steps._replace(**{moment: lambda *given: (real(*given), _die())})
    steps.run(KINDS[kind].settings.parse(values))


def start_run(kind, values, moment=None, folder="."):
    """It dies after the task that `moment` names, or after that many seconds."""
    process = PROCESSES.Process(
        target=_run, args=(os.path.abspath(folder), dict(os.environ), kind, values, moment)
    )
    process.start()
    return process
