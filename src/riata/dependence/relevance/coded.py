"""The relevance of columns of categories, from the target's sums within each level."""

import numpy as np

from riata.dependence.kernels.categories import count_levels
from riata.dependence.kernels.lanes import LANES
from riata.dependence.kernels.sums import level_sums
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel


@kernel
def measure(codes: Ints, panels: Floats, n_target_panels: int, results: Floats) -> None:
    """`dense.measure` for the rows of `by_frequency`."""
    for j in range(len(codes)):
        n_levels = count_levels(codes[j])
        sizes, sums = np.zeros(n_levels), np.zeros((n_levels, len(panels) * LANES))
        for i in range(codes.shape[1]):
            level = codes[j, i]
            sizes[level] += 1
            for k in range(len(panels)):
                for lane in range(LANES):
                    sums[level, k * LANES + lane] += panels[k, i, lane]

        dependence, square, split = 0.0, n_levels - 1.0, n_target_panels * LANES
        results[j, 3] = square
        for u in range(sums.shape[1]):
            for v in range(u if u < split else split, u + 1):
                product = 0.0
                for level in range(n_levels):
                    product += sums[level, u] * sums[level, v] / sizes[level]
                if u < split:
                    dependence += product
                else:  # what the covariates take from the squared norm
                    square += product * (product - 2) if u == v else 2 * product**2
                    results[j, 3] -= product if u == v else 0.0
        results[j, 0], results[j, 1] = dependence, np.sqrt(max(square, 0.0))
        results[j, 2] = np.sqrt(n_levels - 1.0)
        level_sums(sizes, results[j, 4:])
