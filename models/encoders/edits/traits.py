"""The default recipe's features, hashed straight from UTF-8 bytes by one kernel.

A trait is one fact about an edit. A feature is a trait, a pair of traits, or a word of the comment.
None looks at the change's type, old length, old revision or flags, which give labels away.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from ....core.array import Array
from ....core.jit import helper, kernel
from ....learners.hashing import combine, gap_width, hash_bytes, next_word
from ....sources.columns.arrays import utf8_buffers

SLOT_BITS = 19

USER, WIKI, NAMESPACE, OPENING, SHAPE, PATTERN, FIRST_WORD, LAST_WORD = range(8)
ACCOUNT, LENGTH, SIZE, ROUGH_SIZE, NOTHING = range(8, 13)
_TEXT_NAMES = (
    "user",
    "wiki",
    "namespace",
    "comment starts",
    "comment shaped",
    "comment like",
    "first word",
    "last word",
)
_ACCOUNTS = ("a named account", "an IP address or temporary account", '"bot" in the user name')

FEATURES = np.array(
    [
        *[(trait, NOTHING) for trait in (USER, WIKI, ACCOUNT, NAMESPACE, OPENING, SHAPE)],
        *[(USER, trait) for trait in (NAMESPACE, LENGTH, LAST_WORD, SHAPE, SIZE)],
        (WIKI, FIRST_WORD),
        (FIRST_WORD, ROUGH_SIZE),
        (NAMESPACE, SIZE),
        (ACCOUNT, WIKI),
        (ACCOUNT, ROUGH_SIZE),
    ]
)
# The keys under which recent labels are remembered.
HISTORIES = np.array([(USER, NOTHING), (USER, PATTERN), (PATTERN, NOTHING), (SHAPE, NOTHING)])

_MAX_WORDS = 16
_MAX_COMMENT = 256
_OPENING_BYTES = 12
_SHAPE_BYTES = 10
_NAME_BYTES = 48
_SECTION = 1 << 8  # added to LENGTH when the comment starts with /* a section */
_SLASH, _STAR, _COLON, _DOT, _SPACE, _TILDE, _OPEN, _CLOSE, _ZERO, _A = b"/*:. ~[]0a"
_BOT = int.from_bytes(b"bot")
_FOLDED = np.frombuffer(
    bytes(range(256)).lower().translate(bytes.maketrans(b"123456789", b"000000000")), np.uint8
)


class Hashed(NamedTuple):
    indptr: Array
    slots: Array
    history_keys: Array
    traits: Array
    # rows x (text traits, then words) x bytes; only when names were asked for
    texts: Array

    def feature_name(self, row: int, place: int) -> str:
        """The name of the row's feature at `place` among its slots."""
        if place >= len(FEATURES):
            return f'word "{self._text(row, len(_TEXT_NAMES) + place - len(FEATURES))}"'
        return self._pair_name(row, FEATURES[place])

    def history_name(self, row: int, place: int) -> str:
        return self._pair_name(row, HISTORIES[place])

    def _pair_name(self, row: int, pair: Array) -> str:
        return " and ".join(self._trait_name(row, trait) for trait in pair if trait != NOTHING)

    def _trait_name(self, row: int, trait: int) -> str:
        if trait < len(_TEXT_NAMES):
            return f'{_TEXT_NAMES[trait]} "{self._text(row, trait)}"'
        value = int(self.traits[row, trait].view(np.int64))
        if trait == ACCOUNT:
            return _ACCOUNTS[value]
        if trait == LENGTH:
            section = " after a section name" if value & _SECTION else ""
            return f"comment under {1 << (value & ~_SECTION)} bytes{section}"
        if value == 0:
            return "size unchanged"
        steps = abs(value)
        bits = (steps, steps) if trait == SIZE else (max(1, 3 * steps - 4), 3 * steps - 2)
        return f"size {'+' if value > 0 else '-'}{1 << (bits[0] - 1)} to {(1 << bits[1]) - 1} bytes"

    def _text(self, row: int, place: int) -> str:
        return bytes(self.texts[row, place]).rstrip(b"\0").decode(errors="ignore")


