"""Keeps Prefect from reporting on what Headrace does, without changing what it does for others."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def untracked() -> Iterator[None]:
    """Prefect reports when it is imported, and when a flow is first defined and first run."""
    before = os.environ.get("DO_NOT_TRACK")
    os.environ["DO_NOT_TRACK"] = "1"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop("DO_NOT_TRACK", None)
        else:
            os.environ["DO_NOT_TRACK"] = before
