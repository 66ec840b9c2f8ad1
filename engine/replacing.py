"""The live version as a refit meets it: it lends its ids, and its rows are the trusted ones."""

import polars as pl

from ..core.types import Json
from ..models.base import Model
from ..models.encoders.base import Encoder
from ..models.kinds import find_kind
from ..models.loading import restore
from ..models.upgrade import upgrade
from ..storage import Store
from ..storage.records import Head
from .position import stored_position
from .rows.kept import KeptRows
from .rows.samples import OLD_DRAW, kept_sample
from .rows.segments import Segments

# These do not change what a model is asked to do.
_INCIDENTAL = {"id", "ignore", "seed"}


class Replaced:
    """Under its own settings and columns, which need not be the refit's."""

    def __init__(self, store: Store, head: Head, segments: Segments) -> None:
        self._store, self._head, self._segments = store, head, segments
        self.facts: Json = store.version(head.name, head.live_version)
        settings_class = find_kind(head.kind).settings
        settings_class.refuse_newer(self.facts["settings"])
        self._settings = settings_class.parse(self.facts["settings"])
        self._snapshot = upgrade(self._settings, store.snapshot(head, self.facts["version"]))
        snapshot = self._snapshot.snapshot
        self.model: Model = restore(self._settings, snapshot.schema, snapshot.data)

    def is_comparable(self, encoder: Encoder) -> bool:
        """Whether one encoded row serves both models, and their losses mean the same."""
        own, changed = self.model.encoder, encoder.settings.changed_since(self.facts["settings"])
        has_same_labels = own.schema.get("labels") == encoder.schema.get("labels")
        return bool(
            changed.keys() <= _INCIDENTAL and own.sources == encoder.sources and has_same_labels
        )

    def trusted(self) -> pl.DataFrame:
        """Encoded."""
        if self._snapshot.sample is not None:
            return self._snapshot.sample.drop(OLD_DRAW)
        index = stored_position(self._store.position(self._head)).kept
        return kept_sample(KeptRows(self._segments, index, self.model.encoder), self.model.encoder)
