"""Texts as sequences of term keys."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import polars as pl
import xxhash

from ....core.errors import InputError, listed
from ....core.types import Json
from ....sources.columns.arrays import list_column
from ....sources.columns.column import Column, missing_column
from ....sources.columns.preview import Preview, preview
from ....sources.delivery import Piece
from ....sources.reader import Chunk
from ...topics.settings import TopicsSettings
from ..base import Encoded, Encoder, Schema, Typed, optional_text, sample_rows
from .cleaning import clean, wrappings
from .stemming import stop_words_of, term_rule, words_of
from .words import BREAK

EXCERPT = 240
MOST_DESCRIBED = 5000
_REMEMBERED_WORDS = 400_000
_STRIPS = {"mail": ["mail"], "html": ["html"], "both": ["mail", "html"], "none": []}


def term_key(term: str) -> int:
    """0 stands for a dropped word, or for punctuation; no phrase spans it."""
    return xxhash.xxh3_64_intdigest(term.encode()) | 1 if term else 0


class TextSchema(Schema):
    text: str
    # Which of "mail" and "html" to take out of a text.
    strip: list[str]
    stop_words: list[str]
    date: str | None
    sample_rows: int


class TextEncoder(Encoder):
    """Typed rows have "text", and for training perhaps "date" and "truth".

    Encoded rows have "keys" and "excerpt" in place of the text. Their side has the spellings.
    """

    schema: TextSchema

    def __init__(self, settings: TopicsSettings, schema: TextSchema) -> None:
        super().__init__(settings, schema)
        self.text_column: str = schema["text"]
        self.is_classic = settings.recipe == "classic"
        extras = {"date": settings.date or schema["date"], "truth": settings.truth}
        self._extras = {key: name for key, name in extras.items() if name}
        self.sample_rows = schema["sample_rows"]
        if settings.topics != "auto":  # only choosing their number needs more
            self.sample_rows = min(self.sample_rows, MOST_DESCRIBED)
        self._terms: dict[str, tuple[int, str]] = {}
        self._stemming = threading.Lock()

    @classmethod
    def infer(cls, settings: TopicsSettings, pieces: Sequence[Piece], notes: list[str]) -> Json:
        seen = preview(pieces)
        given = [name for name in (*settings.id, settings.truth, settings.date) if name]
        roles = seen.roles([*settings.ignore, *given])
        text = seen.name_of(settings.text) if settings.text else _text_column(seen, list(roles))
        strip = _STRIPS.get(settings.strip)
        if strip is None:
            strip = wrappings(seen.frame[text])
            if settings.recipe == "classic":
                strip = ["mail"] if "mail" in strip else []
        said = " and ".join(
            {"mail": "mail headers, quotes and signatures", "html": "HTML"}[s] for s in strip
        )
        notes.append(f'Reading the column "{text}"' + (f", without {said}." if said else "."))
        stop_words = stop_words_of(settings.language, settings.recipe == "classic")
        ids, dates = (
            [n for n in roles if roles[n] == role and n != text] for role in ("id", "date")
        )
        if len(dates) > 1 and not settings.date:
            notes.append(f"For shares over time, pass --date with one of: {listed(dates)}.")
        if pieces[0].layout.names == ("file", "folder", "text"):
            ids = ["file"]
        text_bytes = float(seen.frame[text].str.len_bytes().sum()) / max(1, seen.frame.height)
        return {
            "text": text,
            "strip": strip,
            # Stored, so that the model outlives changes to the libraries' lists.
            "stop_words": sorted(stop_words),
            "id": ids[0] if ids else None,
            "date": dates[0] if len(dates) == 1 else None,
            "decimals": {},
            "sample_rows": sample_rows(300 + 0.8 * text_bytes),
        }

    def columns(self, training: bool) -> list[Column]:
        if not training:  # plain lines and documents come in a column named "text"
            return [
                Column(name, "text", optional=True)
                for name in dict.fromkeys([self.text_column, "text"])
            ]
        columns = {
            name: Column(name, "text", not self.settings.date and key == "date")
            for key, name in self._extras.items()
        }
        return list((columns | {self.text_column: Column(self.text_column, "text")}).values())

    @cached_property
    def _rule(self) -> Callable[[str], str]:
        own = {
            word
            for each in self.settings.stop_word
            for word in each.lower().replace(",", " ").split()
        }
        rule = term_rule(self.settings.language, self.is_classic, set(self.schema["stop_words"]))
        dropped = set(map(rule, own))  # in all their forms
        return (lambda word: "" if (term := rule(word)) in dropped else term) if own else rule

    def _look_up(self, words: list[str]) -> list[tuple[int, str]]:
        with self._stemming:
            if len(self._terms) > _REMEMBERED_WORDS:
                self._terms.clear()
            known, rule = self._terms, self._rule
            for word in words:
                if word not in known:
                    known[word] = term_key(term := rule(word)), term
            return [known[word] for word in words]

    def tokens(self, text: str) -> list[str]:
        """A text's terms, before any are pruned or joined."""
        words = words_of(
            clean(pl.Series([text]), self.schema["strip"], self.is_classic), self.is_classic
        )
        terms = self._look_up(words.distinct)
        return [
            terms[number][1] for number in words.numbers if number != BREAK and terms[number][0]
        ]

    @property
    def sources(self) -> dict[str, list[str]]:
        return {key: [name] for key, name in ({"text": self.text_column} | self._extras).items()}

    def typed(self, chunk: Chunk, training: bool) -> Typed:
        frame = chunk.frame
        name = next((name for name in (self.text_column, "text") if name in frame.columns), None)
        if name is None:
            raise missing_column(
                self.text_column, chunk.pieces[0].layout.names if chunk.pieces else [], chunk.file
            )
        extras = {key: optional_text(chunk, own) for key, own in self._extras.items() if training}
        return Typed(pl.DataFrame({"text": frame[name]} | extras))

    def encode(self, rows: pl.DataFrame, training: bool) -> Encoded:
        texts = clean(rows["text"], self.schema["strip"], self.is_classic)
        words = words_of(texts, self.is_classic)
        terms = self._look_up(words.distinct)
        keys = np.array([*(key for key, _ in terms), 0], np.uint64)  # BREAK picks the last
        tokens = keys[words.numbers]
        # One 0 is enough to part two terms.
        is_term = tokens != 0
        needed = is_term.copy()
        needed[1:] |= is_term[:-1]
        kept = np.flatnonzero(needed)
        column = list_column("keys", np.searchsorted(kept, words.indptr), tokens[kept])
        if not training:
            return Encoded(column.to_frame())
        # Copied, or the excerpts would take the whole texts to disk with them.
        excerpt = (texts.str.strip_chars_start().str.head(EXCERPT) + " ").alias("excerpt")
        # Rows that were kept before --date or --truth was given lack that column.
        extras = [rows[key] for key in self._extras if key in rows.columns]
        spellings = pl.DataFrame(
            {
                "key": keys[:-1],
                "word": [term for _, term in terms] if self.is_classic else words.distinct,
                "uses": np.bincount(words.numbers + 1, minlength=len(keys))[1:],
            },
            schema_overrides={"word": pl.String},
        )
        return Encoded(
            pl.DataFrame([column, excerpt, *extras]), side=spellings.filter(keys[:-1] != 0)
        )


def _text_column(seen: Preview, names: list[str]) -> str:
    """The one that has several times the words of any other."""
    if seen.frame.columns in (["text"], ["file", "folder", "text"]):
        return "text"
    words = {
        name: seen.frame[name].str.head(2000).str.count_matches(r"\pL{2,}").sum() for name in names
    }
    first, *others = sorted(words, key=lambda name: -words[name]) or [""]
    rivals = [name for name in others if 3 * words[name] > words[first]]
    if not first or words[first] < seen.frame[first].count() or rivals:
        offered = [first, *rivals] if rivals else seen.frame.columns
        raise InputError(
            f"{seen.file} has no one clear column of text. Pass --text with one of: {listed(offered)}."
        )
    return first
