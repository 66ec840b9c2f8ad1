"""Gives each of a run's rows its verdict, and makes the ledger that follows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import numpy as np

from ...core.array import Array
from ...core.threads import map_in_order
from ..position import Census
from . import rule
from .chance import History, Signs, mark_chance
from .entries import KEY, pack_pages
from .incoming import Incoming
from .ledger import KeyRange, Ledger, key_ranges

_KEYS_AT_ONCE = 1 << 20


@dataclass
class Judgement:
    """The verdicts themselves are in `Incoming`."""

    ledger: Ledger
    totals: Array
    # The file of keys whose old rows must leave the model.
    leaving_path: Path
    # Two rows of one export that have one key and different forms.
    conflict: tuple[int, int] | None
    evidence: Array
    # By extent, the rows with no key that equal earlier ones: counted once, or all counted.
    overlapping: dict[int, int] = field(default_factory=dict)
    by_chance: dict[int, int] = field(default_factory=dict)

    def count(self, what: int) -> int:
        return int(self.totals[what])

    def census(self, before: Census) -> Census:
        return Census(
            before.rows + self.count(rule.N_NEW) - self.count(rule.N_REMOVED),
            before.distinct + self.count(rule.N_DISTINCT),
            before.doubles + self.count(rule.N_DOUBLES),
        )

    def leaving(self) -> Iterator[Array]:
        """Rows of a key, and how many of its old rows leave."""
        with self.leaving_path.open("rb") as file:
            while len(some := np.fromfile(file, np.int64, 2 * _KEYS_AT_ONCE)):
                yield some.reshape(-1, 2)


class Judge:
    """`extents` gives how each extent came, as `rule` numbers it, and its origin."""

    def __init__(
        self,
        ledger: Ledger,
        incoming: Incoming,
        extents: Sequence[tuple[int, int]],
        folder: str | Path,
        mirror: bool = False,
    ) -> None:
        self._ledger, self._incoming, self._folder, self._mirror = ledger, incoming, folder, mirror
        self._extents = np.column_stack([incoming.extent_starts, [*extents, (0, 0)]])
        self._hows = [how for how, _ in extents]
        self._matches = incoming.new_marks()

    def judge(self, census: Census, signs: Callable[[int, History], Signs]) -> Judgement:
        """First as if equal rows overlapped, and again if some turn out to be equal by chance."""
        incoming, judgement = self._incoming, self._apply()
        history = History.of(Census() if self._mirror else census)
        by_chance, overlapping = {}, {}
        for at, how in enumerate(self._hows):
            matches, evidence = self._matches[incoming.span(at)], judgement.evidence[at]
            matched = int(np.count_nonzero(matches))
            is_open = how in (rule.WHOLE, rule.APPENDED, rule.TAKEN)
            if (
                matched
                and is_open
                and (count := mark_chance(matches, evidence, history, signs(at, history)))
            ):
                by_chance[at], matched = count, matched - count
            if matched:
                overlapping[at] = matched
            if evidence.any():
                history.add(len(matches), evidence)
        judgement = self._apply() if by_chance else judgement
        if self._mirror:  # rows of format 1 that the ledger lacks have left the source too
            judgement.totals[rule.N_REMOVED] += census.rows - judgement.count(rule.N_HAD)
        judgement.by_chance, judgement.overlapping = by_chance, overlapping
        return judgement

    def count_all(self) -> Judgement:
        """For rows that are known to have been learned, equal or not."""
        self._matches[:] = rule.BY_CHANCE
        return self._apply()

    def _apply(self) -> Judgement:
        incoming, path = self._incoming, Path(self._folder, f"leaving-{uuid4().hex}")
        totals, evidence = np.zeros(rule.TOTALS, np.int64), np.zeros((len(self._hows), 3))
        conflicts, is_marked = [], self._matches.any()
        incoming.verdicts[:] = 0

        def in_range(span: KeyRange) -> tuple[int, list[tuple[int, bytes]], tuple[Array, ...]]:
            rows = incoming.in_range(span)
            keys = None if self._mirror else np.ascontiguousarray(rows[:, KEY])
            found = np.zeros_like(evidence), np.zeros_like(totals), np.full(2, -1)
            given = rows, self._ledger.entries(span, keys), self._extents, self._mirror
            verdicts, numbers = np.zeros(len(rows), np.uint8), rows[:, rule.ROW]
            matches = self._matches[numbers] if is_marked else np.zeros_like(verdicts)
            entries, leaving = rule.apply_rule(*given, verdicts, matches, *found)
            # The rows lie all over the run's arrays, so only what is not 0 there is written.
            for own, whole in ((verdicts, incoming.verdicts), (matches, self._matches)):
                places = np.flatnonzero(own)
                whole[numbers[places]] = own[places]
            return len(entries), list(pack_pages(entries)), (leaving, *found)

        def changes() -> Iterator[tuple[int, list[tuple[int, bytes]]]]:
            spans = key_ranges(max(incoming.rows, self._ledger.size * self._mirror))
            with path.open("wb") as file:
                for count, pages, (leaving, seen, counted, conflict) in map_in_order(
                    in_range, spans
                ):
                    file.write(leaving.tobytes())
                    evidence[:] += seen
                    totals[:] += counted
                    conflicts.extend([tuple(conflict.tolist())] if conflict[1] >= 0 else [])
                    yield count, pages

        ledger = self._ledger.updated_by_pages(changes())
        return Judgement(ledger, totals, path, min(conflicts, default=None), evidence)
