"""Gaussian ridge regression in closed form: one eigendecomposition serves every alpha."""

import numpy as np

from riata.glm.sample import Lanes, Sample
from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.threads import parallel_map

MAX_RANK = 5000
_PIECE = 1 << 19


def positive_spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of a symmetric matrix that are above rounding, and their vectors."""
    values, vectors = np.linalg.eigh(matrix)
    real = values > 1e-15 * len(values) * values[-1:]  # they rise
    return values[real], vectors[:, real]


class RowKernel:
    """Z diag(1 / ridge) Z' over a sample's penalised columns, which are read a piece at a time."""

    def __init__(self, sample: Sample, ridge: Floats) -> None:
        """`ridge` has an entry for every column."""
        self._sample, self._ridge, n_rows = sample, ridge, len(sample.rows)
        penalised = sample.usable[ridge[sample.usable] > 0]
        parts = blocks(len(penalised), max(_PIECE // n_rows, 2 * n_rows))
        self._pieces: list[Ints] = [penalised[part] for part in parts]

    def matrix(self) -> Floats:
        def add_up(pieces: list[Ints]) -> Floats:
            total = np.zeros((len(self._sample.rows),) * 2)
            for columns in pieces:
                total += self._sample.block(columns).kernel(1 / self._ridge[columns])
            return total

        return np.sum(parallel_map(add_up, [self._pieces[first::4] for first in range(4)]), axis=0)

    def coefficients(self, duals: Floats) -> Floats:
        """duals Z diag(1 / ridge), on the usable columns. The unpenalised ones are left unset."""
        usable = self._sample.usable
        coef = np.empty((len(duals), len(usable)))

        def fill(columns: Ints) -> None:
            own = self._sample.block(columns).correlate(duals)
            coef[:, _as_slice(np.searchsorted(usable, columns))] = own / self._ridge[columns]

        parallel_map(fill, self._pieces)
        return coef


class RidgeSpectrum:
    """Works on the smaller of X'X and XX', with the unpenalised columns projected out.

    Its methods take the textbook penalty, which is an alpha divided by the sample's `ridge_unit`.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        by_column = sample.penalty(0.0).ridge * sample.ridge_unit
        ridge = by_column[sample.usable]
        self._free, self._penalised = sample.usable[ridge == 0], sample.usable[ridge > 0]
        self._ridge = ridge[ridge > 0]
        self._by_rows = not sample.use_products and len(self._penalised) > len(sample.rows)
        matrix, target, total = self._row_form(by_column) if self._by_rows else self._column_form()
        self._matrix, self._target = matrix, target
        self.eigenvalues, self._vectors = positive_spectrum(matrix)
        self._projected = target @ self._vectors
        squares = (self._projected**2).sum(axis=0)
        self._explained = squares if self._by_rows else squares / self.eigenvalues
        self._beyond_reach = max(total - self._explained.sum(), 0)

    def _column_form(self) -> tuple[Floats, Floats, float]:
        sample, n_free = self.sample, len(self._free)
        pool = sample.pool(sample.usable)
        zero = np.zeros((1, pool.n_outputs * len(sample.usable)))
        loss, gradient = pool.evaluate(zero)
        order = sample.usable.searchsorted(np.concatenate((self._free, self._penalised)))
        gram = pool.column_gram(sample.weights, order)
        scale = np.concatenate((np.ones(n_free), 1 / np.sqrt(self._ridge)))
        gram = gram * scale * scale[:, None]
        target = -gradient.reshape(pool.n_outputs, -1)[:, order] * scale

        values, vectors = positive_spectrum(gram[:n_free, :n_free])
        inverse = (vectors / values) @ vectors.T
        self._free_alone = target[:, :n_free] @ inverse
        self._free_per_coef = gram[n_free:, :n_free] @ inverse
        return (
            gram[n_free:, n_free:] - self._free_per_coef @ gram[:n_free, n_free:],
            target[:, n_free:] - self._free_alone @ gram[:n_free, n_free:],
            2 * loss[0] - np.vdot(self._free_alone, target[:, :n_free]),
        )

    def _row_form(self, ridge: Floats) -> tuple[Floats, Floats, float]:
        sample = self.sample
        self._rows = RowKernel(sample, ridge)
        kernel = self._rows.matrix()
        self._roots = roots = np.sqrt(sample.weights)
        self._kernel = kernel * roots * roots[:, None]
        free = sample.block(self._free).dense(np.arange(len(self._free))) * roots
        self._free_inverse = np.linalg.pinv(free)

        def project(matrix: Floats) -> Floats:
            return matrix - matrix @ self._free_inverse @ free

        target = project(sample.y * roots)
        return project(project(self._kernel).T), target, float(np.vdot(target, target))

    def squared_error(self, alphas: Floats) -> Floats:
        left = alphas[:, None] / (self.eigenvalues + alphas[:, None])
        return self._beyond_reach + left**2 @ self._explained

    def degrees_of_freedom(self, alphas: Floats) -> Floats:
        """The trace of the hat matrix, the unpenalised columns included."""
        shares = self.eigenvalues / (self.eigenvalues + alphas[:, None])
        return len(self._free) + shares.sum(axis=1)

    def solve(self, alphas: Floats) -> Lanes:
        sample, n_outputs = self.sample, len(self._projected)
        shrunk = self._projected / (self.eigenvalues + alphas[:, None, None])
        solution = shrunk.reshape(len(alphas) * n_outputs, len(self.eigenvalues)) @ self._vectors.T
        if self._by_rows:
            coef = self._rows.coefficients(solution * self._roots)
            rest = np.tile(sample.y * self._roots, (len(alphas), 1)) - solution @ self._kernel
            free = rest @ self._free_inverse
        else:
            coef = np.empty((len(solution), len(sample.usable)))
            coef[:, sample.usable.searchsorted(self._penalised)] = solution / np.sqrt(self._ridge)
            free = (
                self._free_alone[None]
                .repeat(len(alphas), axis=0)
                .reshape(len(solution), len(self._free))
            )
            free -= solution @ self._free_per_coef
        coef[:, sample.usable.searchsorted(self._free)] = free
        return Lanes(
            alphas,
            sample.usable,
            coef.reshape(len(alphas), n_outputs, len(sample.usable)),
            self.squared_error(alphas) / 2,
            self._violations(alphas, solution),
            np.ones(len(alphas), bool),
        )

    def _violations(self, alphas: Floats, solution: Floats) -> Floats:
        """The residual of the linear system, as a bound on the gradient in the coefficients."""
        shape = len(alphas), *self._target.shape
        error = (solution @ self._matrix).reshape(shape) + alphas[:, None, None] * solution.reshape(
            shape
        )
        error -= self._target
        if self._by_rows:  # what is orthogonal to all columns does not reach the gradient
            return np.linalg.norm(np.tensordot(error, self._vectors, 1), axis=2).max(axis=1)
        return np.abs(error * np.sqrt(self._ridge)).max(axis=(1, 2), initial=0)


def _as_slice(places: Ints) -> slice | Ints:
    """Assigning to a slice is several times faster, and the places are usually consecutive."""
    consecutive = places[-1] - places[0] == len(places) - 1
    return slice(places[0], places[-1] + 1) if consecutive else places
