"""The sizes past which input is refused."""

from ..core.errors import InputError

MEBIBYTE = 1 << 20
# Rows are parsed about this much at a time.
BLOCK_BYTES = 8 * MEBIBYTE
MAX_RECORD_BYTES = 16 * MEBIBYTE
MAX_COLUMNS = 100_000
MAX_NESTING = 32
# Past FREE_EXPANSION bytes, a compressed file may grow to MAX_EXPANSION times its size.
FREE_EXPANSION = 256 * MEBIBYTE
MAX_EXPANSION = 500
# Squares of larger numbers, summed, would overflow.
MAX_MAGNITUDE = 1e100


def check_columns(file: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{file} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. Check its line ends, "
            "or keep fewer columns."
        )


def check_expansion(file: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION, packed * MAX_EXPANSION):
        raise InputError(
            f"{file} expands to over {MAX_EXPANSION} times its size, which is the limit. If that "
            "is right, decompress it yourself and give the result."
        )


def record_too_long(file: str, line: int) -> InputError:
    return InputError(
        f"{file} line {line}: this record is over the limit of {MAX_RECORD_BYTES // MEBIBYTE} MiB. "
        "Look for a quote that is never closed, or split the record."
    )
