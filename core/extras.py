"""Libraries that only some users install."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from .errors import InputError

# It installs with the package, so the command works without a clone.
_GENSIM_BUILD = Path(__file__).parents[1] / "tools" / "gensim-build"


def need_extra(extra: str, module: str, purpose: str) -> None:
    _need(module, f"headrace[{extra}]", f"{purpose} needs an extra")


def need_gensim(purpose: str) -> None:
    _need(
        "gensim", str(_GENSIM_BUILD), f"{purpose} needs gensim, which takes a C++ compiler to build"
    )


def _need(module: str, requirement: str, problem: str) -> None:
    if find_spec(module) is None:
        command = shlex.join([sys.executable, "-m", "pip", "install", requirement])
        raise InputError(f"{problem}. Install it with: {command}")
