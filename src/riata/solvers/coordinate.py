"""Block coordinate descent for a quadratic with group norms.

The Hessian is Z'WZ and is never formed. The descent keeps W Z (x - anchor) in single precision.
That error is relative to the step, so the caller's next step, from an exact gradient, removes it.
"""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.simd import aligned
from riata.runtime.threads import parallel_map
from riata.solvers.bundle import BUNDLE_LANES, Bundle, interleave
from riata.solvers.descent import DEPTH, descend
from riata.solvers.design import Design, SparseDesign
from riata.solvers.groups import curvatures, find_groups
from riata.solvers.orders import count_orders, scrambling_strides
from riata.solvers.penalty import Penalty
from riata.solvers.sweep import N_WORK_ROWS, Lane

# Beyond this many rows a bundle's arrays leave the cache, and two threads take half a bundle each.
_CACHED_ROWS = 8000
# At this amplification, a second order is tried whatever the columns look like.
_SLOW = 80


class RowCurvature(NamedTuple):
    """W, row by row: diag(weights) - weights shares', over the outputs."""

    weights: Floats
    """(lanes, outputs, rows); or (rows,) if it is the same for all, and at every call."""
    shares: Floats | None = None


class _Batch(NamedTuple):
    """The lanes of one call. Solving them overwrites `coefs` and fills `outcomes`."""

    alphas: Floats
    coefs: Floats
    gradients: Floats
    settings: tuple[Ints, float, float, float]  # the last four arguments of `descend`
    outcomes: Floats


class CoordinateDescent:
    def __init__(
        self, design: Design, penalty: Penalty, n_outputs: int, amplification: float
    ) -> None:
        self._design, self._penalty, self._n_outputs = design, penalty, n_outputs
        self._groups = find_groups(design, penalty, len(penalty.group_of) // n_outputs)
        self._strides = scrambling_strides(len(self._groups.axis_starts))
        self._n_orders = count_orders(design, len(self._groups.columns))
        self._fixed: tuple[Floats, Floats, Floats] | None = None
        self._widest = int(np.diff(self._groups.starts).max()) * n_outputs
        self.bundles = isinstance(design, SparseDesign) and n_outputs == 1 and not penalty.grouped
        """Whether a bundle of lanes costs no more than one."""
        self.stalled = np.zeros(0, bool)
        """The lanes of the last call that ran out of sweeps."""
        self.amplification = amplification
        """See `descend`. It follows what recent sweeps showed."""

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
        result, outcomes = anchors.copy(), np.empty((len(alphas), 3))
        self._n_orders = max(self._n_orders, 2 * (self.amplification > _SLOW))
        settings = self._strides[: self._n_orders], *limits, self.amplification
        solve = self._in_bundles if self.bundles else self._one_by_one
        solve(_Batch(alphas, result, gradients, settings, outcomes), rows)
        self.stalled = outcomes[:, 2] > 0
        seen = np.sort(outcomes[outcomes[:, 1] > 0, 1])
        if len(seen) > 0:
            self.amplification = max(float(seen[len(seen) // 2]), 0.8 * self.amplification, 3.0)
        return result, outcomes[:, 0]

    def _one_by_one(self, batch: _Batch, rows: RowCurvature) -> None:
        alphas, coefs, gradients, settings, outcomes = batch
        design, groups = self._design, self._groups
        if self._fixed is None:
            weights, shares, own = self._single_precision(rows)
            if rows.weights.ndim == 1:
                self._fixed = weights[0], shares[0], curvatures(design, groups, own[0])

        def solve(part: slice) -> None:
            responses = aligned((1 + DEPTH, self._n_outputs * design.n_rows), np.float32)
            work = np.empty((N_WORK_ROWS, self._widest))
            state = responses[-1], np.zeros(len(groups.starts), bool), work
            for k in range(part.start, part.stop):
                bend: tuple[Floats, Floats, Floats]
                bend = self._fixed or (weights[k], shares[k], curvatures(design, groups, own[k]))
                point = alphas[k], coefs[k], gradients[k]
                lane = Lane(groups, *point, *bend, *state, is_isotropic=rows.weights.ndim == 1)
                outcomes[k] = descend(design, self._penalty, lane, responses, *settings)

        size = 1 if coefs[0].size * design.n_rows > 1 << 19 else 3
        parallel_map(solve, blocks(len(alphas), size)[::-1])  # the slowest first

    def _in_bundles(self, batch: _Batch, rows: RowCurvature) -> None:
        alphas, coefs, gradients, settings, outcomes = batch
        n_rows = self._design.n_rows
        size = BUNDLE_LANES if n_rows <= _CACHED_ROWS else BUNDLE_LANES // 2

        def spread(vectors: Floats, dtype: type = np.float64, width: int = size) -> Floats:
            interleave(vectors, out := aligned((vectors.shape[1], width), dtype))
            return out.ravel()

        def solve(part: slice) -> None:
            weights = rows.weights[None] if rows.weights.ndim == 1 else rows.weights[part, 0]
            x, responses = spread(coefs[part]), aligned((1 + DEPTH, size * n_rows), np.float32)
            problem = spread(alphas[part, None]), x, spread(gradients[part])
            state = np.zeros(len(x), np.float32), responses[-1], np.zeros(len(x) // size, bool)
            bundle = Bundle((0,) * size, *problem, spread(weights, np.float32, 2 * size), *state)
            outcomes[part] = descend(self._design, self._penalty, bundle, responses, *settings)
            coefs[part] = x.reshape(-1, size).T[: part.stop - part.start]

        parallel_map(solve, blocks(len(alphas), size))

    def _single_precision(self, rows: RowCurvature) -> tuple[Floats, Floats, Floats]:
        """For each lane, as the sweep reads them: the weights, the shares, and the weights that
        give the curvature to assume."""
        weights, shares, n_outputs = rows.weights, rows.shares, self._n_outputs
        n_lanes, n_rows = 1 if weights.ndim == 1 else len(weights), weights.shape[-1]
        shape = 1 if shares is None else 3, n_lanes, n_outputs, self._design.n_rows
        arrays = aligned(shape, np.float32)
        arrays[..., n_rows:] = 0
        arrays[0, ..., :n_rows] = weights
        if shares is None:
            return arrays[0], arrays[0, :, :0], arrays[0]
        arrays[1, ..., :n_rows] = shares
        # The classes' own curvatures understate those of their differences, up to twice.
        caution = max(n_outputs / (n_outputs - 1), 1.35)
        arrays[2, ..., :n_rows] = weights * np.maximum(1 - shares, 1e-6) * caution
        return arrays[0], arrays[1], arrays[2]
