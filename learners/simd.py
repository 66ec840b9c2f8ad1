"""Several float32 values that a kernel handles as one.

The compiler will not vectorise a loop as short as a few classes or topics, so kernels spell it
out: `load`, `store` and `splat` move lanes, and + - * /, `root`, `least` and `most` work on all.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from ..core.jit import array_data

_INT32 = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")


def _vector(width: int) -> Any:
    return ir.VectorType(ir.FloatType(), width)


register_model(_Lanes)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _vector(kind.width))
)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    data = array_data(context, builder, signature.args[0], arguments[0])
    return builder.bitcast(builder.gep(data, [arguments[1]]), pointee.as_pointer())


def _call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments)


def _load(typing: Any, array: Any, at: Any, width: Any) -> Any:
    """`width` elements of a contiguous float32 array from `at`, counted as if it were flat."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes, vector = _Lanes(width.literal_value), _vector(width.literal_value)
    return lanes(array, types.int64, width), lambda c, b, s, a: b.load(
        _address(c, b, s, a, vector), align=4
    )


def _store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, arguments[2].type)
        builder.store(arguments[2], address, align=4)
        return context.get_dummy_value()

    return types.none(array, types.int64, lanes), generate


def _prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Start fetching an element of any contiguous array into the cache. It cannot fault."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, ir.IntType(8))
        hints = map(_INT32, (0, 3, 1))  # to read, soon, as data
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, *hints])
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


def _splat(typing: Any, value: Any, width: Any) -> Any:
    if not isinstance(width, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_vector(width.literal_value), None)
        for lane in range(width.literal_value):
            vector = builder.insert_element(vector, arguments[0], _INT32(lane))
        return vector

    return _Lanes(width.literal_value)(types.float32, width), generate


def _root(typing: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda c, b, s, a: _call(b, f"llvm.sqrt.v{lanes.width}f32", a[0].type, a)


def _total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, by halves, so that it is the same on every processor."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, width = arguments[0], lanes.width
        while width := width // 2:
            kind = ir.VectorType(_INT32, width)
            masks = (ir.Constant(kind, list(range(at, at + width))) for at in (0, width))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, mask) for mask in masks))
        return builder.extract_element(vector, _INT32(0))

    return types.float32(lanes), generate


def _pairwise(generate: Any) -> Any:
    def typed(typing: Any, first: Any, second: Any) -> Any:
        return first(first, first), lambda context, builder, signature, a: generate(builder, *a)

    return intrinsic(typed)


def _define(operation: Any, instruction: str) -> None:
    apply = _pairwise(lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(operation)(
        lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, _Lanes) and a == b else None
    )


load, splat = (intrinsic(prefer_literal=True)(typed) for typed in (_load, _splat))
store, prefetch, root, total = map(intrinsic, (_store, _prefetch, _root, _total))
least = _pairwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
most = _pairwise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
