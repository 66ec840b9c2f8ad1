"""Logs the scores that a pipeline delivers, and judges them once the model has their labels.

The labels come from the live version's kept rows, so a held export is no judge, a correction
counts, and a run that dies loses nothing.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import HeadraceError
from ...models.encoders.table.labels import class_key
from ...sources.columns.column import fold_name
from ...storage import Store
from ...storage.pipelines import pipelines_of
from ...storage.records import Head
from ..ledger.entries import KEY, NO_ENTRIES
from ..ledger.identity import key_of_ids, written
from ..ledger.ledger import BUCKETS, KeyRange, Ledger
from ..position import stored_position
from ..rows import files as row_files
from ..rows.kept import read_rows
from ..rows.segments import Segments
from . import log as entry
from .position import Log, Month, commit, read_position

if TYPE_CHECKING:
    from ...models.classify.model import ClassifyModel
    from .predicting import Scored
    from .run import ScoringRun

_ALL_KEYS = KeyRange(0, BUCKETS)
_MONTHS_SHOWN = 60


def log_delivery(run: ScoringRun, scored: Scored) -> tuple[Log, list[str]]:
    """The log with this run's scores, and any notes."""
    settings, identity = run.settings, run.learned.identity
    log = run.position.log if run.position.model == settings.model else Log()
    if run.model_head.kind != "classify":
        return log, []
    model = cast("ClassifyModel", run.model.model)
    log = _judged(log, run.store, run.head, run.model_head, run.model.info["version"], run.scratch)
    oldest = np.datetime64(scored.at.strftime("%Y-%m")) - np.timedelta64(settings.log_months, "M")
    months = {
        name: month if settings.log_months and name >= str(oldest) else replace(month, entries=())
        for name, month in sorted(log.months.items())[-max(_MONTHS_SHOWN, settings.log_months) :]
    }
    log = replace(log, months=months)
    if not (settings.log_months and scored.files):
        return log, []
    columns = {fold_name(name): name for name in scored.position.types}
    if not (identity and identity.key and columns.keys() >= set(map(fold_name, identity.key))):
        note = (
            f'These scores cannot be judged when their labels arrive, unless "{settings.model}" is '
            "learned with an id, and the output has that column."
        )
        return log, [] if run.position.model else [note]
    name = scored.at.strftime("%Y-%m")
    month, entries = log.months.get(name, Month()), NO_ENTRIES
    log, buckets = _with_names(log, model), month.buckets
    for file in scored.files:
        block = file.typed()
        trims = model.encoder.schema["trims_ids"]
        ids = [written(block[columns[fold_name(part)]], trims) for part in identity.key]
        found = _entries(block, key_of_ids(ids, identity).view(np.int64), model, log)
        entries = np.concatenate([entries, *(entry.within(each, buckets) for each in found)])
        if len(entries) > 2 * entry.MOST_ENTRIES:
            entries = _unlearned(run, entries)
            entries = entry.within(entries, buckets := entry.fitting_buckets(entries, buckets))
    entries = _unlearned(run, entries)
    # A rollback forgets labels, but a score that came after one was not what people acted on.
    known = Ledger(run.segments, month.entries).entries(_ALL_KEYS, entries[:, KEY].copy())
    entries = entries[~np.isin(entries[:, KEY], known[known[:, entry.TRUTH] > 0, KEY])]
    if not len(entries):
        return log, []
    month = entry.with_entries(run.segments, replace(month, buckets=buckets), entries, log)
    return replace(log, months=log.months | {name: month}), []


def _with_names(log: Log, model: ClassifyModel) -> Log:
    """A list of labels in one cell has no one class to be right about, and is left out."""
    labels = [label for label in model.labels if not label.separator]
    log = _with_classes(log, (name for label in labels for name in label.classes))
    pairs = {
        label.column: _numbers(pl.Series(label.classes), log)[np.argsort(label.counts[0])].tolist()
        for label in labels
        if len(label.classes) == 2
    }
    names = dict.fromkeys([*log.labels, *(label.column for label in labels)])
    return replace(log, labels=tuple(names), pairs=pairs)


def _with_classes(log: Log, names: Iterable[str]) -> Log:
    classes: dict[str, str] = {}
    for name in (*log.classes, *names):
        classes.setdefault(class_key(name), name)
    return replace(log, classes=tuple(classes.values()))


