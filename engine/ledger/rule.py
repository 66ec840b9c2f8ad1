"""The one rule that says what each row of a run is, given the ledger's entries for its key."""

import numpy as np

from ...core.array import Array
from ...core.jit import helper, kernel
from .entries import ASIDE, FORM, KEY, LEARNED, NO_FORM, ORIGIN, UNKNOWN_FORM

# A row is a key, a form, its number in the run, and perhaps the rank of its cursor.
ROW, RANK = 2, 3
# Verdicts. A KNOWN row is a repeated one that stands for a row of the model.
NEW, REPEATED, CHANGED, KNOWN = VERDICTS = range(4)
# How an extent's rows came. See `Extent`; a COPY repeats a known export, and WAITING rows were held.
WHOLE, APPENDED, WINDOW, TAKEN, COPY, WAITING = range(6)
# An extent is its first row, how it came, and its origin.
_START, _HOW, _SOURCE = range(3)
# What a row with no key is equal to, and last, a mark that it counts whatever it equals.
NO_MATCH, ONE_ROW, SEVERAL_ROWS, BY_CHANCE = range(4)
# For each extent, what `chance` needs to know of its rows that have no key.
FRESH, DOUBLES, SPREAD = range(3)
# Totals of a run.
N_NEW, N_CHANGED, N_KNOWN, N_REMOVED, N_OUTDATED, N_DISTINCT, N_DOUBLES, N_HAD = range(8)
TOTALS = 8
_MOST_REPLACED_FORMS = 8


@helper
def _extent_of(extents: Array, row: int) -> int:
    low, high = 0, len(extents) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if extents[middle, _START] <= row else (low, middle)
    return low


@helper
def _end_of_extent(rows: Array, at: int, last: int, extents: Array, extent: int) -> int:
    while at < last and rows[at, ROW] < extents[extent + 1, _START]:
        at += 1
    return at


@helper
def _set(entries: Array, at: int, key: int, form: int, origin: int, learned: int) -> None:
    entries[at, KEY], entries[at, FORM], entries[at, ORIGIN] = key, form, origin
    entries[at, LEARNED], entries[at, ASIDE] = learned, 0


@helper
def _judge_copies(
    rows: Array,
    first: int,
    last: int,
    entries: Array,
    own: int,
    extents: Array,
    mirror: bool,
    verdicts: Array,
    matches: Array,
    evidence: Array,
) -> bool:
    """For equal rows with no key. Updates their entry, and says whether it changed.

    Within an extent they all count. Across extents they overlap, unless marked BY_CHANCE.
    """
    learned, aside = entries[own, LEARNED], entries[own, ASIDE]
    # A mirror has every row before it, so it counts them afresh.
    counted = 0 if mirror else learned + aside
    ever, origin, added, admitted, at = counted, entries[own, ORIGIN], 0, 0, first
    while at < last:
        extent = _extent_of(extents, rows[at, ROW])
        end, how = _end_of_extent(rows, at, last, extents, extent), extents[extent, _HOW]
        start, at = at, end
        if how in (TAKEN, COPY) and not mirror:
            for row in range(start, end):
                verdicts[row] = REPEATED
            continue
        goes_on = how in (APPENDED, TAKEN) and counted > 0 and origin == extents[extent, _SOURCE]
        unmet = 0 if goes_on else counted
        match = min(unmet, SEVERAL_ROWS)
        for row in range(start, end):
            if how == WAITING:
                is_new = admitted < aside
                admitted += is_new
            elif matches[row] == BY_CHANCE:
                is_new = True
            else:
                matches[row], is_new = match, unmet <= 0
                unmet -= 1
            verdicts[row] = NEW if is_new else REPEATED
            added, counted = added + is_new, counted + is_new
        evidence[extent, FRESH] += ever == 0
        evidence[extent, DOUBLES] += end - start == 2
        evidence[extent, SPREAD] += (end - start) ** 2 / (end - start + ever)
        ever, origin = ever + end - start, extents[extent, _SOURCE]
    shown = added - admitted
    staying = min(learned, shown) if mirror else learned
    waiting = min(aside, shown - staying) if mirror else aside
    unmarked, passed, added = staying, staying + waiting if mirror else 0, 0
    waiting = max(0, waiting - admitted)
    for row in range(first, last):
        if verdicts[row] == NEW and passed > 0:
            verdicts[row], passed = REPEATED, passed - 1
        if verdicts[row] == NEW:
            added += 1
        elif unmarked:
            verdicts[row], unmarked = KNOWN, unmarked - 1
    entries[own, ORIGIN], entries[own, LEARNED] = origin, staying + added
    entries[own, ASIDE] = waiting
    return bool(staying + added != learned or waiting != aside)


