"""Block coordinate descent with Anderson extrapolation, for a quadratic with group norms.

The Hessian is Z'WZ and is never formed. The descent keeps W Z (x - anchor) in single precision.
That error is relative to the step, so the caller's next step, from an exact gradient, removes it.
"""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, blocks
from riata.runtime.compiled import kernel
from riata.runtime.simd import aligned
from riata.runtime.threads import parallel_map
from riata.solvers.anderson import mixture
from riata.solvers.design import Design
from riata.solvers.groups import Groups, curvatures, find_groups
from riata.solvers.penalty import Penalty
from riata.solvers.sweep import N_WORK_ROWS, Lane, sweep
from riata.solvers.vectors import dot

_MAX_SWEEPS = 200
_DEPTH = 6
_FULL_SWEEP_EVERY = 8
_MOST_AMPLIFICATION = 1e4


class RowCurvature(NamedTuple):
    """W, row by row: diag(weights) - weights shares', over the outputs."""

    weights: Floats
    """(lanes, outputs, rows); or (rows,) if it is the same for all, and at every call."""
    shares: Floats | None = None


class CoordinateDescent:
    def __init__(
        self, design: Design, penalty: Penalty, n_outputs: int, amplification: float
    ) -> None:
        self._design, self._penalty, self._n_outputs = design, penalty, n_outputs
        self._groups = find_groups(design, penalty, len(penalty.group_of) // n_outputs)
        self._fixed: tuple[Floats, Floats, Floats] | None = None
        self._widest = int(np.diff(self._groups.starts).max()) * n_outputs
        self.amplification = amplification
        """How many times further the solution is than one sweep goes, as recent sweeps suggest."""

    def minimise(
        self,
        alphas: Floats,
        anchors: Floats,
        gradients: Floats,
        rows: RowCurvature,
        limits: tuple[float, float],
    ) -> tuple[Floats, Floats]:
        """For each lane, minimise g'(x - a) + (x - a)'Z'WZ(x - a) / 2 + alpha penalty(x).

        A lane stops at an estimated distance from its solution of `limits[0]`, or of `limits[1]`
        times the way that it came. Returns the solutions and those distances.
        """
        design, groups = self._design, self._groups
        result, outcomes = anchors.copy(), np.empty((len(alphas), 2))
        if rows.weights.ndim == 1 and self._fixed is None:
            self._fixed = self._prepare(rows.weights, None)

        def solve(part: slice) -> None:
            responses = aligned((1 + _DEPTH, self._n_outputs * design.n_rows), np.float32)
            work = np.empty((N_WORK_ROWS, self._widest))
            for lane in range(part.start, part.stop):
                shares = None if rows.shares is None else rows.shares[lane]
                curvature = self._fixed or self._prepare(rows.weights[lane], shares)
                state = responses[-1], np.zeros(len(groups.starts), bool), work
                problem = Lane(alphas[lane], result[lane], gradients[lane], *curvature, *state)
                outcomes[lane] = _minimise(
                    design, groups, self._penalty, problem, responses, *limits, self.amplification
                )

        is_long = result[0].size * design.n_rows > 1 << 19
        parallel_map(solve, blocks(len(alphas), 1 if is_long else 3)[::-1])  # the slowest first
        seen = np.sort(outcomes[outcomes[:, 1] > 0, 1])
        if len(seen) > 0:
            self.amplification = max(float(seen[len(seen) // 2]), 0.8 * self.amplification, 3.0)
        return result, outcomes[:, 0]

    def _prepare(self, weights: Floats, shares: Floats | None) -> tuple[Floats, Floats, Floats]:
        """The weights and shares as the sweep reads them, and the curvature that it assumes."""
        n_outputs, n_rows = self._n_outputs, weights.shape[-1]
        arrays = aligned((1 if shares is None else 3, n_outputs, self._design.n_rows), np.float32)
        arrays[:, :, n_rows:] = 0
        arrays[0, :, :n_rows] = weights
        if shares is None:
            return arrays[0], arrays[0, :0], curvatures(self._design, self._groups, arrays[0])
        arrays[1, :, :n_rows] = shares
        # The classes' own curvatures understate those of their differences, up to twice.
        caution = max(n_outputs / (n_outputs - 1), 1.35)
        arrays[2, :, :n_rows] = weights * np.maximum(1 - shares, 1e-6) * caution
        return arrays[0], arrays[1], curvatures(self._design, self._groups, arrays[2])


@kernel
def _minimise(
    design: Design,
    groups: Groups,
    penalty: Penalty,
    lane: Lane,
    responses: Floats,
    tolerance: float,
    reduction: float,
    expected: float,
) -> tuple[float, float]:
    """Overwrite the lane's x. Returns the distance left, and the amplification seen, if any.

    The last of `responses` is the lane's own.
    """
    x, response, anchor, n = lane.x, lane.response, lane.x.copy(), len(lane.x)
    response.fill(0)
    targets, steps, start = np.empty((_DEPTH, n)), np.empty((_DEPTH, n)), x.copy()
    products, factor, mix = np.empty((_DEPTH, _DEPTH)), np.empty((_DEPTH, _DEPTH)), np.empty(_DEPTH)
    n_kept, shortest, seen, distance = 0, np.inf, 0.0, np.inf
    for turn in range(_MAX_SWEEPS):
        slot, previous = n_kept % _DEPTH, (n_kept - 1) % _DEPTH
        step, stride = steps[slot], 0.0
        for i in range(n):
            stride += (x[i] - start[i]) ** 2
            start[i] = x[i]
        sweep(design, groups, penalty, lane, turn % _FULL_SWEEP_EVERY == 0)
        longest = furthest = 0.0
        for i in range(n):
            step[i] = x[i] - start[i]
            targets[slot, i] = x[i]
        for i in range(n):
            longest, furthest = max(longest, abs(step[i])), max(furthest, abs(x[i] - anchor[i]))
        for other in range(min(n_kept + 1, _DEPTH)):
            products[slot, other] = products[other, slot] = dot(step, steps[other])
        length = products[slot, slot]

        if n_kept > 1 and not length <= 4 * shortest:  # the extrapolation went astray
            mix.fill(0.0)
            mix[previous] = 1.0
            _mix(mix, min(n_kept, _DEPTH), targets, responses, x)
            n_kept = 0
            continue
        shortest = length if n_kept < 2 else min(shortest, length)
        if n_kept > 0:
            bend = length - 2 * products[slot, previous] + products[previous, previous]
            seen = min(max(seen, np.sqrt(stride / (abs(bend) + 1e-200))), _MOST_AMPLIFICATION)
        distance = longest * max(seen, expected)
        if distance <= max(tolerance, reduction * furthest) or turn == _MAX_SWEEPS - 1:
            break
        kept = responses[slot]
        for i in range(len(response)):
            kept[i] = response[i]
        n_kept += 1
        if n_kept > 1:
            mixture(products, min(n_kept, _DEPTH), factor, mix)
            _mix(mix, min(n_kept, _DEPTH), targets, responses, x)
    lane.work[0, 0] = turn + 1  # DEBUG
    return distance, seen if turn > 5 else 0.0


@kernel
def _mix(mix: Floats, depth: int, targets: Floats, responses: Floats, x: Floats) -> None:
    """Set x and the last of `responses` to this mix of the first `depth` of each."""
    x.fill(0.0)
    response = responses[_DEPTH]
    response.fill(0)
    # Taken as changes to the first, so that large shares of either sign magnify no rounding.
    for age in range(1, depth):
        for i in range(len(x)):
            x[i] += mix[age] * (targets[age, i] - targets[0, i])
        for i in range(len(response)):
            response[i] += np.float32(mix[age]) * (responses[age, i] - responses[0, i])
    for i in range(len(x)):
        x[i] += targets[0, i]
    for i in range(len(response)):
        response[i] += responses[0, i]
