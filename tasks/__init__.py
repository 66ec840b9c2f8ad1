"""The five Prefect tasks of the chain, and the handles that they pass."""

from typing import TYPE_CHECKING

from ..core.lazy import lazy_exports

if TYPE_CHECKING:
    from ..engine.overriding import drop, promote, rollback
    from ..engine.run import open_run
    from .chain import STEPS, download, evaluate, preprocess, store, train

__all__ = [
    "STEPS",
    "download",
    "drop",
    "evaluate",
    "open_run",
    "preprocess",
    "promote",
    "rollback",
    "store",
    "train",
]
__getattr__ = lazy_exports(
    __name__,
    dict.fromkeys(__all__, ".chain")
    | {
        "open_run": "..engine.run",
        "drop": "..engine.overriding",
        "promote": "..engine.overriding",
        "rollback": "..engine.overriding",
    },
)
