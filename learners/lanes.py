"""Four float32 values that a kernel handles as one.

The compiler will not vectorise a loop as short as a classifier's few outputs, so kernels spell it
out: `load`, `store` and `splat` move lanes, and + - * /, `root` and `least` work on all four.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 4
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _load(typing: Any, array: Any, at: Any) -> Any:
    """Elements at:at + 4 of a contiguous float32 array, counted as if it were flat."""
    return _LANES(array, types.int64), lambda c, b, s, a: b.load(_address(c, b, s, a), align=4)


def _store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.none(array, types.int64, _LANES), generate


def _prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Start fetching an element of any contiguous array into the cache. It cannot fault."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(
            _address(context, builder, signature, arguments), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, soon, as data
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


def _splat(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_VECTOR, None)
        for lane in range(WIDTH):
            vector = builder.insert_element(vector, arguments[0], ir.IntType(32)(lane))
        return vector

    return _LANES(types.float32), generate


def _root(typing: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        sqrt = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f32")
        return builder.call(sqrt, arguments)

    return _LANES(_LANES), generate


def _least(typing: Any, first: Any, second: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda c, b, s, a: b.select(b.fcmp_ordered("<", *a), *a)


def _define(operation: Any, instruction: str) -> None:
    def typed(typing: Any, first: Any, second: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda c, b, s, a: getattr(b, instruction)(*a)

    apply = intrinsic(typed)
    overload(operation, inline="always")(
        lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None
    )


load, store, splat, root, least = map(intrinsic, (_load, _store, _splat, _root, _least))
prefetch = intrinsic(_prefetch)
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
