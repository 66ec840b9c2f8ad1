"""The K-means model."""

from typing import Any, Self

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.types import Json, State
from ...learners.identities import Identities, match_greedily, overlaps
from ...learners.kmeans.cluster_count import Silhouettes
from ...learners.kmeans.clusters import AUTO_RANGE, Clusters, Options
from ...learners.pca.components import Components
from ...sources.reader import Chunk
from ..agreement import agreement
from ..base import Built, Model
from ..batches import Batches
from ..exports import fitted_kmeans, fitted_pca, numeric_pipeline
from ..gate import Objection, older_rows, spoiled_fit
from ..numeric import NumericFeatures, add_all, furthest_columns, number_parts, numbers_of, picture
from .description import cautions, changes, describe_clusters, shape_of
from .on_h2o import refit_on_h2o

# A cluster continues an old one if it has at least this share of that one's rows.
_SAME_CLUSTER = 0.34
# With fewer rows for each cluster, the live version fits its own rows too well to be a yardstick.
_ROWS_TO_JUDGE_BY = 20


class ClusterModel(Model):
    features_class = NumericFeatures
    features: NumericFeatures

    def __init__(self, features: NumericFeatures, state: State | None) -> None:
        super().__init__(features, state)
        settings, width = self.settings, len(features.numbers)
        ends = AUTO_RANGE if settings.k == "auto" else [int(end) for end in settings.k.split("..")]
        self._options = Options(
            (ends[0], ends[-1]),
            settings.method,
            settings.init,
            settings.starts,
            settings.scale,
            settings.half_life,
            settings.seed,
        )
        self.clusters = Clusters(width, self._options, state and state["clusters"])
        self.identities = Identities(state and state["identities"])
        self.reduction = settings.pca and Components(
            width,
            settings.pca,
            is_scaled=settings.scale,
            seed=settings.seed,
            state=state and state["reduction"],
        )
        self._served: float | None = state["served"] if state else None

    def begin_run(self) -> None:
        super().begin_run()
        self.identities.events = []

    def learn(self, batches: Batches, live: Self | None) -> int:
        self.remember_parts(parts := batches.parts(self.workers.count), self.features.sample_rows)
        if self.reduction:
            self.workers.feed(self.reduction, add_all, parts)
        clusters = self.clusters
        cells = clusters.summary.cells
        before = (
            clusters.space.nearest(cells.means, clusters.centres)[0]
            if len(clusters.centres)
            else None
        )
        rows = number_parts(parts, self.workers)
        if self.settings.refits:
            clusters.summarise(rows)
            refit_on_h2o(clusters, self.kept_rows, self._options, self.settings.h2o)
        else:
            clusters.learn(rows, self.reduction.axes if self.reduction else None)
        self._follow(cells.means, cells.weights, before)
        self._served = float(live.squared_distances(self.fresh.rows).mean()) if live else None
        return batches.rows

    def _follow(self, rows: Array, weights: Array, before: Array | None) -> None:
        """Give each cluster the id of the one whose rows it has. `rows` are the earlier cells."""
        clusters, ids_before = self.clusters, self.identities.ids
        if before is None:
            self.identities.follow(np.full(len(clusters.centres), -1), self.first_free_id)
            return
        after = clusters.space.nearest(rows, clusters.centres)[0]
        overlap = overlaps(before, after, weights, len(ids_before), len(clusters.centres))
        is_heir = overlap >= _SAME_CLUSTER * overlap.sum(axis=1, keepdims=True)
        matches = match_greedily(overlap * is_heir, 1e-12)
        self.identities.follow(matches, self.first_free_id)
        self.identities.events += changes(
            overlap, matches, clusters.sizes, ids_before, self.identities.ids
        )

    def squared_distances(self, batch: pl.DataFrame) -> Array:
        return self.clusters.space.nearest(numbers_of(batch), self.clusters.centres)[1]

    def metrics(self) -> Json:
        clusters, sample = self.clusters, self.sample.rows
        points = clusters.space.of(clusters.summary.sample[:1200])
        unit = np.abs(points).max() or 1
        metrics = {
            "inertia_per_row": clusters.inertia / float(clusters.sizes.sum()),
            "served_inertia_per_row": self._served,
            "k": len(clusters.centres),
            "silhouette": Silhouettes(points / unit).of(clusters.space.of(clusters.centres) / unit),
            "window": f"all {self.sample.rows_seen:,} rows (inertia), and a sample of them (the rest)",
        }
        if self._served is not None:
            metrics["window"] = (
                f"{metrics['window']}; the served inertia on {self.fresh.rows.height:,} of "
                "this run's, before they were learned"
            )
        if "truth" in sample.columns:
            metrics |= agreement(
                sample["truth"], clusters.space.nearest(numbers_of(sample), clusters.centres)[0]
            )
        return metrics

    def describe(self) -> Json:
        clusters, ids, names = self.clusters, self.identities.ids, self.features.numbers
        described, order = describe_clusters(clusters, names), np.argsort(ids)
        rows = clusters.summary.sample[:400]
        points = clusters.space.of(rows)
        # Seen from where the centres lie furthest apart.
        spanning = np.vstack([clusters.space.of(clusters.centres), points * 0.01])
        plane = shape_of(spanning)[1]
        labels = np.array(ids)[clusters.space.nearest(rows, clusters.centres)[0]]
        is_plain = len(names) <= 2
        found = cautions(clusters, names, ids)
        if len(ids) < self._options.limits[0]:
            found.insert(
                0,
                f"There are distinct rows enough for {len(ids)} clusters only. More will form "
                "as rows arrive.",
            )
        return {
            "columns": names,
            "k": len(ids),
            "centres": {str(ids[at]): clusters.centres[at].tolist() for at in order},
            "clusters": [{"id": ids[at], **described[at]} for at in order],
            "choice": clusters.choice,
            "events": self.identities.events,
            "next_id": self.identities.next_id,
            "picture": picture(rows if is_plain else points @ plane.T, labels.tolist()),
            "picture_axes": [*names, ""][:2]
            if is_plain
            else ["first direction", "second direction"],
            "cautions": found,
        }

    def predict(self, chunk: Chunk, explain: bool) -> Built:
        clusters, numbers = self.clusters, chunk.numbers(self.features.numbers)
        labels, distances = clusters.space.nearest(numbers, clusters.centres)
        result = pl.DataFrame(
            {"cluster": np.array(self.identities.ids)[labels], "distance": np.sqrt(distances)}
        )
        if explain:
            gaps = np.nan_to_num((numbers - clusters.centres[labels]) / clusters.space.scale)
            result = result.with_columns(why_distance=furthest_columns(gaps, self.features.numbers))
        return Built(result)

    def objection(self, live: Self) -> Objection | None:
        if live.sample.rows_seen < _ROWS_TO_JUDGE_BY * len(live.identities.ids):
            return None

        def distances(model: Self, batch: pl.DataFrame) -> Array:
            """From each row's centre, over all columns and in the live version's units."""
            numbers, clusters = numbers_of(batch), model.clusters
            gaps = numbers - clusters.centres[clusters.space.nearest(numbers, clusters.centres)[0]]
            squares: Array = np.nansum(np.square(gaps / live.clusters.space.scale), axis=1)
            return squares

        old = older_rows(live.sample.rows, live.fresh.rows)
        before, after = distances(live, old), distances(self, old)
        usual = float(before.mean()) or np.inf
        return spoiled_fit(
            "inertia per row", before, after, distances(self, self.fresh.rows), usual
        )

    def arrays(self) -> dict[str, Array]:
        clusters, order = self.clusters, np.argsort(self.identities.ids)
        found = {
            "ids": np.sort(self.identities.ids),
            "centres": clusters.centres[order],
            "sizes": clusters.sizes[order],
        }
        return {
            "columns": np.array(self.features.numbers),
            "mean": clusters.space.mean,
            "scale": clusters.space.scale,
            **found,
        }

    def library_object(self) -> Any:
        """Its labels count the clusters in the order of their ids."""
        space, axes = self.clusters.space, self.reduction.axes if self.reduction else None
        steps = (
            [fitted_pca(axes.components, axes.variances, axes.total_variance, False)]
            if axes
            else []
        )
        kmeans = fitted_kmeans(space.of(self.arrays()["centres"]))
        return numeric_pipeline(self.features.numbers, space.mean, space.scale, *steps, kmeans)

    def to_state(self) -> State:
        return super().to_state() | {
            "clusters": self.clusters.to_state(),
            "identities": self.identities.to_state(),
            "reduction": self.reduction and self.reduction.to_state(),
            "served": self._served,
        }


MODEL = ClusterModel
