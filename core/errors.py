"""The failures that Headrace explains in one message."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class HeadraceError(Exception):
    """A failure whose message says what happened and what to do next."""

    exit_status = 1


class InputError(HeadraceError, ValueError):
    """The data or the settings need fixing; running again will not help."""

    exit_status = 2


class SourceUnavailableError(HeadraceError):
    """The source did not answer properly, and may on another try."""


class StoreError(HeadraceError):
    """The store cannot be read or written."""


class ConflictError(HeadraceError):
    """Another run changed the model first."""


def choices(wanted: str, known: Iterable[str], noun: str) -> str:
    """A sentence that offers the nearest known name, or else lists some."""
    names = list(known)
    if near := get_close_matches(wanted, names, n=1):
        return f'Did you mean "{near[0]}"?'
    if not names:
        return f"There are no {noun}."
    some = ", ".join(shorten(name) for name in names[:12])
    return f"The {noun} are: {some}{', ...' if len(names) > 12 else ''}."


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a note: the first few, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def shorten(text: str, width: int = 60) -> str:
    """One line of at most `width` characters."""
    line = " ".join(text[: width * 4].replace("\0", " ").split())
    return line if len(line) <= width else line[: width - 3] + "..."
