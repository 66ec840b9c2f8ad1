"""Fills a ledger from a position of format 1, with just the rows that it proves were taken."""

import json
import os
from collections.abc import Sequence
from compression import zstd
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ...core.errors import InputError
from ...core.types import Json
from ...models.blocks import Blocks
from ...models.encoders.base import Encoder
from ...sources.addresses import source_type
from ...sources.delivery import Delivery, Look
from ...sources.download import deliver_pages
from ...storage.format_1 import batch_files, id_hashes
from ...storage.inbox import Inbox
from ...storage.lineage import batch_statuses, learned_versions
from ..downloading import look
from ..ledger import rule
from ..ledger.entries import UNKNOWN_FORM
from ..ledger.identity import record_identity
from ..ledger.judging import Judge
from ..ledger.ledger import Ledger
from ..ledger.setting_aside import set_aside
from ..position import Census, Identity, KeptIndex, Position, stored_position
from ..rows.files import FORM, KEY, UNUSED, RowFile, write_rows
from ..rows.kept import KeptRows, stage_rows
from ..rows.spooling import Spooler
from ..run import Run

# Stands for the version of rows that may or may not have been learned.
_IN_DOUBT = 2**31


class _Era(NamedTuple):
    """The rows that a position took beyond the one before it."""

    position: Json
    # The held or skipped version that they belong to; None if they were learned.
    aside: int | None


def fill_ledger(run: Run, encoder: Encoder, start: Position, notes: list[str]) -> Position:
    """Rows that were held or skipped get the origin of their version, negated."""
    assert start.format_1 is not None
    eras, total = _eras(run, start.format_1), run.live_facts["rows_total"]
    delivery, extents = _look_back(run, eras)
    pieces = delivery.pieces or run.delivery.pieces
    key = tuple((run.live_facts["settings"]["id"] and run.settings.id) or ())
    identity = Identity(key, bool(key), bool(key))
    if pieces and not key:
        unkeyed = type(encoder)(run.settings.model_copy(update={"id": []}), encoder.schema)
        identity = record_identity(unkeyed, pieces, delivery.primary_key)
    spooler = Spooler(run.settings, encoder.schema, identity, run.scratch)
    incoming = spooler.spool(delivery, run.workers, is_strict=False).incoming

    def judged(ledger: Ledger, is_wanted: Sequence[bool]) -> Ledger:
        # With --id, the seeds say what was learned, and the rows only lend them their forms.
        hows = [
            (rule.APPENDED if wanted and not key else rule.TAKEN, origin)
            for wanted, (_, origin) in zip(is_wanted, extents, strict=True)
        ]
        return Judge(ledger, incoming, hows, run.scratch).count_all().ledger

    ledger = judged(_seeds(run), [era is not None and era.aside is None for era, _ in extents])
    files = incoming.select([rule.NEW, rule.CHANGED, rule.KNOWN])
    found = sum(file.rows for file in files)
    if any(is_aside := [era is not None and era.aside is not None for era, _ in extents]):
        ledger = set_aside(ledger, judged(ledger, is_aside))
    if start.skipped and start.skipped.identity == identity:
        ledger = set_aside(ledger, Ledger(run.segments, start.skipped.ledger))
    forms = pl.concat([pl.Series(FORM, [], pl.Int64), *(f.hashes()[FORM] for f in files)])
    counts = forms.unique_counts()
    census = Census(max(total, found), len(counts), int((counts == 2).sum()))
    if found >= total:
        index = KeptRows(run.segments, KeptIndex(), encoder).added(files, found).index
    else:
        index = _stored_rows(run, encoder, start, identity)
    if found < total:
        known = (
            "only by their ids" if key else "no more, and would learn them again if they came back"
        )
        notes.append(
            f"The source no longer has {total - found:,} of the {total:,} rows that an earlier "
            f"release learned. The model keeps them, but knows them {known}."
        )
    if key:
        notes.append(
            "An earlier release kept only the ids of its rows, so a change made before now is "
            "learned with the next correction, or by --refit."
        )
    return Position(
        source=start.source,
        identity=identity if pieces or key else None,
        ledger=ledger.parts,
        census=census,
        kept=index,
    )


def without_source(run: Run, encoder: Encoder, start: Position) -> Position:
    """Enough of a position to learn a held batch from. The next run still fills its ledger."""
    kept = _stored_rows(run, encoder, start, Identity())
    return replace(start, census=Census(run.live_facts["rows_total"]), kept=kept)


def _stored_rows(run: Run, encoder: Encoder, start: Position, identity: Identity) -> KeptIndex:
    """What the store itself has of the model's rows: for H2O all, and else an encoded sample."""
    total, sample = run.live_facts["rows_total"], run.snapshot.sample
    if run.settings.refits:
        learned = learned_versions(run.store, run.head, run.live_facts["version"])
        having = [v for v in learned if run.store.version(run.head.name, v)["rows_learned"]]
        rows = unhashed([b for v in having for b in stored_blocks(run, v)], identity, run.scratch)
        return KeptRows(run.segments, KeptIndex(), encoder).added(rows, total).index
    encoded = start.kept.encoded if sample is None else (stage_rows(run.segments, sample),)
    return KeptIndex(is_complete=False, next_serial=total, encoded=encoded)


