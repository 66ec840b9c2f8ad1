"""How every Numba kernel is compiled."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import njit

from .array import Array


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile once, cache on disk and release the GIL."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def read_only(array: Array, dtype: type[np.generic] | None = None) -> Array:
    """A kernel's input in one array type, since Numba compiles again for each that it meets."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A step of a kernel. It allocates nothing, so its arrays need no reference counts."""
    return cast(Function, njit(error_model="numpy", _nrt=False, forceinline=True)(function))
