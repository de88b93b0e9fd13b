"""The pass over X that finds each column's mean and scale."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from riata.columns.profile import profile_columns


@pytest.mark.parametrize("n_counted", [1, 2, 3, 30])
@pytest.mark.parametrize("seed", range(5))
def test_a_profile_starts_from_the_heaviest_rows(n_counted, seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.standard_normal((30, 4)), rng.random(30) * (rng.permutation(30) < n_counted)
    heaviest = np.resize(np.argsort(-weights)[: min(n_counted, 3)], 3)
    profile, mean = profile_columns(X, weights), np.average(X, axis=0, weights=weights)
    assert_array_equal(profile.origin, np.median(X[heaviest], axis=0))
    variance = np.average((X - mean) ** 2, axis=0, weights=weights)
    np.testing.assert_allclose([profile.mean, profile.scale], [mean, variance**0.5], atol=1e-14)
