"""Keeps two sources from joining one model just because their default names are the same."""

import glob
import os

from ...core.errors import InputError
from ...sources.addresses import steady_name
from ...sources.delivery import Delivery
from ..ledger import rule
from ..ledger.judging import Judgement
from ..position import Position
from ..run import Run


def address_of(run: Run) -> str:
    return _address(run.source, run.settings.table, run.settings.query)


def _address(source: str, table: str | None, query: str | None) -> str:
    read = table or " ".join((query or "").split())
    return f"{source} ({read})" if read else steady_name(source)


def _earlier_address(run: Run, start: Position) -> str | None:
    """Of the model's source, if the run has a default name and another one."""
    if run.settings.name or not run.parent:
        return None
    stored = run.live_facts["settings"]
    earlier = start.address or _address(run.live_facts["source"], stored["table"], stored["query"])
    return None if earlier == address_of(run) else earlier


def refuse_second_source(run: Run, start: Position) -> None:
    """Files that are still where they were have not moved here."""
    earlier = _earlier_address(run, start)
    is_files = earlier and os.path.isabs(earlier)
    if (
        earlier
        and is_files
        and (os.path.exists(earlier) or any(glob.iglob(earlier, recursive=True)))
    ):
        raise _name_is_taken(run, earlier)


def refuse_unrelated_source(
    run: Run, start: Position, delivery: Delivery, judgement: Judgement, rows_read: int
) -> None:
    """A name goes with its source to a new address only if the rows show that it is the same."""
    known = judgement.count(rule.N_KNOWN)
    has_moved = delivery.copies or (2 * known >= rows_read and not run.settings.query)
    if (earlier := _earlier_address(run, start)) and not (
        has_moved or known >= 0.9 * start.census.rows
    ):
        raise _name_is_taken(run, earlier)


def _name_is_taken(run: Run, earlier: str) -> InputError:
    return InputError(
        f'The default name "{run.head.name}" belongs to a model of {earlier}. To add this '
        f"source to that model, pass --name {run.head.name}; otherwise pass a new --name."
    )
