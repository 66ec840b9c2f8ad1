"""Where whole records end in a block of text."""

import numpy as np

from ..core.array import Array
from ..core.jit import kernel
from .delivery import Layout

_QUOTE, _NEWLINE, _RETURN, _SPACE = b'"\n\r '


def count_byte(block: bytes | memoryview, byte: str) -> int:
    # Several times as fast as bytes.count.
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(byte)))


def whole_records(block: bytes, layout: Layout) -> tuple[int, bool]:
    """How many of the block's bytes are whole records, and whether they misuse quotes."""
    if layout.format == "csv" and b'"' in block:
        data = np.frombuffer(block, np.uint8)
        return _scan_quotes(data, np.flatnonzero(data == _QUOTE), ord(layout.separator))
    return block.rfind(b"\n") + 1, False


@kernel
def _scan_quotes(data: Array, quotes: Array, separator: int) -> tuple[int, bool]:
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
    at = len(data) - 1
    while at >= 0:
        if count and at <= spans[count - 1, 1]:
            count -= 1
            at = spans[count, 0]
        elif data[at] == _NEWLINE:
            break
        at -= 1
    return at + 1, odd
