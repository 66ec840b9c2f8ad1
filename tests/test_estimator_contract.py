import doctest
import inspect

import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_estimator

from headrace import learners

ESTIMATORS = [getattr(learners, name) for name in learners.__all__]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_passes_every_check_of_scikit_learn(estimator):
    results = check_estimator(estimator(), on_fail=None, on_skip=None)
    assert len(results) > 30
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_docstring_example_is_true(estimator):
    result = doctest.testmod(inspect.getmodule(estimator))
    assert result.attempted and not result.failed


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_works_in_a_pipeline_and_a_grid_search_on_data_frames(estimator, frame):
    iris = load_iris()
    X = frame(dict(zip(iris.feature_names, iris.data.T, strict=True)))
    setting, poor, good = {
        "OnlineClassifier": ("learning_rate", 1e-6, 1),
        "StreamingKMeans": ("n_clusters", 1, 5),
    }.get(estimator.__name__, ("n_components", 1, 3))
    steps = [("ours", estimator())]
    if hasattr(estimator, "transform"):
        steps[0][1].set_output(transform=frame.__module__.partition(".")[0])
        steps.append(("theirs", KNeighborsClassifier()))
    grid = {f"ours__{setting}": [poor, good]}
    search = GridSearchCV(Pipeline(steps), grid, cv=3, error_score="raise").fit(X, iris.target)
    assert search.best_params_ == {f"ours__{setting}": good} and search.best_score_ > 0.85
    assert list(search.best_estimator_["ours"].feature_names_in_) == iris.feature_names
