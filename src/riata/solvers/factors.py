"""Factors that many dense columns share, taken out of the way of coordinate descent.

A column that moves alone also moves the fit along each factor, which the others must then undo, so
sweeps crawl. Write the columns as Z = R + F V, with F the factors. Then Z x = R x + F t under the
constraint V x = t. The descent gets the columns R, a free column for each t, and a lightly weighted
row for each constraint. After each sweep the method of multipliers tightens those rows.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import qr

from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compiled import inlined
from riata.runtime.simd import aligned, round_up
from riata.solvers.design import LANES, WIDTH, DenseDesign
from riata.solvers.penalty import Penalty

_MOST_FACTORS = 24
_N_PROBES = 64
# A factor's variance is this many times the most that independent columns would show.
_STANDS_OUT = 1.2
# The curvature left along a factor, over that of one column of R.
_STIFFNESS = 6.0
# R is taken to keep this share of the variance. Softer constraints would give way to the penalty.
_LEAST_REST = 0.03
# A miss along a factor shows in every column's slope at once, so it counts as so many times itself.
_STRICTNESS = 30.0


class Constraints(NamedTuple):
    places: Ints
    """For each lane, where the woven response has its constraints."""
    gap: int
    """How much further on their multipliers are."""
    gains: Floats
    """From the response at those places to a distance."""


UNCONSTRAINED = Constraints(np.empty((LANES, 0), np.int64), 0, np.empty((LANES, 0)))


class Factors:
    def __init__(self, columns: Floats, factors: Floats, loadings: Floats, n_outputs: int) -> None:
        """`columns` and the orthonormal `factors` are rows; `loadings` are their products."""
        (n_columns, n_rows), n_factors = columns.shape, len(factors)
        self._rows, self._squares = slice(n_rows, n_rows + n_factors), loadings**2
        # The multipliers lie in the response, in rows beyond the columns' ends.
        self._gap = round_up(n_factors, WIDTH)
        shape = n_columns + n_factors, round_up(self._rows.stop + self._gap, WIDTH)
        values = aligned(shape, np.float32)
        values[:, n_rows:] = 0
        shared = self._squares.sum() / n_columns
        rest = np.subtract(columns, loadings.T @ factors, out=values[:n_columns, :n_rows])
        self._variance = max(np.einsum("ij,ij->i", rest, rest).mean(), _LEAST_REST * shared)
        self._softness = self._wanted(np.ones(n_columns, bool))
        unit, scales = np.sqrt(shared), np.sqrt(self._softness)
        values[:n_columns, self._rows] = loadings.T * scales
        values[n_columns:, :n_rows] = unit * factors
        values[n_columns:, self._rows] = np.diag(-unit * scales)
        self.design = DenseDesign(values, shape[1], np.full(shape[0], self._rows.stop))
        self._n_outputs, self._entries = n_outputs, unit * scales
        rows = (n_rows + np.arange(n_factors) + shape[1] * np.arange(n_outputs)[:, None]).ravel()
        self._places = (rows // WIDTH * LANES + np.arange(LANES)[:, None]) * WIDTH + rows % WIDTH

    def _wanted(self, is_active: Bools) -> Floats:
        """The weights of the constraints, if these columns move."""
        level = _STIFFNESS * self._variance
        return level / np.maximum(self._squares @ is_active.astype(np.float32), level)

    def penalty(self, penalty: Penalty) -> Penalty:
        """With nothing on the new columns."""
        weight = np.append(penalty.weight, np.zeros(len(self._squares)))
        group_of = self.padded(penalty.group_of, np.arange(len(penalty.weight), len(weight)))
        bounds = self.padded(penalty.lower, -np.inf), self.padded(penalty.upper, np.inf)
        return Penalty(group_of, weight, self.padded(penalty.ridge), *bounds)

    def padded(self, values: Any, new: Any = 0.0) -> Any:
        """With entries for the new columns, where the last axis is (outputs, columns)."""
        n_columns = self._squares.shape[1]
        old = values.reshape(-1, n_columns)
        result = np.empty((len(old), len(self.design.values)), values.dtype)
        result[:, :n_columns], result[:, n_columns:] = old, new
        return result.reshape(*values.shape[:-1], -1)

    def trimmed(self, lanes: Floats) -> Floats:
        by_output = lanes.reshape(len(lanes), -1, len(self.design.values))
        return by_output[..., : self._squares.shape[1]].reshape(len(lanes), -1)

    def weigh(self, weights: Floats, typical: Floats, is_active: Bools) -> Constraints:
        """Fill in the constraints' weights, given the typical weight of the other rows."""
        own = typical[..., None] * (self._wanted(is_active) / self._softness)
        weights[..., self._rows] = own
        own = np.tile(own, (1, self._n_outputs, 1)) if own.ndim == 1 else own
        by_lane = own.take(np.arange(LANES), axis=0, mode="clip").astype(np.float64)
        gains = _STRICTNESS / (by_lane * self._entries + 1e-100)
        return Constraints(self._places, self._gap * LANES, gains.reshape(LANES, -1))


@inlined
def tighten(constraints: Constraints, response: Floats, lane: int) -> float:
    """Update a lane's multipliers. Returns the distance that its worst miss counts as."""
    worst = 0.0
    for i in range(constraints.places.shape[1]):
        row = np.uint64(constraints.places[lane, i])
        multiplier = row + np.uint64(constraints.gap)
        breach = response[row] - response[multiplier]
        response[row] += breach
        response[multiplier] += breach
        worst = max(worst, abs(breach) * constraints.gains[lane, i])
    return worst


def find_factors(design: DenseDesign, n_outputs: int) -> Factors | None:
    columns = design.values[:, : design.lengths.max()]
    n_columns, n_rows = columns.shape
    most = min(_MOST_FACTORS, n_columns // 4, n_rows // 4)
    threshold = _STANDS_OUT * (1 + np.sqrt(n_columns / n_rows)) ** 2
    if most == 0 or n_columns * _shared_correlation(columns) < 1.5 * threshold:
        return None
    mixes = np.random.default_rng(0).standard_normal((most, n_columns), np.float32) @ columns
    factors = _orthonormal(_orthonormal(mixes) @ columns.T @ columns)
    loadings = factors @ columns.T
    variances, turn = np.linalg.eigh(loadings @ loadings.T)
    left = np.einsum("ij,ij->i", columns, columns).sum() - np.cumsum(variances[::-1])
    level = np.maximum(left, 1e-4 * variances[-1]) / n_columns
    standing = np.flatnonzero(variances[::-1] > threshold * level)
    if len(standing) == 0:
        return None
    kept = turn.T[-1 - standing[-1] :]
    return Factors(columns, kept @ factors, kept @ loadings, n_outputs)


def _shared_correlation(columns: Floats) -> float:
    """The root mean square correlation of some columns, well beyond chance."""
    some = columns[:: -(-len(columns) // _N_PROBES)]
    squares = (some @ some.T).astype(np.float64) ** 2
    own = np.sqrt(squares.diagonal()) + 1e-100
    mean = ((squares / own / own[:, None]).sum() - len(some)) / (len(some) * (len(some) - 1))
    return float(np.sqrt(max(mean - 1.3 / columns.shape[1], 0)))


def _orthonormal(rows: Floats) -> Floats:
    return qr(rows.T, mode="economic", check_finite=False)[0].T
