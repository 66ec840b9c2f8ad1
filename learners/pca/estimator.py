"""The scikit-learn face of streaming principal components."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from ...core.array import Array
from ..validation import dense_blocks, numeric_rows, numeric_tags
from .components import METHODS, Axes, Components


class StreamingPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Principal components of rows that come in parts. NaN counts as its column's mean.

    Parameters
    ----------
    n_components : a count, or below 1, the share of the variance to keep. None keeps all.
    method : "exact" equals batch PCA however the rows are split. "randomized" and "incremental"
        need memory linear in the width. "sparse" has few non-zero loadings. "auto" is "exact" up
        to 1,500 columns, and "randomized" beyond.
    scale : divide each column by its standard deviation over all rows so far.
    whiten : give each output a variance of 1.
    n_nonzero : the loadings of each sparse component; by default a tenth of the columns.
    random_state : seeds the randomized method.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, model = load_iris().data, StreamingPCA(2)
    >>> print(model.partial_fit(X[:50]).partial_fit(X[50:]).explained_variance_ratio_.sum().round(3))
    0.978
    """

    def __init__(
        self,
        n_components: float | None = 0.95,
        method: str = "auto",
        scale: bool = False,
        whiten: bool = False,
        n_nonzero: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.scale = scale
        self.whiten = whiten
        self.n_nonzero = n_nonzero
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(X, reset=True)
        self._axes  # noqa: B018 - so that a fitted model has no work left to do
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        return self._learn(X, reset=not hasattr(self, "state_"))

    def transform(self, X: Any) -> Array:
        axes = self._axes
        return np.vstack(
            [axes.project(part, self.whiten) for part in dense_blocks(numeric_rows(self, X))]
        )

    def inverse_transform(self, X: Any) -> Array:
        return self._axes.restore(check_array(X), self.whiten)

    def reconstruction_error(self, X: Any) -> Array:
        """Each row's squared distance from what the components keep of it: an outlier score."""
        axes = self._axes
        return np.concatenate(
            [axes.project_with_errors(part)[1] for part in dense_blocks(numeric_rows(self, X))]
        )

    def score(self, X: Any, y: Any = None) -> float:
        return -float(self.reconstruction_error(X).mean())

    @property
    def _axes(self) -> Axes:
        check_is_fitted(self)
        return self.state_.axes

    components_ = property(lambda self: self._axes.components)
    explained_variance_ = property(lambda self: self._axes.variances)
    explained_variance_ratio_ = property(lambda self: self._axes.ratios)
    mean_ = property(lambda self: self._axes.mean)
    n_components_ = _n_features_out = property(lambda self: len(self._axes.variances))

    def _learn(self, X: Any, reset: bool) -> Self:
        X = numeric_rows(self, X, reset, is_learning=True)
        wanted = X.shape[1] if self.n_components is None else self.n_components
        if self.method not in METHODS or wanted <= 0 or (wanted > 1 and wanted != int(wanted)):
            raise ValueError(
                f"method ({self.method!r}) must be one of {METHODS}, and n_components ({wanted}) a "
                "count or a share between 0 and 1."
            )
        if reset:
            seed = check_random_state(self.random_state).randint(2**31)
            self.state_ = Components(
                X.shape[1], wanted, self.method, self.scale, self.n_nonzero, seed
            )
        for part in dense_blocks(X) if sparse.issparse(X) else [X]:
            self.state_.add(part)
        return self

    def __sklearn_tags__(self) -> Any:
        return numeric_tags(super().__sklearn_tags__())
