"""Reads what was downloaded, has the ledger judge it, and plans the run."""

from dataclasses import replace

import numpy as np

from ...models.encoders.base import Encoder
from ...models.kinds import find_kind
from ...sources.addresses import is_feed
from ...sources.delivery import Delivery
from ...storage.records import RowCounts
from ..downloading import look, usual_look
from ..ledger import rule
from ..ledger.chance import History, Signs
from ..ledger.edges import edges_before, shared_stretches
from ..ledger.exports import find_copies
from ..ledger.identity import all_cells, record_identity
from ..ledger.incoming import Filed, Incoming, file_rows
from ..ledger.judging import Judge
from ..ledger.ledger import Ledger
from ..position import Identity, Position, stored_position
from ..rows.files import joined
from ..rows.kept import read_rows
from ..rows.spooling import Spooler
from ..run import Run
from ..wild_rows import wild_schema
from .ambiguity import EditFinder, refuse_reused_keys, two_values_for_one_id
from .decisions import copy_notes, decision_notes
from .default_name import address_of, refuse_unrelated_source
from .format_1 import fill_ledger
from .mending import Mended, find_mended, shows_the_model, waiting_batches
from .plan import Plan, Planner
from .rekeying import refuse_ignoring_a_feature, wanted_identity, with_identity

_HOWS = {"whole": rule.WHOLE, "appended": rule.APPENDED, "window": rule.WINDOW, "taken": rule.TAKEN}
_MOST_IDLE_ROWS = 2000


def plan_run(run: Run, notes: list[str]) -> Plan:
    delivery, start, settings = run.delivery, stored_position(run.position), run.settings
    stored = run.live_facts.get("settings", {})
    is_rekeyed = any(getattr(settings, key) != (stored.get(key) or []) for key in ("id", "ignore"))
    is_mirrored = settings.mirror and delivery.is_everything
    passed_over = sum(start.exports[d].rows for d in delivery.copies.values() if d in start.exports)
    if not (delivery.pieces or (run.parent and (start.format_1 or is_rekeyed or is_mirrored))):
        address = address_of(run) if delivery.copies else start.address
        moved = replace(start, source=delivery.position, address=address)
        counts = RowCounts(rows_repeated=passed_over, rows_rejected=len(delivery.rejects))
        return Plan(moved, moved, counts, notes + copy_notes(delivery, set()), delivery.rejects)
    encoder = _encoder(run, delivery, notes)
    start = _with_identity(run, encoder, start, delivery, notes)
    first = _Reading(run, encoder, start, delivery, is_strict=True)
    refuse_unrelated_source(run, start, delivery, first.judgement, first.incoming.rows)
    if not is_mirrored:
        first.refuse_ambiguity()
    notes += copy_notes(delivery, first.copies) + decision_notes(delivery, first.judgement)
    reading = first
    if any(extent.replaces for extent in delivery.extents) or shows_the_model(
        first.judgement, start
    ):
        reading = reading.with_mended_batches()
    if reading.planner.way == "stale":
        # The rest of the source may have the rows that are no longer kept.
        reading = reading.of_everything()
    plan, spooled = reading.planner.plan(), first.spooled
    taken = reading.judgement.count(rule.N_NEW) + reading.judgement.count(rule.N_CHANGED)
    counts = replace(
        plan.counts,
        rows_repeated=max(0, spooled.incoming.rows - spooled.unlabelled_with_key - taken)
        + passed_over,
        rows_unlabelled=spooled.unlabelled,
        rows_rejected=len(spooled.rejects),
    )
    mended = reading.mended.versions
    if mended:
        notes.append(
            f"The source has mended the rows held in version {', '.join(map(str, mended))}, so they "
            "were judged again as they are now."
        )
    return replace(
        plan, counts=counts, notes=notes + plan.notes, rejects=spooled.rejects, mended=mended
    )


def _encoder(run: Run, delivery: Delivery, notes: list[str]) -> Encoder:
    encoder_class = find_kind(run.settings.kind).model.encoder_class
    if run.parent:
        encoder = encoder_class(run.settings, run.snapshot.snapshot.schema)
        refuse_ignoring_a_feature(run, encoder)
        return encoder
    schema = encoder_class.infer(run.settings, delivery.pieces, notes) | {"trims_ids": True}
    return encoder_class(run.settings, schema)


def _with_identity(
    run: Run, encoder: Encoder, start: Position, delivery: Delivery, notes: list[str]
) -> Position:
    """The position, with a ledger that knows rows as this run will."""
    if start.format_1:
        start = fill_ledger(run, encoder, start, notes)
    if start.identity and wanted_identity(start.identity, run.settings) != start.identity:
        start = with_identity(run, encoder, start)
    if start.identity is None and delivery.pieces:
        start = replace(
            start, identity=record_identity(encoder, delivery.pieces, delivery.primary_key)
        )
    return start


