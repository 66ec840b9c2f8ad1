"""The scikit-learn face of streaming K-means."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.metrics import euclidean_distances
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ...core.array import Array
from ..identities import kept_in_place, match_heirs
from ..parts import Part, Parts
from ..validation import dense_blocks, numeric_rows, numeric_tags
from .clusters import AUTO_RANGE, METHODS, Clusters, Options


class StreamingKMeans(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """K-means on a bounded summary of every row seen, so that their order hardly matters.

    NaN counts as its column's mean. After `partial_fit`, `inertia_` still covers all rows, and a
    cluster keeps its number while it lasts; `labels_` is of the latest rows.

    Parameters
    ----------
    n_clusters : a count, a (lowest, highest) pair to choose within, or "auto" for 2 to 20.
    method : "summary", or "full" to go on to Lloyd's iterations over the given rows themselves,
        or "minibatch" for plain mini-batch updates.
    init : "k-means++" or "random".
    n_init : the number of starts.
    scale : divide each column by its standard deviation over all rows so far.
    half_life : a row counts half after this many later ones. By default nothing is forgotten.
    random_state : seeds the starts and the sample.

    Examples
    --------
    >>> model = StreamingKMeans(2).partial_fit([[0, 0], [0, 2]]).partial_fit([[9, 0], [9, 2]])
    >>> sorted(model.cluster_centers_.tolist()), round(model.inertia_, 3)
    ([[0.0, 1.0], [9.0, 1.0]], 4.0)
    """

    def __init__(
        self,
        n_clusters: int | str | tuple[int, int] = 8,
        method: str = "summary",
        init: str = "k-means++",
        n_init: int = 10,
        scale: bool = False,
        half_life: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.init = init
        self.n_init = n_init
        self.scale = scale
        self.half_life = half_life
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._learn(X, reset=True)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        return self._learn(X, reset=not hasattr(self, "state_"))

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._nearest(numeric_rows(self, X))[0]

    def transform(self, X: Any) -> Array:
        """Each row's distance from each centre."""
        check_is_fitted(self)
        place = self.state_.space.of
        blocks = dense_blocks(numeric_rows(self, X))
        return np.vstack(
            [euclidean_distances(place(b), place(self.cluster_centers_)) for b in blocks]
        )

    def score(self, X: Any, y: Any = None) -> float:
        check_is_fitted(self)
        return -float(self._nearest(numeric_rows(self, X))[1].sum())

    def _nearest(self, X: Any) -> tuple[Array, Array]:
        found = [
            self.state_.space.nearest(block, self.cluster_centers_) for block in dense_blocks(X)
        ]
        labels, distances = map(np.concatenate, zip(*found, strict=True))
        return labels, distances

    def _options(self) -> Options:
        k = AUTO_RANGE if self.n_clusters == "auto" else self.n_clusters
        low, high = k if isinstance(k, tuple | list) else (k, k)
        if isinstance(low, str) or isinstance(high, str) or not 1 <= low <= high or self.n_init < 1:
            raise ValueError(
                f'n_clusters ({k!r}) must be above 0, a rising pair or "auto"; n_init above 0.'
            )
        if self.method not in METHODS or self.init not in ("k-means++", "random"):
            raise ValueError(f'method must be one of {METHODS}, and init "k-means++" or "random".')
        seed = check_random_state(self.random_state).randint(2**31)
        return Options(
            (low, high), self.method, self.init, self.n_init, self.scale, self.half_life, seed
        )

    def _learn(self, X: Any, reset: bool) -> Self:
        options, X = self._options(), numeric_rows(self, X, reset, is_learning=True)
        if reset:
            self.state_ = Clusters(X.shape[1], options)
        state = self.state_
        overlap = state.learn(Parts([Part(partial(dense_blocks, X), X.shape[0])]))
        order = kept_in_place(match_heirs(overlap))
        state.centres, state.sizes = state.centres[order], state.sizes[order]
        self.cluster_centers_ = state.centres
        self.n_clusters_ = self._n_features_out = len(state.centres)
        self.labels_, distances = self._nearest(X)
        self.inertia_ = float(distances.sum()) if reset and not self.half_life else state.inertia
        return self

    def __sklearn_tags__(self) -> Any:
        return numeric_tags(super().__sklearn_tags__())
