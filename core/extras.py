"""Libraries that only some users install."""

from importlib.util import find_spec

from .errors import InputError


def need_extra(extra: str, module: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f"{purpose} needs an extra. Install it with: pip install 'headrace[{extra}]'"
        )
