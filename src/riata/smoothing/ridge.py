"""Ridge fits on a kernel's features: the summed loss plus alpha / 2 times the squared norm.

Tuning one model takes about a hundred small fits, and `compare` tunes thousands of models. So least
squares shares its work among the alphas, and classes are fitted on principal axes, where the
softmax's Hessian is nearly diagonal. The path engine, which is made for sparse models, takes some
fifty times as long.
"""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.compiled import kernel
from riata.runtime.threads import parallel_map
from riata.smoothing.lanczos import NO_VARIANCE, ShiftedSystem
from riata.solvers.softmax import softmax_terms
from riata.solvers.vectors import add_multiple, dot

_MAX_NEWTON_STEPS = 200
_MAX_CONJUGATE_STEPS = 250
_MAX_HALVINGS = 40
_BLOCK_ROWS = 4096


class SquaresFits(NamedTuple):
    """Least squares, for a `y` of one row."""

    system: ShiftedSystem
    mean: Floats
    level: Floats

    @classmethod
    def on_features(cls, features: Floats, y: Floats) -> "SquaresFits":
        """`features` is overwritten."""
        mean, level = features.mean(axis=0), y.mean(axis=1)
        features -= mean
        return cls(ShiftedSystem(_cross_products(features), (y[0] - level) @ features), mean, level)

    @classmethod
    def on_kernel(cls, kernel: Floats, y: Floats, rows: Ints) -> "SquaresFits":
        """A fit to some distinct `rows`. The coefficients are weights on the kernel's columns."""
        level, centred, shares = y[:, rows].mean(axis=1), *np.zeros((2, len(kernel)))
        centred[rows], shares[rows] = y[0, rows] - level, 1 / len(rows)
        return cls(ShiftedSystem(kernel, centred, rows), shares @ kernel, level)

    def solve(self, alpha: float, tolerance: float) -> tuple[Floats, Floats]:
        """The coefficients, (1, features), and the intercept. `tolerance` is on the gradient."""
        coef = self.system.solve(alpha, tolerance)[None]
        return coef, self.level - coef @ self.mean


class SoftmaxFits:
    """`y` has a 0/1 row for each class, and `features` is overwritten."""

    def __init__(self, features: Floats, y: Floats) -> None:
        self._y = np.ascontiguousarray(y)
        self._mean = features.mean(axis=0)
        features -= self._mean
        is_wide = len(features) <= features.shape[1]
        gram = features @ features.T if is_wide else _cross_products(features)
        sizes, vectors = np.linalg.eigh(gram)
        sizes, vectors = sizes[sizes > NO_VARIANCE], vectors[:, sizes > NO_VARIANCE]
        self._axes = (vectors / np.sqrt(sizes)).T @ features if is_wide else vectors.T
        # The last axis is the intercept's.
        self._sizes = np.append(sizes, len(features))
        self._coef = np.zeros((len(y), len(self._sizes)))
        self._design = design = np.empty((len(self._sizes), len(features)))
        design[-1] = 1
        parallel_map(
            lambda rows: np.matmul(self._axes, features[rows].T, out=design[:-1, rows]),
            _row_blocks(features),
        )

    def solve(self, alpha: float, tolerance: float) -> tuple[Floats, Floats]:
        """The coefficients, (classes, features), and the intercepts, starting from the last ones.

        The objective is within about the share `tolerance` of its minimum.
        """
        penalty = np.full(len(self._sizes), alpha)
        penalty[-1] = 0
        _minimise_softmax(self._design, self._sizes, penalty, self._y, self._coef, tolerance)
        coef = self._coef[:, :-1] @ self._axes
        return coef, self._coef[:, -1] - coef @ self._mean


def ridge_fits(features: Floats, y: Floats, has_classes: bool) -> SoftmaxFits | SquaresFits:
    return SoftmaxFits(features, y) if has_classes else SquaresFits.on_features(features, y)


