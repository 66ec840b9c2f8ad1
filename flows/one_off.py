"""A run in a process that exists for it, and so may set Prefect up as it likes."""

import os
from importlib import import_module

from ..core.types import Json
from ..models.kinds import pipeline_kinds
from ..models.settings import RunSettings
from ..storage.workspace import Workspace, locate_store
from .server.private import start_early
from .server.process import QUIET


def run_once(settings: RunSettings) -> Json:
    os.environ.update(QUIET)
    # The caller prints the result or the error. Logs still go to the server, for the UI.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with (workspace := Workspace(locate_store(settings.store))).explaining():
        start_early(workspace)
    kind = pipeline_kinds()[settings.kind]
    flow = getattr(import_module(".definitions", __package__), kind.flow)
    # While the server is still starting: the kind's libraries, and what Numba loads for any kernel.
    kind.preload()
    from ..core.jit import warm_up

    warm_up()
    result: Json = flow(**settings.model_dump(exclude_unset=True))
    return result
