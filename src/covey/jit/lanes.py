"""Explicit vectors, for the loops that the compiler does not vectorise by itself.

LLVM maps `Lanes` to whatever registers the CPU has. Each lane is rounded as a scalar would be, so
results are the same on every CPU. `+`, `-` and `*` work lane by lane, and `<=` gives an integer
with a bit for each lane. A scalar on the right stands for itself in every lane. Offsets count
elements from the start of a C-contiguous array. All of this is for use inside kernels only.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# This module is part of the cache key that covey.jit.decorators makes.

WIDTH = 8
Lanes = Any

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
# For each mask, the lanes that it sets, as hexadecimal digits from the lowest up.
_PACKING_ORDERS = ir.ArrayType(_INT32, 2**WIDTH)(
    [
        int("0" + "".join(str(lane) for lane in reversed(range(WIDTH)) if mask >> lane & 1), 16)
        for mask in range(2**WIDTH)
    ]
)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


register_model(_Lanes)(_LanesModel)
_DOUBLES = _Lanes(types.float64, WIDTH)


class _Code:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type

    def vector(self, position: int, lanes: _Lanes) -> Any:
        """Return an argument as a vector, repeating it if it is a scalar."""
        value, kind = self.values[position], self.types[position]
        if isinstance(kind, _Lanes):
            return value
        scalar = self.context.cast(self.builder, value, kind, lanes.dtype)
        return _repeated(self.builder, scalar, self.context.get_value_type(lanes))

    def pair(self) -> tuple[Any, Any]:
        return self.values[0], self.vector(1, self.types[0])

    def element(self, checked: int = 0) -> Any:
        """Return where the first two arguments, an array and an offset, point."""
        array = self.context.make_array(self.types[0])(self.context, self.builder, self.values[0])
        offset = self.context.cast(self.builder, self.values[1], self.types[1], types.intp)
        if checked and self.context.enable_boundscheck:
            for end in (offset, self.builder.add(offset, offset.type(checked - 1))):
                cgutils.do_boundscheck(self.context, self.builder, end, array.nitems)
        return self.builder.gep(array.data, [offset])

    def address(self, lanes: _Lanes) -> Any:
        pointer = self.context.get_value_type(lanes).as_pointer()
        return self.builder.bitcast(self.element(lanes.count), pointer)

    def arithmetic(self, name: str, left: Any, right: Any) -> Any:
        prefix = "f" if isinstance(self.result.dtype, types.Float) else ""
        return getattr(self.builder, prefix + name)(left, right)

    def compare(self, relation: str) -> Any:
        real = isinstance(self.types[0].dtype, types.Float)
        compare = self.builder.fcmp_ordered if real else self.builder.icmp_signed
        return compare(relation, *self.pair())

    def bits(self, relation: str) -> Any:
        flags = self.builder.bitcast(self.compare(relation), ir.IntType(self.types[0].count))
        return self.builder.zext(flags, _INT64)

    def fold(self, combine: Callable[[Any, Any], Any]) -> Any:
        """Combine the halves of the first argument until one lane is left."""
        value, count = self.values[0], self.types[0].count
        for shift in reversed(range(count.bit_length() - 1)):
            partners = ir.VectorType(_INT32, count)([lane ^ 1 << shift for lane in range(count)])
            value = combine(value, self.builder.shuffle_vector(value, value, partners))
        return self.builder.extract_element(value, _INT32(0))

    def call(self, name: str, result: Any, *values: Any) -> Any:
        """Call the LLVM intrinsic that is named after its first argument's type."""
        first = values[0].type
        suffix = f"v{first.count}{first.element.intrinsic_name}"
        kind = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(
            self.builder.module, kind, f"llvm.{name}.{suffix}"
        )
        return self.builder.call(function, values)


def _repeated(builder: Any, scalar: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), scalar, _INT32(0))
    return builder.shuffle_vector(first, kind(None), ir.VectorType(_INT32, kind.count)(None))


