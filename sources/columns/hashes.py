"""Hashes of cells by their values, so that a file's format and spelling do not matter.

An empty cell's hash is 0. Stored ledgers depend on these values: a change is a change of format.
"""

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.jit import helper, kernel, read_only
from .arrays import as_text, utf8_buffers

_START, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_NONE = np.uint64(0)
# As many as a spreadsheet keeps, so that 0.30000000000000004 is 0.3.
_MOST_DIGITS = 10**15
_LONGEST_WORD = 5
# The first byte of an accent that is written apart from its letter.
_COMBINING = 0xCC
_WORDS = {
    **dict.fromkeys(["na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n"], -1),
    **dict.fromkeys(["false", "no"], 0),
    **dict.fromkeys(["true", "yes"], 1),
}
_WORD_BYTES = np.array([int.from_bytes(word.encode()) for word in _WORDS])
_WORD_VALUES = np.array(list(_WORDS.values()))
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)
_SPACE, _RETURN, _PLUS, _MINUS, _POINT, _COMMA, _COLON, _SLASH, _ZERO = b" \r+-.,:/0"


def text_hashes(column: pl.Series, ignore_case: bool) -> Array:
    """A cell that reads as a number, a flag or an ISO date is hashed as that."""
    hashes, text = np.empty(len(column), np.uint64), as_text(column)
    offsets, data = utf8_buffers(text)
    if (data == _COMBINING).any():
        offsets, data = utf8_buffers(text.str.normalize("NFC"))
    _hash_texts(offsets, data, ignore_case, hashes)
    return hashes


def cell_hashes(column: pl.Series) -> Array:
    """Rows x cells, for a typed column."""
    if column.dtype == pl.String:
        return text_hashes(column, ignore_case=True)[:, None]
    numbers = _matrix(column)
    hashes = np.empty(numbers.shape, np.uint64)
    _hash_numbers(numbers, hashes)
    return hashes


def add_column(column: pl.Series, place: int, sums: Array) -> int:
    """`add_cells` for a typed column, without the room that its hashes would take."""
    if column.dtype == pl.String:
        return add_cells(cell_hashes(column), place, sums)
    _add_numbers(numbers := _matrix(column), place, sums)
    return place + int(numbers.shape[1])


def add_cells(cells: Array, place: int, sums: Array) -> int:
    """Add cells that start at `place` in their rows to the rows' sums. Returns the next place."""
    _add_cells(read_only(cells), place, sums)
    return place + int(cells.shape[1])


def _matrix(column: pl.Series) -> Array:
    if isinstance(column.dtype, pl.Array):
        return read_only(column.to_numpy())
    return read_only(column.cast(pl.Float64).to_numpy()[:, None])


@helper
def _mix(value: np.uint64, place: int) -> np.uint64:
    """SplitMix64."""
    mixed = value + np.uint64(place + 1) * _GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@kernel
def _add_cells(cells: Array, place: int, sums: Array) -> None:
    for row in range(len(sums)):
        for at in range(cells.shape[1]):
            sums[row] += _mix(cells[row, at], place + at)


@helper
def _number(value: float) -> np.uint64:
    """Rounded, so that it holds in single precision, yet large counts and cents stay apart."""
    if value != value:
        return _NONE
    rounded = np.float64(np.float32(value)) if abs(value) < 65536 else np.rint(value * 256) / 256
    return np.float64(rounded + 0.0).view(np.uint64) ^ _GOLDEN


@kernel
def _hash_numbers(numbers: Array, hashes: Array) -> None:
    for row in range(len(numbers)):
        for at in range(numbers.shape[1]):
            hashes[row, at] = _number(np.float64(numbers[row, at]))


@kernel
def _add_numbers(numbers: Array, place: int, sums: Array) -> None:
    for row in range(len(sums)):
        total = sums[row]
        for at in range(numbers.shape[1]):
            total += _mix(_number(np.float64(numbers[row, at])), place + at)
        sums[row] = total


@helper
def _digits(data: Array, at: int, stop: int) -> tuple[int, int]:
    """The whole number that starts at `at`, up to 18 digits of it, and where those end."""
    value, last = 0, min(stop, at + 18)
    while at < last and _ZERO <= data[at] <= _ZERO + 9:
        value, at = 10 * value + data[at] - _ZERO, at + 1
    return value, at


