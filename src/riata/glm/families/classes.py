"""Families for classes: binomial and multinomial."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from riata.glm.families.base import (
    Curvature,
    FusedFamily,
    IndependentRows,
    Likelihood,
    run_elementwise,
)
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel
from riata.runtime.elementary import exp, log
from riata.solvers.bend import RowCurvature
from riata.solvers.softmax import softmax_terms


@dataclass(frozen=True)
class Binomial(FusedFamily):
    """Two classes, with the logit link. y is 1 for the second class and 0 for the first."""

    name = "binomial"

    def loss_and_gradient(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return run_elementwise(logistic_terms, y, eta)

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def mean(self, eta: Floats) -> Floats:
        return expit(eta)

    def link(self, mean: Floats) -> Floats:
        return logit(np.clip(mean, 1e-12, 1 - 1e-12))


@dataclass(frozen=True)
class Multinomial(FusedFamily):
    """Any number of classes, each with coefficients of its own. y has a 0/1 row per class.

    Parameters
    ----------
    grouped : bool
        Whether a feature is in or out for all classes at once.
    """

    grouped: bool = True
    name = "multinomial"

    def loss_and_gradient(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        eta = np.ascontiguousarray(eta)
        losses, gradient = np.empty((len(eta), 1, eta.shape[2])), np.empty_like(eta)
        softmax_terms(np.ascontiguousarray(y), eta, losses, gradient)
        return losses, gradient

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        """Only the diagonal."""
        p = self.mean(eta)
        return p * (1 - p)

    def mean(self, eta: Floats) -> Floats:
        return softmax(eta, axis=-2)

    def link(self, mean: Floats) -> Floats:
        logs = np.log(np.maximum(mean, 1e-12))
        return logs - logs.mean()

    def bind(self, y: Floats, weights: Floats, strata: Ints | None) -> Likelihood:
        return _CompetingClasses(self, y, weights)


class _CompetingClasses(IndependentRows):
    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        losses, gradient = self.family.loss_and_gradient(self.y, eta)
        gradient *= self.weights  # with many classes, fresh memory costs more than the product
        return losses[:, 0] @ self.weights, gradient

    def curvature(self, eta: Floats) -> Curvature:
        # diag(p) - pp' is the sum over pairs of classes of p_k p_l (e_k - e_l)(e_k - e_l)'.
        first, second = np.triu_indices(len(eta), 1)
        contrasts = np.eye(len(eta))[first] - np.eye(len(eta))[second]
        p = self.family.mean(eta)
        weights = self.weights * np.maximum(p[first] * p[second], 1e-100)
        return Curvature(weights, contrasts[:, :, None] * contrasts[:, None, :])

    def row_curvature(self, eta: Floats) -> RowCurvature:
        p = self.family.gradient(np.zeros_like(self.y), eta)
        return RowCurvature(self.weights * p, competing=True)


@kernel
def logistic_terms(y: Floats, eta: Floats, losses: Floats, gradient: Floats) -> None:
    for lane in range(len(eta)):
        for i in range(len(y)):
            value = eta[lane, i]
            odds = exp(-abs(value))
            rarer = odds / (1 + odds)
            gradient[lane, i] = (1 - y[i]) - rarer if value > 0 else rarer - y[i]
            losses[lane, i] = 1 + odds
        for i in range(len(y)):
            value = eta[lane, i]
            losses[lane, i] = log(losses[lane, i]) + max(value, 0.0) - y[i] * value
