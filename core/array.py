"""The array type, apart from `types` so that light commands need not import NumPy."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
