"""Vector loads and stores take part in Numba's bounds checks."""

import numba
import numpy as np
import pytest

from riata.runtime.simd import load, prefetch, store


def test_a_vector_must_lie_wholly_within_its_array():
    @numba.njit(boundscheck=True)
    def copy(array, source, target):
        prefetch(array, 1000)
        store(array, target, load(array, source, 4))

    array = np.arange(8.0)
    copy(array, 4, 0)
    assert array.tolist() == [4, 5, 6, 7] * 2
    for positions in ((5, 0), (0, 5), (-1, 0)):
        with pytest.raises(IndexError):
            copy(array, *positions)
