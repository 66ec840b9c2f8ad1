"""One run of a predict pipeline: its turn at the store, its model and its output."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from ...core.secrets import identity
from ...core.types import Json
from ...models.loading import load
from ...models.predict_settings import PredictSettings
from ...sources.addresses import anchored, steady_name
from ...storage import Store
from ...storage.pipelines import KIND
from ...storage.records import groups_of
from .. import position as learned
from ..rows.segments import Segments
from .outputs import open_sink, refuse_own_source, table_of
from .position import Position, commit, read_position


class ScoringRun:
    """It is not a dataclass, so Prefect does not search it."""

    def __init__(self, settings: PredictSettings, scratch: Path, store: Store) -> None:
        self.settings, self.scratch, self.store = settings, scratch, store
        self.model = load(settings.model, store.location)
        self.model_head = store.find(settings.model)
        self.source = identity(steady_name(anchored(settings.source, os.getcwd())))
        name, output, facts = settings.model_name, settings.output, self.model.info
        table = table_of(output, settings.output_table, name)
        refuse_own_source(output, table, settings.source, settings.table or settings.query)
        reads = facts["settings"]["table"] or facts["settings"]["query"]
        refuse_own_source(output, table, facts["source"], reads, f'the source of "{facts["name"]}"')
        self.sink = open_sink(output, table, f"pipeline {name}", store.location)
        self.head = store.claim(name, KIND)
        self.position = read_position(store.position(self.head))
        self.segments = Segments(store, self.head, scratch)

    @cached_property
    def learned(self) -> learned.Position:
        """What the version that scores knows of its rows."""
        stored = self.store.position(self.model_head, self.model.info["version"])
        return learned.stored_position(stored)

    @cached_property
    def stamp(self) -> str:
        """It changes with anything that makes every row's output another, or the rows others."""
        settings, facts = self.settings, self.model.info
        # A model that is deleted and learned again numbers its versions from 1 again.
        version = [facts[key] for key in ("name", "version", "created_at", "seconds")]
        names = [group["name"] for group in groups_of(facts)]
        chosen = [settings.id, settings.keep, settings.explain, settings.mirror, self.sink.label]
        reading = [self.source, settings.table, settings.query, settings.sheet, settings.decimal]
        return sha256(json.dumps([version, names, chosen, reading]).encode()).hexdigest()[:32]

    def commit(self, position: Position) -> None:
        self.head = commit(self.store, self.head, position, self.segments)
        self.position = position

    def announce_write(self, receipt: Json) -> None:
        """If the run dies from here on, the next one scores every row."""
        self.commit(replace(self.position, stamp="", receipt=receipt))


@contextmanager
def open_scoring_run(settings: PredictSettings) -> Iterator[ScoringRun]:
    """Wait for the pipeline's turn, and hold it until the block ends."""
    store = Store(settings.store, create=False)
    with store.turn(settings.model_name) as scratch:
        yield ScoringRun(settings, scratch, store)
