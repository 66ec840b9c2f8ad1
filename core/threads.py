"""Spreading work that releases the GIL over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from typing import Any, cast

# Each thread holds a batch, so this also bounds memory.
MAX_THREADS = 8
# Set where something else, such as a Dask worker, already gives each core a job.
has_one_thread = ContextVar("has_one_thread", default=False)


def thread_count() -> int:
    """HEADRACE_THREADS, or else the cores that this process may use."""
    if has_one_thread.get():
        return 1
    if wanted := os.environ.get("HEADRACE_THREADS"):
        return max(1, int(wanted))
    return min(os.process_cpu_count() or 1, MAX_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(MAX_THREADS)


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """For work that is spread over our own threads, or is too small for BLAS's to pay."""
    return cast(AbstractContextManager[Any], _libraries().limit(limits=1, user_api="blas"))


def map_at_once[Item, Output](
    work: Callable[[Item], Output], items: Sequence[Item]
) -> list[Output]:
    """`map` over a few short jobs, on threads that stay ready. `work` must not call this."""
    threads = min(thread_count(), len(items))
    if threads <= 1:
        return [work(item) for item in items]
    shares = [
        items[len(items) * at // threads : len(items) * (at + 1) // threads]
        for at in range(threads)
    ]
    others = [
        _pool(os.getpid()).submit(lambda share: list(map(work, share)), share)
        for share in shares[1:]
    ]
    return [*map(work, shares[0]), *(result for other in others for result in other.result())]


def map_in_order[Item, Output](
    work: Callable[[Item], Output], items: Iterable[Item], threads: int | None = None
) -> Iterator[Output]:
    """Like `map` on threads, reading only as far ahead as there are threads."""
    if thread_count() == 1 or (isinstance(items, Sequence) and len(items) <= 1):
        yield from map(work, items)
        return
    threads = threads or thread_count()
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Output]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
