"""Lasting ids for topics or clusters, however their places change."""

from typing import TypedDict

import numpy as np

from ..core.array import Array
from ..core.types import Json

# A group continues an old one if it has at least this share of that one's rows.
_HEIRS_SHARE = 0.34


def match_greedily(similarity: Array, least: float) -> Array:
    """For each column, the row that it continues, or -1. The most alike pairs go first."""
    matches = np.full(similarity.shape[1], -1)
    left = similarity.astype(np.float64)
    while left.size and left.max() >= least:
        old, new = np.unravel_index(left.argmax(), left.shape)
        matches[new] = old
        left[old], left[:, new] = -np.inf, -np.inf
    return matches


def overlaps(before: Array, after: Array, weights: Array, n_before: int, n_after: int) -> Array:
    """Old groups x new groups: the weight of the points that went from each to each."""
    return np.bincount(before * n_after + after, weights, n_before * n_after).reshape(
        n_before, n_after
    )


def match_heirs(overlap: Array) -> Array:
    """For each new group, the old one that it continues, or -1."""
    is_heir = overlap >= _HEIRS_SHARE * overlap.sum(axis=1, keepdims=True)
    return match_greedily(overlap * is_heir, 1e-12)


def kept_in_place(matches: Array) -> Array:
    """An order for the columns that puts each, where it can, in the place of the row it continues."""
    staying = (matches >= 0) & (matches < len(matches))
    order = np.full(len(matches), -1)
    order[matches[staying]] = np.flatnonzero(staying)
    order[order < 0] = np.flatnonzero(~staying)
    return order


class IdentitiesState(TypedDict):
    ids: list[int]
    next_id: int
    events: list[Json]


class Identities:
    """The id in each place, and what happened to them in the latest run."""

    def __init__(self, state: IdentitiesState | None) -> None:
        state = state or {"ids": [], "next_id": 0, "events": []}
        self.ids, self.next_id, self.events = state["ids"], state["next_id"], state["events"]

    def successor(self) -> Identities:
        return Identities({"ids": self.ids, "next_id": self.next_id, "events": []})

    def follow(self, matches: Array, first_free: int) -> None:
        """Place p now holds what place matches[p] held; something new where that is -1."""
        self.next_id = max(self.next_id, first_free)
        ids = []
        for old in matches:
            ids.append(self.ids[old] if old >= 0 else self.next_id)
            self.next_id += int(old < 0)
        self.ids = ids

    def to_state(self) -> IdentitiesState:
        return {"ids": self.ids, "next_id": self.next_id, "events": self.events}
