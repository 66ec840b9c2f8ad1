"""Says what the ledger decided, wherever a person might have expected otherwise."""

from ...core.errors import listed
from ...sources.delivery import Delivery
from ..ledger import rule
from ..ledger.judging import Judgement


def copy_notes(delivery: Delivery, copies: set[int]) -> list[str]:
    """`copies` are the extents that turned out, once parsed, to have a known export's rows."""
    grown = {extent.label for extent in delivery.extents}
    labels = [label for label in delivery.copies if label not in grown]
    labels += [delivery.extents[at].label for at in copies if not delivery.extents[at].replaces]
    if not labels:
        return []
    return [
        f"Passed over {listed(labels, 1)}: the same rows were learned under another name. If they "
        "are new rows, add a column that tells them apart, such as a date."
    ]


def decision_notes(delivery: Delivery, judgement: Judgement) -> list[str]:
    notes = []
    for counts, decision in (
        (judgement.overlapping, "The exports overlap, so those count once."),
        (judgement.by_chance, "Rows of this table are often equal by chance, so they all count."),
    ):
        # A cursor's window overlaps the one before by design.
        counts = {at: rows for at, rows in counts.items() if delivery.extents[at].how != "window"}
        if counts:
            files = listed(list(dict.fromkeys(delivery.extents[at].label for at in counts)), 1)
            notes.append(
                f"Rows of {files} that equal earlier ones: {sum(counts.values()):,}. {decision}"
            )
    if outdated := judgement.count(rule.N_OUTDATED):
        notes.append(f"Rows passed over, since a newer file has replaced them: {outdated:,}.")
    return notes
