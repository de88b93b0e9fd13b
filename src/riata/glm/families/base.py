"""What the solver needs to know of a response distribution.

Inside the engine y has the shape (outputs, rows), and a batch of linear predictors `eta` has the
shape (lanes, outputs, rows).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from riata.runtime.arrays import Bools, Floats, Ints
from riata.solvers.bend import RowCurvature


class Curvature(NamedTuple):
    """The Hessian in eta: the sum over terms of kron(diag(weights), mix), less an outer product."""

    weights: Floats
    """Non-negative, (terms, rows)."""
    mixes: Floats
    """(terms, outputs, outputs)."""
    coupling: Callable[[Floats], Floats] | None = None
    """Where rows interact: maps columns of X to M, and M M' is subtracted."""


class Likelihood(Protocol):
    """A family bound to the response and weights of some rows."""

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        """Each lane's weighted half deviance, and its gradient in eta."""

    def curvature(self, eta: Floats) -> Curvature:
        """The Hessian at one lane's eta."""

    def diagonal(self, eta: Floats) -> Floats:
        """Roughly its diagonal, in the shape of eta, and above 0."""

    def row_curvature(self, eta: Floats) -> RowCurvature:
        """Each lane's Hessian, without what couples different rows."""


class Family:
    """A response distribution with its link. Subclass it to fit a model of your own.

    Define `loss`, `gradient`, `curvature` and `mean`. Each works elementwise on arrays that
    broadcast against each other; `eta` is the linear predictor.
    """

    name = "custom"
    grouped = True
    """Whether a feature's coefficients for all outputs are penalised as one group."""
    has_dispersion = False
    """Whether the variance has an unknown factor, which information criteria must estimate."""

    def loss(self, y: Floats, eta: Floats) -> Floats:
        """Half the unit deviance: the negative log-likelihood, 0 for a perfect fit."""
        raise NotImplementedError(f"{type(self).__name__} must define loss(y, eta).")

    def gradient(self, y: Floats, eta: Floats) -> Floats:
        """The derivative of `loss` in eta."""
        raise NotImplementedError(f"{type(self).__name__} must define gradient(y, eta).")

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        """The second derivative of `loss` in eta, or its expectation."""
        raise NotImplementedError(f"{type(self).__name__} must define curvature(y, eta).")

    def mean(self, eta: Floats) -> Floats:
        """The expected response: the inverse of the link."""
        raise NotImplementedError(f"{type(self).__name__} must define mean(eta).")

    def link(self, mean: Floats) -> Floats:
        """Optional. It only gives the intercept a starting value."""
        return np.zeros_like(mean)

    def check(self, y: Floats) -> None:
        """Optional. Raise a ValueError if y is outside the family's range."""

    def loss_and_gradient(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Optional, for families where the two share work."""
        return self.loss(y, eta), self.gradient(y, eta)

    def has_levelled_off(self, explained: Floats) -> Bools:
        """Where an automatic path may stop.

        `explained` has a column for each place, with the deviance explained at its last five steps.
        """
        return explained[-1] - explained[-2] < 1e-5

    def bind(self, y: Floats, weights: Floats, strata: Ints | None) -> Likelihood:
        return IndependentRows(self, y, weights)


class FusedFamily(Family):
    """A family that defines `loss_and_gradient` in place of the two."""

    def loss(self, y: Floats, eta: Floats) -> Floats:
        return self.loss_and_gradient(y, eta)[0]

    def gradient(self, y: Floats, eta: Floats) -> Floats:
        return self.loss_and_gradient(y, eta)[1]


@dataclass
class IndependentRows:
    """The likelihood as a weighted sum over rows, with outputs that do not interact."""

    family: Family
    y: Floats
    weights: Floats

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        losses, gradient = self.family.loss_and_gradient(self.y, eta)
        return (losses @ self.weights).sum(axis=1), gradient * self.weights

    def curvature(self, eta: Floats) -> Curvature:
        return Curvature(self.diagonal(eta)[:1], np.eye(len(eta))[None])

    def diagonal(self, eta: Floats) -> Floats:
        second = np.broadcast_to(self.family.curvature(self.y, eta), eta.shape)
        # The floor keeps a Newton step finite where a row is fitted perfectly.
        return self.weights * np.maximum(second, 1e-100)

    def row_curvature(self, eta: Floats) -> RowCurvature:
        return RowCurvature(self.diagonal(eta))


def run_elementwise(
    function: Callable[[Floats, Floats, Floats, Floats], None], y: Floats, eta: Floats
) -> tuple[Floats, Floats]:
    """Call a kernel that fills the loss and gradient of each row of eta, for a vector y."""
    if y.size != eta.shape[-1] or y.shape[-1] != y.size:
        y, eta = np.broadcast_arrays(y, eta)
    y = np.array(y, np.float64).ravel()
    flat = np.require(eta, np.float64, ["C", "W"]).reshape(-1, len(y))
    losses, gradient = np.empty_like(flat), np.empty_like(flat)
    function(y, flat, losses, gradient)
    return losses.reshape(eta.shape), gradient.reshape(eta.shape)
