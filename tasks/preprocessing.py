"""The preprocess task."""

from ..engine import preprocessing
from .options import step

preprocess = step(preprocessing.preprocess)
