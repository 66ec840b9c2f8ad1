"""A Dask cluster as a run's workers. They share its scratch folder, and send back statistics."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from itertools import chain, repeat
from typing import Any
from uuid import uuid4

from ..core.errors import HeadraceError, InputError
from ..core.processes import scriptless_method
from ..core.telemetry import untracked
from ..core.threads import thread_count
from ..core.workers import Job, Mergeable, Workers, summarise

with untracked():
    import dask
    from distributed import KilledWorker, LocalCluster
    from distributed.client import FutureCancelledError
    from prefect_dask import PrefectDaskClient

# How long a run waits for a scheduler, or for a cluster that has no worker.
PATIENCE_SECONDS = 30
# Small jobs travel several to a task, which spares the scheduler.
_MOST_SMALL_JOBS = 8
_LOCAL_CONFIG = {
    "distributed.worker.multiprocessing-method": scriptless_method(),
    "distributed.nanny.pre-spawn-environ.POLARS_MAX_THREADS": 1,
    "distributed.worker.profile.enabled": False,
}


class DaskWorkers(Workers):
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    @property
    def count(self) -> int:
        return max(1, len(self._threads()))

    def _threads(self) -> list[str]:
        """Each worker's address, once for each of its threads."""
        self._wait_for_a_worker()
        return [worker for worker, count in self._client.nthreads().items() for _ in range(count)]

    def must_reach(self, path: str) -> None:
        for worker, can in self._ask_all(os.access, path, os.R_OK).items():
            if can is False:
                raise InputError(
                    f"The Dask worker {worker} cannot read {path}. Workers must see the source, and "
                    "the folder beside the store, at the same paths and as the same user."
                )

    def check_release(self) -> None:
        ours = version("headrace")
        found = self._ask_all(version, "headrace")
        try:
            found["scheduler"] = self._client.run_on_scheduler(version, "headrace")
        except ImportError as error:
            found["scheduler"] = error
        for where, theirs in found.items():
            if isinstance(theirs, ImportError | str) and theirs != ours:
                has = f"Headrace {theirs}" if isinstance(theirs, str) else "no Headrace"
                raise InputError(
                    f"The Dask process {where} has {has}. Install Headrace {ours} there."
                )

    def _ask_all(self, question: Callable[..., object], *arguments: object) -> dict[str, object]:
        """A worker that has just died answers with an error, which is no reason to stop."""
        self._wait_for_a_worker()
        return dict(self._client.run(question, *arguments, on_error="return"))

    def map[Item, Output](
        self, work: Callable[[Item], Output], items: Iterable[Item]
    ) -> Iterator[Output]:
        return self._map(work, [[item] for item in items])

    def map_small[Item, Output](
        self, work: Callable[[Item], Output], items: Iterable[Item]
    ) -> Iterator[Output]:
        jobs = list(items)
        step = min(_MOST_SMALL_JOBS, 1 + len(jobs) // (8 * self.count))
        return self._map(work, [jobs[at : at + step] for at in range(0, len(jobs), step)])

    def _map[Item, Output](
        self, work: Callable[[Item], Output], groups: list[list[Item]]
    ) -> Iterator[Output]:
        places = self._threads()
        # As a task's result, the work is sent once, and is made again if its worker is lost.
        shared = self._client.submit(partial, work, pure=False)
        name = getattr(work, "func", work).__name__.strip("_")
        # Left to itself, Dask would queue the first jobs where the work is, while others stand idle.
        futures = deque(
            self._client.submit(
                Job(items).run,
                shared,
                key=f"{name}-{uuid4().hex}",
                workers=place,
                allow_other_workers=bool(place),
            )
            for items, place in zip(groups, chain(places, repeat(None)), strict=False)
        )
        while futures:
            yield from self._result(futures.popleft())

    def feed[Total: Mergeable, Item](
        self, total: Total, add: Callable[[Total, Item], None], items: Iterable[Item]
    ) -> None:
        for own in self.map(partial(summarise, total.empty, add), items):
            total.merge(own)

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=2)
            except TimeoutError:
                self._wait_for_a_worker()
            except KilledWorker:
                raise HeadraceError(
                    "One part of this run killed every Dask worker that tried it, perhaps for lack "
                    "of memory. Nothing was lost. Give each worker thread 2 GB, and run again."
                ) from None
            except FutureCancelledError:
                raise self._lost("stopped answering") from None

    def _wait_for_a_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError:
            raise self._lost(f"has had no worker for {PATIENCE_SECONDS} seconds") from None
        except OSError, RuntimeError:
            raise self._lost("stopped answering") from None

    def _lost(self, what: str) -> HeadraceError:
        return HeadraceError(
            f"The Dask cluster at {self._address} {what}. Nothing was lost. Start it, and run again."
        )


@contextmanager
def dask_workers(address: str, scratch: str) -> Iterator[Workers]:
    """Joins the scheduler at `address`, or for "local" has a cluster while the block lasts."""
    with ExitStack() as stack:
        # What a round sends is bounded, and larger than Dask expects.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})
        )
        cluster = stack.enter_context(_local_cluster(scratch)) if address == "local" else address
        try:
            # DaskTaskRunner would prefer any default client of the user's to the address.
            client = PrefectDaskClient(cluster, set_as_default=False, timeout=PATIENCE_SECONDS)
        except OSError:
            raise HeadraceError(
                f"No Dask scheduler answers at {address}. Start it, or use --dask local."
            ) from None
        except TypeError:  # how Dask says that it has no certificates
            if not address.startswith("tls://"):
                raise
            raise InputError(
                f"{address} needs certificates. Set distributed.comm.tls in Dask's configuration."
            ) from None
        workers = DaskWorkers(stack.enter_context(client), address)
        workers.check_release()
        workers.must_reach(scratch)
        yield workers


@contextmanager
def _local_cluster(scratch: str) -> Iterator[Any]:
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_LOCAL_CONFIG))
        # Dask sets its workers' variables in this process, where they would outlast it.
        for name in {
            "PYTHONHASHSEED",
            *dask.config.get("distributed.nanny.pre-spawn-environ"),
        } - set(os.environ):
            stack.callback(os.environ.pop, name, None)
        cluster = LocalCluster(
            n_workers=thread_count(),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:8787",
            # A scheduler runs any code that it is sent. This makes keys that only this run has.
            security=True,
            memory_limit=None,
            # Ctrl-C reaches every process of a terminal, and this one stops the workers.
            preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
            local_directory=scratch,
            silence_logs=logging.CRITICAL,
        )
        yield stack.enter_context(cluster)
