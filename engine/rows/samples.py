"""The samples by which a run is scored and judged, drawn from the kept rows and the batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ...models.encoders.base import Encoder
from ...models.samples import Samples
from .files import KEY, SERIAL, RowFile, even_sample, joined, typed_only, write_rows
from .kept import KeptRows, read_rows

# The column in which format 1 kept each sampled row's draw.
OLD_DRAW = "sample draw"
_BATCH_ROWS = 1000
_TRUSTED_ROWS = 3000
_LATEST_ROWS = 100


@dataclass(frozen=True)
class SampleFiles:
    """Typed rows, by the name of their sample. One that would be empty is left out."""

    files: dict[str, RowFile]
    # Rows that format 1 left encoded, which stand for a share of each sample of older rows.
    encoded: RowFile | None
    # The serial number of the run's first new row.
    first_serial: int


def draw_samples(
    before: KeptRows,
    earlier: KeptRows,
    after: KeptRows,
    new: Sequence[RowFile],
    changed: Sequence[RowFile],
    old_forms: pl.DataFrame,
    encoder: Encoder,
    folder: str,
) -> SampleFiles:
    """`earlier` are the kept rows with the run's corrections, and `after` with its new rows too."""
    size, seed = min(_BATCH_ROWS, encoder.sample_rows // 2), encoder.settings.seed
    latest = before.latest(size)
    trusted = joined([before.sample.head(_TRUSTED_ROWS), latest])
    if trusted.height:
        trusted = trusted.unique(SERIAL, maintain_order=True)
        trusted = trusted[np.argsort(before.draws(trusted[SERIAL].to_numpy()))]
    if trusted.height and old_forms.height:
        trusted = trusted.filter(~pl.col(SERIAL).is_in(old_forms[SERIAL].implode()))
    # A row that has only left the source is no sign of how rows were corrected.
    keys = (file.hashes()[[KEY]] for file in changed if old_forms.height)
    replaced = joined(old_forms.join(each, KEY, "semi", maintain_order="left") for each in keys)
    samples = {
        "current": after.sample,
        "earlier": earlier.sample,
        "trusted": trusted,
        "latest": latest.tail(_LATEST_ROWS),
        "new": even_sample(new, size, seed),
        "changed": even_sample(changed, size, seed),
        "replaced": replaced.sample(min(size, replaced.height), shuffle=True, seed=seed),
    }
    encoded = joined(read_rows(after.segments, segment) for segment in after.index.encoded)
    return SampleFiles(
        {name: write_rows(rows, folder) for name, rows in samples.items() if rows.height},
        write_rows(encoded.with_row_index(SERIAL), folder) if encoded.height else None,
        earlier.index.next_serial,
    )


def kept_sample(kept: KeptRows, encoder: Encoder) -> pl.DataFrame:
    """Encoded rows for a refit to be judged on."""
    rows = typed_only(kept.sample.head(_TRUSTED_ROWS))
    frames = [encoder.encode(rows, True).frame] if rows.height else []
    frames += [read_rows(kept.segments, each).drop(OLD_DRAW) for each in kept.index.encoded]
    return encoder.joined(*frames).head(_TRUSTED_ROWS)


class RunSamples(Samples):
    """`done` is how many of the run's rows the slices before this one have learned."""

    def __init__(
        self, drawn: SampleFiles, kept: KeptRows, encoder: Encoder, done: int, **counts: int
    ) -> None:
        self._drawn, self._kept, self._encoder, self._done = drawn, kept, encoder, done
        self.n_current, self.n_earlier = counts["current"], counts["earlier"]
        self.n_new, self.n_changed = counts["new"], counts["changed"]
        self.are_all_new = bool(counts["are_all_new"])

    def compare_refit_on(self, trusted: pl.DataFrame) -> None:
        """A refit starts with no rows, so the trusted ones come from the version it replaces."""
        self.trusted, self.is_refit = trusted, True

    def _typed(self, name: str) -> pl.DataFrame:
        return self._drawn.files[name].read() if name in self._drawn.files else pl.DataFrame()

    def _encoded(self, rows: pl.DataFrame) -> pl.DataFrame:
        frames = [self._encoder.encode(typed_only(rows), True).frame] if rows.height else []
        return self._encoder.joined(*frames)

    def _with_old(self, rows: pl.DataFrame, most: int) -> pl.DataFrame:
        if self._drawn.encoded is None:
            return self._encoded(rows)
        old = self._drawn.encoded.typed()
        ours = self._kept.draws(rows[SERIAL].to_numpy()) if rows.height else np.empty(0)
        order = np.argsort(np.r_[ours, old[OLD_DRAW].to_numpy() * 2.0**-64])
        return self._encoder.joined(self._encoded(rows), old.drop(OLD_DRAW))[order[:most]]

    @cached_property
    def current(self) -> pl.DataFrame:
        return self._with_old(self._typed("current"), self._encoder.sample_rows)

    @cached_property
    def earlier(self) -> pl.DataFrame:
        if not self.n_earlier:
            return self._encoder.joined()
        rows = self._typed("current" if self._done else "earlier")
        if self._done:
            rows = rows.filter(pl.col(SERIAL) < self._drawn.first_serial + self._done)
        return self._with_old(rows, self._encoder.sample_rows)

    @cached_property
    def trusted(self) -> pl.DataFrame:
        return self._with_old(self._typed("trusted"), _TRUSTED_ROWS + _BATCH_ROWS)

    @cached_property
    def latest(self) -> pl.DataFrame:
        return self._encoded(self._typed("latest"))

    @cached_property
    def new(self) -> pl.DataFrame:
        return self._encoded(self._typed("new"))

    @cached_property
    def changed(self) -> pl.DataFrame:
        return self._encoded(self._typed("changed"))

    @cached_property
    def replaced(self) -> pl.DataFrame:
        return self._encoded(self._typed("replaced"))
