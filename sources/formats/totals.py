"""Spots the row of totals with which reports end, and which would outweigh every other row."""

import re

_LABEL = re.compile(
    rb'(?i)[ ",;|\t]*(?:(?:grand )?totals?|totale|totaal|sum|summe|gesamt)[ :"]*[,;|\t]'
)
_NO_WORDS = re.compile(rb"[^A-Za-z0-9]*[0-9][^A-Za-z]*")


def totals_length(tail: bytes) -> int:
    """How many bytes at the end of a CSV file are its totals, if any."""
    above, _, last = tail.rstrip(b"\r\n\t ,;|").rpartition(b"\n")
    label = _LABEL.match(last)
    if not above or not label or not _NO_WORDS.fullmatch(last, label.end()):
        return 0
    # A word that starts other rows too is a category.
    is_alone = not any(map(_LABEL.match, above.splitlines()))
    return len(tail) - len(above) - 1 if is_alone else 0
