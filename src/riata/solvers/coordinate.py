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
from riata.solvers.descent import IS_OPEN, LEFT, SEEN, descend
from riata.solvers.design import LANES, STEP, DenseDesign, Design, chunk_length, interleave
from riata.solvers.factors import Factors, find_factors
from riata.solvers.groups import fill_curvatures, find_groups
from riata.solvers.orders import count_orders, scrambling_strides
from riata.solvers.penalty import Penalty
from riata.solvers.sweep import Lanes, Team
from riata.solvers.turns import Memory
from riata.solvers.vectors import largest_gap

# Beyond this many rows a bundle's arrays leave the cache, and two threads take half a bundle each.
_CACHED_ROWS = 8000
# At this amplification, a second order is tried whatever sparse columns look like.
_SLOW = 80


class _Room(NamedTuple):
    """The arrays for some lanes that are swept together."""

    x: Floats
    gradient: Floats
    response: Floats
    memory: Memory
    team: Team


class _Task(NamedTuple):
    lanes: Lanes | Bundle
    memory: Memory
    weights: Floats | None
    """For `fill_curvatures`, unless that is done."""


class CoordinateDescent:
    def __init__(
        self, design: Design, penalty: Penalty, n_outputs: int, amplification: float
    ) -> None:
        self._given, self._n_outputs = (design, penalty), n_outputs
        self._is_dense = isinstance(design, DenseDesign)
        self._start(find_factors(design, n_outputs) if isinstance(design, DenseDesign) else None)
        self.bundles = not self._is_dense and n_outputs == 1 and not penalty.grouped
        """Whether a bundle of lanes costs no more than one."""
        self._width = LANES
        if self.bundles:
            self._width = BUNDLE_LANES if design.n_rows <= _CACHED_ROWS else BUNDLE_LANES // 2
        self.stalled = np.zeros(0, bool)
        """The lanes of the last call that ran out of sweeps."""
        self.amplification = amplification
        """See `descend`. It follows what recent sweeps showed."""

    def _start(self, factors: Factors | None) -> None:
        design, penalty = self._given
        if factors is not None:
            design, penalty = factors.design, factors.penalty(penalty)
        self._design, self._penalty, self._factors = design, penalty, factors
        self._groups = find_groups(design, penalty, len(penalty.group_of) // self._n_outputs)
        self._strides = scrambling_strides(len(self._groups.axis_starts))
        self._n_orders = 1 if self._is_dense else count_orders(design, len(self._groups.columns))
        self._shared: Bend | None = None
        self._n_active = 0
        """When the shared bend was made."""
        self._last_step = np.inf
        self._rooms: list[_Room] = []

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
        found = self._minimise(alphas, anchors, gradients, rows, limits)
        if self._factors is None or not self.stalled.any():
            return found
        # The multipliers need not converge, and until they do the objective may rise. Sweeps on
        # the columns as they are always lower it.
        self._start(None)
        self._n_orders = len(self._strides)
        return self._minimise(alphas, anchors, gradients, rows, limits)

    def _minimise(
        self,
        alphas: Floats,
        anchors: Floats,
        gradients: Floats,
        rows: RowCurvature,
        limits: tuple[float, float],
    ) -> tuple[Floats, Floats]:
        design, factors, is_active = self._design, self._factors, np.empty(0, bool)
        if factors is not None:
            is_active = anchors[-1].reshape(self._n_outputs, -1).any(axis=0)
            anchors, gradients = factors.padded(anchors), factors.padded(gradients)
        if not self._is_dense and self.amplification > _SLOW:
            self._n_orders = max(self._n_orders, 2)
        # A rough solve need not bring a caller nearer, so one who comes back gets a closer one.
        tolerance = min(max(self._last_step / 4, limits[0] / 100), limits[0])
        settings = self._strides[: self._n_orders], tolerance, limits[1], self.amplification

        def solve(task: _Task) -> Floats:
            lanes, memory, weights = task
            if weights is not None and isinstance(lanes, Lanes):
                fill_curvatures(design, self._groups, weights, lanes.bend.curvature)
            return descend(design, self._penalty, lanes, memory, *settings)

        # Threads that run the interpreter only hold each other up, so this one prepares for all.
        tasks = [
            self._task(
                place, alphas[part], anchors[part], gradients[part], rows.take(part), is_active
            )
            for place, part in enumerate(blocks(len(alphas), self._width))
        ]
        slowest_first = parallel_map(solve, tasks[::-1])
        left, seen, stalled = np.concatenate(slowest_first[::-1])[
            : len(alphas), [LEFT, SEEN, IS_OPEN]
        ].T
        result = np.empty((len(tasks) * self._width, anchors.shape[1]))
        for task, out in zip(tasks, result.reshape(len(tasks), self._width, -1), strict=True):
            out[:] = task.lanes.x[: out.size].reshape(-1, self._width).T
        result = result[: len(alphas)]

        self.stalled = stalled > 0
        self._last_step = max(left.max(), largest_gap(result[-1], anchors[-1]))
        if len(seen := np.sort(seen[seen > 0])) > 0:
            self.amplification = max(float(seen[len(seen) // 2]), 0.8 * self.amplification, 3.0)
        return result if factors is None else factors.trimmed(result), left

    def _task(
        self,
        place: int,
        alphas: Floats,
        anchors: Floats,
        gradients: Floats,
        rows: RowCurvature,
        is_active: Bools,
    ) -> _Task:
        if place == len(self._rooms):
            self._rooms.append(self._new_room())
        (x, gradient, response, memory, team), width = self._rooms[place], self._width
        interleave(anchors, x, width)
        interleave(gradients, gradient, width)
        problem = alphas.take(np.arange(width), mode="clip"), x, gradient
        idle = np.zeros(len(self._groups.separate), bool)
        if self.bundles:
            by_row = aligned((2 * width * self._design.n_rows,), np.float32)
            interleave(rows.weights.reshape(-1, self._design.n_rows), by_row, 2 * width)
            curvature = np.zeros(len(x), np.float32)
            bundle = Bundle((0,) * width, *problem, by_row, curvature, response, idle)
            return _Task(bundle, memory, None)
        (bend, weights), teams_up = self._bend(rows, is_active), self._is_dense and rows.is_shared
        lanes = Lanes(self._groups, bend, *problem, response, idle, team, teams_up)
        return _Task(lanes, memory, weights)

    def _bend(self, rows: RowCurvature, is_active: Bools) -> tuple[Bend, Floats | None]:
        design, groups, n_active = self._design, self._groups, int(np.count_nonzero(is_active))
        if self._shared is None or n_active > 1.3 * self._n_active:
            bend, weights = bend_of(design, groups, self._n_outputs, rows, self._factors, is_active)
            if not rows.is_shared:
                return bend, weights
            fill_curvatures(design, groups, weights, bend.curvature)
            self._shared, self._n_active = bend, n_active
        return self._shared, None

    def _new_room(self) -> _Room:
        design, width = self._design, self._width
        x, gradient = aligned((2, round_up(len(self._penalty.group_of) * width, STEP)))
        x[-STEP:] = 0
        response = aligned((round_up(width * self._n_outputs * design.n_rows, STEP),), np.float32)
        memory = Memory.of(x, response, width, chunk_length(design))
        return _Room(x, gradient, response, memory, Team.of(self._groups, self._n_outputs))
