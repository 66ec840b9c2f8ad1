"""Each model's live version, kept in memory and compared with the store every second."""

import asyncio
import logging
import os
import time
from dataclasses import dataclass

from ..core.errors import HeadraceError, choices, shorten
from ..models.kinds import find_kind
from ..models.loading import load
from ..storage import Store
from ..storage.workspace import is_shared
from .bodies import RefusalError
from .scoring import Scorer

_FRESH_SECONDS = 1.0
# So long a request waits for the store, or a new version, before the old version answers it.
_PATIENCE_SECONDS = 1.0


@dataclass
class _Entry:
    scorer: Scorer | None = None
    checked: float = 0.0
    refresh: asyncio.Task[Scorer] | None = None


class LiveModels:
    def __init__(self, location: str) -> None:
        self._location = location
        self._store: Store | None = None
        self._entries: dict[str, _Entry] = {}

    async def get(self, name: str) -> Scorer:
        entry = self._entries.setdefault(name, _Entry())
        age = time.monotonic() - entry.checked
        if entry.scorer and age < _FRESH_SECONDS:
            return entry.scorer
        if entry.refresh is None:
            entry.refresh = asyncio.create_task(self._refresh(name, entry))
            entry.refresh.add_done_callback(lambda task: task.cancelled() or task.exception())
        refresh = entry.refresh
        if entry.scorer and age < 2 * _FRESH_SECONDS:  # busy, so no request need wait
            return entry.scorer
        if entry.scorer and not (await asyncio.wait([refresh], timeout=_PATIENCE_SECONDS))[0]:
            return entry.scorer
        return await asyncio.shield(refresh)

    async def _refresh(self, name: str, entry: _Entry) -> Scorer:
        try:
            entry.scorer = await asyncio.to_thread(self._current, name, entry.scorer)
        except RefusalError:
            del self._entries[name]
            raise
        except Exception as error:  # whatever is wrong with a new version, the old one can answer
            is_explained = isinstance(error, HeadraceError)
            logging.getLogger(__name__).warning("%s", error, exc_info=not is_explained)
            if entry.scorer is None:
                del self._entries[name]
                raise RefusalError(
                    503, "The model cannot be loaded. The server's log says why."
                ) from None
        finally:
            entry.refresh, entry.checked = None, time.monotonic()
        return entry.scorer

    def _current(self, name: str, known: Scorer | None) -> Scorer:
        # `serve` may start before anything has been learned.
        if self._store is None and (is_shared(self._location) or os.path.exists(self._location)):
            self._store = Store(self._location, create=False)
        names = self._store.names() if self._store else []
        if self._store is None or name not in names:
            hint = choices(name, names, "models")
            raise RefusalError(404, f'There is no model "{shorten(name)}". {hint}')
        head = self._store.find(name)
        facts = self._store.version(name, head.live_version)
        # Not the number alone: groups get names, and a model may be deleted and learned again.
        if known and known.model.info == facts:
            return known
        find_kind(head.kind).preload()
        scorer = Scorer(load(name, self._location, head.live_version))
        scorer.warm_up()
        return scorer
