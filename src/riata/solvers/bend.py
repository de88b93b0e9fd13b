"""The curvature of each row, from the form that a family gives to the one that a sweep reads."""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats
from riata.runtime.simd import aligned
from riata.solvers.design import LANES, Design, woven
from riata.solvers.factors import UNCONSTRAINED, Constraints, Factors
from riata.solvers.groups import Groups


class RowCurvature(NamedTuple):
    """W, row by row."""

    weights: Floats
    """(lanes, outputs, rows); or (rows,) if it is the same for all, and at every call."""
    competing: bool = False
    """Whether a row's W is diag(weights) - weights weights' / total, as for classes."""

    @property
    def is_shared(self) -> bool:
        return self.weights.ndim == 1

    def take(self, lanes: slice) -> "RowCurvature":
        return self if self.is_shared else RowCurvature(self.weights[lanes], self.competing)


class Bend(NamedTuple):
    """The Hessian Z'WZ of each lane."""

    weights: Floats
    """Woven (outputs, rows); or plain rows, if they are shared."""
    inverse_totals: Floats
    """Woven rows, if the outputs compete; otherwise empty."""
    curvature: Floats
    """(outputs, axes and lanes): what an update assumes."""
    is_round: Bools
    """Per group: whether it has one norm, one curvature and no bounds."""
    constraints: Constraints


def bend_of(
    design: Design,
    groups: Groups,
    n_outputs: int,
    rows: RowCurvature,
    factors: Factors | None,
    is_active: Bools,
) -> tuple[Bend, Floats]:
    """Also the weights from which `fill_curvatures` has yet to fill it in."""
    n_rows, inverse_totals = rows.weights.shape[-1], np.empty(0, np.float32)
    weights = np.zeros((*rows.weights.shape[:-1], design.n_rows), np.float32)
    weights[..., :n_rows] = rows.weights
    constraints = UNCONSTRAINED
    if factors is not None:
        own = own_weights(weights)[0] if rows.competing else weights
        constraints = factors.weigh(weights, own.sum(axis=-1) / n_rows, is_active)
    own = weights
    if rows.competing:
        own, inverse = own_weights(weights)
        # The classes' own curvatures understate those of their differences, up to twice: for two
        # classes, and among many where each row is in doubt between just two.
        own *= max(n_outputs / (n_outputs - 1), min(1.2 + 0.04 * n_outputs, 1.7))
        inverse_totals = woven(design, inverse)
    curvature = aligned((n_outputs, len(groups.columns) * LANES))
    is_round = groups.is_even & (rows.is_shared or n_outputs == 1)
    weights = weights if rows.is_shared else woven(design, weights)
    return Bend(weights, inverse_totals, curvature, is_round, constraints), np.array(
        own, ndmin=3, copy=None
    )


def own_weights(weights: Floats) -> tuple[Floats, Floats]:
    """The diagonal of W for competing outputs, and the inverse of each row's total."""
    inverse = 1 / (weights.sum(axis=1, keepdims=True) + 1e-30)
    return weights * (1 + 1e-6 - weights * inverse), inverse
