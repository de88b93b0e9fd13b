"""The loss as a function of the coefficients of a *pool* of columns.

A lane of coefficients is an (outputs, pool columns) array, flattened.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from riata.glm.blocks import Block
from riata.glm.blocks.dense import DenseBlock
from riata.glm.families.base import Likelihood
from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.threads import parallel_map
from riata.solvers.bend import RowCurvature
from riata.solvers.design import Design, root_design

_CELLS_IN_CACHE = 1 << 16
_MANY_OUTPUTS = 24
# Curvatures within these limits can be multiplied and summed in single precision.
_SINGLE_RANGE = 1e-18, 1e18


class Hessian(Protocol):
    def between(self, left: Ints, right: Ints) -> Floats:
        """The block for two lists of pool positions, ordered by column and then by output."""


class Pool(Protocol):
    columns: Ints
    n_outputs: int

    @property
    def n_stored(self) -> int:
        """The cells that one evaluation reads."""

    def evaluate(self, coefs: Floats) -> tuple[Floats, Floats]:
        """Each lane's loss and its gradient."""

    def hessian(self, coef: Floats) -> Hessian:
        """The Hessian at one lane."""

    def design(self) -> tuple[Design, Floats | None]:
        """Columns Z such that the Hessian is Z'WZ, and what is to be subtracted from each."""

    def row_curvature(self, coefs: Floats | None) -> RowCurvature:
        """That W at each lane. None asks for it where it is constant."""

    def column_gram(self, weights: Floats, positions: Ints) -> Floats:
        """The cross-products of some columns, given the sample's weights."""


@dataclass
class RowPool:
    """Any family's loss, computed from the rows."""

    block: Block
    likelihood: Likelihood
    weights: Floats
    offset: Floats | None
    columns: Ints
    n_outputs: int

    @property
    def n_stored(self) -> int:
        return self.block.n_stored

    def predictors(self, coefs: Floats) -> Floats:
        eta = self.block.combine(coefs.reshape(len(coefs) * self.n_outputs, len(self.columns)))
        eta = eta.reshape(len(coefs), self.n_outputs, -1)
        if self.offset is not None:
            eta += self.offset
        return eta

    def residuals(self, coefs: Floats) -> tuple[Floats, Floats]:
        """Each lane's loss, and its gradient in the linear predictor."""
        eta = self.predictors(coefs)
        if eta.size <= _CELLS_IN_CACHE:
            return self.likelihood.evaluate(eta)
        losses = np.empty(len(eta))

        def evaluate(lanes: slice) -> None:
            losses[lanes], eta[lanes] = self.likelihood.evaluate(eta[lanes])

        parallel_map(evaluate, blocks(len(eta), max(_CELLS_IN_CACHE // eta[0].size, 1)))
        return losses, eta

    def evaluate(self, coefs: Floats) -> tuple[Floats, Floats]:
        is_large = self.n_outputs * len(self.weights) > _CELLS_IN_CACHE and len(coefs) > 1
        if not (
            is_large and self.n_outputs >= _MANY_OUTPUTS and isinstance(self.block, DenseBlock)
        ):
            return self._evaluate(coefs)
        # One lane then fills the products' tiles, and its predictors are less far from the cache.
        losses, gradients = zip(*parallel_map(self._evaluate, coefs[:, None]), strict=True)
        return np.concatenate(losses), np.concatenate(gradients)

    def _evaluate(self, coefs: Floats) -> tuple[Floats, Floats]:
        losses, residuals = self.residuals(coefs)
        gradient = self.block.correlate(residuals.reshape(-1, residuals.shape[2]))
        return losses, gradient.reshape(coefs.shape)

    def hessian(self, coef: Floats) -> Hessian:
        return _RowHessian(self.block, self.likelihood, self.predictors(coef[None])[0])

    def design(self) -> tuple[Design, Floats | None]:
        return self.block.design()

    def row_curvature(self, coefs: Floats | None) -> RowCurvature:
        if coefs is None:
            return RowCurvature(self.weights)
        weights, competing = self.likelihood.row_curvature(self.predictors(coefs))
        return RowCurvature(weights.clip(*_SINGLE_RANGE), competing)

    def column_gram(self, weights: Floats, positions: Ints) -> Floats:
        return self.block.gram(weights, positions, positions)


class _RowHessian:
    def __init__(self, block: Block, likelihood: Likelihood, eta: Floats) -> None:
        self._block, self._curvature = block, likelihood.curvature(eta)
        self._coupled: dict[int, Floats] = {}

    def between(self, left: Ints, right: Ints) -> Floats:
        weights, mixes, coupling = self._curvature
        grams = [self._block.gram(term, left, right) for term in weights]
        if coupling is not None:
            new = np.array([j for j in np.union1d(left, right) if j not in self._coupled], np.int64)
            pieces = [new[part] for part in blocks(len(new), 32)]
            for piece, rows in zip(
                pieces, parallel_map(lambda j: coupling(self._block.dense(j)), pieces), strict=True
            ):
                self._coupled.update(zip(piece.tolist(), rows, strict=True))
            first = np.array([self._coupled[j] for j in left])
            second = first if left is right else np.array([self._coupled[j] for j in right])
            grams[0] -= first @ second.T
        return _interleave(grams, mixes)


@dataclass
class ProductPool:
    """Squared error, computed from cross-products alone."""

    gram: Floats
    correlations: Floats
    """(outputs, pool columns)."""
    loss_at_zero: float
    columns: Ints
    n_outputs: int

    @property
    def n_stored(self) -> int:
        return self.gram.size // 2

    def evaluate(self, coefs: Floats) -> tuple[Floats, Floats]:
        fitted = (
            coefs.reshape(len(coefs) * self.n_outputs, len(self.columns)) @ self.gram
        ).reshape(coefs.shape)
        target = self.correlations.ravel()
        losses = self.loss_at_zero + np.vecdot(coefs, 0.5 * fitted - target)
        return np.maximum(losses, 0), fitted - target

    def hessian(self, coef: Floats) -> Hessian:
        return self

    def design(self) -> tuple[Design, None]:
        return root_design(self.gram), None

    def row_curvature(self, coefs: Floats | None) -> RowCurvature:
        return RowCurvature(np.ones(len(self.gram)))

    def column_gram(self, weights: Floats, positions: Ints) -> Floats:
        return self.gram[positions][:, positions]

    def between(self, left: Ints, right: Ints) -> Floats:
        return _interleave([self.gram[left][:, right]], np.eye(self.n_outputs)[None])


def _interleave(grams: list[Floats], mixes: Floats) -> Floats:
    """The sum of the Kronecker products of each Gram matrix with its mix of outputs."""
    n_outputs = mixes.shape[1]
    if n_outputs == 1:
        return grams[0]
    total = np.tensordot(grams, mixes, (0, 0)).transpose(0, 2, 1, 3)
    return total.reshape(len(total) * n_outputs, -1)
