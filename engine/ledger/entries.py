"""Entries of the ledger, as arrays in the order of their keys, and as stored pages.

An entry is one form of one key: how many rows of the model have it, how many that are held or
skipped, and the origin that gave it. With neither, it is a form that a newer one replaced.
A row that has no key of its own has its form for a key.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core.array import Array
from ...core.jit import kernel, read_only

KEY, FORM, ORIGIN, LEARNED, ASIDE = range(5)
FIELDS = ("key", "form", "origin", "learned", "aside")
_WIDTH = len(FIELDS)
# The form of a row with no label. As an entry's, it says that the key has no entries any more.
NO_FORM = 0
# The form of a row that format 1 knew by its id alone.
UNKNOWN_FORM = 1
NO_ENTRIES = np.empty((0, _WIDTH), np.int64)
# So that a page of rows with no key fits in one page of SQLite's.
_PAGE_ENTRIES = 512
_HEADER_BYTES = 4 + 9 * _WIDTH


def pack_pages(entries: Array) -> Iterator[tuple[int, bytes]]:
    """Each page with its first key. One key's entries share a page."""
    keys = np.ascontiguousarray(entries[:, KEY])
    starts = np.unique(np.searchsorted(keys, keys[::_PAGE_ENTRIES]))
    data = np.empty(len(starts) * _HEADER_BYTES + entries.nbytes, np.uint8)
    ends = _pack(read_only(entries), np.append(starts, len(keys)), data).tolist()
    for key, start, stop in zip(keys[starts].tolist(), [0, *ends], ends, strict=False):
        yield key, data[start:stop].tobytes()


def unpack_pages(pages: Sequence[bytes]) -> Array:
    entries = np.empty((sum(int.from_bytes(p[:4], "little") for p in pages), _WIDTH), np.int64)
    _unpack(np.frombuffer(b"".join(pages), np.uint8), entries)
    return entries


@kernel
def _put(data: Array, at: int, value: int, width: int) -> int:
    for byte in range(width):
        data[np.uint64(at + byte)] = value >> 8 * byte
    return at + width


@kernel
def _get(data: Array, at: int, width: int) -> int:
    value = np.int64(0)
    for byte in range(width):
        value |= np.int64(data[np.uint64(at + byte)]) << 8 * byte
    return int(value)


@kernel
def _pack(entries: Array, bounds: Array, data: Array) -> Array:
    """A page has its length, then for each field a base, a width, and each value less the base."""
    ends, at = np.empty(len(bounds) - 1, np.int64), 0
    for page in range(len(ends)):
        own = entries[bounds[page] : bounds[page + 1]]
        at = _put(data, at, len(own), 4)
        for field in range(_WIDTH):
            # A form is stored by how it differs from its key, which is often not at all.
            values: Array = own[:, field] ^ own[:, KEY] if field == FORM else own[:, field].copy()
            base, width = values.min(), 0
            span = np.uint64(values.max() - base)
            while span:
                span, width = span >> np.uint64(8), width + 1
            at = _put(data, _put(data, at, base, 8), width, 1)
            for row in range(len(own) if width else 0):
                at = _put(data, at, values[row] - base, width)
        ends[page] = at
    return ends


@kernel
def _unpack(data: Array, entries: Array) -> None:
    first, at = 0, 0
    while at < len(data):
        last, at = first + _get(data, at, 4), at + 4
        for field in range(_WIDTH):
            base, width, at = _get(data, at, 8), _get(data, at + 8, 1), at + 9
            for row in range(first, last):
                value, at = base + _get(data, at, width), at + width
                entries[row, field] = value ^ entries[row, KEY] if field == FORM else value
        first = last


@kernel
def with_keys(entries: Array, keys: Array) -> Array:
    """Those entries whose key is among `keys`, which are in order."""
    wanted = np.zeros(len(entries), np.bool_)
    at = np.searchsorted(keys, entries[0, KEY]) if len(entries) else 0
    for row in range(len(entries)):
        while at < len(keys) and keys[at] < entries[row, KEY]:
            at += 1
        wanted[row] = at < len(keys) and keys[at] == entries[row, KEY]
    return entries[wanted]


@kernel
def overlay(older: Array, newer: Array) -> Array:
    """A key's newer entries take the place of all its older ones."""
    merged = np.empty((len(older) + len(newer), _WIDTH), np.int64)
    old, new, count = 0, 0, 0
    while old < len(older) or new < len(newer):
        if new == len(newer) or (old < len(older) and older[old, KEY] < newer[new, KEY]):
            source, row, old = older, old, old + 1
        elif old < len(older) and older[old, KEY] == newer[new, KEY]:
            old += 1
            continue
        else:
            source, row, new = newer, new, new + 1
        for field in range(_WIDTH):
            merged[count, field] = source[row, field]
        count += 1
    return merged[:count]
