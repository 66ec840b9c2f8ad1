"""A run's turn on an H2O cluster, which is left as it was found."""

import io
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import uuid4

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import HeadraceError, shorten
from ...core.progress import report_progress
from ...core.secrets import identity, reveal, scrub
from ..blocks import Blocks
from ..numeric import number_blocks
from .internals import client_restored
from .server import local_h2o

# H2O's client has one connection for the whole process.
_one_at_a_time = threading.Lock()


def units_for(deviations: Array, is_scaled: bool) -> Array:
    """What to divide each column by, since H2O takes a deviation below 1e-6 for none."""
    sizes = deviations if is_scaled else np.full(len(deviations), deviations.max())
    return np.where((sizes > 0) & (sizes < 1e-3), sizes, 1.0)


class Session:
    """Everything that it makes has `prefix` in its key."""

    def __init__(self, h2o: Any, folder: Path) -> None:
        self._h2o, self._folder = h2o, folder
        self.prefix = f"headrace_{uuid4().hex}"

    def frame_of(self, rows: Blocks, mean: Array, units: Array) -> Any:
        """With `mean` for an empty cell, as in the native engine."""

        def ready(block: Array) -> Array:
            block = np.where(np.isnan(block), mean, block) if block.dtype.kind == "f" else block
            return block if (units == 1).all() else block / units

        return self.frame(map(ready, number_blocks(rows)))

    def frame(self, blocks: Iterable[Array]) -> Any:
        """The columns get H2O's own names, so that none of the user's can enter an expression."""
        key = self._new_key()
        with (path := self._folder / f"{key}.csv").open("wb") as file:
            for block in blocks:
                pl.DataFrame(block, orient="row").write_csv(file, include_header=False)
        types = ["numeric"] * block.shape[1]
        return self._h2o.upload_file(str(path), key, header=-1, sep=",", col_types=types)

    def fit(self, estimator: str, frame: Any, **options: Any) -> Any:
        report_progress("Fitting on H2O", 0)
        model = getattr(self._h2o.estimators, estimator)(
            model_id=self._new_key(), ignore_const_cols=False, **options
        )
        model.train(training_frame=frame)
        return model

    def _new_key(self) -> str:
        return f"{self.prefix}_{uuid4().hex[:8]}"

    def clean_up(self) -> None:
        for job in self._h2o.api("GET /3/Jobs")["jobs"]:
            if job["status"] == "RUNNING" and self.prefix in job["dest"]["name"]:
                self._h2o.api(f"POST /3/Jobs/{job['key']['name']}/cancel")
        for kind, key in (("models", "model_id"), ("frames", "frame_id")):
            for each in self._h2o.api(f"GET /3/{kind.title()}")[kind]:
                if self.prefix in each[key]["name"]:
                    self._h2o.remove(each[key]["name"])


@contextmanager
def h2o_session(address: str | None, beside: str) -> Iterator[Session]:
    """On the cluster at `address`, or else on a local one. Files go in the folder `beside`."""
    with ExitStack() as stack:
        stack.enter_context(_one_at_a_time)
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        folder = Path(stack.enter_context(TemporaryDirectory(dir=beside)))
        import h2o
        from h2o.exceptions import H2OError, H2OJobCancelled

        url = urlsplit(reveal(address) if address else stack.enter_context(local_h2o(folder)))
        try:
            stack.enter_context(_connected(h2o, url))
            session = Session(h2o, folder)
            try:
                yield session
            finally:
                if address:  # our own is about to be killed, even if a job of its is stuck
                    with suppress(H2OError):
                        session.clean_up()
        except (H2OError, OSError) as error:  # a job that fails raises OSError
            if isinstance(error, H2OJobCancelled) and not address:
                raise KeyboardInterrupt from None  # which H2O's client caught
            where = f"H2O at {identity(address)}" if address else "H2O"
            said = shorten(scrub(str(error), address or ""), 400)
            raise HeadraceError(f"{where} failed, and nothing was changed: {said}") from None


@contextmanager
def _connected(h2o: Any, url: Any) -> Iterator[None]:
    login = url.username and (unquote(url.username), unquote(url.password or ""))
    plain = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    with client_restored():
        h2o.no_progress()
        with redirect_stdout(io.StringIO()):  # it remarks on its age, where --json must stand alone
            connection = h2o.connect(url=plain, auth=login, verbose=False, telemetry=False)
        with connection:
            yield
