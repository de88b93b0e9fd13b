"""Short-lived arrays for kernels that handle a column in a microsecond or two.

Allocating their few small arrays, and counting references to them, would take a quarter of that.
An *arena* lends them from one block instead. Its first entry counts the cache lines that are lent:
a kernel sets it to 0 once it has no more use for any of them.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from riata.runtime.arrays import Ints
from riata.runtime.simd import aligned

_LINE = 64
_N_LINES = 768


def new_arena() -> Ints:
    """For one thread. Pass it to the kernel, so that it outlives what it lends."""
    arena: Any = aligned((_N_LINES * _LINE // 8,), np.int64)
    arena[0] = 0
    return arena


@intrinsic
def borrow(_: Any, arena: Any, shape: Any, kind: Any) -> Any:
    """Like `np.zeros(shape, kind)`, which it becomes when the arena is full. `shape` is a tuple."""
    result = types.Array(kind.instance_type, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = context.make_array(arena)(context, builder, args[0]).data
        lengths, number = cgutils.unpack_tuple(builder, args[1]), count.type.pointee
        steps = [number(result.dtype.bitwidth // 8)]
        for length in reversed(lengths):
            steps.insert(0, builder.mul(steps[0], length))
        n_bytes, *strides = steps
        first = builder.add(builder.load(count), number(1))
        last = builder.add(first, builder.udiv(n_bytes, number(_LINE)))

        data = cgutils.alloca_once(builder, cgutils.voidptr_t)
        owner = cgutils.alloca_once(builder, cgutils.voidptr_t)
        with builder.if_else(builder.icmp_signed("<", last, number(_N_LINES))) as (fits, is_full):
            with fits:
                builder.store(last, count)
                start = builder.bitcast(count, cgutils.voidptr_t)
                builder.store(builder.gep(start, [builder.mul(first, number(_LINE))]), data)
                builder.store(cgutils.voidptr_t(None), owner)
            with is_full:
                builder.store(context.nrt.meminfo_alloc_aligned(builder, n_bytes, _LINE), owner)
                builder.store(context.nrt.meminfo_data(builder, builder.load(owner)), data)
        cgutils.memset(builder, builder.load(data), n_bytes, 0)
        array = context.make_array(result)(context, builder)
        cells = builder.bitcast(builder.load(data), array.data.type)
        populate_array(array, cells, lengths, strides, strides[-1], builder.load(owner))
        return array._getvalue()

    return result(arena, types.UniTuple(types.intp, len(shape)), kind), emit


@intrinsic
def uncounted(_: Any, arrays: Any) -> Any:
    """For kernels: the same array, or tuple of them, with references that are not counted.

    Counting is atomic, and takes longer than a call on a few dozen numbers. Only for what the
    outermost kernel was given and does not return, which its Python caller keeps alive.
    """

    def strip(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        for place, inner in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
            item = strip(context, builder, inner, builder.extract_value(value, place))
            value = builder.insert_value(value, item, place)
        return value

    return arrays(arrays), lambda context, builder, _, args: strip(
        context, builder, arrays, args[0]
    )
