"""One run of one model: its turn at the store, and the point that it continues from."""

import errno
import glob
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from polars.exceptions import PolarsError

from ..core.errors import InputError, StoreError
from ..core.secrets import identity
from ..core.types import Json
from ..core.workers import HERE, Workers
from ..models.base import Model
from ..models.dask_settings import DaskSettings
from ..models.loading import restore
from ..models.settings import Settings
from ..sources.addresses import anchored, source_type
from ..storage import Store
from ..storage.records import Head
from ..storage.workspace import Workspace, locate_store
from ..storage.writing import discard_checkpoint, read_checkpoint
from .handles import Candidate, Totals


class Run:
    """What every task needs to know. It is not a dataclass, so Prefect does not search it."""

    def __init__(self, settings: Settings, scratch: Path, store: Store) -> None:
        self.settings = settings
        self.scratch = str(scratch)
        self.location, self.store = store.location, store
        self.seconds: dict[str, float] = {}
        self.head: Head = store.claim(settings.model_name, settings.kind)
        self.source = identity(anchored(settings.source, os.getcwd()))
        self.parent = None if settings.refit else self.head.live_version
        newest = store.version(self.head.name) if self.head.newest_version else None
        self.first_free_id: int = newest["model"].get("next_id", 0) if newest else 0
        # The cause of a change that the live version accepted, and the gate now lets be.
        self.accepted: str | None = None
        if self.parent:
            self._check_continues(live := store.version(self.head.name, self.parent))
            self.accepted = live["accepted"]
        self._start_from_parent(store)
        self._resume(store)

    def __getstate__(self) -> Json:
        """What was opened for this process stays in it."""
        opened = ("store", "live", "workers", "cluster")
        return {key: value for key, value in vars(self).items() if key not in opened}

    @cached_property
    def store(self) -> Store:
        return Store(self.location)

    @cached_property
    def live(self) -> Model | None:
        """The version that this run continues. It must stay as it is."""
        return self.restore_parent()

    @cached_property
    def cluster(self) -> ExitStack:
        """Closing it lets the workers go."""
        return ExitStack()

    @cached_property
    def workers(self) -> Workers:
        """A cluster is started or joined only once there are rows for it."""
        if not (isinstance(self.settings, DaskSettings) and self.settings.dask):
            return HERE
        from .dask_workers import dask_workers

        return self.cluster.enter_context(dask_workers(self.settings.dask, self.scratch))

    @property
    def signature(self) -> Json:
        """A checkpoint serves only a run that would have done the same work."""
        fixed = self.settings.model_dump(mode="json", include=set(self.settings.fixed))
        return {"parent": self.parent, "source": self.source, "settings": fixed}

    def parent_state(self) -> bytes | None:
        return self.store.snapshot(self.head, self.parent).data if self.parent else None

    def restore_parent(self) -> Model | None:
        schema = self.start.totals.schema
        return (
            restore(self.settings, schema, self.parent_state())
            if self.parent and schema is not None
            else None
        )

    def checkpointed(self) -> None:
        self.head = replace(self.head, revision=self.head.revision + 1)

    @contextmanager
    def timing(self, task: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[task] = self.seconds.get(task, 0.0) + time.perf_counter() - started

    def drop_checkpoint(self) -> None:
        store = self.store
        discard_checkpoint(store.database, self.head)
        self._start_from_parent(store)

    def _start_from_parent(self, store: Store) -> None:
        self.is_resumed = False
        self.position = store.position(self.head) if self.parent else {}
        schema = store.schema(self.head, self.parent) if self.parent else None
        self.start = Candidate(None, Totals(schema=schema))

    def _check_continues(self, live: Json) -> None:
        self.settings.refuse_changes(live["settings"])
        earlier = live["source"]
        moved_away = source_type(earlier) == "files" and not (
            os.path.exists(earlier) or any(glob.iglob(earlier, recursive=True))
        )
        if self.settings.name is None and earlier != self.source and not moved_away:
            raise InputError(
                f'The default name "{self.head.name}" belongs to a model of {earlier}. To add this '
                f"source to that model, pass --name {self.head.name}; otherwise pass a new --name."
            )

    def _resume(self, store: Store) -> None:
        if (checkpoint := read_checkpoint(store.database, self.head)) is None:
            return
        saved, position, data = checkpoint
        if saved["signature"] != self.signature:
            discard_checkpoint(store.database, self.head)
            return
        (state := Path(self.scratch, "candidate")).write_bytes(data)
        totals = Totals(**saved["totals"])
        note = f"Resumed an unfinished run from its checkpoint at {totals.rows_learned:,} rows."
        self.is_resumed, self.position = True, position
        self.start = Candidate(
            str(state) if data else None, replace(totals, notes=[*totals.notes, note])
        )


@contextmanager
def open_run(settings: Settings) -> Iterator[Run]:
    """Wait for the model's turn, and hold it until the block ends."""
    settings.need_extras()
    try:
        store = Store(settings.store)
        with (
            store.turn(settings.model_name) as scratch,
            (run := Run(settings, scratch, store)).cluster,
        ):
            yield run
    except (OSError, PolarsError) as error:
        # Polars passes on the system's words, and not its number.
        if not any(
            os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        ):
            raise
        raise StoreError(
            f"The disk that holds {Workspace(locate_store(settings.store)).root} is full. Nothing was "
            "changed. Free some space, and run again."
        ) from None
