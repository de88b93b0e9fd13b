"""The kernel of a target, and what covariates take out of every kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from riata.dependence.factors import column_factors, delta_factor, joint_factor
from riata.dependence.scaling import normal_scores, standardise
from riata.dependence.sums import N_SUMS, level_sums, point_sums
from riata.runtime.arrays import Floats, Ints, blocks

MIN_REMAINDER = 1e-3
"""A kernel that keeps less than this share of its norm is explained by the covariates."""

# The joint kernel of many outputs has no low rank. Its factor is cut off at these sizes.
_MAX_RANK = 1024
_MAX_CELLS = 2**24
_NOTABLE_LOSS = 1e-4
# The components of a numeric covariate that are removed: those down to this share of the first.
_COVARIATE_DETAIL = 1e-3
_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class Target:
    """A target's kernel: centred, free of the covariates, and of unit Frobenius norm."""

    factor: Floats
    """It has no rows if the covariates explain the target."""
    covariates: Floats
    """Orthonormal, centred rows that span all that the covariates explain."""
    left_out: float = 0.0
    """The share of the kernel's trace that the factor lacks."""
    sums: Floats | None = None
    """Those of `dependence.sums`, where there is a quicker way to them than from the factor."""

    @property
    def trace(self) -> float:
        return float(np.vecdot(self.factor, self.factor).sum(dtype=np.float64))

    @property
    def cut_short(self) -> bool:
        return self.left_out > _NOTABLE_LOSS

    def remove_covariates(self, rows: Floats) -> None:
        """Take what the covariates explain out of padded factors, in place."""
        if len(self.covariates) > 0:
            cells = rows[:, : self.covariates.shape[1]]
            cells -= (cells @ self.covariates.T) @ self.covariates


def class_target(codes: Ints, covariates: Floats | None = None) -> Target:
    """The delta kernel of classes numbered from 0."""
    target = _adjusted(delta_factor(codes), covariates, 0.0)
    if covariates is not None:
        return target
    level_sums(np.bincount(codes).astype(np.float64), sums := np.empty(N_SUMS))
    return replace(target, sums=sums)


def joint_points(outputs: Floats, width: float, *, robust: bool) -> Floats:
    """The rows of `outputs`, each scaled on its own for a kernel that they share."""
    points = np.array([normal_scores(row) for row in outputs] if robust else outputs, order="C")
    standardise(points, width * np.sqrt(len(points)), winsorise=False)
    return points


def numeric_target(
    outputs: Floats, width: float, *, robust: bool, covariates: Floats | None = None
) -> Target:
    """One Gaussian kernel on all the rows of `outputs`."""
    points = joint_points(outputs, width, robust=robust)
    if len(points) == 1:
        target = column_target(points, 0.0, covariates)
        return replace(target, sums=point_sums(points[0])) if covariates is None else target
    max_rank = min(max(_MAX_CELLS // points.shape[1], 64), _MAX_RANK)
    factor, left_out = joint_factor(points, max_rank)
    return _adjusted(factor, covariates, left_out)


def column_target(points: Floats, epsilon: float, covariates: Floats | None = None) -> Target:
    """The kernel that `column_factors` gives the one row of `points`."""
    return factor_target(column_factors(points, epsilon)[0], points.shape[1], covariates)


def factor_target(factor: Floats, n_rows: int, covariates: Floats | None = None) -> Target:
    """The kernel of one column's factor, without its padding."""
    return _adjusted(factor[factor.any(axis=1), :n_rows], covariates, 0.0)


def covariate_basis(categories: Sequence[Ints], numbers: Sequence[Floats], n_rows: int) -> Floats:
    """Orthonormal, centred rows that span the levels of `categories` and curves in `numbers`."""
    parts = [delta_factor(codes) for codes in categories]
    # The curves together use up at most a quarter of the rows' degrees of freedom.
    n_curves = max(n_rows // (4 * max(len(numbers), 1)) - 1, 0)
    for values in numbers:
        line = np.array([values])
        standardise(line, np.sqrt(n_rows), winsorise=False)
        curves, sizes = _components(
            numeric_target(line, 1.0, robust=True).factor, _COVARIATE_DETAIL
        )
        parts += [line, (curves / sizes[:, None])[:n_curves]]
    rows = np.concatenate(parts, dtype=np.float32)
    rows -= rows.mean(axis=1, dtype=np.float64, keepdims=True).astype(np.float32)
    basis, sizes = _components(rows, 1e-8)
    basis /= sizes[:, None]
    return basis


def _adjusted(factor: Floats, covariates: Floats | None, left_out: float) -> Target:
    factor -= factor.mean(axis=1, dtype=np.float64, keepdims=True)
    if covariates is None:
        covariates = np.empty((0, factor.shape[1]), np.float32)
    norm = whole_norm = np.linalg.norm(_cross(factor, factor))
    if len(covariates) > 0:
        loadings = _cross(factor, covariates)
        for part in blocks(factor.shape[1], _BLOCK_ROWS):
            factor[:, part] -= loadings @ covariates[:, part]
        norm = np.linalg.norm(_cross(factor, factor))
    if norm <= MIN_REMAINDER * whole_norm:
        return Target(covariates[:0], covariates)
    factor /= np.sqrt(norm)
    return Target(factor.astype(np.float32, copy=False), covariates, left_out)


def _cross(left: Floats, right: Floats) -> Floats:
    """left @ right.T in double precision, without a double-precision copy of either."""
    cross = np.zeros((len(left), len(right)))
    for part in blocks(left.shape[1], _BLOCK_ROWS):
        cross += left[:, part].astype(np.float64, copy=False) @ right[:, part].T
    return cross


def _components(rows: Floats, smallest: float) -> tuple[Floats, Floats]:
    """Principal components down to the share `smallest` of the top variance, and their norms."""
    variances, directions = np.linalg.eigh(_cross(rows, rows))
    kept = np.flatnonzero(variances > smallest * variances[-1])[::-1]
    components = np.empty((len(kept), rows.shape[1]), np.float32)
    for part in blocks(rows.shape[1], _BLOCK_ROWS):
        components[:, part] = directions[:, kept].T @ rows[:, part]
    return components, np.sqrt(variances[kept])
