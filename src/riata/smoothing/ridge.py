"""Ridge fits on a kernel's features: the summed loss plus alpha / 2 times the squared norm.

Tuning one model takes about a hundred small fits, and `compare` tunes thousands of models. So the
fits work on principal axes, where least squares is a division and the softmax's Hessian is nearly
diagonal. The path engine, which is made for sparse models, takes some fifty times as long.
"""

import numpy as np

from riata.runtime.arrays import Floats, blocks
from riata.runtime.compiled import kernel
from riata.runtime.threads import parallel_map
from riata.solvers.softmax import softmax_terms

_NO_VARIANCE = 1e-10
_MAX_NEWTON_STEPS = 200
_MAX_CONJUGATE_STEPS = 250
_MAX_HALVINGS = 40
_BLOCK_ROWS = 4096


class RidgeFits:
    """Each call of `solve` starts from the one before."""

    def __init__(self, features: Floats, y: Floats, has_classes: bool) -> None:
        """`y` is (outputs, rows); for classes, a 0/1 row for each. `features` is overwritten."""
        self._y, self._has_classes = np.ascontiguousarray(y), has_classes
        self._mean = features.mean(axis=0)
        features -= self._mean
        is_wide = len(features) <= features.shape[1]
        parts = blocks(len(features), max(_BLOCK_ROWS, len(features) // 8))
        if is_wide:
            gram = features @ features.T
        else:
            gram = np.sum(parallel_map(lambda rows: features[rows].T @ features[rows], parts), 0)
        sizes, vectors = np.linalg.eigh(gram)
        sizes, vectors = sizes[sizes > _NO_VARIANCE], vectors[:, sizes > _NO_VARIANCE]
        self._axes = (vectors / np.sqrt(sizes)).T @ features if is_wide else vectors.T
        # The last axis is the intercept's.
        self._sizes = np.append(sizes, len(features))
        self._coef = np.zeros((len(y), len(self._sizes)))
        if has_classes:
            self._design = design = np.empty((len(self._sizes), len(features)))
            design[-1] = 1
            parallel_map(
                lambda rows: np.matmul(self._axes, features[rows].T, out=design[:-1, rows]), parts
            )
        else:
            along = (y - y.mean(axis=1, keepdims=True)) @ features @ self._axes.T
            self._correlations = np.c_[along, y.sum(axis=1)]

    def solve(self, alpha: float, tolerance: float) -> tuple[Floats, Floats]:
        """The coefficients, (outputs, features), and the intercepts.

        The objective is within about the share `tolerance` of its minimum.
        """
        penalty = np.full(len(self._sizes), alpha)
        penalty[-1] = 0
        if self._has_classes:
            _minimise_softmax(self._design, self._sizes, penalty, self._y, self._coef, tolerance)
        else:
            self._coef = self._correlations / (self._sizes + penalty)
        coef = self._coef[:, :-1] @ self._axes
        return coef, self._coef[:, -1] - coef @ self._mean


@kernel
def _minimise_softmax(
    design: Floats, sizes: Floats, penalty: Floats, y: Floats, coef: Floats, tolerance: float
) -> None:
    """Newton's method, in place. `design` has orthogonal rows with squared norms `sizes`."""
    eta, residual = coef @ design, np.empty(y.shape)
    objective = _objective(y, eta, penalty, coef, residual)
    for _ in range(_MAX_NEWTON_STEPS):
        gradient = residual @ design.T + coef * penalty
        step = _newton_step(design, sizes, penalty, residual + y, gradient)
        slope = np.vdot(gradient.ravel(), step.ravel())
        change, length = step @ design, 1.0
        for _ in range(_MAX_HALVINGS):
            value = _objective(y, eta + length * change, penalty, coef + length * step, residual)
            if value <= objective + 1e-4 * length * slope + 1e-14 * objective:
                break
            length /= 2
        coef += length * step
        eta += length * change
        objective = value
        if -slope <= tolerance * objective:
            return


@kernel
def _newton_step(
    design: Floats, sizes: Floats, penalty: Floats, p: Floats, gradient: Floats
) -> Floats:
    """By conjugate gradients, preconditioned as if every row and class had the mean curvature."""
    n_classes, n = p.shape
    curvature = (n - np.vdot(p.ravel(), p.ravel())) / (n * (n_classes - 1))
    inverse = 1 / (max(curvature, 1e-12) * sizes + penalty)
    step, residual = np.zeros_like(gradient), -gradient
    direction, product = residual * inverse, np.empty_like(gradient)
    change, mean = np.empty_like(p), np.empty(n)
    size = first_size = float(np.vdot(residual.ravel(), direction.ravel()))
    for _ in range(_MAX_CONJUGATE_STEPS):
        if size <= 0.01 * first_size:
            break
        np.dot(direction, design, change)
        mean[:] = 0
        for k in range(n_classes):
            for i in range(n):
                mean[i] += p[k, i] * change[k, i]
        for k in range(n_classes):
            for i in range(n):
                change[k, i] = p[k, i] * (change[k, i] - mean[i])
        np.dot(change, design.T, product)
        bend = 0.0
        for k in range(n_classes):
            for j in range(len(sizes)):
                product[k, j] += penalty[j] * direction[k, j]
                bend += product[k, j] * direction[k, j]
        if bend <= 0:  # only rounding is left
            break
        length, new_size = size / bend, 0.0
        for k in range(n_classes):
            for j in range(len(sizes)):
                step[k, j] += length * direction[k, j]
                residual[k, j] -= length * product[k, j]
                new_size += residual[k, j] ** 2 * inverse[j]
        for k in range(n_classes):
            for j in range(len(sizes)):
                direction[k, j] = residual[k, j] * inverse[j] + new_size / size * direction[k, j]
        size = new_size
    return step


@kernel
def _objective(y: Floats, eta: Floats, penalty: Floats, coef: Floats, residual: Floats) -> float:
    """The probabilities less y go to `residual`."""
    losses, shape = np.empty((1, 1, y.shape[1])), (1, *y.shape)
    softmax_terms(y, eta.reshape(shape), losses, residual.reshape(shape))
    return losses.sum() + 0.5 * np.vdot(coef.ravel(), (coef * penalty).ravel())
