"""Everything that leans on how H2O's Python package is made."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files


def jar_path() -> str:
    return str(files("h2o") / "backend" / "bin" / "h2o.jar")


@contextmanager
def client_restored() -> Iterator[None]:
    """Puts back the user's own connection and progress bar, which are one for the process."""
    import h2o

    own = h2o.h2o.h2oconn, h2o.job.H2OJob.__PROGRESS_BAR__
    try:
        yield
    finally:
        h2o.h2o.h2oconn, h2o.job.H2OJob.__PROGRESS_BAR__ = own
