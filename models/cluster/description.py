"""What sets each cluster apart, what became of earlier ones, and when K-means does not suit."""

import numpy as np

from ...core.array import Array
from ...core.types import Json
from ...learners.kmeans.clusters import Clusters

_TELLING_COLUMNS = 4
_LEAST_FOR_SHAPE = 30


def describe_clusters(clusters: Clusters, names: list[str]) -> list[Json]:
    mean, deviations = clusters.summary.mean_and_deviations()
    # In deviations, but a column that is nearly always the same must not take every place.
    scaled = deviations / clusters.space.scale
    gaps = (clusters.centres - mean) / np.where(deviations > 0, deviations, np.inf)
    weight = np.sqrt(np.minimum(1, scaled / (np.median(scaled[scaled > 0]) if scaled.any() else 1)))
    described = []
    for centre, gap, size in zip(clusters.centres, gaps, clusters.sizes, strict=True):
        top = [
            at
            for at in np.argsort(-np.abs(gap) * (weight if len(names) > 20 else 1))[
                :_TELLING_COLUMNS
            ]
            if abs(gap[at]) > 0.05
        ]
        described.append(
            {
                "name": ", ".join(
                    f"{'high' if gap[at] > 0 else 'low'} {names[at]}" for at in top[:2]
                )
                or "average",
                "size": round(float(size)),
                "share": float(size / clusters.sizes.sum()),
                "sets_apart": [
                    {"column": names[at], "centre": float(centre[at]), "overall": float(mean[at])}
                    for at in top
                ],
            }
        )
    return described


def changes(
    overlap: Array, matches: Array, sizes: Array, before: list[int], after: list[int]
) -> list[Json]:
    """Births, splits and merges. `overlap` is old x new clusters, in rows that both versions had."""
    events = []
    for place in np.flatnonzero(matches < 0):
        parent = int(overlap[:, place].argmax())
        if overlap[parent, place] > 0.3 * sizes[place]:
            events.append(
                {"event": "split", "id": after[place], "detail": f"from cluster {before[parent]}"}
            )
        else:
            events.append(
                {"event": "born", "id": after[place], "detail": f"with {sizes[place]:,.0f} rows"}
            )
    for old in sorted(set(range(len(before))) - set(matches)):
        if overlap[old].any():
            event, detail = "merged", f"into cluster {after[overlap[old].argmax()]}"
        else:
            event, detail = "faded", "its rows changed or left"
        events.append({"event": event, "id": before[old], "detail": detail})
    return events


def shape_of(points: Array) -> tuple[Array, Array]:
    """The points' singular values about their mean, and their two leading directions.

    Products along the longer side take a fraction of the time of an SVD, on thousands of columns.
    """
    centred = points - points.mean(axis=0)
    is_wide = len(centred) < centred.shape[1]
    squares, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    leading = vectors[:, ::-1][:, :2]
    plane = np.linalg.qr(centred.T @ leading)[0] if is_wide else leading
    return np.sqrt(squares[::-1].clip(0)), plane.T


def cautions(clusters: Clusters, names: list[str], ids: list[int]) -> list[str]:
    found = []
    variances = np.square(clusters.summary.mean_and_deviations()[1] / clusters.space.scale)
    if len(names) > 1 and variances.max() > 0.9 * variances.sum():
        share = variances.max() / variances.sum()
        found.append(
            f'The column "{names[variances.argmax()]}" has {share:.0%} of the variance, so it '
            "decides the clusters. Consider --scale."
        )
    labels = clusters.space.nearest(clusters.summary.sample, clusters.centres)[0]
    points, spreads, stretched = clusters.space.of(clusters.summary.sample), {}, []
    for place, number in enumerate(ids):
        if len(own := points[labels == place][:200]) >= _LEAST_FOR_SHAPE:
            axes = shape_of(own)[0]
            spreads[number] = float(np.linalg.norm(axes) / np.sqrt(len(own)))
            stretched += [str(number)] if len(axes) > 1 and axes[0] > 3 * axes[1] else []
    if stretched and not found:
        found.append(
            f"Clusters that are over three times as long as wide: {', '.join(stretched)}. "
            "K-means expects round ones, and may cut across them."
        )
    if spreads and max(spreads.values()) > 4 * min(spreads.values()):
        wide, tight = max(spreads, key=spreads.__getitem__), min(spreads, key=spreads.__getitem__)
        found.append(
            f"Cluster {wide} is over four times as spread out as cluster {tight}. K-means may "
            "give its edge to a neighbour."
        )
    return found
