"""Fitted scikit-learn objects that stand on their own."""

from typing import Any

import numpy as np

from ..core.array import Array


def _fitted(estimator: Any, width: int, **attributes: Any) -> Any:
    estimator.__dict__.update(attributes, n_features_in_=width)
    return estimator


def numeric_pipeline(names: list[str], mean: Array, scale: Array, *steps: Any) -> Any:
    """Takes a data frame: picks the columns, fills empty cells, centres and scales, then `steps`."""
    import polars as pl
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    picker = make_column_transformer((SimpleImputer(), names)).fit(
        pl.DataFrame(mean[None], names, orient="row")
    )
    scaler = _fitted(StandardScaler(), len(names), mean_=mean, scale_=scale, var_=scale**2)
    return make_pipeline(picker, scaler, *steps)


def fitted_pca(components: Array, variances: Array, total: float, whiten: bool) -> Any:
    from sklearn.decomposition import PCA

    count, width = components.shape
    found = {
        "explained_variance_": variances,
        "explained_variance_ratio_": variances / (total or 1),
    }
    rest = max(0, total - variances.sum()) / max(1, width - count)
    return _fitted(
        PCA(count, whiten=whiten),
        width,
        components_=components,
        mean_=np.zeros(width),
        n_components_=count,
        noise_variance_=rest,
        **found,
    )


def fitted_kmeans(centres: Array) -> Any:
    from sklearn.cluster import KMeans

    return KMeans(len(centres), init=centres, n_init=1, max_iter=1).fit(centres)
