"""How every Numba kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile once, cache on disk and release the GIL."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def helper(function: Function) -> Function:
    """A step of a kernel. It allocates nothing, so its arrays need no reference counts."""
    return cast(Function, njit(error_model="numpy", _nrt=False, forceinline=True)(function))
