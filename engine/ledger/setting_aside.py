"""Rows that the ledger knows and the model lacks: those of a held or skipped batch."""

import numpy as np
import polars as pl

from ...core.array import Array
from .entries import ASIDE, FIELDS, KEY, LEARNED, ORIGIN
from .ledger import KeyRange, Ledger, key_ranges


def set_aside(behind: Ledger, ahead: Ledger, only_waiting: bool = False) -> Ledger:
    """`behind`, with whatever more `ahead` has set aside, so that it is not taken for new.

    With `only_waiting`, a key's learned form in `ahead` is an older one, and is not set aside.
    """
    later = Ledger(ahead.segments, [part for part in ahead.parts if part not in behind.parts])

    def changes(span: KeyRange) -> Array:
        keys = np.unique(later.entries(span)[:, KEY])
        ours, theirs = (
            pl.DataFrame(each.entries(span, keys), FIELDS, orient="row") for each in (behind, ahead)
        )
        counted = pl.col("learned_ahead").fill_null(0)
        if only_waiting:
            counted = counted * (pl.col("key") == pl.col("form"))
        lacking = counted + pl.col("aside_ahead").fill_null(0) - pl.col("learned").fill_null(0)
        is_more = lacking > pl.col("aside").fill_null(0)
        is_changed = is_more | pl.col("origin").is_null()
        both = ours.join(theirs, ["key", "form"], "full", suffix="_ahead", coalesce=True)
        changed = both.filter(is_changed.any().over("key")).select(
            "key",
            "form",
            origin=pl.when(is_changed).then("origin_ahead").otherwise("origin"),
            learned=pl.col("learned").fill_null(0),
            aside=pl.when(is_more).then(lacking).otherwise(pl.col("aside").fill_null(0)),
        )
        return changed.sort("key", "origin", "form").to_numpy(order="c")

    return behind.updated(map(changes, key_ranges(later.size)))


def count_as_learned(ledger: Ledger, origins: list[int]) -> Ledger:
    """The rows set aside from these origins have been learned after all."""

    def changes(span: KeyRange) -> Array:
        entries = ledger.entries(span)
        is_theirs = np.isin(entries[:, ORIGIN], origins)
        entries[is_theirs, LEARNED] += entries[is_theirs, ASIDE]
        entries[is_theirs, ASIDE] = 0
        return entries[np.isin(entries[:, KEY], entries[is_theirs, KEY])]

    return ledger.updated(map(changes, key_ranges(ledger.size)))
