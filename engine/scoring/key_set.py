"""A set of keys that lies on disk."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...core.array import Array


class KeySet:
    """`parts` follow each other in the order of keys."""

    def __init__(self, parts: Iterable[Array], path: Path) -> None:
        with path.open("wb") as file:
            for keys in parts:
                keys.tofile(file)
        self._path = path

    def has(self, keys: Array) -> Array:
        found = np.zeros(len(keys), bool)
        if self._path.stat().st_size:
            # Mapped afresh each time, so that the pages that were read leave this process's memory.
            known, order = np.memmap(self._path, np.int64, "r"), np.argsort(keys)
            places = np.searchsorted(known, keys[order]).clip(max=len(known) - 1)
            found[order] = known[places] == keys[order]
        return found