@helper
def _decimal(digits: int, exponent: int) -> np.uint64:
    while digits and digits % 10 == 0:
        digits, exponent = digits // 10, exponent + 1
    return _mix(np.uint64(digits), exponent + 1000 if digits else 0)


@helper
def _written_number(data: Array, at: int, stop: int) -> np.uint64:
    sign = -1 if data[at] == _MINUS else 1
    start = at + (data[at] == _MINUS or data[at] == _PLUS)
    digits, at = _digits(data, start, stop)
    exponent, count = 0, at - start
    if at < stop and (data[at] == _POINT or data[at] == _COMMA):
        at += 1
        while at < stop and _ZERO <= data[at] <= _ZERO + 9:
            if digits < _MOST_DIGITS:
                digits, exponent = 10 * digits + data[at] - _ZERO, exponent - 1
            at, count = at + 1, count + 1
        if exponent and digits >= _MOST_DIGITS:
            digits, exponent = (digits + 5) // 10, exponent + 1
    # Only with a sign is it an exponent: 12e5 may well be a code.
    if at + 2 < stop and _LOWER[data[at]] == ord("e") and data[at + 1] in (_PLUS, _MINUS):
        power, end = _digits(data, at + 2, stop)
        exponent, at = exponent + (power if data[at + 1] == _PLUS else -power), end
    return _decimal(sign * digits, exponent) if count and at == stop else _NONE


@helper
def _written_time(data: Array, start: int, stop: int) -> np.uint64:
    """A date that starts with its year, with perhaps a time and a zone, as an instant."""
    year, at = _digits(data, start, stop)
    if at != start + 4 or stop - start < 10 or data[at] not in (_MINUS, _SLASH):
        return _NONE
    month, at = _digits(data, at + 1, stop)
    if at >= stop or data[at] != data[start + 4]:
        return _NONE
    day, at = _digits(data, at + 1, stop)
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return _NONE
    year -= month <= 2
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5
    seconds, fraction = 86400 * (days + day), 0
    if at < stop and data[at] in (_SPACE, ord("T")):
        for unit in (3600, 60, 1):
            if unit == 3600 or (at < stop and data[at] == _COLON):
                count, at = _digits(data, at + 1, stop)
                seconds += unit * count
        if at < stop and data[at] == _POINT:
            fraction, end = _digits(data, at + 1, stop)
            fraction, at = fraction * 10 ** (19 - (end - at)), end
        at += at < stop and data[at] == _SPACE
        if at < stop and data[at] in (_PLUS, _MINUS):
            sign = 60 if data[at] == _PLUS else -60
            hours, end = _digits(data, at + 1, min(stop, at + 3))
            minutes, at = _digits(data, end + (end < stop and data[end] == _COLON), stop)
            seconds -= sign * (60 * hours + minutes)
        elif at + 3 == stop and data[at] == ord("U") and data[at + 2] == ord("C"):
            at = stop
        at += at < stop and data[at] == ord("Z")
    return _mix(_mix(np.uint64(seconds), -2) + np.uint64(fraction), 0) if at == stop else _NONE


@helper
def _text(data: Array, start: int, stop: int, ignore_case: bool) -> np.uint64:
    if stop - start <= _LONGEST_WORD:
        word = 0
        for at in range(start, stop):
            word = word << 8 | _LOWER[data[at]]
        for at in range(len(_WORD_BYTES)):
            if word == _WORD_BYTES[at]:
                return _NONE if _WORD_VALUES[at] < 0 else _decimal(_WORD_VALUES[at], 0)
    value = _START
    for at in range(start, stop):
        byte = data[np.uint64(at)]
        if byte != _RETURN:
            value = (value ^ np.uint64(_LOWER[byte] if ignore_case else byte)) * _PRIME
    return value


@kernel
def _hash_texts(offsets: Array, data: Array, ignore_case: bool, hashes: Array) -> None:
    for row in range(len(hashes)):
        start, stop = offsets[row], offsets[row + 1]
        while start < stop and data[start] <= _SPACE:
            start += 1
        while start < stop and data[stop - 1] <= _SPACE:
            stop -= 1
        value = _NONE
        if start < stop and _PLUS <= data[start] <= _ZERO + 9:
            value = _written_number(data, start, stop) or _written_time(data, start, stop)
        if start < stop and not value:
            value = _text(data, start, stop, ignore_case)
        hashes[row] = value
