"""Starting processes that do not run the user's script again, as forkserver and spawn do."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# The default start method is one for the whole process.
_one_at_a_time = threading.Lock()


def scriptless_method() -> str:
    """The name of such a start method. joblib registers it in a module that is not public."""
    from joblib.externals.loky.backend import context, popen_loky_posix  # noqa: F401

    # Its processes lack `kill`, which Dask calls on a worker that is slow to stop.
    popen_loky_posix.Popen.kill = _kill
    return "loky"


def _kill(process: Any) -> None:
    if process.poll() is None:
        os.kill(process.pid, signal.SIGKILL)


@contextmanager
def scriptless_by_default() -> Iterator[None]:
    """For a library that cannot be told a start method."""
    with _one_at_a_time:
        before = multiprocessing.get_start_method(allow_none=True)
        multiprocessing.set_start_method(scriptless_method(), force=True)
        try:
            yield
        finally:
            multiprocessing.set_start_method(before, force=True)
