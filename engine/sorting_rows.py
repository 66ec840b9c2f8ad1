"""Reads what was downloaded, has the ledger judge it, and says what was decided."""

from dataclasses import replace
from typing import NamedTuple

from ..core.errors import listed
from ..core.types import Json
from ..models.encoders.base import Encoder
from ..models.kinds import find_kind
from ..sources.addresses import source_type
from ..sources.delivery import Delivery
from .ambiguity import EditFinder, refuse_reused_keys, two_values_for_one_id
from .downloading import look
from .format_1 import fill_ledger
from .ledger import rule
from .ledger.exports import find_copies
from .ledger.identity import record_identity
from .ledger.judging import Judge, Judgement
from .ledger.ledger import Ledger
from .planning import Plan, Planner
from .position import Identity, Position, stored_position
from .rekeying import refuse_ignoring_a_feature, wanted_identity, with_identity
from .run import Run
from .spooling import Spooled, Spooler

_HOWS = {"whole": rule.WHOLE, "appended": rule.APPENDED, "window": rule.WINDOW, "taken": rule.TAKEN}


class _Judged(NamedTuple):
    spooled: Spooled
    judgement: Judgement
    planner: Planner
    # The extents that are copies of known exports.
    copies: set[int]


def plan_run(run: Run, notes: list[str]) -> Plan:
    delivery, start, settings = run.delivery, stored_position(run.position), run.settings
    stored = run.live_facts.get("settings", {})
    is_rekeyed = any(getattr(settings, key) != (stored.get(key) or []) for key in ("id", "ignore"))
    is_mirrored = settings.mirror and delivery.is_everything
    if not (delivery.pieces or (run.parent and (start.format_1 or is_rekeyed or is_mirrored))):
        _refuse_unrelated_source(run, start, delivery, 0, 0)
        moved = replace(start, source=delivery.position, address=_address(run))
        plan = Plan(moved, moved, notes=notes + _copy_notes(delivery, set()))
        return _with_counts(plan, delivery.rejects, _rows_of_copies(delivery, start), 0)
    encoder = _encoder(run, delivery, notes)
    if start.format_1:
        start = fill_ledger(run, encoder, start, notes, delivery.pieces)
    if start.identity and wanted_identity(start.identity, settings) != start.identity:
        start = with_identity(run, encoder, start)
    if start.identity is None and delivery.pieces:
        start = replace(
            start, identity=record_identity(encoder, delivery.pieces, delivery.primary_key)
        )
    spooled, judgement, planner, copies = _judge(run, encoder, start, delivery, is_first_look=True)
    incoming = spooled.incoming
    known = judgement.count(rule.N_KNOWN)
    _refuse_unrelated_source(run, start, delivery, known, incoming.rows)
    if start.identity and not is_mirrored:
        finder = EditFinder(incoming, start.identity, encoder)
        finder.refuse_edits(delivery.extents, judgement, planner.kept, start.census.rows)
        refuse_reused_keys(planner.old_forms, planner.changed, start.identity, encoder)
    notes += _copy_notes(delivery, copies) + _decision_notes(delivery, judgement)
    taken = judgement.count(rule.N_NEW) + judgement.count(rule.N_CHANGED)
    repeated = incoming.rows - spooled.unlabelled_with_key - taken
    is_feed = source_type(settings.source) in ("api", "stream")
    if planner.way == "stale" and not (delivery.is_everything or is_feed):
        # The rest of the source may have the rows that are no longer kept.
        planner = _judge(run, encoder, start, look(run, everything=True), False).planner
    plan = planner.plan()
    repeated += _rows_of_copies(delivery, start)
    plan = replace(plan, notes=notes + plan.notes)
    return _with_counts(plan, spooled.rejects, repeated, spooled.unlabelled)


def _encoder(run: Run, delivery: Delivery, notes: list[str]) -> Encoder:
    encoder_class = find_kind(run.settings.kind).model.encoder_class
    if run.parent:
        encoder = encoder_class(run.settings, run.snapshot.snapshot.schema)
        refuse_ignoring_a_feature(run, encoder)
        return encoder
    schema = encoder_class.infer(run.settings, delivery.pieces, notes) | {"trims_ids": True}
    return encoder_class(run.settings, schema)


