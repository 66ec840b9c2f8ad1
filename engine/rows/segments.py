"""A model's segments: those in the store, and those that a run has staged for its commit."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from uuid import uuid4

import numpy as np
import polars as pl

from ...storage import Store
from ...storage.records import Head
from ...storage.segments import read_pages


@dataclass(frozen=True)
class Segment:
    id: str
    pages: int
    stored_bytes: int
    # Its rows or entries, and the bytes that they take in memory.
    rows: int = 0
    bytes: int = 0


class Segments:
    def __init__(self, store: Store, head: Head, scratch: str | Path) -> None:
        self._database, self._head = store.database, head
        self._folder = Path(scratch, "segments")
        self._folder.mkdir(exist_ok=True)
        # For a reader to keep what it has made of a segment, by its id.
        self.remembered: dict[str, pl.DataFrame] = {}

    def stage(self, pages: Iterable[bytes]) -> Segment:
        path, bounds = self._folder / uuid4().hex, [0]
        with path.open("wb") as file:
            bounds += (bounds[-1] + file.write(page) for page in pages)
        np.array(bounds, np.int64).tofile(path.with_suffix(".bounds"))
        return Segment(path.name, len(bounds) - 1, bounds[-1])

    def read(self, segment: Segment, numbers: Sequence[int]) -> list[bytes]:
        """`numbers` are in rising order."""
        if not (path := self._folder / segment.id).exists():
            return read_pages(self._database, self._head, segment.id, numbers)
        bounds, pages = np.fromfile(path.with_suffix(".bounds"), np.int64), []
        with path.open("rb") as file:
            for number in numbers:
                file.seek(bounds[number])
                pages.append(file.read(bounds[number + 1] - bounds[number]))
        return pages

    def staged_pages(self, wanted: Container[str]) -> Iterator[tuple[str, int, bytes]]:
        for bounds in self._folder.glob("*.bounds"):
            if bounds.stem in wanted:
                with bounds.with_suffix("").open("rb") as file:
                    spans = pairwise(np.fromfile(bounds, np.int64).tolist())
                    for number, (start, stop) in enumerate(spans):
                        yield bounds.stem, number, file.read(stop - start)