def hash_edits(edits: pl.DataFrame, with_names: bool = False) -> Hashed:
    count = edits.height
    hashed = Hashed(
        np.zeros(count + 1, np.int64),
        np.empty(count * (len(FEATURES) + _MAX_WORDS), np.int32),
        np.empty((count, len(HISTORIES)), np.uint64),
        np.zeros((count, NOTHING + 1), np.uint64),
        np.zeros((count * with_names, len(_TEXT_NAMES) + _MAX_WORDS, _NAME_BYTES), np.uint8),
    )
    buffers = [
        part for name in ("user", "wiki", "title", "comment") for part in utf8_buffers(edits[name])
    ]
    _hash_edits(*buffers, edits["delta"].to_numpy().astype(np.int64), *hashed)  # type: ignore[call-arg]
    return hashed._replace(slots=hashed.slots[: hashed.indptr[-1]])


@helper
def _note(data: Array, start: int, stop: int, texts: Array, row: int, place: int) -> np.uint64:
    """Hash some text, and keep a copy if names were asked for."""
    if len(texts):
        for at in range(min(stop - start, _NAME_BYTES)):
            texts[row, place, at] = data[start + at]
    return hash_bytes(data, start, stop)


@helper
def _bit_length(value: int) -> int:
    bits = 0
    while value >> bits:
        bits += 1
    return bits


@helper
def _account(name: Array, start: int, stop: int) -> int:
    """An index into _ACCOUNTS."""
    dots = colons = letters = others = ending = 0
    for at in range(start, stop):
        byte = _FOLDED[name[at]]
        ending = (ending << 8 | byte) & 0xFFFFFF
        if ending == _BOT:
            return 2
        dots += byte == _DOT
        colons += byte == _COLON
        letters += _A <= byte < _A + 6
        others += byte != _ZERO
    is_address = (dots == 3 == others) or (colons >= 2 and others == colons + letters)
    is_temporary = stop - start > 1 and name[start] == _TILDE and _FOLDED[name[start + 1]] == _ZERO
    return 1 if is_address or is_temporary else 0


@helper
def _namespace_end(title: Array, start: int, stop: int) -> int:
    """Where "Talk" ends in "Talk:Tea". A colon followed by a space is part of a title."""
    for at in range(start, min(stop - 1, start + 64)):
        if title[at] == _COLON:
            return start if title[at + 1] == _SPACE else at
    return start


@helper
def _fold(comment: Array, start: int, stop: int, folded: Array) -> int:
    """Copy the comment in ASCII lower case, with each number as 0. Returns the length."""
    length, last = 0, 0
    for at in range(start, min(stop, start + _MAX_COMMENT)):
        byte = _FOLDED[comment[np.uint64(at)]]
        folded[np.uint64(length)] = byte
        length += (byte != _ZERO) | (last != _ZERO)
        last = byte
    return length


@helper
def _after_section(text: Array, length: int) -> int:
    if length > 3 and text[0] == _SLASH and text[1] == _STAR:
        for at in range(3, length):
            if text[at] == _SLASH and text[at - 1] == _STAR:
                return at + 1 + (at + 1 < length and text[at + 1] == _SPACE)
    return 0


@helper
def _shape(text: Array, length: int, shape: Array) -> int:
    """The first punctuation marks, with each run of words as "a". Returns the length."""
    size = 0
    for at in range(length):
        byte = (
            _A
            if text[at] > 127 or text[at] == _SPACE or not gap_width(text, at, length)
            else text[at]
        )
        if byte != _A or size == 0 or shape[size - 1] != _A:
            shape[size] = byte
            size += 1
            if size == _SHAPE_BYTES:
                break
    return size


