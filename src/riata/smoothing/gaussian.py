"""The Gaussian kernel between rows, held against a limited number of centres.

Nothing here sees the target.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from riata.columns.gaps import profile_with_gaps
from riata.columns.profile import ColumnProfile
from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.threads import parallel_map
from riata.smoothing.limits import sorted_columns, tame_limits

# A centre is dropped once the others leave less than this of its kernel unexplained.
_SPANNED = 1e-9
_SAME_RADIUS = 1e-9
_FAR_AWAY = 1e100
_BLOCK_CELLS = 1 << 20
_CACHED_ROWS = 128
_PANEL = 128


@dataclass(frozen=True)
class RowSpace:
    """Takes rows to points: standardised, and scaled so that their mean squared length is 1.

    A gap is taken as the column's mean. A category keeps its codes: two rows that differ in it are
    a fixed distance apart, such that it counts as much as a column of numbers.
    """

    limits: Floats
    """(2, columns). Infinite where the training column had no wild cell."""
    mean: Floats
    unit: Floats
    """0 for a constant column."""
    level_distances: dict[int, float]
    """For each category that varies, the squared distance between two of its levels."""

    @classmethod
    def of(cls, X: Floats, profile: ColumnProfile, n_levels: Ints) -> "RowSpace":
        ordered = sorted_columns(
            np.where(np.isnan(X), profile.mean, X) if profile.n_gaps.any() else X
        )
        limits = tame_limits(ordered)
        limits = np.where(limits == ordered[:, [0, -1]].T, [[-np.inf], [np.inf]], limits)
        limits[:, n_levels > 0] = [[-np.inf], [np.inf]]
        del ordered
        if np.isfinite(limits).any():
            tamed = np.clip(X, *limits)
            profile = profile_with_gaps(tamed)
        varying = profile.scale > 0
        unit = np.zeros(len(varying))
        unit[varying] = 1 / (profile.scale[varying] * np.sqrt(varying.sum()))
        distances = {}
        for j in np.flatnonzero(n_levels > 1).tolist():
            shares = np.bincount(X[:, j].astype(np.int64)) / len(X)
            distances[j] = float(2 / (1 - shares @ shares) / varying.sum())
        return cls(limits, profile.mean, unit, distances)

    def points(self, X: Floats) -> Floats:
        points = np.clip(X, *self.limits)
        points -= self.mean
        points *= self.unit
        points[np.isnan(points)] = 0
        coded = list(self.level_distances)
        points[:, coded] = X[:, coded]
        return points.clip(-_FAR_AWAY, _FAR_AWAY, out=points)

    def distances(self, points: Floats, centres: Floats) -> Floats:
        """Squared, as (points, centres)."""
        if not (coded := list(self.level_distances)):
            return _squared_distances(points, centres)
        distances = _squared_distances(np.delete(points, coded, 1), np.delete(centres, coded, 1))
        for j, distance in self.level_distances.items():
            levels, level_of = np.unique(points[:, j], return_inverse=True)
            by_level = distance * (levels[:, None] != centres[:, j])
            for part in blocks(len(points), _CACHED_ROWS):
                distances[part] += by_level[level_of[part]]
        return distances

    def choose_centres(self, points: Floats, most: int) -> Ints:
        """Every row, or `most` of them at evenly spaced ranks of their distance from the mean.

        That is a stratified sample that does not depend on the order of rows, columns or levels.
        """
        if len(points) <= most:
            return np.arange(len(points))
        points = points.copy() if self.level_distances else points
        for j, distance in self.level_distances.items():
            codes = points[:, j].astype(np.int64)
            shares = np.bincount(codes) / len(points)
            points[:, j] = np.sqrt(distance * ((1 + shares @ shares) / 2 - shares).clip(0))[codes]
        # Rows of 0/1 columns often tie in distance. A skewed function of the cells parts most.
        radii = np.einsum("ij,ij->i", points, points)
        radii += _SAME_RADIUS * np.sin(points + 1).sum(axis=1)
        ranks = ((np.arange(most) + 0.5) * len(points) / most).astype(np.int64)
        return np.sort(np.argsort(radii, kind="stable")[ranks])


def _squared_distances(points: Floats, centres: Floats) -> Floats:
    distances = points @ centres.T
    distances *= -2
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    distances += np.einsum("ij,ij->i", centres, centres)
    return distances.clip(0, out=distances)


def gaussian(distances: Floats, width: float) -> Floats:
    kernel = np.empty(distances.shape)

    def fill(rows: slice) -> None:
        exponents = np.multiply(distances[rows], -0.5 / width**2, out=kernel[rows])
        # The floor keeps subnormal numbers, which are slow to multiply, out of all that follows.
        np.exp(np.maximum(exponents, -100, out=exponents), out=exponents)

    parallel_map(fill, blocks(len(distances), _CACHED_ROWS))
    return kernel


class KernelFactor:
    """Features F with F F' equal to the kernel on the centres, and near it elsewhere (Nystrom)."""

    def __init__(self, centre_distances: Floats, width: float) -> None:
        lower, pivots, rank, _ = lapack.dpstrf(gaussian(centre_distances, width), _SPANNED, True)
        self.width = width
        self.kept = pivots[:rank] - 1
        # Products with the inverse are a little faster than triangular solves.
        self._whitening = np.tril(lapack.dtrtri(lower[:rank, :rank], lower=True)[0]).T

    def features(self, distances: Floats) -> Floats:
        """(rows, rank), from the rows' squared distances to all centres."""
        features = np.empty((len(distances), len(self.kept)))

        def fill(rows: slice) -> None:
            kernel = gaussian(distances[rows].take(self.kept, axis=1), self.width)
            for part in blocks(len(self.kept), _PANEL):
                known = slice(part.stop)
                np.matmul(kernel[:, known], self._whitening[known, part], out=features[rows, part])

        parallel_map(fill, blocks(len(distances), 4 * _CACHED_ROWS))
        return features

    def dual(self, coef: Floats) -> Floats:
        """Coefficients on the features, (outputs, rank), as weights on the kept centres."""
        return coef @ self._whitening.T


@dataclass(frozen=True)
class KernelSum:
    """A fitted function: an intercept plus weighted kernels around some points."""

    space: RowSpace
    centres: Floats
    width: float
    weights: Floats
    """(outputs, centres)."""
    intercept: Floats

    def at(self, X: Floats) -> Floats:
        """(rows, outputs)."""
        values = np.empty((len(X), len(self.weights)))
        for part in blocks(len(X), _BLOCK_CELLS // max(self.centres.shape) + 1):
            distances = self.space.distances(self.space.points(X[part]), self.centres)
            values[part] = gaussian(distances, self.width) @ self.weights.T + self.intercept
        return values