def _judge(
    run: Run, encoder: Encoder, start: Position, delivery: Delivery, is_first_look: bool
) -> _Judged:
    identity = start.identity or Identity()
    spooler = Spooler(run.settings, encoder.schema, identity, run.scratch)
    spooled = spooler.spool(delivery, run.workers, is_strict=is_first_look)
    incoming = spooled.incoming
    copies, exports = find_copies(start.exports, delivery.extents, incoming, delivery.position)
    extents = [
        (rule.COPY if at in copies else _HOWS[extent.how], extent.origin)
        for at, extent in enumerate(delivery.extents)
    ]
    mirror = run.settings.mirror and delivery.is_everything
    ledger = Ledger(run.segments, start.ledger)
    judgement = Judge(ledger, incoming, extents, run.scratch, mirror).judge(start.census)
    # An edit's own id is never ambiguous: a feed may well send an edit twice.
    if judgement.conflict and identity.key:
        places = (spooler.place_of(row, delivery, incoming) for row in judgement.conflict)
        raise two_values_for_one_id(*places)
    before = replace(start, source=delivery.position, address=_address(run), exports=exports)
    return _Judged(spooled, judgement, Planner(run, encoder, before, incoming, judgement), copies)


def _with_counts(plan: Plan, rejects: list[Json], repeated: int, unlabelled: int) -> Plan:
    counts = replace(
        plan.counts, rows_repeated=repeated, rows_unlabelled=unlabelled, rows_rejected=len(rejects)
    )
    return replace(plan, counts=counts, rejects=rejects)


def _address(run: Run) -> str:
    return _address_of(run.source, run.settings.table, run.settings.query)


def _address_of(source: str, table: str | None, query: str | None) -> str:
    read = table or " ".join((query or "").split())
    return f"{source} ({read})" if read else source


def _rows_of_copies(delivery: Delivery, start: Position) -> int:
    """Those that were passed over unread, as a known file turned up under another name."""
    return sum(start.exports[d].rows for d in delivery.copies.values() if d in start.exports)


def _refuse_unrelated_source(
    run: Run, start: Position, delivery: Delivery, known: int, read: int
) -> None:
    """A default name goes with its source to a new address only if the rows show it to be the same."""
    if run.settings.name or not run.parent:
        return
    stored = run.live_facts["settings"]
    earlier = start.address or _address_of(
        run.live_facts["source"], stored["table"], stored["query"]
    )
    if earlier == _address(run) or earlier.endswith("/dataframe.parquet"):
        return
    has_moved = bool(delivery.copies) or (2 * known >= read > 0 and not run.settings.query)
    if not (has_moved or known >= 0.9 * start.census.rows or not read):
        raise run.name_is_taken(earlier)


def _copy_notes(delivery: Delivery, copies: set[int]) -> list[str]:
    grown = {extent.label for extent in delivery.extents}
    labels = [label for label in delivery.copies if label not in grown]
    labels += [delivery.extents[at].label for at in copies if not delivery.extents[at].replaces]
    if not labels:
        return []
    return [
        f"Passed over {listed(labels, 1)}: the same rows were learned under another name. If they "
        "are new rows, add a column that tells them apart, such as a date."
    ]


def _decision_notes(delivery: Delivery, judgement: Judgement) -> list[str]:
    notes = []
    for counts, decision in (
        (judgement.overlapping, "The exports overlap, so those count once."),
        (judgement.by_chance, "Rows of this table are often equal by chance, so they all count."),
    ):
        # A cursor's window overlaps the one before by design.
        counts = {at: rows for at, rows in counts.items() if delivery.extents[at].how != "window"}
        if counts:
            files = listed(list(dict.fromkeys(delivery.extents[at].label for at in counts)), 1)
            notes.append(f"{sum(counts.values()):,} rows of {files} equal earlier ones. {decision}")
    if outdated := judgement.count(rule.N_OUTDATED):
        notes.append(f"Passed over {outdated:,} rows whose values a newer file has replaced.")
    return notes
