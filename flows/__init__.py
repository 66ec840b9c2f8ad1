"""The Prefect flows. Call one as a function, or use it as a subflow of your own."""

import os
from typing import TYPE_CHECKING

from ..core.lazy import lazy_exports
from ..core.own_process import SERVED, collect_less
from ..models.kinds import pipeline_kinds

if TYPE_CHECKING:
    from .definitions import (
        learn_classifier,
        learn_clusters,
        learn_components,
        learn_edits,
        learn_topics,
        predict_rows,
    )

if SERVED in os.environ:
    collect_less()

__all__ = [
    "learn_classifier",
    "learn_clusters",
    "learn_components",
    "learn_edits",
    "learn_topics",
    "predict_rows",
]
__getattr__ = lazy_exports(
    __name__, {kind.flow: ".definitions" for kind in pipeline_kinds().values()}
)