@helper
def _pattern(text: Array, start: int, length: int, pattern: Array) -> int:
    """The comment without its section's name and its links' targets. Returns the length."""
    size = 0
    if start:
        pattern[0], pattern[1] = _STAR, _SPACE
        size = 2
    depth = 0
    for at in range(start, length):
        byte = text[np.uint64(at)]
        depth -= (byte == _CLOSE) & (depth > 0)
        pattern[np.uint64(size)] = byte
        size += depth < 2
        depth += byte == _OPEN
    return size


@helper
def _pair(traits: Array, row: int, first: int, second: int) -> np.uint64:
    salt = np.uint64(first * 16 + second + 1)
    return combine(combine(salt, traits[row, first]), traits[row, second])


@kernel
def _hash_edits(
    user_at: Array,
    users: Array,
    wiki_at: Array,
    wikis: Array,
    title_at: Array,
    titles: Array,
    comment_at: Array,
    comments: Array,
    deltas: Array,
    indptr: Array,
    slots: Array,
    history_keys: Array,
    traits: Array,
    texts: Array,
) -> None:
    mask = np.uint64((1 << SLOT_BITS) - 1)
    text = np.empty(_MAX_COMMENT + 1, np.uint8)
    spare = np.empty(_MAX_COMMENT + 3, np.uint8)
    for row in range(len(deltas)):
        traits[row, USER] = _note(users, user_at[row], user_at[row + 1], texts, row, USER)
        traits[row, ACCOUNT] = _account(users, user_at[row], user_at[row + 1])
        traits[row, WIKI] = _note(wikis, wiki_at[row], wiki_at[row + 1], texts, row, WIKI)
        end = _namespace_end(titles, title_at[row], title_at[row + 1])
        traits[row, NAMESPACE] = _note(titles, title_at[row], end, texts, row, NAMESPACE)
        bits, sign = _bit_length(abs(deltas[row])), np.sign(deltas[row])
        traits[row, SIZE] = sign * bits
        traits[row, ROUGH_SIZE] = sign * ((bits + 4) // 3)

        length = _fold(comments, comment_at[row], comment_at[row + 1], text)
        body = _after_section(text, length)
        traits[row, LENGTH] = _bit_length(length - body) + _SECTION * (body > 0)
        traits[row, OPENING] = _note(text, 0, min(length, _OPENING_BYTES), texts, row, OPENING)
        traits[row, SHAPE] = _note(spare, 0, _shape(text, length, spare), texts, row, SHAPE)
        size = _pattern(text, body, length, spare)
        traits[row, PATTERN] = _note(spare, 0, size, texts, row, PATTERN)

        first = indptr[row] + len(FEATURES)
        filled = first
        start, stop = next_word(text, body, length)
        traits[row, FIRST_WORD] = _note(text, start, stop, texts, row, FIRST_WORD)
        traits[row, FIRST_WORD] += np.uint64(body > 0)
        last_start, last_stop = start, stop
        while start < stop:
            if filled - first < _MAX_WORDS:
                slot = np.int32(combine(np.uint64(0), hash_bytes(text, start, stop)) & mask)
                is_new = True
                for at in range(first, filled):
                    is_new &= slots[np.uint64(at)] != slot
                if is_new:
                    if len(texts):
                        _note(text, start, stop, texts, row, LAST_WORD + 1 + filled - first)
                    slots[filled] = slot
                    filled += 1
            last_start, last_stop = start, stop
            start, stop = next_word(text, stop, length)
        traits[row, LAST_WORD] = _note(text, last_start, last_stop, texts, row, LAST_WORD)

        for place in range(len(FEATURES)):
            pair = _pair(traits, row, FEATURES[place, 0], FEATURES[place, 1])
            slots[indptr[row] + place] = pair & mask
        for place in range(len(HISTORIES)):
            history_keys[row, place] = _pair(traits, row, HISTORIES[place, 0], HISTORIES[place, 1])
        indptr[row + 1] = filled
