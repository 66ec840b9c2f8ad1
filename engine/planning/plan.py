"""From the ledger's verdicts to what the learner must do, and the position that will follow."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from ...core.errors import InputError
from ...core.types import Json
from ...models.blocks import Blocks
from ...models.encoders.base import Encoder
from ...storage.records import RowCounts
from ..ledger import rule
from ..ledger.incoming import Incoming
from ..ledger.judging import Judgement
from ..position import KeptIndex, Position
from ..rows.files import RowFile, count_rows, write_rows
from ..rows.kept import KeptRows
from ..rows.samples import SampleFiles, draw_samples
from ..run import Run


@dataclass(frozen=True)
class Plan:
    """All that a run has decided before it trains."""

    # The position if the model stays as it is, and if it learns the batch.
    before: Position
    after: Position
    counts: RowCounts = field(default_factory=RowCounts)
    notes: list[str] = field(default_factory=list)
    rejects: list[Json] = field(default_factory=list)
    schema: Json | None = None
    # The live version learns more rows, first unlearning old forms, or an empty model learns all.
    way: Literal["add", "unlearn", "rebuild"] | None = None
    rows: Sequence[RowFile] = ()
    old_forms: Sequence[RowFile] = ()
    # The new and changed rows alone, which are stored if they are held.
    batch: Sequence[RowFile] = ()
    # Held batches that format 1 stored encoded.
    encoded: Sequence[Blocks] = ()
    samples: SampleFiles | None = None
    # How many of `rows` a checkpoint has learned.
    resumed: int = 0
    # The held versions whose batches the source has mended, and which wait no more.
    mended: tuple[int, ...] = ()

    def slice(self, number: int, slices: int) -> range:
        """Its places in `rows`. A correction takes one slice, and any that are empty come last."""
        is_whole = self.way != "add" or self.counts.rows_changed
        count = 1 if is_whole else max(1, min(slices, len(self.rows)))
        start, stop = (len(self.rows) * min(at, count) // count for at in (number, number + 1))
        return range(max(start, self.resumed), stop)


class Planner:
    """Decides how the model comes to have just the rows that the ledger now counts."""

    def __init__(
        self, run: Run, encoder: Encoder, before: Position, incoming: Incoming, judgement: Judgement
    ) -> None:
        self._run, self._encoder, self._before = run, encoder, before
        self._incoming, self._judgement = incoming, judgement
        self.kept = KeptRows(run.segments, before.kept, encoder)
        self.new, self.changed = (incoming.select([each]) for each in (rule.NEW, rule.CHANGED))
        self.n_leaving = count_rows(self.changed) + judgement.count(rule.N_REMOVED)
        self.old_forms = (
            self.kept.old_forms(judgement.leaving()) if self.n_leaving else pl.DataFrame()
        )
        # A ledger that was just filled, or given another key, may count otherwise than the model.
        self._lacking: int = before.census.rows - run.live_facts.get("rows_total", 0)
        n_known = judgement.count(rule.N_KNOWN)
        self._shows_all = n_known + self.n_leaving == before.census.rows

    @property
    def way(self) -> Literal["add", "unlearn", "from kept", "from source", "stale"]:
        live, is_found = self._run.live, self.old_forms.height == self.n_leaving
        if live is None or not (self.n_leaving or self._lacking or self._run.settings.refits):
            return "add"
        if self.kept.index.is_complete and is_found and not self._before.stale_rows:
            return "from kept"
        if self._shows_all:
            return "from source"
        if self._run.settings.refits:
            return "from kept"
        return "unlearn" if live.can_unlearn and is_found and not self._lacking else "stale"

    def plan(self, is_accepted_change: bool = False) -> Plan:
        """After a change of labels that was accepted, the rows from before are not rehearsed."""
        before, judgement, run = self._before, self._judgement, self._run
        census = judgement.census(before.census)
        after = replace(before, ledger=judgement.ledger.parts, census=census)
        counts = RowCounts(
            rows_learned=count_rows(self.new) + max(0, self._lacking),
            rows_changed=count_rows(self.changed),
            rows_removed=judgement.count(rule.N_REMOVED) + max(0, -self._lacking),
        )
        if not counts.change_the_model and not is_accepted_change:
            return Plan(after, after)
        if not census.rows:
            raise InputError(
                f"{run.source} has no rows to learn from any more, and the model would have none "
                "left. Nothing was changed. Check the export."
            )
        way, batch, notes = self.way, [*self.changed, *self.new], []
        earlier = self.kept
        if way == "from source":
            rows = self._incoming.select([rule.KNOWN, rule.CHANGED, rule.NEW])
            earlier = KeptRows(run.segments, KeptIndex(), self._encoder)
            kept = earlier.added(rows, census.rows)
        else:
            earlier = earlier.replaced(self.old_forms, self.changed) if self.n_leaving else earlier
            if is_accepted_change and self._encoder.label_columns and not self.n_leaving:
                earlier = earlier.with_fresh_sample()
            kept, rows = earlier.added(self.new, census.rows), batch
        if way == "from kept":
            rows = [*(write_rows(each, run.scratch) for each in earlier.recent()), *self.new]
        undone = {"stale": 0, "from kept": self.old_forms.height}.get(way, self.n_leaving)
        stale = 0 if way == "from source" else before.stale_rows + self.n_leaving - undone
        if stale > before.stale_rows:
            notes.append(
                f"The model still has the old values of {stale:,} rows, as neither the source nor "
                "the kept rows have every row to learn again. To keep more rows from now on, raise "
                f"--keep-rows-mb from {run.settings.keep_rows_mb:g}."
            )
        if run.settings.refits and run.parent:
            total = f"{count_rows(rows):,}"
            notes.append(
                f"H2O cannot continue a model, so it was fitted again on all {total} rows."
            )
        samples = draw_samples(
            self.kept,
            earlier,
            kept,
            self.new,
            self.changed,
            self.old_forms,
            self._encoder,
            run.scratch,
        )
        return Plan(
            before,
            replace(after, kept=kept.index, stale_rows=stale),
            counts,
            notes,
            schema=dict(self._encoder.schema),
            way="unlearn" if way == "unlearn" else "add" if way in ("add", "stale") else "rebuild",
            rows=rows,
            old_forms=[write_rows(self.old_forms, run.scratch)] if way == "unlearn" else [],
            batch=batch,
            samples=samples,
        )
