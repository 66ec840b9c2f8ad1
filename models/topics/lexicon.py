"""Counts of the terms and pairs met so far, in bounded space, and the vocabulary chosen from them."""

from collections.abc import Mapping
from functools import partial
from typing import TypedDict

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.jit import kernel
from ...learners.hashing import combine
from ...learners.key_table import key_table, place_of
from ...sources.columns.arrays import list_buffers
from ..blocks import Blocks
from ..packed_frames import array_to_frame, frame_to_array
from .vocabulary import Vocabulary

_SPARE_TERMS = 60_000
_MOST_PAIRS = 50_000
_MERGE_ROWS = 600_000
# A pair is a phrase when it is in this share of the documents that have its rarer word...
_PHRASE_SHARE = 0.4
# ...and is this far from chance, as NPMI.
_PHRASE_NPMI = 0.5
# When the vocabulary is full, a document counts half after this many later ones.
_HALF_LIFE = 200_000
_TERMS = {"key": pl.UInt64, "documents": pl.Int64, "heat": pl.Float64, "last": pl.Int64}
_TABLES: dict[str, Mapping[str, type[pl.DataType]]] = {
    "terms": _TERMS,
    "pairs": _TERMS | {"first": pl.UInt64, "second": pl.UInt64},
    "spellings": {"key": pl.UInt64, "word": pl.String, "uses": pl.Int64},
}


def pruning_limits(n_documents: int, is_classic: bool) -> tuple[int, float]:
    """The fewest and the most documents that a term may be in."""
    if is_classic:
        return 20, 0.2 * n_documents
    least = 1 if n_documents < 20 else int(np.clip(np.sqrt(n_documents) / 10, 2, 10))
    # In a small collection on few themes, a theme's own words are in many of the documents.
    return least, n_documents * float(np.interp(np.log10(n_documents), [1, 2, 3], [1, 0.7, 0.4]))


class LexiconState(TypedDict):
    n_documents: int
    # Each is a packed frame.
    terms: Array
    pairs: Array
    spellings: Array


