"""Vectors of eight numbers for use inside kernels.

Numba vectorises only long loops, and the loops over a kernel's components are short. LLVM maps
these vectors to whatever registers the processor has. Positions count through a contiguous array
as if it were flat, and are not checked.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from riata.runtime.arrays import Floats

LANES = 8


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        number = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(number, LANES))


def padded(length: int) -> int:
    """`length` rounded up to whole vectors."""
    return -(-length // LANES) * LANES


def empty_rows(n_rows: int, length: int) -> Floats:
    """Single-precision rows of whole vectors, none of which straddles two cache lines."""
    size = n_rows * padded(length)
    memory = np.empty(size + LANES, np.float32)
    skip = -(memory.ctypes.data // memory.itemsize) % LANES
    return memory[skip : skip + size].reshape(n_rows, padded(length))


def _address(context: Any, builder: Any, array_type: Any, array: Any, position: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(_Vector(array_type.dtype))
    return builder.bitcast(builder.gep(data, [position]), vector.as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), LANES)(order))


def _broadcast(builder: Any, number: Any) -> Any:
    blank = ir.VectorType(number.type, LANES)(None)
    vector = builder.insert_element(blank, number, ir.IntType(32)(0))
    return _shuffle(builder, vector, vector, [0] * LANES)


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=4)

    return _Vector(array.dtype)(array, types.intp), emit


@intrinsic
def eight(_: Any, array: Any, position: Any) -> Any:
    """The numbers that `load` would give, as a tuple."""
    result = types.UniTuple(array.dtype, LANES)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(result).as_pointer()
        return builder.load(builder.bitcast(_address(context, builder, array, *args), kind))

    return result(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.intp, _Vector(array.dtype)), emit


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _Vector(number)(number), lambda context, builder, _, args: _broadcast(builder, args[0])


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda context, builder, _, args: builder.fadd(*args, flags=["contract"])


@intrinsic
def multiply(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda context, builder, _, args: builder.fmul(*args, flags=["contract"])


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, where `a` may be a plain number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left = args[0] if isinstance(a, _Vector) else _broadcast(builder, args[0])
        product = builder.fmul(left, args[1], flags=["contract"])
        return builder.fadd(product, args[2], flags=["contract"])

    return b(b if isinstance(a, _Vector) else b.dtype, b, b), emit


@intrinsic
def widen(_: Any, vector: Any) -> Any:
    """From single to double precision."""
    wide = ir.VectorType(ir.DoubleType(), LANES)
    return _Vector(types.float64)(vector), lambda _, builder, __, args: builder.fpext(*args, wide)


@intrinsic
def narrow(_: Any, vector: Any) -> Any:
    """From double to single precision."""
    thin = ir.VectorType(ir.FloatType(), LANES)
    return _Vector(types.float32)(vector), lambda _, builder, __, args: builder.fptrunc(*args, thin)


@intrinsic
def powers(_: Any, number: Any) -> Any:
    """1, `number`, its square, and so on to the seventh power."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        base = _broadcast(builder, args[0])
        result = ones = base.type([1.0] * LANES)
        for bit in (1, 2, 4):
            order = [lane + LANES if lane & bit else lane for lane in range(LANES)]
            result = builder.fmul(result, _shuffle(builder, ones, base, order))
            base = builder.fmul(base, base)
        return result

    return _Vector(number)(number), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for bit in (4, 2, 1):
            order = [lane ^ bit for lane in range(LANES)]
            sums = builder.fadd(sums, _shuffle(builder, sums, sums, order))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return vector.dtype(vector), emit


@intrinsic
def totals(_: Any, vectors: Any) -> Any:
    """The sum of each of a tuple of eight vectors, as one vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = [builder.extract_value(args[0], i) for i in range(LANES)]
        neighbours = [0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15]
        halves = [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]
        for orders in (neighbours, neighbours, halves):
            parts = [
                builder.fadd(*(_shuffle(builder, a, b, order) for order in orders))
                for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
        return parts[0]

    return vectors.dtype(vectors), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Ask for a cache line that will be read soon. Any position is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *args), cgutils.voidptr_t)
        read, keep_near, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(hint, [address, read, keep_near, data])

    return types.void(array, types.intp), emit
