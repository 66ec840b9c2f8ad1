"""The train task."""

from ..engine import training
from .options import step

train = step(training.train)
