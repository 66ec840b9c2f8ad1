"""The scikit-learn face of online logistic regression."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from ...core.array import Array
from .logistic import Logistic, Rows
from .passes import Examples, learn_in_passes


class OnlineClassifier(ClassifierMixin, BaseEstimator):
    """Logistic regression that learns row by row: binary, multiclass or multilabel.

    Like `SGDClassifier`, it needs features of about unit size: put a scaler before it.

    Parameters
    ----------
    learning_rate : the size of a feature's first steps.
    adaptive : give each weight its own falling rate (AdaGrad). False is plain SGD.
    n_passes : passes that `fit` makes, at a rate that falls over the last two thirds of them.
        `partial_fit` makes one, in the order given and at the full rate.
    shuffle : whether `fit` visits rows in a new random order on each pass.
    n_features_hashed : fold sparse input into this many weights, however wide it is.
    random_state : seeds the shuffling.

    Examples
    --------
    >>> model = OnlineClassifier().partial_fit([[1, 0], [0, 1]] * 20, ["tea", "coffee"] * 20)
    >>> model.partial_fit([[-1, -1]] * 20, ["milk"] * 20).predict([[1, 0], [-1, -1]]).tolist()
    ['tea', 'milk']
    """

    def __init__(
        self,
        learning_rate: float = 0.2,
        adaptive: bool = True,
        n_passes: int = 5,
        shuffle: bool = True,
        n_features_hashed: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.learning_rate = learning_rate
        self.adaptive = adaptive
        self.n_passes = n_passes
        self.shuffle = shuffle
        self.n_features_hashed = n_features_hashed
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh. `y` holds a class for each row, or is a 0/1 matrix of labels."""
        rows, targets = self._training_data(X, y, None, reset=True)
        random = check_random_state(self.random_state) if self.shuffle else None
        examples = [Examples(rows, targets, len(rows))]
        for _ in learn_in_passes(
            self.logistic_, lambda _: examples, len(rows), self.n_passes, random
        ):
            pass
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn more rows. A new class may appear at any time, so `classes` is optional."""
        rows, targets = self._training_data(X, y, classes, reset=not hasattr(self, "logistic_"))
        self.logistic_.learn(rows, targets)
        return self

    def decision_function(self, X: Any) -> Array:
        margins = self._margins(X).astype(np.float64)
        return margins[:, 0] if self.logistic_.sizes == [1] else margins

    def predict_proba(self, X: Any) -> Array:
        margins = self._margins(X)
        chances = self.logistic_.probabilities(margins)
        if self.logistic_.sizes != [1]:
            return chances
        return np.hstack([1 - chances, chances]) if len(self.classes_) == 2 else chances * 0 + 1

    def predict(self, X: Any) -> Array:
        chances = self.predict_proba(X)
        chosen: Array = (
            (chances > 0.5).astype(self._label_type)
            if self.multilabel_
            else self.classes_[chances.argmax(axis=1)]
        )
        return chosen

    @property
    def coef_(self) -> Array:
        return self.logistic_.weights.T

    @property
    def intercept_(self) -> Array:
        return self.logistic_.bias

    def _margins(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float32, reset=False)
        return self.logistic_.margins(self._rows(X))

    def _rows(self, X: Any) -> Rows:
        if not sparse.issparse(X) and self.n_features_hashed is None:
            return Rows(X, np.zeros(len(X) + 1, np.int64), np.empty(0, np.int32))
        X = sparse.csr_array(X)
        slots = X.indices % self.n_features_hashed if self.n_features_hashed else X.indices
        return Rows(np.empty((X.shape[0], 0)), X.indptr, slots, X.data)

    def _training_data(self, X: Any, y: Any, classes: Any, reset: bool) -> tuple[Rows, Array]:
        if self.learning_rate <= 0 or self.n_passes < 1:
            raise ValueError(
                f"learning_rate ({self.learning_rate}) and n_passes ({self.n_passes}) must be "
                "above 0."
            )
        several = y is not None and type_of_target(y) == "multilabel-indicator"
        X, y = validate_data(
            self, X, y, accept_sparse="csr", dtype=np.float32, multi_output=several, reset=reset
        )
        check_classification_targets(y)
        if reset:
            self.multilabel_, self._label_type = several, y.dtype
            self.classes_ = np.arange(y.shape[1]) if several else np.unique(y)[:2]
            self.logistic_ = Logistic(
                self.n_features_hashed or X.shape[1],
                [1] * y.shape[1] if several else [1],
                self.learning_rate,
                self.adaptive,
            )
        if y.shape[1:] != ((len(self.classes_),) if self.multilabel_ else ()):
            raise ValueError(f"y has shape {y.shape}, which does not match the earlier labels.")
        if several:
            return self._rows(X), (y.toarray() if sparse.issparse(y) else y) > 0
        self._admit(np.union1d(self.classes_, y if classes is None else np.union1d(y, classes)))
        return self._rows(X), np.searchsorted(self.classes_, y)[:, None]

    def _admit(self, classes: Array) -> None:
        """Make room for new classes without changing the odds between the old ones."""
        kept = np.searchsorted(classes, self.classes_)
        if len(classes) == len(kept):
            return
        if len(kept) == 1 and (kept[0] > 0 or len(classes) > 2):
            # The only class was the output's "no", and from now on the output stands for it.
            self.logistic_.table[:, 0] *= -1
        if len(classes) > 2:
            self.logistic_.grow([len(classes)], kept[-1:] if len(kept) <= 2 else kept)
        self.classes_ = classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags
