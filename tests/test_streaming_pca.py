import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.decomposition import PCA, IncrementalPCA, SparsePCA
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from headrace.learners import StreamingPCA


def correlated(seed, rows=600, width=12, rank=None):
    random = np.random.default_rng(seed)
    rank = rank or width
    factors = random.normal(size=(rows, rank)) * 0.8 ** np.arange(rank)
    return factors @ random.normal(size=(rank, width)) + 0.01 * random.normal(size=(rows, width))


def in_parts(model, X, seed=0):
    cuts = np.unique(np.random.default_rng(seed).integers(2, len(X), 6))
    for part in np.split(X, [1, *cuts]):
        model.partial_fit(part)
    return model


def assert_same_axes(ours, theirs, tolerance=1e-7):
    np.testing.assert_allclose(
        ours.explained_variance_ratio_, theirs.explained_variance_ratio_, atol=tolerance
    )
    np.testing.assert_allclose(np.abs(ours.components_), np.abs(theirs.components_), atol=tolerance)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("scale", [False, True])
def test_exact_equals_batch_however_split_with_gaps_constants_and_large_values(seed, scale):
    X = correlated(seed)
    X[:, 3] = 7.25
    X[:, 5] = (X[:, 5] + 1e9) - 1e9
    X[np.random.default_rng(seed).random(X.shape) < 0.05 * (seed % 2)] = np.nan
    X[:50, 0] = np.nan
    filled = SimpleImputer().fit_transform(X)
    theirs = PCA(5, svd_solver="full").fit(
        StandardScaler().fit_transform(filled) if scale else filled
    )
    X[:, 5] += 1e9
    assert_same_axes(in_parts(StreamingPCA(5, scale=scale), X, seed), theirs)


def test_a_share_of_variance_whitening_and_the_way_back():
    X = load_digits().data.astype(np.int8)
    ours, theirs = StreamingPCA(whiten=True).fit(X), PCA(0.95, whiten=True).fit(X.astype(float))
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-7)
    rebuilt = theirs.inverse_transform(theirs.transform(X))
    np.testing.assert_allclose(ours.inverse_transform(ours.transform(X)), rebuilt, atol=1e-7)
    np.testing.assert_allclose(
        ours.reconstruction_error(X), np.square(X - rebuilt).sum(axis=1), atol=1e-6
    )


def test_iris_keeps_its_known_share():
    assert StreamingPCA(2).fit(load_iris().data).explained_variance_ratio_.sum() == pytest.approx(
        0.978, abs=5e-4
    )


@pytest.mark.parametrize("method", ["randomized", "incremental"])
@pytest.mark.parametrize("scale", [False, True])
def test_sketches_continue_across_parts_close_to_batch(method, scale):
    X = correlated(0, 500, 900, rank=25) + np.linspace(0, 3, 500)[:, None] + 1e6
    theirs = PCA(5, svd_solver="full").fit(StandardScaler().fit_transform(X) if scale else X)
    ours = in_parts(StreamingPCA(5, method, scale), X)
    assert_same_axes(ours, theirs, 2e-3)
    assert ours.state_.summary.rows.shape[0] < 20


def test_incremental_is_at_least_as_close_as_scikit_learns():
    X = load_digits().data
    ours = StreamingPCA(8, "incremental").fit(X).reconstruction_error(X).mean()
    theirs = IncrementalPCA(8).fit(X)
    assert ours <= np.square(X - theirs.inverse_transform(theirs.transform(X))).sum(axis=1).mean()


def test_wide_data_goes_to_a_sketch_and_more_columns_than_rows_work():
    X = correlated(0, 6, 3000, rank=4)
    model = StreamingPCA(20).fit(X)
    assert (model.state_.method, model.n_components_) == ("randomized", 6)
    assert model.explained_variance_ratio_.sum() == pytest.approx(1)


@pytest.mark.parametrize("width", [60, 1600])
def test_sparse_components_find_planted_groups_of_columns(width):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, width)) * 0.3
    for group in range(3):
        X[:, 10 * group : 10 * group + 10] += random.normal(size=(400, 1))
    ours = in_parts(StreamingPCA(3, "sparse", n_nonzero=10), X)
    assert (
        sorted(np.flatnonzero(row).tolist() for row in ours.components_)
        == np.arange(30).reshape(3, 10).tolist()
    )
    if width == 60:
        basis = np.linalg.qr(SparsePCA(3, alpha=1, random_state=0).fit(X).components_.T)[0]
        assert ours.explained_variance_.sum() >= 0.999 * (X @ basis).var(axis=0, ddof=1).sum()


def test_signs_hold_when_the_largest_loading_changes_column():
    steps = np.random.default_rng(0).normal(size=(200, 1))
    model = StreamingPCA(1).fit(steps * [1, -0.9])
    before = model.components_[0]
    assert model.partial_fit(steps * [2, -3]).components_[0] @ before > 0.9


def test_the_error_of_a_row_survives_a_column_that_dwarfs_the_others():
    X = np.random.default_rng(0).normal(size=(200, 3)) * [1e10, 1, 1]
    model = StreamingPCA(1).fit(X)
    gaps = X - model.inverse_transform(model.transform(X))
    np.testing.assert_allclose(
        model.reconstruction_error(X), np.square(gaps).sum(axis=1), rtol=1e-4
    )


def test_none_keeps_every_component():
    X = correlated(0)
    assert StreamingPCA(None).fit(X).explained_variance_ == pytest.approx(
        PCA().fit(X).explained_variance_
    )
