"""An orthonormal basis of natural cubic splines for each column. It never sees the target."""

from dataclasses import dataclass

import numpy as np

from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.compiled import kernel
from riata.runtime.threads import parallel_map
from riata.smoothing.limits import sorted_columns, tame_limits
from riata.solvers.vectors import add_multiple, dot

_OUTER_KNOT = 0.05
# A term that keeps less than this share of its norm adds nothing to the terms before it.
_DEPENDENT = 1e-8
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True)
class Splines:
    """Some curves in each of some columns. Beyond its limits a curve is level."""

    limits: Floats
    """(columns, 2)."""
    knots: Floats
    """(columns, knots), on the scale that runs from 0 to 1 between the limits."""
    weights: Floats
    """(columns, curves, knots): each curve in the terms that `_write_terms` gives."""

    @property
    def ranks(self) -> Ints:
        """The dimensions that each column's curves span."""
        return np.count_nonzero(self.weights[:, :, 1:].any(axis=1), axis=1)

    def combined(self, columns: Ints, coef: Floats) -> "Splines":
        """For these columns, the sums of curves that `coef` (columns, sums, curves) describes."""
        return Splines(self.limits[columns], self.knots[columns], coef @ self.weights[columns])

    def at(self, column: int, values: Floats) -> Floats:
        """(curves, values)."""
        terms = np.empty((self.knots.shape[1], len(values)))
        _write_terms(np.array(values, np.float64), self.limits[column], self.knots[column], terms)
        return self.weights[column] @ terms


def spline_design(X: Floats, n_basis: int) -> tuple[Splines, Floats]:
    """The basis, and its values on X: `n_basis` neighbouring columns for each column of X.

    They have mean 0, and their covariance is the identity. A column with too few distinct values
    for that spans r dimensions, and the covariance is n_basis / r times a projection. Equal group
    penalties on these are the usual sqrt(r) on an orthonormal basis.

    A gap stays NaN, and the above holds once it is filled with 0.
    """
    n_rows, n_columns = X.shape
    limits, knots = np.empty((n_columns, 2)), np.empty((n_columns, n_basis + 1))
    weights = np.empty((n_columns, n_basis, n_basis + 1))
    design = np.empty((n_columns, n_basis, n_rows))
    # A rotation changes no fit. After one in general position, a feature that is in the model has
    # no coefficient of exactly 0, so counting coefficients counts features.
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((n_basis, n_basis)))[0]

    def fit(values: Floats, part: slice, out: Floats) -> None:
        ordered = sorted_columns(values.T)
        limits[part] = tame_limits(ordered).T
        _place_knots(ordered, limits[part], knots[part])
        _orthonormalise(values, limits[part], knots[part], rotation, weights[part], out)

    def fill(part: slice) -> None:
        values = np.array(X[:, part].T, np.float64, order="C")
        if not np.isnan(values).any():
            return fit(values, part, design[part])
        for j, column in enumerate(values, part.start):
            known = ~np.isnan(column)
            cells = column[known] if known.any() else np.zeros(1)
            basis, stretch = np.empty((1, n_basis, len(cells))), np.sqrt(n_rows / len(cells))
            fit(cells[None], slice(j, j + 1), basis)
            design[j], weights[j] = np.nan, stretch * weights[j]
            design[j][:, known] = stretch * basis[0]

    parallel_map(fill, blocks(n_columns, max(_BLOCK_CELLS // n_rows, 8)))
    return Splines(limits, knots, weights), design.reshape(-1, n_rows).T


@kernel
def _place_knots(ordered: Floats, limits: Floats, knots: Floats) -> None:
    """At evenly spaced quantiles of the distinct values, so that ties never merge two knots."""
    distinct, n_knots = np.empty(ordered.shape[1]), knots.shape[1]
    for j in range(len(ordered)):
        low, high = limits[j]
        distinct[0], last = 0.0, 0
        for value in ordered[j]:
            if low < value <= high and (value - low) / (high - low) > distinct[last]:
                last += 1
                distinct[last] = (value - low) / (high - low)
        for k in range(n_knots):
            place = last * (_OUTER_KNOT + (1 - 2 * _OUTER_KNOT) * k / (n_knots - 1))
            below = int(place)
            gap = distinct[min(below + 1, last)] - distinct[below]
            knots[j, k] = distinct[below] + (place - below) * gap if last > 0 else k


@kernel
def _write_terms(values: Floats, limits: Floats, knots: Floats, terms: Floats) -> None:
    """A constant, a line, and truncated cubics that are straight beyond the outer knots."""
    low, high = limits
    unit = 1 / (high - low) if high > low else 0.0
    line, inner, outer = terms[1], knots[-2], knots[-1]
    for i in range(len(values)):
        terms[0, i] = 1
        line[i] = (min(max(values[i], low), high) - low) * unit
    for k in range(len(knots) - 2):
        knot, term = knots[k], terms[k + 2]
        for i in range(len(values)):
            # Past the outer knot the cubes would cancel, so the tangent there takes over.
            x = min(line[i], outer)
            cubic = max(x - knot, 0) ** 3 / (outer - knot) - max(x - inner, 0) ** 3 / (
                outer - inner
            )
            term[i] = cubic + 3 * (inner - knot) * (line[i] - x)


@kernel
def _orthonormalise(
    values: Floats, limits: Floats, knots: Floats, rotation: Floats, weights: Floats, design: Floats
) -> None:
    """Gram-Schmidt on each column's terms. `recipe` follows the same steps, to give the weights."""
    n_terms, n = knots.shape[1], values.shape[1]
    terms, recipe = np.empty((n_terms, n)), np.empty((n_terms, n_terms))
    for j in range(len(values)):
        _write_terms(values[j], limits[j], knots[j], terms)
        recipe[:] = 0
        recipe[0, 0], n_kept = 1, 1
        for k in range(1, n_terms):
            term, steps = terms[n_kept], recipe[n_kept]
            for i in range(n):
                term[i] = terms[k, i]
            steps[:] = 0
            steps[k] = 1
            before = dot(term, term) / n
            for earlier in range(2 * n_kept):  # the second pass removes the first's rounding
                share = dot(term, terms[earlier % n_kept]) / n
                add_multiple(term, -share, terms[earlier % n_kept])
                add_multiple(steps, -share, recipe[earlier % n_kept])
            after = dot(term, term) / n
            if after > _DEPENDENT**2 * before:
                term *= 1 / np.sqrt(after)
                steps *= 1 / np.sqrt(after)
                n_kept += 1
        weights[j], design[j] = 0, 0
        for k in range(1, n_kept):
            for curve in range(n_terms - 1):
                share = rotation[k - 1, curve] * np.sqrt((n_terms - 1) / (n_kept - 1))
                add_multiple(weights[j, curve], share, recipe[k])
                add_multiple(design[j, curve], share, terms[k])
