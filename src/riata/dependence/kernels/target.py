"""The kernel of a target, and what covariates take out of every kernel."""

from dataclasses import dataclass, replace

import numpy as np

from riata.dependence.kernels.factors import column_factors, delta_factor, joint_factor
from riata.dependence.kernels.scaling import normal_scores, standardise
from riata.dependence.kernels.sums import N_SUMS, level_sums
from riata.runtime.arrays import Floats, Ints, blocks

MIN_REMAINDER = 1e-3
"""A kernel that keeps less than this share of its norm is explained by the covariates."""

# The joint kernel of many outputs has no low rank. Its factor is cut off at these sizes.
_MAX_RANK = 1024
_MAX_CELLS = 2**24
_NOTABLE_LOSS = 1e-4
_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class Target:
    """A target's kernel: centred, free of the covariates, and of unit Frobenius norm."""

    factor: Floats
    """It has no rows if the covariates explain the target."""
    covariates: Floats
    """Orthonormal, centred rows that span what the covariates take out of each column."""
    left_out: float = 0.0
    """The share of the kernel's trace that the factor lacks."""
    sums: Floats | None = None
    """Those of `kernels.sums`, where there is a quicker way to them than from the factor."""
    points: Floats | None = None
    """The one row of numbers whose Gaussian kernel this is: another quick way to those sums."""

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


def class_target(codes: Ints) -> Target:
    """The delta kernel of classes numbered from 0."""
    level_sums(np.bincount(codes).astype(np.float64), sums := np.empty(N_SUMS))
    return replace(adjusted(delta_factor(codes), None, 0.0), sums=sums)


def joint_points(outputs: Floats, width: float, *, robust: bool) -> Floats:
    """The rows of `outputs`, each scaled on its own for a kernel that they share."""
    points = np.array([normal_scores(row) for row in outputs] if robust else outputs, order="C")
    standardise(points, width * np.sqrt(len(points)), winsorise=False)
    return points


def numeric_target(outputs: Floats, width: float, *, robust: bool) -> Target:
    """One Gaussian kernel on all the rows of `outputs`."""
    points = joint_points(outputs, width, robust=robust)
    if len(points) == 1:
        target = factor_target(column_factors(points, 0.0)[0], points.shape[1])
        return replace(target, points=points)
    max_rank = min(max(_MAX_CELLS // points.shape[1], 64), _MAX_RANK)
    factor, left_out = joint_factor(points, max_rank)
    return adjusted(factor, None, left_out)


def factor_target(factor: Floats, n_rows: int, covariates: Floats | None = None) -> Target:
    """The kernel of one column's factor, without its padding."""
    return adjusted(factor[factor.any(axis=1), :n_rows], covariates, 0.0)


def adjusted(factor: Floats, covariates: Floats | None, left_out: float) -> Target:
    """Centre `factor`, take the span of `covariates` out of it and scale it, in place."""
    factor -= factor.mean(axis=1, dtype=np.float64, keepdims=True)
    if covariates is None:
        covariates = np.empty((0, factor.shape[1]), np.float32)
    norm = whole_norm = np.linalg.norm(cross(factor, factor))
    if len(covariates) > 0:
        loadings = cross(factor, covariates)
        for part in blocks(factor.shape[1], _BLOCK_ROWS):
            factor[:, part] -= loadings @ covariates[:, part]
        norm = np.linalg.norm(cross(factor, factor))
    if norm <= MIN_REMAINDER * whole_norm:
        return Target(covariates[:0], covariates)
    factor /= np.sqrt(norm)
    return Target(factor.astype(np.float32, copy=False), covariates, left_out)


def cross(left: Floats, right: Floats) -> Floats:
    """left @ right.T in double precision, without a double-precision copy of either."""
    cross = np.zeros((len(left), len(right)))
    for part in blocks(left.shape[1], _BLOCK_ROWS):
        cross += left[:, part].astype(np.float64, copy=False) @ right[:, part].T
    return cross
