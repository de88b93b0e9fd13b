"""The Hessian at one point, on a *core* of the pool's columns that grows on demand."""

import numpy as np

from riata.glm.pools import Pool
from riata.glm.solving.points import Points
from riata.runtime.arrays import Floats, Ints, positions_in
from riata.runtime.simd import aligned, round_up
from riata.solvers.active_set import ActiveSet, submatrix
from riata.solvers.bend import RowCurvature
from riata.solvers.coordinate import CoordinateDescent
from riata.solvers.design import root_design
from riata.solvers.group_step import refine
from riata.solvers.penalty import Penalty


class Core:
    def __init__(self, pool: Pool, penalty: Penalty, coef: Floats, shift_free: bool) -> None:
        """With `shift_free`, adding one number to all outputs leaves the loss as it is."""
        self._pool, self._pool_penalty, self._shift_free = pool, penalty, shift_free
        self._source = pool.hessian(coef)
        self._hessian: Floats = np.empty((0, 0))
        self._loss_diagonal: Floats = np.empty(0)
        self._ridge_alpha, self._has_ridge = 0.0, bool(penalty.ridge.any())
        self._active_set = ActiveSet()
        self._descent: CoordinateDescent | None = None
        self.members = np.zeros(len(pool.columns), bool)
        self.positions = self._variables = np.empty(0, np.int64)

    def inherit(self, old: "Core") -> None:
        """Take over the free columns of another pool's core, and their factor. Both Hessians must
        be the same function of the columns, for one output and without a ridge term."""
        free = old._active_set.free
        positions = positions_in(self._pool.columns, old._pool.columns[old.positions[free]])
        if len(free) > 0 and positions.min() >= 0:
            self._add(positions, submatrix(old._hessian, free))
            self._active_set = old._active_set.renumbered()

    def extend(self, new: Ints) -> None:
        """Add pool positions to the core."""
        everything = np.concatenate([self.positions, new]) if len(self.positions) else new
        self._add(new, self._source.between(new, everything))

    def _add(self, new: Ints, rows: Floats) -> None:
        n_outputs, n_old = self._pool.n_outputs, len(self._variables)
        size = n_old + len(rows)
        if size > len(self._hessian):
            room = min(size + size // 2 + 64, n_outputs * len(self.members))
            old, self._hessian = self._hessian, aligned((room, round_up(room, 16) + 8))
            self._hessian[:n_old, :n_old] = old[:n_old, :n_old]
        self.positions = np.concatenate([self.positions, new])
        self.members[new] = True
        added = (new[:, None] + len(self.members) * np.arange(n_outputs)).ravel()
        self._variables = np.concatenate([self._variables, added])
        self._penalty, self._descent = self._pool_penalty.take(self._variables), None

        self._hessian[n_old:size, :size] = rows
        self._hessian[:n_old, n_old:size] = rows[:, :n_old].T
        if self._shift_free:
            self._stiffen_shifts(n_old, size)
        own_diagonal = self._hessian.diagonal()[n_old:size]
        self._loss_diagonal = np.concatenate([self._loss_diagonal, own_diagonal])
        if self._ridge_alpha > 0:
            self._write_diagonal()

    def _stiffen_shifts(self, start: int, stop: int) -> None:
        """Unpenalised columns have no gradient and no curvature along the shift. Give it some."""
        penalty, n_outputs = self._penalty, self._pool.n_outputs
        unpenalised = (penalty.weight[penalty.group_of] == 0) & (penalty.ridge == 0)
        unpenalised &= np.isinf(penalty.lower) & np.isinf(penalty.upper)
        for first in start + n_outputs * np.flatnonzero(unpenalised[start:stop:n_outputs]):
            own = self._hessian[first : first + n_outputs, first : first + n_outputs]
            own += own.trace() / n_outputs**2

    def set_ridge(self, alpha: float) -> None:
        """Take the ridge term's curvature at this alpha. Nearby alphas can share it."""
        if alpha != self._ridge_alpha and not self._pool_penalty.grouped:
            self._ridge_alpha = alpha
            self._active_set = ActiveSet()
            self._write_diagonal()

    def _write_diagonal(self) -> None:
        diagonal = np.arange(len(self._variables))
        ridge = self._pool_penalty.ridge[self._variables]
        self._hessian[diagonal, diagonal] = self._loss_diagonal + self._ridge_alpha * ridge

    def minimise(self, now: Points, shared: bool, tolerance: float) -> tuple[Floats, Floats]:
        """Each lane's minimum over the core. `shared` says that all lanes are at one point."""
        result = np.zeros(now.coefs.shape)
        errors: Floats = np.zeros(len(now.alphas))
        size = len(self._variables)
        if size == 0:
            return result, errors
        penalty, alphas = self._penalty, now.alphas
        anchors = now.coefs.take(self._variables, axis=1)
        slopes = now.gradients.take(self._variables, axis=1)
        if self._pool_penalty.grouped:
            if self._descent is None:
                design = root_design(self._hessian[:size, :size])
                self._descent = CoordinateDescent(design, penalty, 1, 10.0)
            rows, limits = RowCurvature(np.ones(size)), (tolerance / 3, 3e-3)
            solved, errors = self._descent.minimise(alphas, anchors, slopes, rows, limits)
            hessian = self._hessian[:size, :size]
            for lane in np.flatnonzero(self._descent.stalled):
                slope = slopes[lane] + hessian @ (solved[lane] - anchors[lane])
                refine(hessian, penalty, alphas[lane], solved[lane], slope, limits[0])
                errors[lane] = 0
        else:
            if self._has_ridge:
                slopes += alphas[:, None] * penalty.ridge * anchors
            solved = self._active_set.minimise(
                self._hessian, penalty, alphas, anchors, slopes, shared
            )
        result[:, self._variables] = solved
        return result, errors
