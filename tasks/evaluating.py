"""The evaluate task."""

from ..engine import evaluating
from .options import step

evaluate = step(evaluating.evaluate)
