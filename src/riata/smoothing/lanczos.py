"""Solutions of (A + alpha I) x = b for one alpha after another, by Lanczos's method.

All alphas share one basis, which grows only as far as the smallest so far has needed. A kernel has
few eigenvalues above a useful alpha, so this takes a small part of an eigendecomposition's time.
"""

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import inlined, kernel
from riata.solvers.vectors import add_multiple, dot

NO_VARIANCE = 1e-10
"""An eigenvalue below this is lost in rounding, so no alpha counts as less."""


class ShiftedSystem:
    """A is positive semi-definite.

    With `rows`, the system is that of those rows and columns of A, centred. Then b and x sum to 0,
    and are 0 elsewhere.
    """

    def __init__(self, A: Floats, b: Floats, rows: Ints | None = None) -> None:
        self._A, self._norm, self._n_steps = A, float(np.sqrt(b @ b)), 0
        self._rows = np.arange(len(b)) if rows is None else rows
        # Every vector is kept orthogonal to the first, which is no part of x.
        self._basis = np.empty((len(self._rows) + 1 + (rows is None), len(b)))
        self._basis[0], self._basis[1] = 0, b / (self._norm or 1)
        if rows is not None:
            self._basis[0, rows] = len(rows) ** -0.5
        self._bands = np.zeros((2, len(self._basis)))

    def solve(self, alpha: float, tolerance: float) -> Floats:
        """The residual is at most `tolerance` times as long as b."""
        x, shift = np.zeros(len(self._A)), max(float(alpha), NO_VARIANCE)
        self._n_steps = _solve(
            self._A, self._rows, self._basis, self._bands, self._n_steps, shift, tolerance, x
        )
        return x * self._norm


@inlined
def _add_product(A: Floats, rows: Ints, vector: Floats, out: Floats) -> None:
    """Add `rows` of A @ `vector` to those of `out`. Four at a time share the loads of `vector`."""
    last = len(rows) - 1
    for k in range(0, len(rows), 4):
        a, b, c, d = rows[k], rows[min(k + 1, last)], rows[min(k + 2, last)], rows[min(k + 3, last)]
        sa, sb, sc, sd = out[a], out[b], out[c], out[d]
        for j in range(len(vector)):
            sa, sb = sa + A[a, j] * vector[j], sb + A[b, j] * vector[j]
            sc, sd = sc + A[c, j] * vector[j], sd + A[d, j] * vector[j]
        out[a], out[b], out[c], out[d] = sa, sb, sc, sd


@kernel
def _solve(
    A: Floats,
    rows: Ints,
    basis: Floats,
    bands: Floats,
    n_steps: int,
    alpha: float,
    tolerance: float,
    x: Floats,
) -> int:
    """In the basis A is tridiagonal, with `bands` on and beside its diagonal, and b is (1, 0, ...).

    Eliminate until little is left of b, extending the basis where needed. Returns its steps.
    """
    weights, ratios = np.empty(len(basis)), np.empty(len(basis))
    k, left, ratio = 0, 1.0, 0.0
    while abs(left) > tolerance and k + 2 < len(basis):
        k += 1
        if k > n_steps:
            n_steps, own, new = k, basis[k], basis[k + 1]
            for i in range(len(A)):
                new[i] = -bands[1, k - 1] * basis[k - 1, i]
            _add_product(A, rows, own, new)
            bands[0, k] = dot(new, own)
            add_multiple(new, -bands[0, k], own)
            for earlier in range(k + 1):  # rounding brings them back
                add_multiple(new, -dot(new, basis[earlier]), basis[earlier])
            bands[1, k] = length = np.sqrt(dot(new, new))
            for i in range(len(A)):
                new[i] /= length
        pivot = max(bands[0, k] + alpha - ratio * bands[1, k - 1], alpha)
        weights[k], ratios[k] = left / pivot, bands[1, k] / pivot
        left, ratio = -ratios[k] * left, ratios[k]
    weight = 0.0
    for j in range(k, 0, -1):
        weight = weights[j] - ratios[j] * weight
        add_multiple(x, weight, basis[j])
    return n_steps
