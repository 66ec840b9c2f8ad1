"""One run of one model: its turn at the store, and the point that it continues from."""

import os
import pickle
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError, StoreError
from ..core.secrets import identity
from ..core.types import Json
from ..core.workers import HERE, Workers
from ..models.base import Model
from ..models.dask_settings import DaskSettings
from ..models.loading import restore
from ..models.settings import Settings
from ..models.upgrade import Upgraded, upgrade
from ..sources.addresses import anchored, steady_name
from ..sources.delivery import Delivery
from ..storage import Store
from ..storage.records import Head
from .replacing import Replaced
from .rows.segments import Segments

if TYPE_CHECKING:
    from .planning.plan import Plan


class Run:
    """What every task needs to know. It is not a dataclass, so Prefect does not search it."""

    def __init__(self, settings: Settings, scratch: Path, store: Store) -> None:
        self.settings = settings
        self.scratch = str(scratch)
        self.location, self.store = store.location, store
        self.seconds: dict[str, float] = {}
        self.head: Head = store.claim(settings.model_name, settings.kind)
        self.source = identity(steady_name(anchored(settings.source, os.getcwd())))
        self.parent = None if settings.refit else self.head.live_version
        newest = store.version(self.head.name) if self.head.newest_version else None
        self.first_free_id: int = newest["model"].get("next_id", 0) if newest else 0
        self.drift_state: Json | None = newest["metrics"].get("drift_state") if newest else None
        # The version that this run continues, as `show --json` prints it, and where it starts.
        self.live_facts: Json = {}
        self.position: Json = {}
        if self.parent:
            self.live_facts = store.version(self.head.name, self.parent)
            self.position = store.position(self.head)
            settings.refuse_changes(self.live_facts["settings"])

    def __getstate__(self) -> Json:
        """What was opened for this process stays in it."""
        opened = ("store", "segments", "snapshot", "live", "replaced", "workers", "cluster")
        return {key: value for key, value in vars(self).items() if key not in opened}

    @cached_property
    def store(self) -> Store:
        return Store(self.location)

    @cached_property
    def segments(self) -> Segments:
        return Segments(self.store, self.head, self.scratch)

    @cached_property
    def snapshot(self) -> Upgraded:
        """Of the version that this run continues."""
        assert self.parent is not None
        return upgrade(self.settings, self.store.snapshot(self.head, self.parent))

    @cached_property
    def live(self) -> Model | None:
        """The version that this run continues. It must stay as it is."""
        if self.parent is None:
            return None
        return restore(self.settings, self.snapshot.snapshot.schema, self.snapshot.snapshot.data)

    @cached_property
    def replaced(self) -> Replaced | None:
        """The live version, if this run is a refit. A refit is also the cure for an unreadable one."""
        if self.parent or self.head.live_version is None:
            return None
        try:
            return Replaced(self.store, self.head, self.segments)
        except StoreError:
            return None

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
    def delivery(self) -> Delivery:
        found: Delivery = self._recall("delivery")
        return found

    @delivery.setter
    def delivery(self, delivery: Delivery) -> None:
        self._remember("delivery", delivery)

    @property
    def plan(self) -> Plan:
        found: Plan = self._recall("plan")
        return found

    @plan.setter
    def plan(self, plan: Plan) -> None:
        self._remember("plan", plan)

    def _remember(self, name: str, value: object) -> None:
        """On disk, since the next task may run in another process."""
        Path(self.scratch, name).write_bytes(pickle.dumps(value))

    def _recall(self, name: str) -> Any:
        if not (path := Path(self.scratch, name)).exists():
            raise out_of_order()
        return pickle.loads(path.read_bytes())

    def new_folder(self, purpose: str) -> Path:
        return Path(mkdtemp(prefix=f"{purpose}-", dir=self.scratch))

    @contextmanager
    def timing(self, task: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[task] = self.seconds.get(task, 0.0) + time.perf_counter() - started


def out_of_order() -> InputError:
    return InputError(
        "A step was left out or repeated, so nothing was stored. The order is download; preprocess "
        "and train for each slice; evaluate; and store. `headrace.tasks.STEPS.run` keeps it for you."
    )


@contextmanager
def open_run(settings: Settings) -> Iterator[Run]:
    """Wait for the model's turn, and hold it until the block ends."""
    settings.need_extras()
    store = Store(settings.store)
    with (
        store.turn(settings.model_name) as scratch,
        (run := Run(settings, scratch, store)).cluster,
    ):
        yield run