def _lowering(write: Callable[[_Code], Any]) -> Callable[..., Any]:
    return lambda *arguments: write(_Code(*arguments))


def _operation(define: Callable[..., Any]) -> Callable[..., Any]:
    operation: Callable[..., Any] = intrinsic(prefer_literal=True)(define)
    return operation


@_operation
def load(_: Any, array: Any, offset: Any, count: Any = None) -> Any:
    """Read WIDTH elements, or a constant `count` of them."""
    lanes = _Lanes(array.dtype, getattr(count, "literal_value", WIDTH))
    return lanes(array, offset, count or types.Omitted(None)), _lowering(
        lambda code: code.builder.load(code.address(lanes), align=1)
    )


@_operation
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector into an array of the same element type."""

    def write(code: _Code) -> None:
        code.builder.store(code.values[2], code.address(vector), align=1)

    return (
        (types.void(array, offset, vector), _lowering(write))
        if array.dtype == vector.dtype
        else None
    )


@_operation
def repeat(_: Any, value: Any, count: Any) -> Any:
    """Return `count` lanes that all hold the value."""
    lanes = _Lanes(types.unliteral(value), count.literal_value)
    return lanes(value, count), _lowering(lambda code: code.vector(0, lanes))


@_operation
def splat(_: Any, value: Any) -> Any:
    """Return WIDTH float64 lanes that all hold the value."""
    return _DOUBLES(value), _lowering(lambda code: code.vector(0, _DOUBLES))


def _counting(lanes: _Lanes, start: Any) -> Any:
    def write(code: _Code) -> Any:
        first = code.vector(0, lanes)
        return code.arithmetic("add", first, first.type(list(range(lanes.count))))

    return lanes(start), _lowering(write)


@_operation
def lane_numbers(_: Any, start: Any) -> Any:
    """Return start, start + 1, and so on, in WIDTH float64 lanes."""
    return _counting(_DOUBLES, start)


@_operation
def lane_indices(_: Any, start: Any) -> Any:
    """Return start, start + 1, and so on, in WIDTH int32 lanes."""
    return _counting(_Lanes(types.int32, WIDTH), start)


@_operation
def below(_: Any, vector: Any, other: Any) -> Any:
    """Return a bit for each lane in which the first is less than the second."""
    return types.int64(vector, other), _lowering(lambda code: code.bits("<"))


@_operation
def choose(_: Any, vector: Any, other: Any, then: Any, otherwise: Any) -> Any:
    """Return the third where the first is less than the second, else the fourth."""
    return then(vector, other, then, otherwise), _lowering(
        lambda code: code.builder.select(code.compare("<"), *code.values[2:])
    )


@_operation
def convert(_: Any, vector: Any, array: Any) -> Any:
    """Return floating-point lanes as the array's element type, float or integer."""
    lanes = _Lanes(array.dtype, vector.count)

    def write(code: _Code) -> Any:
        if isinstance(lanes.dtype, types.Integer):
            change = code.builder.fptosi
        else:
            widens = lanes.dtype.bitwidth > vector.dtype.bitwidth
            change = code.builder.fpext if widens else code.builder.fptrunc
        return change(code.values[0], code.context.get_value_type(lanes))

    return lanes(vector, array), _lowering(write)


