"""Anderson extrapolation, which speeds up an iteration that converges linearly."""

import numpy as np

from riata.runtime.arrays import Floats
from riata.runtime.compiled import kernel
from riata.solvers.penalty import Penalty
from riata.solvers.vectors import dot


@kernel
def extrapolate(penalty: Penalty, targets: Floats, steps: Floats) -> Floats:
    """For each lane, the mix of its recent targets whose mixed step is shortest.

    Both arrays are indexed by age (newest last), lane and variable. Variables that the newest
    target has at 0 or at a bound stay there.
    """
    depth, n_lanes, n = targets.shape
    result = targets[depth - 1].copy()
    step_basis, target_basis = np.empty((depth, n)), np.empty((depth, n))
    for lane in range(n_lanes):
        newest, step, mixed, rank = (
            targets[depth - 1, lane],
            steps[depth - 1, lane],
            result[lane],
            0,
        )
        for age in range(depth - 2, -1, -1):  # least squares by Gram-Schmidt
            u, v = step_basis[rank], target_basis[rank]
            for i in range(n):
                u[i], v[i] = step[i] - steps[age, lane, i], newest[i] - targets[age, lane, i]
            length = dot(u, u)
            for other in range(rank):
                overlap = dot(u, step_basis[other])
                for i in range(n):
                    u[i] -= overlap * step_basis[other, i]
                    v[i] -= overlap * target_basis[other, i]
            if not dot(u, u) > 1e-8 * length:
                continue
            unit = 1 / np.sqrt(dot(u, u))
            share = dot(u, step) * unit
            for i in range(n):
                u[i] *= unit
                v[i] *= unit
                mixed[i] -= share * v[i]
            rank += 1
        for i in range(n):
            inside = penalty.lower[i] < min(newest[i], mixed[i])
            inside &= max(newest[i], mixed[i]) < penalty.upper[i]
            mixed[i] = mixed[i] if inside & (newest[i] * mixed[i] > 0) else newest[i]
    return result
