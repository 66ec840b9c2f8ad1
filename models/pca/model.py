"""The PCA model."""

from typing import Any, Self

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import InputError
from ...core.types import Json, State
from ...learners.linear.scores import ratio
from ...learners.pca.components import MOST_SKETCHED, Components
from ...sources.columns.arrays import matrix_columns
from ...sources.reader import Chunk
from ..base import Built, Model
from ..batches import Batches
from ..exports import fitted_pca, numeric_pipeline
from ..gate import Objection, older_rows, spoiled_fit
from ..numeric import NumericFeatures, add_all, furthest_columns, numbers_of, picture
from .on_h2o import H2oComponents

# Three matrices of this width take 2.4 GB.
_MOST_EXACT_COLUMNS = 10_000
_DESCRIBED = 20
_TOP_LOADINGS = 5


class PcaModel(Model):
    features_class = NumericFeatures
    features: NumericFeatures

    def __init__(self, features: NumericFeatures, state: State | None) -> None:
        super().__init__(features, state)
        settings, width = self.settings, len(features.numbers)
        if settings.method == "exact" and width > _MOST_EXACT_COLUMNS:
            raise InputError(
                f"--method exact takes up to {_MOST_EXACT_COLUMNS:,} columns, not {width:,}. "
                "Use --method randomized."
            )
        options = (settings.method, settings.scale, settings.nonzeros, settings.seed)
        stored = state and state["components"]
        self.components = (
            H2oComponents(width, settings, stored)
            if settings.refits
            else Components(width, settings.components, *options, stored)
        )
        self._served: float | None = state["served"] if state else None

    def learn(self, batches: Batches, live: Self | None) -> int:
        self.remember_parts(parts := batches.parts(self.workers.count), self.features.sample_rows)
        if isinstance(self.components, H2oComponents):
            self.components.refit(batches, self.kept_rows)
        else:
            self.workers.feed(self.components, add_all, parts)
        self._served = float(live.errors(self.fresh.rows).mean()) if live else None
        return batches.rows

    def errors(self, batch: pl.DataFrame) -> Array:
        return self.components.axes.project_with_errors(numbers_of(batch))[1]

    def metrics(self) -> Json:
        axes, rows = self.components.axes, self.sample.rows_seen
        lost = max(0.0, axes.total_variance - float(axes.variances.sum()))
        metrics = {
            "explained_variance": ratio(axes.variances.sum(), axes.total_variance),
            "n_components": len(axes.variances),
            "reconstruction_error": lost * (rows - 1) / rows,
            "served_reconstruction_error": self._served,
            "window": f"all {rows:,} rows",
        }
        if self._served is not None:
            metrics["window"] = (
                f"{metrics['window']}; the served error on {self.fresh.rows.height:,} of this "
                "run's, before they were learned"
            )
        return metrics | self._accuracies()

    def _accuracies(self) -> Json:
        """Of a linear classifier on a third of the sample, trained on the rest."""
        sample = self.sample.rows
        sample = sample.drop_nulls("truth") if "truth" in sample.columns else sample.clear()
        held = sample.height // 3
        if held < 3 or sample["truth"][held:].n_unique() < 2:
            return {}
        from sklearn.linear_model import RidgeClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        axes, numbers, truth = self.components.axes, numbers_of(sample), sample["truth"].to_list()
        found = {}
        for name, values in (
            ("before", axes.standardised(numbers)),
            ("after", axes.project(numbers)),
        ):
            classifier = make_pipeline(StandardScaler(), RidgeClassifier(alpha=values.shape[1]))
            classifier.fit(values[held:], truth[held:])
            found[f"accuracy_{name}"] = float(classifier.score(values[:held], truth[:held]))
        return found

    def describe(self) -> Json:
        axes, names, sample = (
            self.components.axes,
            self.features.numbers,
            self.sample.rows.head(400),
        )
        tops = np.argsort(-np.abs(axes.components[:_DESCRIBED]), axis=1)[:, :_TOP_LOADINGS]
        has_groups = "truth" in sample.columns and sample["truth"].n_unique() <= 14
        return {
            "columns": names,
            "method": self.components.method,
            "explained_variance_ratio": axes.ratios.tolist(),
            "spectrum": (
                axes.spectrum[: max(30, len(axes.ratios) + 5)] / (axes.total_variance or 1)
            )
            .round(6)
            .tolist(),
            "loadings": [
                {names[at]: round(float(component[at]), 4) for at in top if component[at]}
                for component, top in zip(axes.components, tops, strict=False)
            ],
            "picture": picture(
                axes.project(numbers_of(sample)),
                sample["truth"].to_list() if has_groups else ["rows"] * sample.height,
            ),
            "cautions": self._cautions(),
        }

    def _cautions(self) -> list[str]:
        axes, wanted = self.components.axes, self.settings.components
        if not axes.total_variance:
            return [
                "The rows so far are all alike, so the components mean nothing until more arrive."
            ]
        if len(axes.variances) < int(wanted):
            return [
                f"There are rows and columns enough for {len(axes.variances)} components, not {wanted:.0f}."
            ]
        if wanted < 1 and axes.ratios.sum() < wanted and len(axes.ratios) == MOST_SKETCHED:
            return [
                f"{MOST_SKETCHED} components, the most for a share, do not reach "
                f"{wanted:.0%}. Ask for a count."
            ]
        return []

    def predict(self, chunk: Chunk, explain: bool) -> Built:
        axes, numbers = self.components.axes, chunk.numbers(self.features.numbers)
        scores, errors = axes.project_with_errors(numbers, self.settings.whiten)
        columns = matrix_columns(scores, [f"pc{number + 1}" for number in range(scores.shape[1])])
        columns.append(pl.Series("reconstruction_error", errors))
        if explain:
            rebuilt = axes.restore(scores, self.settings.whiten)
            gaps = axes.standardised(numbers) - axes.standardised(rebuilt)
            columns.append(furthest_columns(gaps, self.features.numbers).alias("why_error"))
        return Built(pl.DataFrame(columns))

    def objection(self, live: Self) -> Objection | None:
        axes, units = self.components.axes, live.components.axes

        def errors(batch: pl.DataFrame) -> Array:
            """In the live version's units."""
            numbers = numbers_of(batch)
            squares: Array = np.nansum(
                np.square((numbers - axes.restore(axes.project(numbers))) / units.scale), axis=1
            )
            return squares

        before = live.errors(old := older_rows(live.sample.rows, live.fresh.rows))
        # A distant new cluster may leave few components, and so nearly all the old spread as error.
        usual = max(float(before.mean()), 0.3 * units.total_variance)
        return spoiled_fit(
            "reconstruction error", before, errors(old), errors(self.fresh.rows), usual
        )

    def arrays(self) -> dict[str, Array]:
        axes = self.components.axes
        found = {
            "mean": axes.mean,
            "scale": axes.scale,
            "components": axes.components,
            "explained_variance": axes.variances,
        }
        return {"columns": np.array(self.features.numbers), **found}

    def library_object(self) -> Any:
        axes = self.components.axes
        pca = fitted_pca(axes.components, axes.variances, axes.total_variance, self.settings.whiten)
        return numeric_pipeline(self.features.numbers, axes.mean, axes.scale, pca)

    def to_state(self) -> State:
        return super().to_state() | {
            "components": self.components.to_state(),
            "served": self._served,
        }


MODEL = PcaModel
