"""Tells a flood of junk from a new theme."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ...sources.columns.arrays import list_buffers
from ..gate import LEAST_ROWS, Objection, changed_share
from ..samples import Samples

if TYPE_CHECKING:
    from .model import TopicsModel

# A history this long shows what is usual.
_LEAST_HISTORY = 100
# Fewer changed documents than this share may be blanked out or rewritten as people see fit.
_LEAST_CHANGED = 0.2


def junk_objection(candidate: TopicsModel, live: TopicsModel, samples: Samples) -> Objection | None:
    old = live.encoder.joined(samples.trusted, samples.replaced)
    objection = _junk(candidate, live, old, samples.new, "new")
    if not objection and changed_share(samples) > _LEAST_CHANGED:
        return _junk(candidate, live, old, samples.changed, "changed")
    return objection


def _junk(
    candidate: TopicsModel, live: TopicsModel, old: pl.DataFrame, new: pl.DataFrame, which: str
) -> Objection | None:
    if new.height < LEAST_ROWS or old.height < _LEAST_HISTORY:
        return None
    usual, known_before, known_now = (
        _known_share(live, old),
        _known_share(live, new),
        _known_share(candidate, new),
    )
    # Real text on any theme shares much of its language with other real text, which has rare words.
    is_foreign = usual < 0.97 and known_before < 0.2 * usual
    if is_foreign or known_now < 0.3 * usual:
        share = known_before if is_foreign else known_now
        return Objection(
            "junk",
            f"Only {share:.0%} of the {which} documents' words are known terms, where {usual:.0%} is usual",
        )
    if (distinct := new["keys"].n_unique() / new.height) < 0.15 * old["keys"][
        : new.height
    ].n_unique() / min(old.height, new.height):
        return Objection(
            "junk", f"The {which} documents are mostly copies, with {distinct:.0%} of them distinct"
        )
    before, after = live.perplexity(old.head(1000)), candidate.perplexity(new)
    if before and after and after > max(2.5 * before, 0.4 * len(candidate.vocabulary)):
        reason = (
            f"The {which} documents read like words drawn at random, with a perplexity of "
            f"{after:,.0f} even after learning them, where {before:,.0f} is usual"
        )
        return Objection("junk", reason)
    return None


def _known_share(model: TopicsModel, rows: pl.DataFrame) -> float:
    keys = list_buffers(rows["keys"])[1]
    known = int(np.isin(keys, model.lexicon.settled_keys()).sum())
    return known / max(1, int(np.count_nonzero(keys)))