@helper
def _find(entries: Array, own: int, end: int, form: int) -> int:
    for at in range(own, end):
        if entries[at, FORM] == form:
            return at
    return -1


@helper
def _learned(entries: Array, own: int, end: int) -> int:
    for at in range(own, end):
        if entries[at, LEARNED]:
            return at
    return -1


@helper
def _latest(rows: Array, start: int, end: int, is_ordered: bool, conflict: Array) -> int:
    """Which of one extent's rows of one key holds. If nothing says, two go into `conflict`."""
    best, rival = start, -1
    for at in range(start + 1, end):
        lead = rows[at, RANK] if rows.shape[1] > RANK else 0
        bar = rows[best, RANK] if rows.shape[1] > RANK else 0
        if lead > bar or (lead == bar and (is_ordered or rows[best, FORM] == NO_FORM)):
            best, rival = at, -1
        elif lead == bar and rows[at, FORM] not in (rows[best, FORM], NO_FORM):
            rival = at
    if rival >= 0 and (conflict[1] < 0 or rows[rival, ROW] < conflict[1]):
        conflict[0], conflict[1] = rows[best, ROW], rows[rival, ROW]
    return best


@helper
def _stop_waiting(entries: Array, own: int, end: int, origin: int) -> bool:
    """A held form gives way to whatever its origin, or a newer one, says later."""
    found = False
    for at in range(own, end):
        if entries[at, ASIDE] and entries[at, ORIGIN] <= origin:
            entries[at, ASIDE], found = 0, True
    return found


@helper
def _replace(entries: Array, own: int, end: int, key: int, form: int, origin: int) -> int:
    """Make this the key's learned form. Returns where the key's entries now end.

    An old form is remembered if another file may still have it, lest that file bring it back.
    """
    spare = -_MOST_REPLACED_FORMS
    for at in range(own, end):
        spare += entries[at, ASIDE] == 0
    count = own
    for at in range(own, end):
        is_old = entries[at, ASIDE] == 0
        if entries[at, FORM] == form or (is_old and (entries[at, ORIGIN] == origin or spare > 0)):
            spare -= is_old
            continue
        aside = entries[at, ASIDE]
        _set(entries, count, key, entries[at, FORM], entries[at, ORIGIN], 0)
        entries[count, ASIDE], count = aside, count + 1
    if form != NO_FORM:
        _set(entries, count, key, form, origin, 1)
    return count + (form != NO_FORM)


@helper
def _is_outdated(entries: Array, own: int, end: int, form: int, origin: int) -> bool:
    """Whether a file still says what a newer one has since replaced."""
    current, same = _learned(entries, own, end), _find(entries, own, end, form)
    newest = entries[current, ORIGIN] if current >= 0 else 0
    if same < 0:
        return form == NO_FORM and origin < newest
    return bool(origin < newest or (origin == entries[same, ORIGIN] and origin != newest))


@helper
def _learned_form(entries: Array, own: int, end: int) -> int:
    current = _learned(entries, own, end)
    return entries[current, FORM] if current >= 0 else NO_FORM


@helper
def _is_aside(entries: Array, own: int, end: int, form: int) -> bool:
    same = _find(entries, own, end, form)
    return bool(same >= 0 and entries[same, ASIDE] > 0)