def _row_blocks(features: Floats) -> list[slice]:
    return blocks(len(features), max(_BLOCK_ROWS, len(features) // 8))


def _cross_products(features: Floats) -> Floats:
    products = parallel_map(lambda rows: features[rows].T @ features[rows], _row_blocks(features))
    return sum(products[1:], products[0])


@kernel
def _minimise_softmax(
    design: Floats, sizes: Floats, penalty: Floats, y: Floats, coef: Floats, tolerance: float
) -> None:
    """Newton's method, in place. `design` has orthogonal rows with squared norms `sizes`."""
    # Loops stand in for array expressions, which take Numba several times as long to compile.
    n_classes, n = y.shape
    etas, residuals = np.empty((1, n_classes, n)), np.empty((1, n_classes, n))
    eta, residual, change = etas[0], residuals[0], np.empty(y.shape)
    gradient, step, losses = np.empty(coef.shape), np.empty(coef.shape), np.empty((1, 1, n))
    np.dot(coef, design, eta)
    objective = _objective(y, etas, penalty, coef, losses, residuals)
    for _ in range(_MAX_NEWTON_STEPS):
        np.dot(residual, design.T, gradient)
        for k in range(n_classes):
            add_multiple(residual[k], 1.0, y[k])  # now the probabilities
            for j in range(len(sizes)):
                gradient[k, j] += coef[k, j] * penalty[j]
        _newton_step(design, sizes, penalty, residual, gradient, step)
        np.dot(step, design, change)
        slope, length, move = _inner(gradient, step), 1.0, 1.0
        for _ in range(_MAX_HALVINGS):
            for k in range(n_classes):
                add_multiple(coef[k], move, step[k])
                add_multiple(eta[k], move, change[k])
            value = _objective(y, etas, penalty, coef, losses, residuals)
            if value <= objective + 1e-4 * length * slope + 1e-14 * objective:
                break
            length, move = length / 2, -length / 2
        objective = value
        if -slope <= tolerance * objective:
            return


@kernel
def _newton_step(
    design: Floats, sizes: Floats, penalty: Floats, p: Floats, gradient: Floats, step: Floats
) -> None:
    """By conjugate gradients, preconditioned as if every row and class had the mean curvature."""
    n_classes, n = p.shape
    curvature = max((n - _inner(p, p)) / (n * (n_classes - 1)), 1e-12)
    residual, direction, product = np.empty(step.shape), np.empty(step.shape), np.empty(step.shape)
    change, mean, inverse = np.empty(p.shape), np.empty(n), np.empty(len(sizes))
    for j in range(len(sizes)):
        inverse[j] = 1 / (curvature * sizes[j] + penalty[j])
        for k in range(n_classes):
            step[k, j], residual[k, j] = 0.0, -gradient[k, j]
            direction[k, j] = residual[k, j] * inverse[j]
    size = first_size = _inner(residual, direction)
    for _ in range(_MAX_CONJUGATE_STEPS):
        if size <= 0.01 * first_size:
            break
        np.dot(direction, design, change)
        for i in range(n):
            mean[i] = 0.0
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
                new_size += residual[k, j] * residual[k, j] * inverse[j]
        for k in range(n_classes):
            for j in range(len(sizes)):
                direction[k, j] = residual[k, j] * inverse[j] + new_size / size * direction[k, j]
        size = new_size


@kernel
def _objective(
    y: Floats, eta: Floats, penalty: Floats, coef: Floats, losses: Floats, residual: Floats
) -> float:
    """Fills the last two arrays, as `softmax_terms` does."""
    softmax_terms(y, eta, losses, residual)
    total = 0.0
    for i in range(y.shape[1]):
        total += losses[0, 0, i]
    for k in range(len(coef)):
        for j in range(len(penalty)):
            total += 0.5 * penalty[j] * coef[k, j] * coef[k, j]
    return total


@kernel
def _inner(first: Floats, second: Floats) -> float:
    total = 0.0
    for k in range(len(first)):
        total += dot(first[k], second[k])
    return total
