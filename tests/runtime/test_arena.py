"""Arrays from an arena, while it has room and after."""

import numpy as np

from riata.runtime.arena import borrow, new_arena
from riata.runtime.compiled import kernel


@kernel
def _fill_two(n_rows, arena):
    arena[0] = 0
    first, second = borrow(arena, (n_rows, 3), np.float64), borrow(arena, (n_rows,), np.int32)
    for i in range(n_rows):
        first[i, 2] += i
        second[i] += 1
    return first.copy(), second.copy()


def test_borrowed_arrays_start_at_zero_and_do_not_overlap():
    arena = new_arena()
    for n_rows in 0, 5, 8, 1752, 1760, 2045, 2048, 100_000, 5:
        first, second = _fill_two(n_rows, arena)
        np.testing.assert_array_equal(first, np.outer(np.arange(n_rows), [0, 0, 1]))
        np.testing.assert_array_equal(second, np.ones(n_rows))
