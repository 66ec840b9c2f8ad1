"""Algorithms on arrays, with scikit-learn's API. Nothing here reads or writes files."""

from typing import TYPE_CHECKING

from ..core.lazy import lazy_exports

if TYPE_CHECKING:
    from .kmeans.estimator import StreamingKMeans
    from .lda.estimator import OnlineLDA
    from .linear.estimator import OnlineClassifier
    from .pca.estimator import StreamingPCA

__all__ = ["OnlineClassifier", "OnlineLDA", "StreamingKMeans", "StreamingPCA"]
__getattr__ = lazy_exports(
    __name__,
    {
        "OnlineClassifier": ".linear.estimator",
        "OnlineLDA": ".lda.estimator",
        "StreamingKMeans": ".kmeans.estimator",
        "StreamingPCA": ".pca.estimator",
    },
)