class _Reading:
    """One look at the source, with the ledger's judgement of it."""

    def __init__(
        self, run: Run, encoder: Encoder, start: Position, delivery: Delivery, is_strict: bool
    ) -> None:
        self._run, self._encoder, self._start, self._delivery = run, encoder, start, delivery
        self._identity = start.identity or Identity()
        self._spooler = Spooler(run.settings, encoder.schema, self._identity, run.scratch)
        self.spooled = self._spooler.spool(delivery, run.workers, is_strict)
        if schema := wild_schema(run, encoder, start, self.spooled.incoming):
            self._spooler = Spooler(run.settings, schema, self._identity, run.scratch)
            self.spooled = self._spooler.spool(delivery, run.workers, is_strict)
        self.incoming = self.spooled.incoming
        self.copies, exports = find_copies(
            start.exports, delivery.extents, self.incoming, delivery.position
        )
        self._is_mirror = run.settings.mirror and delivery.is_everything
        moved = replace(start, source=delivery.position, address=address_of(run), exports=exports)
        edges = edges_before(start.edges, self.incoming, len(delivery.extents))
        # A table that is read again as it was leaves the position as it was.
        self._before = replace(moved, edges=tuple(dict.fromkeys(edges)))
        self._judge(Mended())

    def _judge(self, mended: Mended) -> None:
        run, delivery, self.mended = self._run, self._delivery, mended
        extents = [
            (rule.COPY if at in self.copies else _HOWS[extent.how], extent.origin)
            for at, extent in enumerate(delivery.extents)
        ]
        if mended.parts:
            filed = [*self.spooled.incoming.filed, *self._offered_again(len(extents))]
            extents.append((rule.WAITING, 0))
            self.incoming = Incoming(filed, len(extents), run.scratch)
        ledger = Ledger(run.segments, self._start.ledger)
        judge = Judge(ledger, self.incoming, extents, run.scratch, self._is_mirror)
        self.judgement = judge.judge(self._start.census, self._signs)
        # An edit's own id is never ambiguous: a feed may well send an edit twice.
        if (conflict := self.judgement.conflict) and self._identity.key:
            places = (self._spooler.place_of(row, delivery, self.incoming) for row in conflict)
            raise two_values_for_one_id(next(places), next(places))
        self.planner = Planner(run, self._encoder, self._before, self.incoming, self.judgement)

    def _offered_again(self, extent: int) -> list[Filed]:
        filed = []
        for segment, is_offered in self.mended.parts:
            rows = read_rows(self._run.segments, segment).filter(is_offered)
            ranks = np.zeros(rows.height, np.int64) if self.incoming.has_ranks else None
            filed.append(file_rows(rows, np.full(rows.height, extent), self._run.scratch, ranks))
        return filed

    def _signs(self, extent: int, history: History) -> Signs:
        incoming, is_afresh = self.incoming, self._is_mirror
        edges = edges_before(() if is_afresh else self._start.edges, incoming, extent)
        known = np.count_nonzero(incoming.verdicts[incoming.span(extent)] != rule.NEW)
        has_all = bool(self._delivery.extents[extent].replaces and known >= history.rows)
        shared = list(shared_stretches(edges, incoming, extent))
        return Signs(shared, self._idle_rows(extent), has_all and not is_afresh)

    def _idle_rows(self, extent: int) -> int:
        """Days may all begin with the same quiet hours, whose rows differ only in unused cells."""
        if not self._delivery.extents[extent].starts_alike:
            return 0
        span = self.incoming.span(extent)
        first = slice(span.start, min(span.stop, span.start + _MOST_IDLE_ROWS))
        rows = joined(file.typed() for file in self.incoming.select(rule.VERDICTS, first))
        cells = all_cells(rows, self._encoder)
        count = int((cells == cells[0]).all(axis=1).argmin())
        return count if count > 1 else 0

    def refuse_ambiguity(self) -> None:
        planner, n_learned = self.planner, self._start.census.rows
        finder = EditFinder(self.incoming, self._identity, self._encoder)
        finder.refuse_edits(self._delivery.extents, self.judgement, planner.kept, n_learned)
        refuse_reused_keys(planner.old_forms, planner.changed, self._identity, self._encoder)

    def of_everything(self) -> _Reading:
        """A reading of all that the source has, if this is not one and it can give one."""
        run = self._run
        if self._delivery.is_everything or is_feed(run.settings.source):
            return self
        delivery = look(run, usual_look(run, everything=True))
        reading = _Reading(run, self._encoder, self._start, delivery, is_strict=False)
        if self.mended.versions:
            reading._judge(self.mended)
        return reading

    def with_mended_batches(self) -> _Reading:
        if not (waiting := waiting_batches(self._run, self._start)):
            return self
        reading = self if shows_the_model(self.judgement, self._start) else self.of_everything()
        mended = find_mended(self._run, waiting, self._start, reading.incoming, reading.judgement)
        if mended.versions:
            reading._judge(mended)
        return reading
