"""Block coordinate descent for a quadratic with group norms.

The Hessian is Z'WZ and is never formed. The descent keeps W Z (x - anchor) in single precision.
That error is relative to the step, so the caller's next step, from an exact gradient, removes it.
"""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, blocks
from riata.runtime.simd import aligned, round_up
from riata.runtime.threads import parallel_map
from riata.solvers.bundle import BUNDLE_LANES, Bundle, interleave
from riata.solvers.descent import STEP, Memory, descend
from riata.solvers.design import LANES, Design, SparseDesign, chunk_length, woven
from riata.solvers.groups import curvatures, find_groups
from riata.solvers.orders import count_orders, scrambling_strides
from riata.solvers.passes import Bend
from riata.solvers.penalty import Penalty
from riata.solvers.sweep import Lanes, Team

# Beyond this many rows a bundle's arrays leave the cache, and two threads take half a bundle each.
_CACHED_ROWS = 8000
# At this amplification, a second order is tried whatever the columns look like.
_SLOW = 80


class RowCurvature(NamedTuple):
    """W, row by row: diag(weights) - weights shares', over the outputs."""

    weights: Floats
    """(lanes, outputs, rows); or (rows,) if it is the same for all, and at every call."""
    shares: Floats | None = None

    def take(self, lanes: slice) -> "RowCurvature":
        return RowCurvature(
            self.weights[lanes], None if self.shares is None else self.shares[lanes]
        )


class CoordinateDescent:
    def __init__(
        self, design: Design, penalty: Penalty, n_outputs: int, amplification: float
    ) -> None:
        self._design, self._penalty, self._n_outputs = design, penalty, n_outputs
        self._groups = find_groups(design, penalty, len(penalty.group_of) // n_outputs)
        self._strides = scrambling_strides(len(self._groups.axis_starts))
        self._n_orders = count_orders(design, len(self._groups.columns))
        self._fixed: Bend | None = None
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
        result, outcomes = np.empty_like(anchors, order="C"), np.empty((len(alphas), 3))
        self._n_orders = max(self._n_orders, 2 * (self.amplification > _SLOW))
        settings = self._strides[: self._n_orders], *limits, self.amplification
        design, width = self._design, LANES
        if self.bundles:
            width = BUNDLE_LANES if design.n_rows <= _CACHED_ROWS else BUNDLE_LANES // 2
        elif rows.weights.ndim == 1 and self._fixed is None:
            self._fixed = self._bend(rows)

        def solve(part: slice) -> None:
            own = rows if rows.weights.ndim == 1 else rows.take(part)
            x, n_lanes = _interleaved(anchors[part], width), part.stop - part.start
            response = _zeros(width * self._n_outputs * design.n_rows, np.float32)
            problem = _interleaved(alphas[part, None], width)[:width], x
            gather = self._bundle if self.bundles else self._lanes
            lanes = gather(*problem, _interleaved(gradients[part], width), response, own)
            memory = Memory.of(x, response, width, chunk_length(design))
            outcomes[part] = descend(design, self._penalty, lanes, memory, *settings)[:n_lanes]
            result[part] = x.reshape(-1, width)[: anchors.shape[1], :n_lanes].T

        parallel_map(solve, blocks(len(alphas), width)[::-1])  # the slowest first
        self.stalled = outcomes[:, 2] > 0
        seen = np.sort(outcomes[outcomes[:, 1] > 0, 1])
        if len(seen) > 0:
            self.amplification = max(float(seen[len(seen) // 2]), 0.8 * self.amplification, 3.0)
        return result, outcomes[:, 0]

    def _lanes(
        self, alphas: Floats, x: Floats, gradient: Floats, response: Floats, rows: RowCurvature
    ) -> Lanes:
        groups, bend = self._groups, self._fixed or self._bend(rows)
        has_singles = rows.weights.ndim == 1 and not isinstance(self._design, SparseDesign)
        state = np.zeros(len(groups.separate), bool), Team.of(groups, self._n_outputs, has_singles)
        return Lanes(groups, bend, alphas, x, gradient, response, *state)

    def _bundle(
        self, alphas: Floats, x: Floats, gradient: Floats, response: Floats, rows: RowCurvature
    ) -> Bundle:
        weights = rows.weights.reshape(-1, self._design.n_rows)
        state = np.zeros(len(x), np.float32), response, np.zeros(len(self._groups.columns), bool)
        by_row = _interleaved(weights, 2 * len(alphas), np.float32)
        return Bundle((0,) * len(alphas), alphas, x, gradient, by_row, *state)

    def _bend(self, rows: RowCurvature) -> Bend:
        design, groups, n_outputs = self._design, self._groups, self._n_outputs
        is_shared, n_rows = rows.weights.ndim == 1, rows.weights.shape[-1]
        weights = np.zeros((*rows.weights.shape[:-1], design.n_rows), np.float32)
        weights[..., :n_rows] = rows.weights
        own, inverse_totals = weights, np.empty(0, np.float32)
        if rows.shares is not None:
            inverse = 1 / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
            # The classes' own curvatures understate those of their differences, up to twice.
            caution = max(n_outputs / (n_outputs - 1), 1.35)
            own = weights * np.maximum(1 - weights * inverse, 1e-6) * caution
            inverse_totals = woven(design, inverse)
        found = curvatures(design, groups, own.reshape(-1, design.n_rows))
        by_lane = np.tile(found, n_outputs) if is_shared else found.reshape(len(weights), -1)
        curvature = _interleaved(by_lane, LANES)[: by_lane.shape[1] * LANES].reshape(n_outputs, -1)
        is_round = groups.may_be_round & (is_shared or n_outputs == 1)
        weights = weights if is_shared else woven(design, weights)
        return Bend(weights, inverse_totals, curvature, is_round)


def _zeros(length: int, dtype: type) -> Floats:
    """At least so many, as `descend` wants them."""
    zeros = aligned((round_up(length, STEP),), dtype)
    zeros.fill(0)
    return zeros


def _interleaved(vectors: Floats, width: int, dtype: type = np.float64) -> Floats:
    """Flat, with `width` lanes as the last axis."""
    flat = _zeros(vectors.shape[1] * width, dtype)
    interleave(vectors, flat[: vectors.shape[1] * width].reshape(-1, width))
    return flat
