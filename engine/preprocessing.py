"""preprocess: parses a slice once, sets bad rows aside, and spools the features."""

import json
import shutil
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.array import Array
from ..core.errors import InputError
from ..core.progress import report_progress
from ..core.types import Json
from ..models.batches import Batches
from ..models.kinds import find_kind
from ..sources.delivery import Piece
from ..sources.reader import group_pieces
from ..storage.records import Leavings
from .handles import Candidate, NewRows, Prepared
from .run import Run
from .spooling import Spooler, write_batch

# This few bad rows never fail a run that has more good ones.
_ALWAYS_TOLERATED = 3
_WORTH_STOPPING = 100_000


def preprocess(
    run: Run, new_rows: NewRows, number: int = 0, candidate: Candidate | None = None
) -> Prepared:
    """Slices after the first need the candidate that the one before them gave."""
    with run.timing("preprocess"):
        totals = (candidate or run.start).totals
        part = new_rows.slice(number)
        notes = totals.notes + ([] if number else new_rows.notes)
        # A run that may be held must keep all its rows. Any other needs only one slice at a time.
        folder = Path(run.scratch, f"batches-{number if run.parent else 0}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        features_class = find_kind(run.settings.kind).model.features_class
        schema = totals.schema
        if schema is None and part.pieces:
            schema = features_class.infer(run.settings, part.pieces, notes) | {"trims_ids": True}
        spool = _Spool(Batches(str(folder), ()), part.rejects)
        if schema is not None and part.pieces:
            # There are no more rows than lines, so a hopeless file can be given up early.
            most = totals.rows_read + sum(piece.lines for piece in part.pieces)
            for _ in spool.fill(run, schema, part.pieces):
                if len(spool.rejects) > _WORTH_STOPPING:
                    _refuse_too_many(run, len(spool.rejects), most, spool.rejects[0])
        totals = replace(
            totals,
            rows_read=totals.rows_read + spool.batches.rows + len(spool.rejects),
            rows_rejected=totals.rows_rejected + len(spool.rejects),
            schema=schema,
            notes=notes,
        )
        if part.pieces and spool.rejects:
            _refuse_too_many(run, totals.rows_rejected, totals.rows_read, spool.rejects[0])
        if spool.ids:
            spool.drop_seen(run.store.id_hashes(run.head, pending_only=run.parent is None))
        (folder / "rejects").write_text(json.dumps(spool.rejects))
        (folder / "ids").write_bytes(b"".join(ids.tobytes() for ids in spool.ids))
    return Prepared(copy(new_rows), number, spool.batches, totals)


def leavings(prepared: Prepared) -> Leavings:
    folder = Path(prepared.batches.folder)
    return Leavings(json.loads((folder / "rejects").read_text()), (folder / "ids").read_bytes())


class _Spool:
    def __init__(self, batches: Batches, rejects: list[Json]) -> None:
        self.batches = batches
        self.rejects = list(rejects)
        self.ids: list[Array] = []

    def fill(self, run: Run, schema: Json, pieces: list[Piece]) -> Iterator[None]:
        """Pauses after each batch."""
        run.workers.must_reach(pieces[0].path)
        spooler = Spooler(run.settings, schema, self.batches)
        groups = list(group_pieces(pieces, schema.get("decimals")))
        sizes = []
        for size, rejects, ids in run.workers.map_small(spooler.spool, enumerate(groups)):
            sizes.append(size)
            self.rejects += rejects
            self.ids += [] if ids is None else [ids]
            report_progress("Reading", len(sizes), len(groups))
            yield
        self.batches = replace(self.batches, sizes=tuple(sizes))

    def drop_seen(self, index: Iterable[bytes]) -> None:
        """Keep only the first row of each id that the index does not hold."""
        hashes, first = np.unique(np.concatenate(self.ids), return_index=True)
        is_new = np.ones(len(hashes), bool)
        for packed in index if len(hashes) else ():
            seen = np.frombuffer(packed, "<u8")
            at = np.searchsorted(hashes, seen).clip(max=len(hashes) - 1)
            is_new[at[hashes[at] == seen]] = False
        keep = np.zeros(self.batches.rows, bool)
        keep[first[is_new]] = True
        masks = np.split(keep, np.cumsum(self.batches.sizes)[:-1])
        for number, mask in enumerate(masks):
            if mask.any() and not mask.all():
                write_batch(self.batches.read(number).filter(mask), self.batches.path(number))
        self.batches = replace(self.batches, sizes=tuple(int(mask.sum()) for mask in masks))
        self.ids = [hashes[is_new].astype("<u8")]


def _refuse_too_many(run: Run, bad: int, read: int, example: Json) -> None:
    few = bad <= _ALWAYS_TOLERATED and bad * 2 <= read and run.settings.max_rejected > 0
    if bad > run.settings.max_rejected * read and not few:
        raise InputError(
            f"{bad:,} of {read:,} new rows are bad, so nothing was learned. One is "
            f"{example['file']} line {example['line']}: {example['reason']}. Fix the rows, or raise "
            f"--max-rejected from {run.settings.max_rejected:g} to set them aside."
        )
