"""Quicker imports, for a process that is ours alone."""

import atexit
import gc
import sys
from collections.abc import Iterable
from importlib import import_module

# In the environment of the runs that `headrace serve` starts.
SERVED = "HEADRACE_SERVED"
# nltk tries these for parts of it that we never use, and they take most of a second.
_UNUSED = ("sklearn", "scipy.stats")


def collect_less() -> None:
    """Most runs are mostly imports, which make no garbage; nor need any be collected at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def preload(modules: Iterable[str]) -> None:
    hidden = [name for name in _UNUSED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        for module in modules:
            import_module(module)
    finally:
        for name in hidden:
            del sys.modules[name]
