"""Scaling keeps what later steps rely on."""

import numpy as np
import pytest

from riata.dependence.kernels.scaling import standardise


@pytest.mark.parametrize("n_gaps", [0, 3])
def test_equal_cells_stay_equal_wherever_they_stand(n_gaps):
    rng = np.random.default_rng(0)
    for n_rows in range(20, 100):
        values = rng.poisson(0.5, (5, n_rows)) * 0.7 + 0.1
        values[:, :n_gaps] = np.nan
        points = values.copy()
        standardise(points, 1.0, winsorise=False)
        for before, after in zip(values, points, strict=True):
            levels = (np.unique(row, return_inverse=True)[1] for row in (before, after))
            np.testing.assert_array_equal(*levels)
