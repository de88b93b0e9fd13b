"""The quadratic model behind a Newton step."""

import numpy as np

from riata.glm.pools import Pool
from riata.runtime.arrays import Floats, Ints
from riata.solvers import quasi_newton
from riata.solvers.active_set import ActiveSet
from riata.solvers.penalty import Penalty


class QuadraticModel:
    """The Hessian at one point, on a *core* of the pool's columns that grows on demand."""

    def __init__(self, pool: Pool, penalty: Penalty, coef: Floats, shift_free: bool) -> None:
        """With `shift_free`, adding one number to all outputs leaves the loss as it is."""
        self._pool, self._pool_penalty, self._shift_free = pool, penalty, shift_free
        self._source = pool.hessian(coef)
        self._hessian = np.empty((0, 0))
        self._loss_diagonal = np.empty(0)
        self._ridge_alpha = 0.0
        self._solver = ActiveSet()
        self.in_core = np.zeros(len(pool.columns), bool)
        self.core = self.variables = np.empty(0, np.int64)

    def extend(self, new: Ints) -> None:
        """Add pool positions to the core."""
        n_outputs, n_old = self._pool.n_outputs, len(self.variables)
        size = n_old + n_outputs * len(new)
        if size > len(self._hessian):
            room = min(size + size // 2 + 64, n_outputs * len(self.in_core))
            old, self._hessian = self._hessian, np.empty((room, room))
            self._hessian[:n_old, :n_old] = old[:n_old, :n_old]
        self.core = np.r_[self.core, new] if n_old else new
        self.in_core[new] = True
        added = (new[:, None] + len(self.in_core) * np.arange(n_outputs)).ravel()
        self.variables = np.r_[self.variables, added]
        self._penalty = self._pool_penalty.take(self.variables)

        rows = self._hessian[n_old:size, :size]
        rows[:] = self._source.between(new, self.core)
        self._hessian[:n_old, n_old:size] = rows[:, :n_old].T
        if self._shift_free:
            self._stiffen_shifts(n_old, size)
        self._loss_diagonal = np.r_[self._loss_diagonal, rows.diagonal(n_old)]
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
        if alpha != self._ridge_alpha:
            self._ridge_alpha = alpha
            self._solver = ActiveSet()
            self._write_diagonal()

    def _write_diagonal(self) -> None:
        diagonal = np.arange(len(self.variables))
        ridge = self._pool_penalty.ridge[self.variables]
        self._hessian[diagonal, diagonal] = self._loss_diagonal + self._ridge_alpha * ridge

    def minimise(
        self, alphas: Floats, coefs: Floats, gradients: Floats, shared: bool, tolerances: Floats
    ) -> Floats:
        """Each lane's minimum over the core, given the loss's gradient at `coefs`.

        `shared` says that all lanes are at one point. `tolerances` only matter for groups.
        """
        result = np.zeros_like(coefs)
        if len(self.variables) == 0:
            return result
        penalty = self._penalty
        anchors = coefs.take(self.variables, axis=1)
        slopes = gradients.take(self.variables, axis=1) + alphas[:, None] * penalty.ridge * anchors
        if not penalty.grouped:
            solved = self._solver.minimise(self._hessian, penalty, alphas, anchors, slopes, shared)
        else:
            hessian = self._hessian[: len(self.variables), : len(self.variables)]

            def smooth(x: Floats, lanes: Ints) -> tuple[Floats, Floats]:
                step = x - anchors[lanes]
                bent = step @ hessian
                return np.einsum("ij,ij->i", step, slopes[lanes] + bent / 2), slopes[lanes] + bent

            norms_only = penalty._replace(ridge=np.zeros_like(penalty.ridge))
            solved = quasi_newton.minimise(
                smooth, norms_only, alphas, anchors, hessian.diagonal(), tolerances
            )[0]
        result[:, self.variables] = solved
        return result
