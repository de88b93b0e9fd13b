"""What the kernels' factors need of vectors of eight numbers, beyond `riata.runtime.simd`."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from riata.runtime.arrays import Floats
from riata.runtime.simd import (
    REGISTER_BYTES,
    Vector,
    address,
    aligned,
    broadcast,
    round_up,
    shuffle,
)

LANES = 8
WIDE = REGISTER_BYTES // 4
"""The single-precision numbers in a register: one vector of `LANES`, or two."""


def empty_rows(n_rows: int, length: int) -> Floats:
    """Single-precision rows of whole registers, none of which straddles two cache lines."""
    return aligned((n_rows, round_up(length, WIDE)), np.float32)


@intrinsic
def eight(_: Any, array: Any, position: Any) -> Any:
    """The numbers from `position` on, as a tuple."""
    result = types.UniTuple(array.dtype, LANES)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(result).as_pointer()
        return builder.load(
            builder.bitcast(address(context, builder, array, args[0], args[1], LANES), kind)
        )

    return result(array, types.intp), emit


@intrinsic
def powers(_: Any, number: Any) -> Any:
    """1, `number`, its square, and so on to the seventh power."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        base = broadcast(builder, args[0], LANES)
        result = ones = base.type([1.0] * LANES)
        for bit in (1, 2, 4):
            order = [lane + LANES if lane & bit else lane for lane in range(LANES)]
            result = builder.fmul(result, shuffle(builder, ones, base, order))
            base = builder.fmul(base, base)
        return result

    return Vector(number, LANES)(number), emit


@intrinsic
def totals(_: Any, vectors: Any) -> Any:
    """The sum of each of a tuple of eight vectors, `LANES` or `WIDE` long, as one vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = [builder.extract_value(args[0], i) for i in range(LANES)]
        if vectors.dtype.width > LANES:
            ends = list(range(LANES)), list(range(LANES, 2 * LANES))
            parts = [builder.fadd(*(shuffle(builder, v, v, end) for end in ends)) for v in parts]
        neighbours = [0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15]
        halves = [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]
        for orders in (neighbours, neighbours, halves):
            parts = [
                builder.fadd(*(shuffle(builder, a, b, order) for order in orders))
                for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
        return parts[0]

    return Vector(vectors.dtype.dtype, LANES)(vectors), emit