@helper
def _judge_key(
    rows: Array,
    first: int,
    last: int,
    entries: Array,
    own: int,
    end: int,
    extents: Array,
    mirror: bool,
    verdicts: Array,
    totals: Array,
    conflict: Array,
) -> tuple[int, bool]:
    """For the rows of one key. Returns where its entries now end, and whether they changed."""
    before = _learned_form(entries, own, end)
    is_changed, latest, origin, at = False, -1, 0, first
    while at < last:
        extent = _extent_of(extents, rows[at, ROW])
        how, origin = extents[extent, _HOW], extents[extent, _SOURCE]
        stop = _end_of_extent(rows, at, last, extents, extent)
        latest = _latest(rows, at, stop, how != WHOLE, conflict)
        form, at = rows[latest, FORM], stop
        unknown = _find(entries, own, end, UNKNOWN_FORM)
        if form != NO_FORM and unknown >= 0:
            entries[unknown, FORM], is_changed = form, True
            before = form if before == UNKNOWN_FORM else before
        if how in (TAKEN, COPY) or _is_aside(entries, own, end, form) != (how == WAITING):
            continue
        if how == WAITING:
            origin = entries[_find(entries, own, end, form), ORIGIN]
        elif form == _learned_form(entries, own, end):
            is_changed |= _stop_waiting(entries, own, end, origin)
            continue
        elif how == WHOLE and _is_outdated(entries, own, end, form, origin):
            totals[N_OUTDATED] += form != NO_FORM
            continue
        else:
            _stop_waiting(entries, own, end, origin)
        end = _replace(entries, own, end, rows[latest, KEY], form, origin)
        is_changed = True
    after, shown, is_waiting = _learned_form(entries, own, end), -1, False
    for each in range(first, last):
        verdicts[each] = REPEATED
        shown = each if after != NO_FORM and rows[each, FORM] == after else shown
        is_waiting |= _is_aside(entries, own, end, rows[each, FORM])
    if mirror and shown < 0 and not is_waiting:
        # The learned form has left the source, so whatever is still there takes its place.
        after = rows[latest, FORM] if latest >= 0 else NO_FORM
        is_changed |= end > own or after != NO_FORM
        end, shown = own, -1 if after == NO_FORM else latest
        if shown >= 0:
            end = _replace(entries, own, own, rows[latest, KEY], after, origin)
    if shown >= 0:
        verdict = KNOWN if after == before else NEW if before == NO_FORM else CHANGED
        verdicts[shown] = verdict
    return end, is_changed


@kernel
def apply_rule(
    rows: Array,
    known: Array,
    extents: Array,
    mirror: bool,
    verdicts: Array,
    matches: Array,
    evidence: Array,
    totals: Array,
    conflict: Array,
) -> tuple[Array, Array]:
    """`rows` are in the order of key and number. `extents` end with one that starts past them.

    `verdicts` and `matches` have a place for each of `rows`.

    Returns the entries of each key that changed, and how many of its old rows must leave the model.
    """
    entries = np.empty((len(rows) + len(known) + 1, known.shape[1]), np.int64)
    leaving = np.empty((len(known), 2), np.int64)
    first = old = own = n_leaving = 0
    while first < len(rows) or old < len(known):
        is_ours = old == len(known) or (first < len(rows) and rows[first, KEY] <= known[old, KEY])
        key = rows[first, KEY] if is_ours else known[old, KEY]
        has_no_key = key == (rows[first, FORM] if is_ours else known[old, FORM])
        last, end, had = first, own, 0
        while last < len(rows) and rows[last, KEY] == key:
            last += 1
        while old < len(known) and known[old, KEY] == key:
            for field in range(known.shape[1]):
                entries[end, field] = known[old, field]
            had, old, end = had + known[old, LEARNED], old + 1, end + 1
        if has_no_key:
            if end == own:
                _set(entries, own, key, key, 0, 0)
            is_changed = _judge_copies(
                rows, first, last, entries, own, extents, mirror, verdicts, matches, evidence
            )
            end = own + (entries[own, LEARNED] + entries[own, ASIDE] > 0)
        else:
            end, is_changed = _judge_key(
                rows, first, last, entries, own, end, extents, mirror, verdicts, totals, conflict
            )
        has = replaced = 0
        for at in range(own, end):
            has += entries[at, LEARNED]
        for at in range(first, last):
            verdict = verdicts[at]
            totals[N_NEW] += verdict == NEW
            totals[N_KNOWN] += verdict == KNOWN
            replaced += verdict == CHANGED
        totals[N_HAD] += had
        totals[N_CHANGED] += replaced
        totals[N_REMOVED] += max(0, had - has)
        totals[N_DISTINCT] += int(has > 0) - int(had > 0)
        totals[N_DOUBLES] += int(has == 2) - int(had == 2)
        if replaced or had > has:
            leaving[n_leaving, 0], leaving[n_leaving, 1] = key, max(replaced, had - has)
            n_leaving += 1
        if is_changed and end == own:
            _set(entries, own, key, NO_FORM, 0, 0)
            end += 1
        first, own = last, end if is_changed else own
    return entries[:own], leaving[:n_leaving]
