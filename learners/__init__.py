"""Algorithms on arrays, with scikit-learn's API. Nothing here reads or writes files."""

from typing import TYPE_CHECKING

from ..core.lazy import lazy_exports

if TYPE_CHECKING:
    from .classifier import OnlineClassifier
    from .kmeans import StreamingKMeans
    from .lda import OnlineLDA
    from .pca import StreamingPCA

__all__ = ["OnlineClassifier", "OnlineLDA", "StreamingKMeans", "StreamingPCA"]
__getattr__ = lazy_exports(
    __name__,
    {
        "OnlineClassifier": ".classifier",
        "OnlineLDA": ".lda",
        "StreamingKMeans": ".kmeans",
        "StreamingPCA": ".pca",
    },
)