@_operation
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start bringing an element into the cache. The offset may lie outside the array."""

    def write(code: _Code) -> None:
        address = code.builder.bitcast(code.element(), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(code.builder.module, kind, "llvm.prefetch.p0")
        code.builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, offset), _lowering(write)


@_operation
def pack(_: Any, vector: Any, bits: Any) -> Any:
    """Move those of WIDTH lanes whose bits are set to the front. The other lanes hold anything."""

    # A shuffle from a table, as LLVM's own `vector.compress` is wrong on ARM with SVE.
    def write(code: _Code) -> Any:
        builder, (value, mask) = code.builder, code.values
        table = code.context.insert_unique_const(builder.module, "packing", _PACKING_ORDERS)
        entry = builder.gep(table, [_INT64(0), builder.and_(mask, _INT64(2**WIDTH - 1))])
        # With indices as wide as the lanes, x86 does all of the loop below in one instruction.
        indices = ir.VectorType(ir.IntType(vector.dtype.bitwidth), WIDTH)
        order = _repeated(builder, builder.zext(builder.load(entry), indices.element), indices)
        order = builder.lshr(order, indices([4 * lane for lane in range(WIDTH)]))
        order = builder.and_(order, indices([WIDTH - 1] * WIDTH))
        packed = value
        for lane in map(_INT32, range(WIDTH)):
            source = builder.extract_element(value, builder.extract_element(order, lane))
            packed = builder.insert_element(packed, source, lane)
        return packed

    return vector(vector, types.int64), _lowering(write)


@_operation
def larger(_: Any, vector: Any, other: Any) -> Any:
    """Return the larger of each pair of lanes."""
    return vector(vector, other), _lowering(
        lambda code: code.builder.select(code.compare(">"), *code.pair())
    )


@_operation
def smaller(_: Any, vector: Any, other: Any) -> Any:
    """Return the smaller of each pair of lanes."""
    return vector(vector, other), _lowering(
        lambda code: code.builder.select(code.compare("<"), *code.pair())
    )


@_operation
def exceeds(_: Any, vector: Any, other: Any) -> Any:
    """Return 1 in the lanes where integers exceed `other`, and 0 in the rest."""
    return vector(vector, other), _lowering(
        lambda code: code.builder.zext(code.compare(">"), code.values[0].type)
    )


@_operation
def least(_: Any, vector: Any) -> Any:
    """Return the smallest of floating-point lanes, whose count is a power of two."""

    def write(code: _Code) -> Any:
        builder = code.builder
        return code.fold(lambda *pair: builder.select(builder.fcmp_ordered("<", *pair), *pair))

    return vector.dtype(vector), _lowering(write)


@_operation
def total(_: Any, vector: Any) -> Any:
    """Return the sum of floating-point lanes, whose count is a power of two."""
    return vector.dtype(vector), _lowering(lambda code: code.fold(code.builder.fadd))


@_operation
def multiply_add(_: Any, vector: Any, factor: Any, total: Any) -> Any:
    """Return vector * factor + total. Its rounding depends on the CPU: use it only to estimate."""
    return vector(vector, factor, total), _lowering(
        lambda code: code.call("fmuladd", code.values[0].type, *code.pair(), code.values[2])
    )


@_operation
def count_bits(_: Any, bits: Any) -> Any:
    """Return how many bits are set."""
    return types.int64(types.int64), _lowering(lambda code: code.builder.ctpop(code.values[0]))


@_operation
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit, of which there must be one."""
    return types.int64(types.int64), _lowering(
        lambda code: code.builder.cttz(code.values[0], ir.IntType(1)(1))
    )


@_operation
def bits_of(_: Any, value: Any) -> Any:
    """Return a float64's bits as an integer."""
    return types.int64(types.float64), _lowering(
        lambda code: code.builder.bitcast(code.values[0], _INT64)
    )


def _define_operator(
    symbol: Callable[..., Any], write: Callable[[_Code], Any], result: Any = None
) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return (result or left) if isinstance(left, _Lanes) else None

    type_callable(symbol)(lambda _: result_type)
    lower_builtin(symbol, _Lanes, types.Any)(_lowering(write))


def _define_arithmetic(name: str) -> None:
    for symbol in getattr(operator, name), getattr(operator, "i" + name):
        _define_operator(symbol, lambda code: code.arithmetic(name, *code.pair()))


_define_arithmetic("add")
_define_arithmetic("sub")
_define_arithmetic("mul")
_define_operator(operator.le, lambda code: code.bits("<="), types.int64)
