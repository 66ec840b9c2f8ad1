"""Lengths of time as people type them: 90s, 15m, 6h, 2d, 1h30m."""

import re
from typing import Annotated

from pydantic import AfterValidator

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = r"(\d+(?:\.\d+)?)\s*([smhdw])\s*"


def seconds_in(duration: str) -> float:
    text = duration.strip().lower()
    total = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, text))
    if not re.fullmatch(f"(?:{_PART})+", text) or total <= 0:
        raise ValueError("expected a length of time such as 90s, 15m, 6h or 2d")
    return total


def _checked(duration: str) -> str:
    seconds_in(duration)
    return duration


Duration = Annotated[str, AfterValidator(_checked)]
