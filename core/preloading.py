"""Quicker imports, for a process that is ours alone."""

import sys
from collections.abc import Iterable
from importlib import import_module

# nltk tries these for parts of it that we never use, and they take most of a second.
_UNUSED = ("sklearn", "scipy.stats")


def preload(modules: Iterable[str]) -> None:
    hidden = [name for name in _UNUSED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        for module in modules:
            import_module(module)
    finally:
        for name in hidden:
            del sys.modules[name]
