"""The array type, apart from `types` so that light commands need not import NumPy."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
