"""The K-means model."""

from functools import partial
from typing import Any, Self, TypedDict

import numpy as np
import polars as pl

from ...core.array import Array
from ...core.types import Json
from ...learners.identities import Identities, IdentitiesState, match_heirs, overlaps
from ...learners.kmeans.cluster_count import Silhouettes
from ...learners.kmeans.clusters import AUTO_RANGE, Clusters, ClustersState, Options, Space
from ...learners.pca.components import Components, ComponentsState
from ...sources.reader import Chunk
from ..agreement import agreement
from ..base import Model, Predictions
from ..blocks import Blocks
from ..encoders.numeric import NumericEncoder, numbers_of
from ..exports import fitted_kmeans, fitted_pca, numeric_pipeline
from ..gate import Losses, Objection, changed_share, spoiled_fit
from ..numeric import (
    NOT_SERVED,
    Served,
    add_all,
    furthest_columns,
    number_parts,
    picture,
    served_on,
    shared_columns,
)
from ..samples import Samples
from ..windows import all_rows, served_window
from .description import cautions, changes, describe_clusters, shape_of
from .on_h2o import refit_on_h2o

# With fewer rows for each cluster, the live version fits its own rows too well to be a yardstick.
_ROWS_TO_JUDGE_BY = 20


class ClusterState(TypedDict):
    clusters: ClustersState
    identities: IdentitiesState
    reduction: ComponentsState | None
    served: Served


class ClusterModel(Model):
    encoder_class = NumericEncoder
    encoder: NumericEncoder

    def __init__(self, encoder: NumericEncoder, state: ClusterState | None) -> None:
        super().__init__(encoder, state)
        settings, width = self.settings, len(encoder.numbers)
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
        self.clusters = Clusters(width, self._options, state["clusters"] if state else None)
        self.identities = Identities(state["identities"] if state else None)
        self.reduction = settings.pca and Components(
            width,
            settings.pca,
            is_scaled=settings.scale,
            seed=settings.seed,
            state=state["reduction"] if state else None,
        )
        self._served = state["served"] if state else NOT_SERVED
        self._forebear: Self | None = None

    def begin_run(self) -> None:
        self.identities.events = []

    def inherit(self, live: Self) -> None:
        self.clusters.start_from(live.clusters)
        self.identities = live.identities.successor()
        if self.reduction:
            self.reduction.take_signs(live.reduction.axes)

    def succeed(self, live: Self) -> None:
        self.identities, self._forebear = live.identities.successor(), live

    def _overlap_with(self, old: Self) -> Array:
        """Its clusters x these: the weight of our rows in each, going by the shared columns."""
        ours, theirs = shared_columns(self.encoder, old.encoder)
        clusters, cells = self.clusters, self.clusters.summary.cells
        if not len(ours):
            return np.zeros((len(old.clusters.centres), len(clusters.centres)))
        space = Space(old.clusters.space.mean[theirs], old.clusters.space.scale[theirs])
        centres = np.ascontiguousarray(old.clusters.centres[:, theirs])
        before = space.nearest(np.ascontiguousarray(cells.means[:, ours]), centres)[0]
        after = clusters.space.nearest(cells.means, clusters.centres)[0]
        return overlaps(before, after, cells.weights, len(centres), len(clusters.centres))

    def learn(self, blocks: Blocks, samples: Samples, live: Self | None) -> None:
        self._served = served_on(samples.new, live.squared_distances) if live else NOT_SERVED
        if not blocks.rows:
            return
        clusters, parts = self.clusters, blocks.parts(self.workers.count)
        if self.reduction:
            self.workers.feed(self.reduction, add_all, parts)
        on_h2o = partial(refit_on_h2o, clusters, blocks, self._options, self.settings.h2o)
        overlap = clusters.learn(
            number_parts(parts, self.workers),
            self.reduction.axes if self.reduction else None,
            on_h2o if self.settings.refits else None,
            may_be_rescaled=changed_share(samples) > 0.5 or live is None,
        )
        if self._forebear:
            overlap, self._forebear = self._overlap_with(self._forebear), None
        matches, ids_before = match_heirs(overlap), self.identities.ids
        self.identities.follow(matches, self.first_free_id)
        if ids_before:
            self.identities.events += changes(
                overlap, matches, clusters.sizes, ids_before, self.identities.ids
            )

    def squared_distances(self, block: pl.DataFrame) -> Array:
        return self.clusters.space.nearest(numbers_of(block), self.clusters.centres)[1]

    def metrics(self, samples: Samples) -> Json:
        clusters, sample = self.clusters, samples.current
        points = clusters.space.of(clusters.summary.sample[:1200])
        unit = np.abs(points).max() or 1
        metrics = {
            "inertia_per_row": clusters.inertia / float(clusters.sizes.sum()),
            "served_inertia_per_row": self._served["error"],
            "k": len(clusters.centres),
            "silhouette": Silhouettes(points / unit).of(clusters.space.of(clusters.centres) / unit),
            "window": f"{all_rows(clusters.summary.n_rows, samples)} (inertia), and a sample of "
            f"them (the rest){served_window('inertia', self._served['rows'])}",
        }
        if "truth" in sample.columns:
            metrics |= agreement(
                sample["truth"], clusters.space.nearest(numbers_of(sample), clusters.centres)[0]
            )
        return metrics

    def describe(self, samples: Samples) -> Json:
        clusters, ids, names = self.clusters, self.identities.ids, self.encoder.numbers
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

    def predict(self, chunk: Chunk, explain: bool) -> Predictions:
        clusters, numbers = self.clusters, chunk.numbers(self.encoder.numbers)
        labels, distances = clusters.space.nearest(numbers, clusters.centres)
        result = pl.DataFrame(
            {"cluster": np.array(self.identities.ids)[labels], "distance": np.sqrt(distances)}
        )
        if explain:
            gaps = np.nan_to_num((numbers - clusters.centres[labels]) / clusters.space.scale)
            result = result.with_columns(why_distance=furthest_columns(gaps, self.encoder.numbers))
        return Predictions(result)

    def losses(self, live: Self, block: pl.DataFrame) -> dict[str, Losses]:
        """From each row's centre, over all columns and in the live version's units."""
        numbers, scale = numbers_of(block), live.clusters.space.scale
        gaps = (
            (numbers - each.centres[each.space.nearest(numbers, each.centres)[0]]) / scale
            for each in (live.clusters, self.clusters)
        )
        return {"inertia per row": Losses(*(np.nansum(np.square(each), axis=1) for each in gaps))}

    def objection(self, live: Self, samples: Samples) -> Objection | None:
        is_yardstick = live.clusters.summary.n_rows >= _ROWS_TO_JUDGE_BY * len(live.identities.ids)
        return spoiled_fit(self, live, samples, 0.0) if is_yardstick else None

    def arrays(self) -> dict[str, Array]:
        clusters, order = self.clusters, np.argsort(self.identities.ids)
        found = {
            "ids": np.sort(self.identities.ids),
            "centres": clusters.centres[order],
            "sizes": clusters.sizes[order],
        }
        return {
            "columns": np.array(self.encoder.numbers),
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
        return numeric_pipeline(self.encoder.numbers, space.mean, space.scale, *steps, kmeans)

    def to_state(self) -> ClusterState:
        return {
            "clusters": self.clusters.to_state(),
            "identities": self.identities.to_state(),
            "reduction": self.reduction.to_state() if self.reduction else None,
            "served": self._served,
        }


MODEL = ClusterModel
