"""The PCA model."""

from dataclasses import replace
from typing import Any, Self, TypedDict

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.errors import InputError
from ...core.types import Json
from ...learners.linear.scores import ratio
from ...learners.pca.components import MOST_SKETCHED, Components, ComponentsState
from ...learners.pca.moments import Moments
from ...sources.columns.arrays import matrix_columns
from ...sources.reader import Chunk
from ..base import Model, Predictions
from ..blocks import Blocks
from ..encoders.numeric import NumericEncoder, numbers_of
from ..exports import fitted_pca, numeric_pipeline
from ..gate import Losses, Objection, spoiled_fit
from ..numeric import (
    NOT_SERVED,
    Served,
    add_all,
    furthest_columns,
    picture,
    served_on,
    shared_columns,
)
from ..samples import Samples
from ..windows import all_rows, served_window
from .on_h2o import H2oComponents, H2oComponentsState

# Three matrices of this width take 2.4 GB.
_MOST_EXACT_COLUMNS = 10_000
_DESCRIBED = 20
_TOP_LOADINGS = 5


class PcaState(TypedDict):
    components: ComponentsState | H2oComponentsState
    n_rows: int
    served: Served


class PcaModel(Model):
    encoder_class = NumericEncoder
    encoder: NumericEncoder

    def __init__(self, encoder: NumericEncoder, state: PcaState | None) -> None:
        super().__init__(encoder, state)
        settings, width = self.settings, len(encoder.numbers)
        if settings.method == "exact" and width > _MOST_EXACT_COLUMNS:
            raise InputError(
                f"--method exact takes up to {_MOST_EXACT_COLUMNS:,} columns, not {width:,}. "
                "Use --method randomized."
            )
        options = (settings.method, settings.scale, settings.nonzeros, settings.seed)
        stored: Any = state["components"] if state else None
        self.components = (
            H2oComponents(width, settings, stored)
            if settings.refits
            else Components(width, settings.components, *options, stored)
        )
        self._n_rows = state["n_rows"] if state else 0
        self._served = state["served"] if state else NOT_SERVED

    def inherit(self, live: Self) -> None:
        self.components.take_signs(live.components.axes)

    def succeed(self, live: Self) -> None:
        axes = live.components.axes
        ours, theirs = shared_columns(self.encoder, live.encoder)
        components = np.zeros((len(axes.components), len(self.encoder.numbers)))
        components[:, ours] = axes.components[:, theirs]
        self.components.take_signs(replace(axes, components=components))

    @property
    def can_unlearn(self) -> bool:
        components = self.components
        return isinstance(components, Components) and isinstance(components.summary, Moments)

    def unlearn(self, blocks: Blocks) -> None:
        assert isinstance(self.components, Components)
        if blocks.rows:
            old_forms = self.components.empty()
            self.workers.feed(old_forms, add_all, blocks.parts(self.workers.count))
            self.components.subtract(old_forms)
            self._n_rows -= blocks.rows

    def learn(self, blocks: Blocks, samples: Samples, live: Self | None) -> None:
        if live:  # not those of a slice before this one, which may have flipped
            self.components.take_signs(live.components.axes)
        if isinstance(self.components, H2oComponents):
            self.components.refit(blocks)
        else:
            self.workers.feed(self.components, add_all, blocks.parts(self.workers.count))
        self._n_rows += blocks.rows
        self._served = served_on(samples.new, live.errors) if live else NOT_SERVED

    def errors(self, block: pl.DataFrame) -> Array:
        return self.components.axes.project_with_errors(numbers_of(block))[1]

    def metrics(self, samples: Samples) -> Json:
        axes, rows = self.components.axes, self._n_rows
        lost = max(0.0, axes.total_variance - float(axes.variances.sum()))
        metrics = {
            "explained_variance": ratio(axes.variances.sum(), axes.total_variance),
            "n_components": len(axes.variances),
            "reconstruction_error": lost * (rows - 1) / rows,
            "served_reconstruction_error": self._served["error"],
            "window": all_rows(rows, samples) + served_window("error", self._served["rows"]),
        }
        return metrics | self._accuracies(samples.current)

    def _accuracies(self, sample: pl.DataFrame) -> Json:
        """Of a linear classifier on a third of the sample, trained on the rest."""
        if "truth" not in sample.columns:
            return {}
        sample = sample.drop_nulls("truth")
        sample = sample.unique("numbers", maintain_order=True)  # or copies would be on both sides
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

    def describe(self, samples: Samples) -> Json:
        axes, names, sample = (
            self.components.axes,
            self.encoder.numbers,
            self.encoder.joined(samples.current).head(400),
        )
        tops = np.argsort(-np.abs(axes.components[:_DESCRIBED]), axis=1)[:, :_TOP_LOADINGS]
        has_groups = (
            "truth" in sample.columns
            and sample["truth"].count()
            and sample["truth"].n_unique() <= 14
        )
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

    def predict(self, chunk: Chunk, explain: bool) -> Predictions:
        axes, numbers = self.components.axes, chunk.numbers(self.encoder.numbers)
        scores, errors = axes.project_with_errors(numbers, self.settings.whiten)
        columns = matrix_columns(scores, [f"pc{number + 1}" for number in range(scores.shape[1])])
        columns.append(pl.Series("reconstruction_error", errors))
        if explain:
            rebuilt = axes.restore(scores, self.settings.whiten)
            gaps = axes.standardised(numbers) - axes.standardised(rebuilt)
            columns.append(furthest_columns(gaps, self.encoder.numbers).alias("why_error"))
        return Predictions(pl.DataFrame(columns))

    def losses(self, live: Self, block: pl.DataFrame) -> dict[str, Losses]:
        """In the live version's units."""
        numbers, scale = numbers_of(block), live.components.axes.scale
        gaps = (
            (numbers - axes.restore(axes.project(numbers))) / scale
            for axes in (live.components.axes, self.components.axes)
        )
        errors = Losses(*(np.nansum(np.square(each), axis=1) for each in gaps))
        return {"reconstruction error": errors}

    def objection(self, live: Self, samples: Samples) -> Objection | None:
        # A distant new cluster may leave few components, and so nearly all the old spread as error.
        return spoiled_fit(self, live, samples, 0.3 * live.components.axes.total_variance)

    def arrays(self) -> dict[str, Array]:
        axes = self.components.axes
        found = {
            "mean": axes.mean,
            "scale": axes.scale,
            "components": axes.components,
            "explained_variance": axes.variances,
        }
        return {"columns": np.array(self.encoder.numbers), **found}

    def library_object(self) -> Any:
        axes = self.components.axes
        pca = fitted_pca(axes.components, axes.variances, axes.total_variance, self.settings.whiten)
        return numeric_pipeline(self.encoder.numbers, axes.mean, axes.scale, pca)

    def to_state(self) -> PcaState:
        return {
            "components": self.components.to_state(),
            "n_rows": self._n_rows,
            "served": self._served,
        }


MODEL = PcaModel
