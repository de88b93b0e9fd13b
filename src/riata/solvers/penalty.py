"""The penalty: a norm per group of variables, a ridge term and bounds.

Solvers work on a batch of alphas at once. Arrays of coefficients have one row, or *lane*, for each.
"""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compiled import kernel


class Penalty(NamedTuple):
    """alpha (sum of weight_g |x_g| + sum of ridge_i x_i^2 / 2), with lower <= x <= upper.

    The Lasso is the case of one variable a group, and then the groups are numbered in order.
    The bounds always contain 0.
    """

    group_of: Ints
    weight: Floats
    ridge: Floats
    lower: Floats
    upper: Floats

    @property
    def grouped(self) -> bool:
        return len(self.weight) < len(self.group_of)

    def take(self, variables: Ints) -> "Penalty":
        """The penalty on some of the variables, in that order."""
        groups, group_of = self.group_of[variables], np.arange(len(variables))
        if self.grouped:
            distinct, numbers = np.unique(groups, return_inverse=True)
            if len(distinct) < len(groups):
                groups, group_of = distinct, numbers
        per_variable = self.ridge[variables], self.lower[variables], self.upper[variables]
        return Penalty(group_of, self.weight[groups], *per_variable)

    def unbounded(self) -> "Penalty":
        infinity = np.full(len(self.lower), np.inf)
        return self._replace(lower=-infinity, upper=infinity)

    def bounds_only(self) -> "Penalty":
        zeros = np.zeros(len(self.lower))
        return Penalty(np.arange(len(zeros)), zeros, zeros, self.lower, self.upper)

    def keeps_direction(self, before: Floats, after: Floats) -> Bools:
        """For each lane and variable, whether its group still points the way it did."""
        products = before * after
        if self.grouped:
            products = np.array([np.bincount(self.group_of, row) for row in products])
            return products[:, self.group_of] > 0
        return products > 0


def engaged_columns(penalty: Penalty, coefs: Floats, n_outputs: int) -> Bools:
    """The columns whose group is non-zero in any lane, or has no norm to hold it at 0."""
    engaged = penalty.weight == 0
    engaged[penalty.group_of[coefs.any(axis=0)]] = True
    return engaged[penalty.group_of].reshape(n_outputs, -1).any(axis=0)


@kernel
def group_sums(group_of: Ints, first: Floats, second: Floats, sums: Floats) -> None:
    """Fill `sums` with the inner product of two vectors over each group."""
    if len(sums) == len(group_of):
        for i in range(len(sums)):
            sums[i] = first[i] * second[i]
        return
    sums[:] = 0.0
    for i in range(len(group_of)):
        sums[np.uint64(group_of[i])] += first[i] * second[i]


@kernel
def unblocked(slope: float, value: float, lower: float, upper: float) -> float:
    """The slope, or 0 if a bound forbids going down it."""
    return 0.0 if ((slope > 0) & (value <= lower)) | ((slope < 0) & (value >= upper)) else slope


@kernel
def subgradient(
    penalty: Penalty, alpha: float, x: Floats, gradient: Floats, slope: Floats, norms: Floats
) -> float:
    """Fill `slope` with the objective's shortest subgradient, and `norms` with the groups' norms.

    `gradient` is that of the smooth part, ridge included. Returns the largest entry of `slope`,
    which is the KKT violation.
    """
    group_of, weight, _, lower, upper = penalty
    group_sums(group_of, x, x, norms)
    scale = np.empty(len(weight))
    for g in range(len(weight)):
        norms[g] = np.sqrt(norms[g])
        scale[g] = alpha * weight[g] / norms[g] if norms[g] > 0 else 0.0
    for i in range(len(x)):
        slope[i] = unblocked(gradient[i] + scale[group_of[i]] * x[i], x[i], lower[i], upper[i])
    # At 0 the norm absorbs any slope up to its weight.
    group_sums(group_of, slope, slope, scale)
    for g in range(len(weight)):
        length, absorbed = np.sqrt(scale[g]), alpha * weight[g]
        left = 1 - absorbed / length if length > absorbed else 0.0
        scale[g] = 1.0 if norms[g] > 0 else left
    worst = 0.0
    for i in range(len(x)):
        slope[i] *= scale[group_of[i]]
        worst = max(worst, abs(slope[i]))
    return worst


@kernel
def violations(penalty: Penalty, alphas: Floats, coefs: Floats, gradients: Floats) -> Floats:
    """The KKT violation of each lane. `gradients` is that of the loss alone."""
    result = np.empty(len(alphas))
    smooth, slope = np.empty(coefs.shape[1]), np.empty(coefs.shape[1])
    norms = np.empty(len(penalty.weight))
    for lane in range(len(alphas)):
        for i in range(len(smooth)):
            smooth[i] = gradients[lane, i] + alphas[lane] * penalty.ridge[i] * coefs[lane, i]
        result[lane] = subgradient(penalty, alphas[lane], coefs[lane], smooth, slope, norms)
    return result


@kernel
def penalty_values(penalty: Penalty, coefs: Floats) -> Floats:
    """The penalty of each lane at alpha = 1."""
    result = np.empty(len(coefs))
    squares = np.empty(len(penalty.weight))
    for lane in range(len(coefs)):
        x, total = coefs[lane], 0.0
        group_sums(penalty.group_of, x, x, squares)
        for g in range(len(squares)):
            total += penalty.weight[g] * np.sqrt(squares[g])
        for i in range(len(x)):
            total += 0.5 * penalty.ridge[i] * x[i] * x[i]
        result[lane] = total
    return result


@kernel
def entry_alphas(penalty: Penalty, gradients: Floats) -> Floats:
    """For each lane and variable, the alpha below which that gradient moves its group off 0."""
    result = gradients.copy()
    for lane in range(len(result)):
        to_entry_alphas(penalty, result[lane])
    return result


@kernel
def to_entry_alphas(penalty: Penalty, row: Floats) -> None:
    """The same for one gradient, in place."""
    group_of, weight, _, lower, upper = penalty
    for i in range(len(row)):
        row[i] = unblocked(row[i], 0.0, lower[i], upper[i])
    if len(weight) == len(row):
        for i in range(len(row)):
            row[i] = abs(row[i]) / weight[i] if weight[i] > 0 else np.inf
        return
    by_group = np.empty(len(weight))
    group_sums(group_of, row, row, by_group)
    for g in range(len(weight)):
        by_group[g] = np.sqrt(by_group[g]) / weight[g] if weight[g] > 0 else np.inf
    for i in range(len(row)):
        row[i] = by_group[np.uint64(group_of[i])]
