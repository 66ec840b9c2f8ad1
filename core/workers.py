"""Where the parts of a run are worked on: here, unless a subclass sends them to a cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, Self

from .threads import has_one_thread, map_in_order


class Mergeable(Protocol):
    """Statistics of rows, which can take in those of later rows."""

    @property
    def empty(self) -> Callable[[], Self]:
        """Makes one of the same shape that has seen no rows. It must be small to send."""

    def merge(self, later: Any) -> None: ...


class Workers:
    """Work and items must pickle, and work must change nothing that it holds: it may run twice."""

    @property
    def count(self) -> int:
        """How many parts keep them all busy."""
        return 1

    def must_reach(self, path: str) -> None:
        """Refuse to go on if a worker cannot see this file or folder."""

    def map[Item, Output](
        self, work: Callable[[Item], Output], items: Iterable[Item]
    ) -> Iterator[Output]:
        """For large jobs, which spread themselves over the threads that they may use."""
        return map(work, items)

    def map_small[Item, Output](
        self, work: Callable[[Item], Output], items: Iterable[Item]
    ) -> Iterator[Output]:
        """For many jobs that take one thread each."""
        return map_in_order(work, items)

    def feed[Total: Mergeable, Item](
        self, total: Total, add: Callable[[Total, Item], None], items: Iterable[Item]
    ) -> None:
        """Add all the items to `total`."""
        for item in items:
            add(total, item)


HERE = Workers()


class Job[Item]:
    """Items on their way to a cluster, wrapped so that Dask does not search them for tasks."""

    def __init__(self, items: list[Item]) -> None:
        self._items = items

    def run[Output](self, work: Callable[[Item], Output]) -> list[Output]:
        # The cluster gives each of its threads a job of its own.
        before = has_one_thread.set(True)
        try:
            return list(map(work, self._items))
        finally:
            has_one_thread.reset(before)


def summarise[Total, Item](
    empty: Callable[[], Total], add: Callable[[Total, Item], None], item: Item
) -> Total:
    add(total := empty(), item)
    return total
