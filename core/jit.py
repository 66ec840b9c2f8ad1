"""How every Numba kernel is compiled. What leans on Numba's internals is here."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
from numba import njit

from .array import Array


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile once, cache on disk and release the GIL."""
    compiler = partial(njit, nogil=True, error_model="numpy")
    try:
        return cast(Function, compiler(cache=True)(function))
    except RuntimeError:  # no folder takes a cache, as in a read-only container
        return cast(Function, compiler()(function))


def read_only(array: Array, dtype: type[np.generic] | None = None) -> Array:
    """A kernel's input in one array type, since Numba compiles again for each that it meets."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A step of a kernel. It allocates nothing, so its arrays need no reference counts."""
    return cast(Function, njit(error_model="numpy", _nrt=False, forceinline=True)(function))


def array_data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """For an intrinsic: the pointer to an array's first element."""
    return context.make_array(kind)(context, builder, array).data


@kernel
def warm_up() -> None:
    """Calling it makes Numba load what any kernel needs."""
