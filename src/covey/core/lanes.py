"""Eight float64 values at a time, for kernels whose loops are too short to vectorise by themselves.

LLVM maps `Lanes` to whatever registers the CPU has. Each lane is rounded as a scalar would be, so
results are the same on every CPU. `+`, `-` and `*` work lane by lane. All of this is for use inside
kernels only.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

# This module is part of the cache key that covey.core.kernel makes.

WIDTH = 8
Lanes = Any

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _operation(signature: Any, emit: Callable[..., Any]) -> Any:
    """Make a kernel function from `emit(builder, *arguments)`, which writes its instructions."""
    typed = signature, lambda context, builder, _, values: emit(builder, *values)
    typers = {
        1: lambda context, a: typed,
        2: lambda context, a, b: typed,
        4: lambda context, a, b, c, d: typed,
    }
    return intrinsic(typers[len(signature.args)])


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), WIDTH)(order))


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _below(builder: Any, left: Any, right: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", left, right), ir.IntType(WIDTH))
    return builder.zext(bits, ir.IntType(64))


def _choose(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


def _least(builder: Any, vector: Any) -> Any:
    for step in (4, 2, 1):
        other = _shuffle(builder, vector, [lane ^ step for lane in range(WIDTH)])
        vector = _choose(builder, vector, other, vector, other)
    return builder.extract_element(vector, ir.IntType(32)(0))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    fields = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(WIDTH - 1))):
            cgutils.do_boundscheck(context, builder, end, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [index]), _VECTOR.as_pointer())


def _load(typer: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=8, typ=_VECTOR)

    return _LANES(array, types.int64), emit


def _store(typer: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)

    return types.none(array, types.int64, _LANES), emit


def _overload_arithmetic(symbols: tuple[Any, Any], instruction: str) -> None:
    apply = _operation(
        _LANES(_LANES, _LANES), lambda builder, *pair: getattr(builder, instruction)(*pair)
    )
    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True})(
            lambda left, right: (lambda left, right: apply(left, right)) if left == _LANES else None
        )


_overload_arithmetic((operator.add, operator.iadd), "fadd")
_overload_arithmetic((operator.sub, operator.isub), "fsub")
_overload_arithmetic((operator.mul, operator.imul), "fmul")

load: Callable[[Any, int], Lanes] = intrinsic(_load)
"""The values of a C-contiguous float64 array from a flat index on."""

store: Callable[[Any, int, Lanes], None] = intrinsic(_store)

splat: Callable[[float], Lanes] = _operation(_LANES(types.float64), _splat)
"""One value in every lane."""

lane_numbers: Callable[[float], Lanes] = _operation(
    _LANES(types.float64),
    lambda builder, start: builder.fadd(
        _splat(builder, start), _VECTOR([*map(float, range(WIDTH))])
    ),
)
"""start, start + 1, and so on."""

below: Callable[[Lanes, Lanes], int] = _operation(types.int64(_LANES, _LANES), _below)
"""A bit for each lane in which the first is less than the second."""

choose: Callable[[Lanes, Lanes, Lanes, Lanes], Lanes] = _operation(_LANES(*[_LANES] * 4), _choose)
"""The third where the first is less than the second, else the fourth."""

least: Callable[[Lanes], float] = _operation(types.float64(_LANES), _least)

lowest_bit: Callable[[int], int] = _operation(
    types.int64(types.int64), lambda builder, bits: builder.cttz(bits, ir.IntType(1)(1))
)

bits_of: Callable[[float], int] = _operation(
    types.int64(types.float64), lambda builder, value: builder.bitcast(value, ir.IntType(64))
)
