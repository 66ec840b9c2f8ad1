import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.preprocessing import StandardScaler

from headrace.learners import StreamingKMeans
from headrace.learners.kmeans.cluster_count import Silhouettes


def inertia(X, centres):
    return np.square(X[:, None] - centres).sum(axis=2).min(axis=1).sum()


@pytest.fixture(scope="module")
def overlapping():
    """Rows sorted by their source, and the inertia of ten-start KMeans."""
    X, y = make_blobs(30_000, 10, centers=25, cluster_std=4, random_state=0)
    X = X[np.argsort(y)]
    return X, KMeans(12, n_init=10, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("order", ["sorted", "reversed", "shuffled"])
def test_any_order_comes_within_a_hundredth_of_batch_and_inertia_covers_all_rows(
    overlapping, order
):
    X, best = overlapping
    rows = {"sorted": X, "reversed": X[::-1], "shuffled": np.random.default_rng(0).permutation(X)}[
        order
    ]
    model = StreamingKMeans(12)
    for part in np.array_split(rows, 20 if order == "sorted" else 5):
        model.partial_fit(part)
    true = inertia(X, model.cluster_centers_)
    assert true < 1.01 * best
    assert model.inertia_ == pytest.approx(true, rel=0.01)
    assert len(model.state_.summary.cells.weights) <= 2048
    assert model.state_.summary.cells.weights.sum() == len(X)
    np.testing.assert_allclose(
        model.state_.summary.mean_and_deviations(), [X.mean(0), X.std(0)], atol=1e-9
    )


@pytest.mark.parametrize(
    ("method", "init", "slack"), [("full", "k-means++", 1.01), ("minibatch", "random", 1.03)]
)
def test_the_plain_methods(overlapping, method, init, slack):
    X, best = overlapping
    X = np.random.default_rng(0).permutation(X)
    model = StreamingKMeans(12, method, init).fit(X[:20_000]).partial_fit(X[20_000:])
    assert inertia(X, model.cluster_centers_) < slack * best


def test_the_result_does_not_depend_on_the_threads(overlapping, monkeypatch):
    found = []
    for threads in "13":
        monkeypatch.setenv("HEADRACE_THREADS", threads)
        found.append(StreamingKMeans(5).fit(overlapping[0]).cluster_centers_)
    np.testing.assert_array_equal(*found)


def test_scaling_stays_right_as_data_arrives_and_large_values_stay_precise():
    X, y = make_blobs(9000, 3, centers=4, cluster_std=0.5, random_state=3)
    X, y = X[np.argsort(y)] * [1, 1000, 0.001] + [1e9, 0, 0], np.sort(y)
    X = np.c_[X, np.full(len(X), 0.1)]
    model = StreamingKMeans(4, scale=True)
    for part in np.array_split(X, 4):
        model.partial_fit(part)
    assert adjusted_rand_score(y, model.predict(X)) > 0.99
    batch = KMeans(4, n_init=5, random_state=0).fit(StandardScaler().fit_transform(X))
    assert model.inertia_ == pytest.approx(batch.inertia_, rel=0.005)


def test_fewer_distinct_rows_than_k_and_no_empty_cluster():
    model = StreamingKMeans(5).fit([[0, 0], [1, 1], [5, 5]] * 2000)
    assert (model.n_clusters_, model.inertia_) == (3, pytest.approx(0, abs=1e-9))
    model.partial_fit([[9, 9], [20, 20], [30, 30]])
    assert model.n_clusters_ == 5 and model.state_.sizes.min() >= 1


def test_forgetting_follows_the_recent_rows():
    random = np.random.default_rng(0)
    rows = np.r_[random.normal(0, 1, (8000, 2)), random.normal(10, 1, (4000, 2))]
    assert StreamingKMeans(1).fit(rows).cluster_centers_ == pytest.approx(10 / 3, abs=0.1)
    assert StreamingKMeans(1, half_life=300).fit(rows).cluster_centers_ == pytest.approx(
        10, abs=0.2
    )


@pytest.mark.parametrize("rows", [200, 2000, 40_000])
def test_four_touching_blobs_give_four(rows):
    X, _ = make_blobs(
        rows, centers=[[1, 1], [1, -1], [-1, 1], [-1, -1]], cluster_std=0.5, random_state=0
    )
    assert StreamingKMeans("auto").fit(X).n_clusters_ == 4


@pytest.mark.parametrize("seed", range(6))
def test_clear_clusters_of_very_unequal_size_and_distance_and_a_small_late_one(seed):
    random = np.random.default_rng(seed)
    width = [2, 8, 40][seed % 3]
    places = np.zeros((6, width))
    places[:, :2] = [[0, 0], [14, 0], [0, 15], [1000, 0], [1000, 16], [-18, -3]]
    sizes = [30_000, 300, 4000, 10_000, 150, 25]
    parts = [
        random.normal(place, 1, (size, width)) for place, size in zip(places, sizes, strict=True)
    ]
    model = StreamingKMeans("auto", random_state=seed).fit(random.permutation(np.vstack(parts[:5])))
    assert model.n_clusters_ == 5
    before = model.predict(places[:5])
    model.partial_fit(np.vstack([random.normal(0, 1, (5000, width)), parts[5]]))
    assert sorted(model.predict(places)) == list(range(6)) and model.n_clusters_ == 6
    np.testing.assert_array_equal(model.predict(places[:5]), before)


def test_k_does_not_flap_on_more_of_the_same():
    X = np.random.default_rng(0).permutation(load_digits().data)
    model = StreamingKMeans((4, 14)).fit(X[:900])
    chosen = {model.partial_fit(part).n_clusters_ for part in np.array_split(X[900:], 8)}
    assert len(chosen) == 1


def test_the_silhouette_is_scikit_learns():
    X = load_digits().data[:500]
    batch = KMeans(6, random_state=0, tol=0).fit(X)
    assert Silhouettes(X).of(batch.cluster_centers_) == pytest.approx(
        silhouette_score(X, batch.labels_)
    )