def _numbers(cells: pl.Series, log: Log) -> Array:
    """Each class's place in the log's list. An empty cell's is -1."""
    places = {class_key(name): at for at, name in enumerate(log.classes)}
    known = {cell: places[class_key(cell)] for cell in cells.drop_nulls().unique()}
    return cells.replace_strict(known, default=-1, return_dtype=pl.Int64).fill_null(-1).to_numpy()


def _entries(block: pl.DataFrame, keys: Array, model: ClassifyModel, log: Log) -> Iterator[Array]:
    are_several = len(model.labels) > 1
    for label in model.labels:
        if label.separator or label.column not in block.columns:
            continue
        if are_several and label.is_yes_no:
            chance = pl.lit(block[f"p_{label.column}"])
            columns = [chance, (1 - chance).alias("no")]
        else:
            prefix = f"p_{label.column}_" if are_several else "p_"
            columns = [pl.lit(block[prefix + name]) for name in label.classes]
        chances = block.select(pl.max_horizontal(columns)).to_series().to_numpy()
        classes = _numbers(block[label.column], log)
        has = classes >= 0
        yield entry.new_entries(
            keys[has], log.labels.index(label.column), classes[has], chances[has]
        )


def _unlearned(run: ScoringRun, entries: Array) -> Array:
    """In the order of keys. A score for a row whose label had come already proves nothing."""
    entries = entries[np.argsort(entries[:, KEY], kind="stable")]
    segments = Segments(run.store, run.model_head, run.scratch)
    # The version's own position stays in the store while the model's moves on.
    known = Ledger(segments, run.learned.ledger).entries(_ALL_KEYS, entries[:, KEY].copy())
    return entries[~np.isin(entries[:, KEY], known[:, KEY])]


def judge_deliveries(store: Store, model: str) -> list[str]:
    """Give the live version's labels to the log of each pipeline that delivers its scores.

    The version is committed by now, so a failure is only a note. The pipeline's next run tries again.
    """
    try:
        for name, stored in pipelines_of(store, model).items():
            if stored["log"]["months"]:
                _judge_pipeline(store, name, model)
    except HeadraceError as error:
        return [f"The delivered scores could not be judged yet. {error}"]
    return []


def _judge_pipeline(store: Store, name: str, model: str) -> None:
    with store.turn(name) as scratch:
        head = store.find(name, with_versions=False)
        position, segments = read_position(store.position(head)), Segments(store, head, scratch)
        learned = store.find(model)
        assert learned.live_version
        log = _judged(position.log, store, head, learned, learned.live_version, scratch)
        if log != position.log:
            commit(store, head, replace(position, log=log), segments)


def _judged(log: Log, store: Store, own: Head, head: Head, version: int, scratch: Path) -> Log:
    """`own` is the pipeline, and `head` the model."""
    segments = Segments(store, own, scratch)
    kept = stored_position(store.position(head, version)).kept
    parts, months = (*kept.sample, *kept.recent), dict(log.months)
    unread = [part for part in parts if part.id not in log.read]
    log = replace(log, read=tuple(part.id for part in parts))
    if not (unread and any(month.entries for month in months.values())):
        return log
    names = list(store.schema(head, version).get("labels", ()))
    labels = {
        log.labels.index(name): f"label {at}" for at, name in enumerate(names) if name in log.labels
    }
    theirs = Segments(store, head, scratch)
    rows = pl.concat(
        read_rows(theirs, part).select(row_files.KEY, *labels.values()) for part in unread
    )
    rows = rows.unique(row_files.KEY, keep="last").sort(row_files.KEY)
    keys = rows[row_files.KEY].to_numpy()
    spellings = (
        cell for name in labels.values() for cell in rows[name].drop_nulls().unique().sort()
    )
    log = _with_classes(log, spellings)
    truths = {label: _numbers(rows[name], log) + 1 for label, name in labels.items()}
    for name, month in months.items():
        entries = Ledger(segments, month.entries).entries(_ALL_KEYS, keys)
        before, places = entries[:, entry.TRUTH].copy(), np.searchsorted(keys, entries[:, KEY])
        for label, truth in truths.items():
            its = entries[:, entry.GIVEN] // entry.PER_LABEL == label
            entries[its, entry.TRUTH] = truth[places[its]]
        changed = np.isin(entries[:, KEY], entries[before != entries[:, entry.TRUTH], KEY])
        if changed.any():
            months[name] = entry.with_entries(segments, month, entries[changed], log)
    return replace(log, months=months)
