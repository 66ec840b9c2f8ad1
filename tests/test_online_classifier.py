import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import load_digits, make_multilabel_classification
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.preprocessing import StandardScaler

from headrace.learners import OnlineClassifier
from headrace.learners.linear.label_history import LabelHistory
from headrace.learners.linear.scaler import RunningScaler
from headrace.learners.linear.scores import BinaryScores, base_rate_loss


def test_plain_sgd_equals_scikit_learns():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 6))
    y = X @ random.normal(size=6) + random.normal(size=500) > 0
    theirs = SGDClassifier(
        "log_loss", penalty=None, learning_rate="constant", eta0=0.1, shuffle=False
    )
    theirs.partial_fit(X, y, classes=[False, True])
    ours = OnlineClassifier(learning_rate=0.1, adaptive=False).partial_fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


def test_the_passes_of_a_fit_slow_down_as_scikit_learns_do_when_told_to():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 6))
    y = X @ random.normal(size=6) + random.normal(size=200) > 0
    theirs = SGDClassifier("log_loss", penalty=None, learning_rate="constant", shuffle=False)
    for rate in (0.1, 0.1, 0.05):
        theirs.set_params(eta0=rate).partial_fit(X, y, classes=[False, True])
    ours = OnlineClassifier(0.1, adaptive=False, n_passes=3, shuffle=False).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)


def test_adaptive_softmax_equals_adagrad_in_numpy():
    random = np.random.default_rng(1)
    X, y = random.normal(size=(60, 3)), random.integers(7, size=60)
    weights, squares = np.zeros((2, 4, 7))
    for row, truth in zip(np.c_[np.ones(60), X], y, strict=True):
        chances = np.exp(row @ weights)
        gradient = np.outer(row, chances / chances.sum() - np.eye(7)[truth])
        squares += gradient**2
        weights -= 0.2 * gradient / np.sqrt(squares + 0.1)
    np.testing.assert_allclose(OnlineClassifier().partial_fit(X, y).coef_, weights[1:].T, atol=1e-4)


def test_is_about_as_accurate_as_batch_logistic_regression():
    X, y = load_digits(return_X_y=True)
    X = X / 16
    batch = LogisticRegression(max_iter=500).fit(X[::2], y[::2]).score(X[1::2], y[1::2])
    assert OnlineClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > batch - 0.015


@pytest.mark.parametrize("seed", range(3))
def test_splits_and_sparse_input_change_nothing(seed):
    X, y = make_multilabel_classification(300, n_classes=5, random_state=seed)
    whole, parts = OnlineClassifier().partial_fit(X, y), OnlineClassifier()
    cuts = np.sort(np.random.default_rng(seed).choice(np.arange(5, 295, 5), 4, replace=False))
    for rows in np.split(np.arange(300), cuts):
        parts.partial_fit(sparse.csr_array(X[rows]), y[rows])
    np.testing.assert_array_equal(whole.predict_proba(X), parts.predict_proba(X))


@pytest.mark.parametrize("arrivals", ["a|b|c", "c|b|a", "b|ac", "ac|b", "a|bc"])
def test_classes_may_arrive_in_any_order(arrivals):
    points = dict(zip("abc", np.eye(3) * 3, strict=True))
    model, met = OnlineClassifier(), []
    for names in arrivals.split("|"):
        met += names
        model.partial_fit([points[name] for name in names] * 30, list(names) * 30)
        assert model.predict([points[name] for name in names]).tolist() == list(names)
        assert model.classes_.tolist() == sorted(met)
        np.testing.assert_allclose(model.predict_proba(np.eye(3)).sum(axis=1), 1)


def test_very_wide_sparse_input_folds_into_fixed_weights():
    X = sparse.csr_array(([1.0, 1.0], [5, 2**30], [0, 1, 2]), shape=(2, 2**30 + 1))
    model = OnlineClassifier(n_features_hashed=1009).fit(X, ["a", "b"])
    assert model.coef_.shape == (1, 1009)
    assert model.predict(X).tolist() == ["a", "b"]


@pytest.mark.parametrize("seed", range(3))
def test_streamed_scores_match_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth = (random.random(5000) < 0.2).astype(int)
    margins = random.normal(2 * truth - 2, 2)
    scores = BinaryScores()
    for part in np.array_split(np.arange(5000), 7):
        scores.add(margins[part], truth[part])
    expected = {
        "log_loss": metrics.log_loss(truth, 1 / (1 + np.exp(-margins))),
        "roc_auc": metrics.roc_auc_score(truth, margins),
        "average_precision": metrics.average_precision_score(truth, margins),
        "precision": metrics.precision_score(truth, margins > 0),
        "recall": metrics.recall_score(truth, margins > 0),
        "f1": metrics.f1_score(truth, margins > 0),
    }
    assert {key: scores.summary()[key] for key in expected} == pytest.approx(expected, abs=1e-3)


def test_base_rate_loss_equals_predicting_row_by_row():
    counts, total = np.array([4, 0, 1]), 0
    before = counts.copy()
    for truth in np.random.default_rng(0).integers(3, size=50):
        total -= np.log((counts[truth] + 1) / (counts.sum() + 3))
        counts[truth] += 1
    assert base_rate_loss(before, counts) == pytest.approx(total)


def test_running_scaler_matches_scikit_learn():
    values = np.random.default_rng(0).normal(1e9, 3, size=(200, 4))
    values[::7, 1] = np.nan
    scaler = RunningScaler(4)
    scaler.record(values[:50])
    scaler.record(values[50:])
    expected = np.nan_to_num(StandardScaler().fit_transform(values))
    np.testing.assert_allclose(scaler.scale(values), expected, atol=1e-5)


def test_history_never_shows_a_row_its_own_label():
    keys = np.array([[7 << 32], [7 << 32], [(9 << 32) + 1]], np.uint64)
    features = LabelHistory(1, 8).recall_then_record(keys, np.array([[1], [0], [1]]))
    assert features[0] == features[2] == 0 < features[1]
