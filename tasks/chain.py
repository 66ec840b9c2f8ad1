"""The five tasks, in their order."""

from ..engine.steps import Steps
from .downloading import download
from .evaluating import evaluate
from .preprocessing import preprocess
from .storing import store
from .training import train

__all__ = ["STEPS", "download", "evaluate", "preprocess", "store", "train"]

STEPS = Steps(download, preprocess, train, evaluate, store)
