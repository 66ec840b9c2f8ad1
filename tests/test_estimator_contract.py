import doctest
import inspect

import pytest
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
