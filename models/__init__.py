"""A kind is its settings, encoder, learner, scores and view. `load` opens a stored one."""

from typing import TYPE_CHECKING

from ..core.lazy import lazy_exports

if TYPE_CHECKING:
    from .loading import LoadedModel, load

__all__ = ["LoadedModel", "load"]
__getattr__ = lazy_exports(__name__, dict.fromkeys(__all__, ".loading"))
