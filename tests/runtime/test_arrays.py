"""The cheap stand-ins for NumPy's functions agree with them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from riata.runtime.arrays import appended, distinct, every, some, tally


@pytest.mark.parametrize("size", [0, 1, 2, 50])
@pytest.mark.parametrize("dtype", [bool, np.int8, np.float64, str])
def test_vectors(dtype, size):
    values = np.random.default_rng(size).integers(0, 4, size).astype(dtype)
    assert_array_equal(distinct(values), np.unique(values), strict=True)
    if dtype is not str:
        assert (some(values), every(values)) == (values.any(), values.all())
        assert_array_equal(appended(values, 1), np.append(values, dtype(1)), strict=True)


@pytest.mark.parametrize("n_possible", [5, 60, 61, 10**9])
def test_tally(n_possible):
    keys = np.random.default_rng(0).integers(0, n_possible, (3, 20))
    held, places, sizes = tally(keys, n_possible)
    assert_array_equal([held, sizes], np.unique(keys, return_counts=True))
    assert_array_equal(held[places], keys)
