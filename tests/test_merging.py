"""Statistics of parts, merged, against those of the whole."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from headrace.learners.kmeans.clusters import Clusters, Options
from headrace.learners.parts import Part, Parts
from headrace.learners.pca.components import Components


def merged(X, cuts, *settings):
    total = Components(X.shape[1], *settings)
    for rows in np.split(X, cuts):
        (part := total.empty()).add(rows)
        total.merge(part)
    return total.axes


@pytest.mark.parametrize("seed", range(10))
def test_moments_merge_exactly_whatever_the_cuts_offsets_and_empty_cells(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, 6)) @ random.normal(size=(6, 6)) + 10.0 ** random.integers(7)
    X[150:] += 5
    X[random.random(X.shape) < 0.1 * (seed % 2)] = np.nan
    X[: 100 * (seed % 3), 2] = np.nan  # a column that some parts lack altogether
    axes = merged(X, np.sort(random.choice(np.arange(1, 300), 4, replace=False)), 3)
    whole = PCA(3, svd_solver="full").fit(np.where(np.isnan(X), np.nanmean(X, axis=0), X))
    np.testing.assert_allclose(axes.variances, whole.explained_variance_, rtol=1e-9)
    np.testing.assert_allclose(np.abs(axes.components @ whole.components_.T), np.eye(3), atol=1e-8)
    np.testing.assert_allclose(axes.mean, whole.mean_, rtol=1e-12)


@pytest.mark.parametrize("is_scaled", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_rows_that_are_subtracted_leave_no_trace(seed, is_scaled):
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, 7)) @ random.normal(size=(7, 7)) + 10.0 ** random.integers(7)
    X[random.random(X.shape) < 0.1 * (seed % 2)] = np.nan
    # Among the rows that stay, one column is constant and one is empty.
    X[100:, 5], X[100:, 6] = 0.1, np.nan
    total = Components(7, 3, "exact", is_scaled)
    total.add(random.permutation(X))
    (leaving := total.empty()).add(X[:100])
    total.subtract(leaving)
    rest = np.where(np.isnan(X[100:, :5]), np.nanmean(X[100:, :5], axis=0), X[100:, :5])
    whole = PCA(3, svd_solver="full").fit(scale(rest) if is_scaled else rest)
    np.testing.assert_allclose(total.axes.variances, whole.explained_variance_, rtol=1e-7)
    np.testing.assert_allclose(total.axes.ratios, whole.explained_variance_ratio_, rtol=1e-7)
    np.testing.assert_allclose(total.axes.mean, [*rest.mean(axis=0), 0.1, 0], atol=1e-8)


@pytest.mark.parametrize("method", ["randomized", "incremental"])
def test_sketches_merge_though_the_parts_have_different_means(method):
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 4)) @ random.normal(size=(4, 80)) + random.normal(
        0, 0.1, (900, 80)
    )
    X[600:] += random.normal(size=80)
    axes, whole = merged(X, [250, 600], 5, method), PCA(5).fit(X)
    np.testing.assert_allclose(axes.variances, whole.explained_variance_, rtol=1e-3)


@pytest.mark.parametrize("method", ["summary", "full"])
def test_cells_of_sorted_parts_cluster_as_the_rows_do(method):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(6), [5000, 3000, 6000, 2000, 4000, 8])
    X = random.normal(size=(len(groups), 5)) + random.normal(0, 3, (6, 5))[groups]
    X[groups == 5] += 500  # too few for the tree to know of
    pieces, starts = np.split(X, [4000, 11_000]), [0, 4000, 11_000]
    clusters = Clusters(5, Options((6, 6), method))
    clusters.learn(
        Parts([Part(lambda p=p: [p], len(p), at) for p, at in zip(pieces, starts, strict=True)])
    )
    summary, best = clusters.summary, KMeans(6, n_init=5, random_state=0).fit(X).inertia_
    assert clusters.inertia == pytest.approx(
        best, rel=0.01
    ) and clusters.sizes.min() == pytest.approx(8, 0.01)
    np.testing.assert_allclose(summary.mean_and_deviations(), (X.mean(axis=0), X.std(axis=0)))
    assert (
        np.linalg.norm(summary.sample - summary.cells.means[summary.sample_cells], axis=1).max() < 8
    )