def _eras(run: Run, last: Json) -> list[_Era]:
    statuses, kept = batch_statuses(run.store, run.head), run.store.kept_versions(run.head)
    eras: list[_Era] = []
    passed: list[int | None] = []
    if {"held", "skipped"} & set(statuses.values()):
        for version, status in sorted(statuses.items()):
            if status != "undone":
                passed.append(None if status == "learned" else version)
            if version in kept and status != "undone":
                stored = stored_position(run.store.position(run.head, version)).format_1
                if stored is not None:
                    aside = passed[0] if len(set(passed)) == 1 else _IN_DOUBT
                    eras, passed = [*eras, _Era(stored, aside)], []
    return [*eras, _Era(last, _IN_DOUBT if eras and any(passed) else None)]


def _look_back(run: Run, eras: list[_Era]) -> tuple[Delivery, list[tuple[_Era | None, int]]]:
    """The rows that the source still has, with each extent's era, if it has one, and origin."""
    settings, kind = run.settings, source_type(run.settings.source)
    delivery = Delivery(run.new_folder("download"), settings.checkpoint_mb * 1e6, {})
    if kind == "sql":
        from ...sources.sql.format_1 import deliver_taken

        deliver_taken(settings, [era.position for era in eras], delivery)
    elif kind in ("api", "stream"):
        inbox, done = Inbox(run.store, run.head, run.source), 0
        for era in eras:
            last = max(done, era.position.get("feeds", {}).get(inbox.feed, 0))
            deliver_pages(inbox.between(done, last), run.source, delivery)
            done = last
    else:
        return _look_back_at_files(run, eras)
    return delivery, [(era, -(era.aside or 0)) for era in eras]


def _look_back_at_files(
    run: Run, eras: list[_Era]
) -> tuple[Delivery, list[tuple[_Era | None, int]]]:
    past = stored_position(eras[-1].position).source
    era_of: dict[str, _Era] = {}
    entries = dict(past["files"])
    for number, era in enumerate(eras):
        for label, entry in era.position.get("files", {}).items():
            era_of.setdefault(entry["digest"], era)
            entries[f"{number} {label}"] = entry | {"origin": 0}
    # Earlier runs may have been given other files, which may be there still.
    others = tuple(filter(os.path.isfile, past["files"]))
    has_key = bool(run.live_facts["settings"]["id"])
    delivery = look(run, Look(past | {"files": entries}, has_key, everything=True, also=others))
    extents: list[tuple[_Era | None, int]] = []
    for extent in delivery.extents:
        own = era_of.get(extent.digest) if extent.how == "taken" else None
        extents.append((own, -own.aside if own and own.aside else extent.origin))
    if not has_key:
        found = {extent.digest for extent in delivery.extents if extent.how == "taken"}
        for extent in run.delivery.extents:
            if extent.how == "whole" and extent.replaces and extent.replaces not in found:
                raise InputError(
                    f"{extent.label} was rewritten after an earlier release learned from it, and "
                    "that release did not record its rows. So new rows cannot be told from old, "
                    "and nothing was learned. Put the file back as it was for one run, or start "
                    "again with --refit. If all its rows are new, give it a new name."
                )
        delivery.pieces = [piece for piece in delivery.pieces if extents[piece.extent][0]]
    return delivery, extents


def _seeds(run: Run) -> Ledger:
    """The rows that are known by their ids alone."""
    statuses = batch_statuses(run.store, run.head)
    found = [(0, run.snapshot.keys)] if run.snapshot.keys is not None else []
    if run.live_facts["settings"]["id"]:
        found = [
            (0 if statuses[version] == "learned" else -version, np.frombuffer(hashes, "<u8"))
            for version, hashes in id_hashes(run.store, run.head)
            if statuses[version] != "undone"
        ]
    keys = np.concatenate([np.empty(0, np.uint64), *(each for _, each in found)]).view(np.int64)
    origins = np.repeat([origin for origin, _ in found], [len(each) for _, each in found])
    keys, first = np.unique(keys, return_index=True)
    origins = origins[first].astype(np.int64)
    fields = [keys, np.full_like(keys, UNKNOWN_FORM), origins, origins == 0, origins != 0]
    return Ledger(run.segments, ()).updated([np.column_stack(fields)[keys != 0]])


def stored_blocks(run: Run, version: int) -> list[Blocks]:
    """The encoded rows of a batch that was held, or that H2O learned."""
    folder = run.new_folder("stored")
    for name, data in batch_files(run.store, run.head, version):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(zstd.decompress(data))
    if not (folder / "sizes").exists():
        raise InputError(
            f"The rows of version {version} are no longer kept. To learn them, run with --refit."
        )
    sizes = json.loads((folder / "sizes").read_text())
    return [Blocks(str(folder / str(number)), tuple(each)) for number, each in enumerate(sizes)]


def unhashed(blocks: Sequence[Blocks], identity: Identity, folder: str) -> list[RowFile]:
    """H2O's rows, which are alike typed and encoded, as kept rows that no key will find."""
    files = []
    for rows in (block for each in blocks for block in each):
        rows = rows.with_columns(pl.lit(0, pl.Int64).alias(name) for name in (KEY, FORM))
        if identity.unused:
            cells = np.zeros((rows.height, len(identity.unused)), np.uint64)
            rows = rows.with_columns(pl.Series(UNUSED, cells))
        files.append(write_rows(rows, folder))
    return files
