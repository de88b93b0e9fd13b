"""Block coordinate descent for a quadratic with group norms.

The Hessian is Z'WZ and is never formed. The descent keeps W Z (x - anchor) in single precision.
That error is relative to the step, so the caller's next step, from an exact gradient, removes it.
"""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats, blocks
from riata.runtime.simd import aligned, round_up
from riata.runtime.threads import parallel_map
from riata.solvers.bend import Bend, RowCurvature, bend_of
from riata.solvers.bundle import BUNDLE_LANES, Bundle
from riata.solvers.descent import Memory, descend
from riata.solvers.design import (
    LANES,
    STEP,
    DenseDesign,
    Design,
    chunk_length,
    interleave,
    interleaved,
)
from riata.solvers.factors import find_factors
from riata.solvers.groups import find_groups
from riata.solvers.orders import count_orders, scrambling_strides
from riata.solvers.penalty import Penalty
from riata.solvers.sweep import Lanes, Team
from riata.solvers.vectors import largest_gap

# Beyond this many rows a bundle's arrays leave the cache, and two threads take half a bundle each.
_CACHED_ROWS = 8000
# At this amplification, a second order is tried whatever sparse columns look like.
_SLOW = 80


class _Room(NamedTuple):
    """The arrays of one thread."""

    x: Floats
    gradient: Floats
    response: Floats
    memory: Memory
    team: Team


class CoordinateDescent:
    def __init__(
        self, design: Design, penalty: Penalty, n_outputs: int, amplification: float
    ) -> None:
        self._factors = find_factors(design, n_outputs) if isinstance(design, DenseDesign) else None
        if self._factors is not None:
            design, penalty = self._factors.design, self._factors.penalty(penalty)
        self._design, self._penalty, self._n_outputs = design, penalty, n_outputs
        self._groups = find_groups(design, penalty, len(penalty.group_of) // n_outputs)
        self._strides = scrambling_strides(len(self._groups.axis_starts))
        self._is_dense = isinstance(design, DenseDesign)
        self._n_orders = 1 if self._is_dense else count_orders(design, len(self._groups.columns))
        self._shared: Bend | None = None
        self._n_active = 0
        """When the shared bend was made."""
        self._last_step = np.inf
        self._rooms: list[_Room] = []
        self.bundles = not self._is_dense and n_outputs == 1 and not penalty.grouped
        """Whether a bundle of lanes costs no more than one."""
        self._width = LANES
        if self.bundles:
            self._width = BUNDLE_LANES if design.n_rows <= _CACHED_ROWS else BUNDLE_LANES // 2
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
        factors, n_outputs, width = self._factors, self._n_outputs, self._width
        is_active = np.empty(0, bool)
        if factors is not None:
            is_active = anchors[-1].reshape(n_outputs, -1).any(axis=0)
            anchors, gradients = factors.padded(anchors), factors.padded(gradients)
        if rows.is_shared and not self.bundles:
            self._share(rows, is_active)
        result, outcomes = np.empty_like(anchors, order="C"), np.empty((len(alphas), 3))
        if not self._is_dense:
            self._n_orders = max(self._n_orders, 2 * (self.amplification > _SLOW))
        # A rough solve need not bring a caller nearer, so one who comes back gets a closer one.
        tolerance = min(max(self._last_step / 4, limits[0] / 100), limits[0])
        settings = self._strides[: self._n_orders], tolerance, limits[1], self.amplification

        def solve(part: slice) -> None:
            room, n_lanes = self._take_room(), part.stop - part.start
            interleave(anchors[part], room.x, width)
            interleave(gradients[part], room.gradient, width)
            own = alphas[part].take(np.arange(width), mode="clip")
            lanes = self._gather(own, room, rows.take(part), is_active)
            outcome = descend(self._design, self._penalty, lanes, room.memory, *settings)
            outcomes[part] = outcome[:n_lanes]
            result[part] = room.x.reshape(-1, width)[: anchors.shape[1], :n_lanes].T
            self._rooms.append(room)

        parallel_map(solve, blocks(len(alphas), width)[::-1])  # the slowest first
        self.stalled = outcomes[:, 2] > 0
        self._last_step = max(outcomes[:, 0].max(), largest_gap(result[-1], anchors[-1]))
        seen = np.sort(outcomes[outcomes[:, 1] > 0, 1])
        if len(seen) > 0:
            self.amplification = max(float(seen[len(seen) // 2]), 0.8 * self.amplification, 3.0)
        return result if factors is None else factors.trimmed(result), outcomes[:, 0]

    def _bend(self, rows: RowCurvature, is_active: Bools) -> Bend:
        return bend_of(self._design, self._groups, self._n_outputs, rows, self._factors, is_active)

    def _share(self, rows: RowCurvature, is_active: Bools) -> None:
        n_active = int(np.count_nonzero(is_active))
        if self._shared is None or n_active > 1.3 * self._n_active:
            self._shared, self._n_active = self._bend(rows, is_active), n_active

    def _take_room(self) -> _Room:
        try:
            return self._rooms.pop()
        except IndexError:
            design, width = self._design, self._width
        x, gradient = aligned((2, round_up(len(self._penalty.group_of) * width, STEP)))
        x[-STEP:] = 0
        response = aligned((round_up(width * self._n_outputs * design.n_rows, STEP),), np.float32)
        memory = Memory.of(x, response, width, chunk_length(design))
        return _Room(x, gradient, response, memory, Team.of(self._groups, self._n_outputs))

    def _gather(
        self, alphas: Floats, room: _Room, rows: RowCurvature, is_active: Bools
    ) -> Lanes | Bundle:
        problem, idle = (alphas, room.x, room.gradient), np.zeros(len(self._groups.separate), bool)
        if self.bundles:
            weights = rows.weights.reshape(-1, self._design.n_rows)
            by_row = interleaved(weights, 2 * self._width, np.float32)
            curvature = np.zeros(len(room.x), np.float32)
            return Bundle((0,) * self._width, *problem, by_row, curvature, room.response, idle)
        bend = self._shared or self._bend(rows, is_active)
        state = room.response, idle, room.team
        return Lanes(self._groups, bend, *problem, *state, self._is_dense and rows.is_shared)
