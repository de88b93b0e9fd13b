"""The penalty: a norm per group of variables, a ridge term and bounds.

Solvers work on a batch of alphas at once. Arrays of coefficients have one row, or *lane*, for each.
"""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compiled import kernel
from riata.solvers.vectors import size_bits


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
def violation(penalty: Penalty, alpha: float, x: Floats, gradient: Floats) -> float:
    """Of the KKT conditions: the largest entry of the objective's shortest subgradient.

    `gradient` is that of the loss alone.
    """
    group_of, weight, ridge, lower, upper = penalty
    largest = np.int64(0)
    if len(weight) == len(x):
        for i in range(len(x)):
            pull = alpha * weight[i]
            own = pull if x[i] > 0 else -pull if x[i] < 0 else 0.0
            slope = unblocked(gradient[i] + alpha * ridge[i] * x[i] + own, x[i], lower[i], upper[i])
            # At 0 the norm absorbs any slope up to its weight.
            absorbed = min(max(slope, -pull), pull) if x[i] == 0 else 0.0
            largest = max(largest, size_bits(slope - absorbed))
        return np.int64(largest).view(np.float64)
    slopes, norms, lengths = np.empty(len(x)), np.empty(len(weight)), np.empty(len(weight))
    group_sums(group_of, x, x, norms)
    for g in range(len(weight)):
        lengths[g] = alpha * weight[g] / np.sqrt(norms[g]) if norms[g] > 0 else 0.0
    for i in range(len(x)):
        total = gradient[i] + (alpha * ridge[i] + lengths[np.uint64(group_of[i])]) * x[i]
        slopes[i] = unblocked(total, x[i], lower[i], upper[i])
    group_sums(group_of, slopes, slopes, lengths)
    for g in range(len(weight)):
        length, pull = np.sqrt(lengths[g]), alpha * weight[g]
        lengths[g] = 0.0 if norms[g] > 0 else pull / length if length > pull else 1.0
    for i in range(len(x)):
        largest = max(largest, size_bits(slopes[i] - slopes[i] * lengths[np.uint64(group_of[i])]))
    return np.int64(largest).view(np.float64)


@kernel
def violations(penalty: Penalty, alphas: Floats, coefs: Floats, gradients: Floats) -> Floats:
    result = np.empty(len(alphas))
    for lane in range(len(alphas)):
        result[lane] = violation(penalty, alphas[lane], coefs[lane], gradients[lane])
    return result


@kernel
def penalty_value(penalty: Penalty, x: Floats) -> float:
    """At alpha = 1."""
    total = 0.0
    for i in range(len(x)):
        total += 0.5 * penalty.ridge[i] * x[i] * x[i]
    if len(penalty.weight) == len(x):
        for i in range(len(x)):
            total += penalty.weight[i] * abs(x[i])
        return total
    squares = np.empty(len(penalty.weight))
    group_sums(penalty.group_of, x, x, squares)
    for g in range(len(squares)):
        total += penalty.weight[g] * np.sqrt(squares[g])
    return total


@kernel
def penalty_values(penalty: Penalty, coefs: Floats) -> Floats:
    result = np.empty(len(coefs))
    for lane in range(len(coefs)):
        result[lane] = penalty_value(penalty, coefs[lane])
    return result


@kernel
def column_urges(
    penalty: Penalty, alphas: Floats, coefs: Floats, gradients: Floats, is_in: Bools
) -> tuple[Floats, Bools]:
    """How far the lanes want the columns that are not in, and which lanes want any.

    An *urge* is the alpha at which a column would enter over a lane's own, at its greatest. It is
    infinite for a group that is off 0.
    """
    urges, wants, row = np.zeros(len(is_in)), np.empty(len(alphas), np.bool_), coefs[0].copy()
    for lane in range(len(alphas)):
        x, gradient, inverse = coefs[lane], gradients[lane], 1 / max(alphas[lane], 1e-200)
        for i in range(len(row)):
            row[i] = -np.inf if x[i] > 0 else np.inf if x[i] < 0 else gradient[i]
        to_entry_alphas(penalty, row)
        n_wanted = 0
        for entries in row.reshape(-1, len(is_in)):
            for j in range(len(is_in)):
                urge = 0.0 if is_in[j] else entries[j] * inverse
                urges[j] = max(urges[j], urge)
                n_wanted += urge > 1
        wants[lane] = n_wanted > 0
    return urges, wants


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
