"""Vectors of numbers for use inside kernels, with +, -, * and /.

Numba vectorises only long, simple loops, and keeps few sums in registers. LLVM maps these vectors
to whatever registers the processor has. Positions count through a contiguous array as if it were
flat, and are checked only under NUMBA_BOUNDSCHECK=1.
"""

import ctypes
import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from riata.runtime.arrays import Floats

# Numba keys its disk cache by this same description of the processor.
HAS_WIDE_REGISTERS = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
REGISTER_BYTES = 64 if HAS_WIDE_REGISTERS else 32
_CACHE_LINE = 64


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        number = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(number, vector.width))


def round_up(length: int, multiple: int) -> int:
    return -(-length // multiple) * multiple


def aligned(shape: tuple[int, ...], dtype: Any = np.float64) -> Floats:
    """An empty array that starts on a cache line. A load that straddles two costs double."""
    memory: Any = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    skip = -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % _CACHE_LINE
    return np.ndarray(shape, dtype, memory, skip)


def address(
    context: Any, builder: Any, array_type: Any, array: Any, position: Any, width: int
) -> Any:
    """For intrinsics: a pointer to the vector at this position."""
    parts = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        room = builder.sub(parts.nitems, position.type(width - 1))
        cgutils.do_boundscheck(context, builder, position, room)
    vector = context.get_value_type(Vector(array_type.dtype, width))
    return builder.bitcast(builder.gep(parts.data, [position]), vector.as_pointer())


def shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    """For intrinsics: the entries of two vectors, numbered through, in this order."""
    return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), len(order))(order))


def broadcast(builder: Any, number: Any, width: int) -> Any:
    """For intrinsics: a vector with this number in every entry."""
    blank = ir.VectorType(number.type, width)(None)
    vector = builder.insert_element(blank, number, ir.IntType(32)(0))
    return shuffle(builder, vector, vector, [0] * width)


def add_up(builder: Any, vector: Any) -> Any:
    """For intrinsics: the sum of a vector's entries."""
    while (width := vector.type.count) > 1:
        halves = list(range(width // 2)), list(range(width // 2, width))
        vector = builder.fadd(*(shuffle(builder, vector, vector, half) for half in halves))
    return builder.extract_element(vector, ir.IntType(32)(0))


def hint(context: Any, builder: Any, array_type: Any, array: Any, position: Any) -> None:
    """For intrinsics: `prefetch`."""
    data = context.make_array(array_type)(context, builder, array).data
    place = builder.bitcast(builder.gep(data, [position]), cgutils.voidptr_t)
    read, keep_near, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
    kind = ir.FunctionType(ir.VoidType(), [place.type, *[cgutils.int32_t] * 3])
    function = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
    builder.call(function, [place, read, keep_near, data])


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Ask for a cache line that will be read soon. Any position is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        hint(context, builder, array, args[0], args[1])

    return types.void(array, types.intp), emit


def _count(width: Any) -> int:
    """A width is given as a constant, or as a tuple of that length."""
    return len(width) if isinstance(width, types.BaseTuple) else width.literal_value


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, position: Any, width: Any) -> Any:
    """`width` numbers from `position` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = address(context, builder, array, args[0], args[1], _count(width))
        return builder.load(place, align=2)

    return Vector(array.dtype, _count(width))(array, types.intp, width), emit


@intrinsic
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = address(context, builder, array, args[0], args[1], vector.width)
        builder.store(args[2], place, align=2)

    return types.void(array, types.intp, Vector(array.dtype, vector.width)), emit


@intrinsic(prefer_literal=True)
def splat(_: Any, number: Any, width: Any) -> Any:
    """`number`, `width` times."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return broadcast(builder, args[0], _count(width))

    return Vector(number, _count(width))(number, width), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the entries."""
    return vector.dtype(vector), lambda context, builder, _, args: add_up(builder, args[0])


@intrinsic
def converted(_: Any, vector: Any, kind: Any) -> Any:
    """The vector in the other precision, `np.float32` or `np.float64`."""
    result = Vector(kind.instance_type, vector.width)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convert = builder.fpext if result.dtype == types.float64 else builder.fptrunc
        return convert(args[0], context.get_value_type(result))

    return result(vector, kind), emit


@intrinsic
def clipped(_: Any, vector: Any, low: Any, high: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        raised = builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[0], args[1])
        return builder.select(builder.fcmp_ordered("<", raised, args[2]), raised, args[2])

    return vector(vector, vector, vector), emit


@intrinsic
def where_above(_: Any, left: Any, right: Any, yes: Any, no: Any) -> Any:
    """Like `np.where(left > right, yes, no)`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], args[3])

    return left(left, left, left, left), emit


@intrinsic
def any_above(_: Any, left: Any, right: Any) -> Any:
    """Like `np.any(left > right)`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(left.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(left, left), emit


@intrinsic
def joined(_: Any, first: Any, second: Any) -> Any:
    """Like `np.concatenate`."""
    order = list(range(2 * first.width))
    signature = Vector(first.dtype, len(order))(first, first)
    return signature, lambda context, builder, _, args: shuffle(builder, args[0], args[1], order)


@intrinsic
def root(_: Any, vector: Any) -> Any:
    """The square root of each entry."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = args[0].type, f"llvm.sqrt.v{vector.width}f{vector.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind]), name
        )
        return builder.call(function, args)

    return vector(vector), emit


@intrinsic(prefer_literal=True)
def tiled(_: Any, vector: Any, times: Any) -> Any:
    """Like `np.tile`."""
    order = list(range(vector.width)) * _count(times)
    signature = Vector(vector.dtype, len(order))(vector, times)
    return signature, lambda context, builder, _, args: shuffle(builder, args[0], args[0], order)


@intrinsic(prefer_literal=True)
def repeated(_: Any, vector: Any, times: Any) -> Any:
    """Like `np.repeat`."""
    order = sorted(list(range(vector.width)) * _count(times))
    signature = Vector(vector.dtype, len(order))(vector, times)
    return signature, lambda context, builder, _, args: shuffle(builder, args[0], args[0], order)


@intrinsic(prefer_literal=True)
def totals(_: Any, vector: Any, n_runs: Any) -> Any:
    """The sum of each of so many equal runs of entries."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        while (run := sums.type.count // _count(n_runs)) > 1:
            places = range(sums.type.count)
            halves = ([i for i in places if (2 * i // run) % 2 == side] for side in (0, 1))
            sums = builder.fadd(*(shuffle(builder, sums, sums, half) for half in halves))
        return sums

    return Vector(vector.dtype, _count(n_runs))(vector, n_runs), emit


def _define(operations: list[Any], instruction: str) -> None:
    """Let a vector be combined with another of its kind, or with a number on its right."""

    def result_type(left: Any, right: Any) -> Any:
        fits = isinstance(left, Vector) and (right == left or isinstance(right, types.Float))
        return left if fits else None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (vector, other), (left, right) = signature.args, args
        if not isinstance(other, Vector):
            number = context.cast(builder, right, other, vector.dtype)
            right = broadcast(builder, number, vector.width)
        return getattr(builder, instruction)(left, right, flags=["contract"])

    for operation in operations:
        type_callable(operation)(lambda context: result_type)
        lower_builtin(operation, Vector, Vector)(emit)
        lower_builtin(operation, Vector, types.Float)(emit)


_define([operator.add, operator.iadd], "fadd")
_define([operator.sub, operator.isub], "fsub")
_define([operator.mul, operator.imul], "fmul")
_define([operator.truediv], "fdiv")
