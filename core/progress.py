"""Progress reports from long loops to whoever is watching."""

from collections.abc import Callable
from contextvars import ContextVar

# Called with the stage, the work done and the total, if known.
type Watcher = Callable[[str, float, float | None], None]
watcher: ContextVar[Watcher | None] = ContextVar("progress_watcher", default=None)


def report_progress(stage: str, done: float, total: float | None = None) -> None:
    if notify := watcher.get():
        notify(stage, done, total)
