"""Where whole records end in a block of text."""

import numpy as np

from ...core.array import Array
from ...core.jit import kernel
from ..delivery import Layout

_QUOTE, _NEWLINE, _RETURN, _SPACE = b'"\n\r '


def count_byte(block: bytes | memoryview, byte: str) -> int:
    # Several times as fast as bytes.count.
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(byte)))


class Quoting:
    """Where a CSV block's quoted spans lie. `is_odd` if a quote stands where none should."""

    def __init__(self, block: bytes, separator: str) -> None:
        self._data = np.frombuffer(block, np.uint8)
        self._spans, self.is_odd = np.empty((0, 2), np.int64), False
        if b'"' in block:
            quotes = np.flatnonzero(self._data == _QUOTE)
            self._spans, self.is_odd = _quoted_spans(self._data, quotes, ord(separator))

    def is_quoted(self, places: Array) -> Array:
        return np.searchsorted(self._spans.ravel(), places) % 2 == 1  # type: ignore[no-any-return]

    def count_unquoted(self, byte: str) -> int:
        total = count_byte(self._data.data, byte)
        return total - _count_in(self._data, self._spans, ord(byte)) if len(self._spans) else total

    def record_lines(self) -> Array:
        """The line on which each record starts, counted from 0."""
        ends = np.flatnonzero(~self.is_quoted(np.flatnonzero(self._data == _NEWLINE)))
        return np.concatenate([[0], ends[:-1] + 1])


def whole_records(block: bytes, layout: Layout) -> int:
    """How many of the block's bytes are whole records."""
    end = block.rfind(b"\n")
    if layout.format == "csv":
        quoting = Quoting(block, layout.separator)
        while end >= 0 and quoting.is_quoted(np.array(end)):
            end = block.rfind(b"\n", 0, block.rfind(b'"', 0, end))
    return end + 1


@kernel
def _count_in(data: Array, spans: Array, byte: int) -> int:
    count = 0
    for start, stop in spans:
        for at in range(start, stop):
            count += data[np.uint64(at)] == byte
    return count


@kernel
def _quoted_spans(data: Array, quotes: Array, separator: int) -> tuple[Array, bool]:
    """Follows Python's csv module: a quote opens only at the start of a field."""
    spans = np.empty((len(quotes), 2), np.int64)
    count = 0
    inside = odd = False
    for at in quotes:
        if inside:
            inside = False
            spans[count - 1, 1] = at
            after = data[at + 1] if at + 1 < len(data) else _NEWLINE
            odd |= after != separator and after not in (_QUOTE, _NEWLINE, _RETURN)
            continue
        before = at - 1
        while before >= 0 and data[before] == _SPACE and separator != _SPACE:
            before -= 1
        doubled = count > 0 and spans[count - 1, 1] == at - 1
        inside = doubled or before < 0 or data[before] == separator or data[before] == _NEWLINE
        odd |= not inside or before != at - 1
        if inside:
            spans[count, 0], spans[count, 1] = at, len(data)
            count += 1
    return spans[:count], odd