class Lexicon:
    def __init__(self, max_terms: int, is_classic: bool, state: LexiconState | None) -> None:
        self._max_terms, self._is_classic = max_terms, is_classic
        self.n_documents: int = state["n_documents"] if state else 0
        self.empty = partial(Lexicon, max_terms, is_classic, None)
        # The keys of the documents that were added since this was opened.
        self.n_keys = 0
        if state:
            packed = (state["terms"], state["pairs"], state["spellings"])
            tables = list(map(array_to_frame, packed))
        else:
            tables = [pl.DataFrame(schema=schema) for schema in _TABLES.values()]
        self._tables = {name: [table] for name, table in zip(_TABLES, tables, strict=True)}

    def add(self, blocks: Blocks) -> None:
        for block, spellings in blocks.with_sides():
            self._add_block(block, spellings)
        self._sum_up()

    def merge(self, later: Lexicon) -> None:
        last = pl.col("last") + self.n_documents
        for name, tables in later._tables.items():
            self._tables[name] += [
                t if name == "spellings" else t.with_columns(last) for t in tables
            ]
        self.n_documents, self.n_keys = (
            self.n_documents + later.n_documents,
            self.n_keys + later.n_keys,
        )
        self._sum_up(_MERGE_ROWS)

    def _add_block(self, block: pl.DataFrame, spellings: pl.DataFrame) -> None:
        indptr, tokens = list_buffers(block["keys"])
        self.n_documents, self.n_keys = self.n_documents + block.height, self.n_keys + len(tokens)
        for name in ("terms",) if self._is_classic else ("terms", "pairs"):
            keys, documents, places = _count_documents(indptr, tokens, name == "pairs")
            found = {"key": keys, "documents": documents, "heat": documents * 1.0}
            counted = pl.DataFrame(found).with_columns(last=pl.lit(self.n_documents, pl.Int64))
            if name == "pairs":
                counted = counted.with_columns(first=tokens[places], second=tokens[places + 1])
                counted = counted.filter(documents > (len(keys) > _MOST_PAIRS))
            self._tables[name].append(counted)
        self._tables["spellings"].append(spellings)
        self._sum_up(_MERGE_ROWS)

    def _sum_up(self, least_rows: int = 0) -> None:
        """Sum what was added, if that is enough rows, and keep the most frequent and most recent."""
        added = [table.height for tables in self._tables.values() for table in tables[1:]]
        if not added or sum(added) < least_rows:
            return
        cooled = pl.col("heat") * 0.5 ** (
            (pl.col("last").max().over("key") - pl.col("last")) / _HALF_LIFE
        )
        for name, room in (("terms", 2 * self._max_terms + _SPARE_TERMS), ("pairs", _MOST_PAIRS)):
            table = pl.concat(self._tables[name]).with_columns(cooled)
            others = pl.exclude("key", "documents", "heat").max()
            table = table.group_by("key").agg(
                pl.col("documents").sum(), pl.col("heat").sum().round(3), others
            )
            if table.height > room:
                hot = table.sort(self._heat(), "key", descending=True)
                recent = hot.slice(room * 2 // 3).sort("last", descending=True, maintain_order=True)
                table = pl.concat([hot.head(room * 2 // 3), recent.head(room // 3)])
            self._tables[name] = [table]
        spellings = (
            pl.concat(self._tables["spellings"]).group_by("key", "word").agg(pl.col("uses").sum())
        )
        spellings = spellings.join(self._tables["terms"][0], "key", "semi")
        spellings = spellings.sort("uses", "word", descending=[True, False])
        self._tables["spellings"] = [spellings.filter(pl.int_range(pl.len()).over("key") < 3)]

    def _heat(self) -> pl.Expr:
        return pl.col("heat") * 0.5 ** ((self.n_documents - pl.col("last")) / _HALF_LIFE)

    def vocabulary(self) -> Vocabulary:
        self._sum_up()
        (terms,), (pairs,), (spellings,) = self._tables.values()
        least, most = pruning_limits(self.n_documents, self._is_classic)
        terms = terms.join(spellings.unique("key", keep="first").drop("uses"), "key")
        for side in ("first", "second"):
            own = terms.select(
                pl.col("key").alias(side), pl.col("documents", "word").name.prefix(side)
            )
            pairs = pairs.filter(pl.col("documents") >= max(3, least)).join(own, side)
        joint, first, second = (
            pl.col(f"{side}documents") / self.n_documents for side in ("", "first", "second")
        )
        phrases = pairs.filter(
            joint >= _PHRASE_SHARE * pl.min_horizontal(first, second),
            (joint / (first * second)).log() >= -_PHRASE_NPMI * joint.log(),
            joint < 1,
        ).with_columns(word=pl.col("firstword") + " " + pl.col("secondword"))
        chosen = pl.concat([terms, phrases.select(terms.columns)])
        chosen = chosen.filter(pl.col("documents") >= least)
        # Where many terms are very common, they are the themes themselves.
        for limit in (most, 0.9 * self.n_documents):
            rest = chosen.filter(pl.col("documents") <= limit)
            if self._is_classic or rest.height >= 0.8 * chosen.height:
                chosen = rest
                break
        chosen = chosen.sort(self._heat(), "key", descending=True).head(self._max_terms)
        return Vocabulary(chosen["key"].to_numpy(), chosen["word"].to_list())

    def settled_keys(self) -> Array:
        """The terms that are not rare, whether or not there is room for them in the vocabulary."""
        terms, least = self._tables["terms"][0], pruning_limits(self.n_documents, False)[0]
        return terms.filter(pl.col("documents") >= least)["key"].to_numpy()

    def to_state(self) -> LexiconState:
        terms, pairs, spellings = (frame_to_array(pl.concat(t)) for t in self._tables.values())
        return {
            "n_documents": self.n_documents,
            "terms": terms,
            "pairs": pairs,
            "spellings": spellings,
        }


@kernel
def _count_documents(indptr: Array, tokens: Array, of_pairs: bool) -> tuple[Array, Array, Array]:
    """The distinct terms or adjacent pairs, the documents that have each, and where it first is."""
    keys, places = np.empty(len(tokens), np.uint64), np.empty(len(tokens), np.int64)
    documents, last_row = np.empty(len(tokens), np.int64), np.empty(len(tokens), np.int32)
    table = key_table(keys[:0])
    count = 0
    for row in range(len(indptr) - 1):
        for at in range(indptr[row], indptr[row + 1] - of_pairs):
            key, second = tokens[at], tokens[at + of_pairs]
            if not key or not second or (of_pairs and key == second):
                continue
            key = combine(key, second) if of_pairs else key
            place = place_of(table, keys, key)
            number = table[place]
            if number >= 0:
                documents[number] += last_row[number] != row
                last_row[number] = row
                continue
            table[place] = count
            keys[count], places[count], documents[count], last_row[count] = key, at, 1, row
            count += 1
            if 2 * count > len(table):
                table = key_table(keys[:count])
    return keys[:count].copy(), documents[:count].copy(), places[:count].copy()
