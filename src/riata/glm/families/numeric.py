"""Families for numbers: Gaussian, Poisson and Gamma."""

from dataclasses import dataclass

import numpy as np

from riata.glm.families.base import Family, FusedFamily, run_elementwise
from riata.runtime.arrays import Bools, Floats
from riata.runtime.compiled import kernel
from riata.runtime.elementary import exp


@dataclass(frozen=True)
class Gaussian(FusedFamily):
    """Squared error, for one response or several.

    Parameters
    ----------
    standardize_response : bool
        Give several responses equal say by dividing each by its standard deviation.
    """

    standardize_response: bool = False
    name = "gaussian"
    has_dispersion = True

    def loss_and_gradient(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        residual = eta - y
        return 0.5 * residual * residual, residual

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def mean(self, eta: Floats) -> Floats:
        return eta

    def has_levelled_off(self, explained: Floats) -> Bools:
        return explained[-1] - explained[-2] < 1e-5 * explained[-1]


class MultiResponse(Gaussian):
    """The Gaussian family for a y of several columns, whose paths glmnet ends by another rule."""

    def has_levelled_off(self, explained: Floats) -> Bools:
        return explained[-1] - explained[-2] < 1e-5 * (1 - explained[-1])


class _LogLink(FusedFamily):
    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def link(self, mean: Floats) -> Floats:
        return np.log(np.maximum(mean, 1e-100))


@dataclass(frozen=True)
class Poisson(_LogLink):
    """Counts or rates, with the log link."""

    name = "poisson"

    def check(self, y: Floats) -> None:
        _refuse(self, y, y < 0, "0 or more")

    def loss_and_gradient(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return run_elementwise(lambda y, *rest: poisson_terms(y, logarithms(y), *rest), y, eta)

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return np.exp(np.minimum(eta, 300))  # as far as the loss goes

    def has_levelled_off(self, explained: Floats) -> Bools:
        return explained[-1] - explained[-5] < 1e-4 * explained[-1]


@dataclass(frozen=True)
class Gamma(_LogLink):
    """Positive amounts whose spread grows with their mean, with the log link."""

    name = "gamma"
    has_dispersion = True

    def check(self, y: Floats) -> None:
        _refuse(self, y, y <= 0, "above 0")

    def loss_and_gradient(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return run_elementwise(gamma_terms, logarithms(y), eta)

    def curvature(self, y: Floats, eta: Floats) -> Floats:
        return y * np.exp(np.minimum(-eta, 300))


def _refuse(family: Family, y: Floats, outside: Bools, allowed: str) -> None:
    if outside.any():
        row = np.argmax(outside.ravel())
        raise ValueError(
            f"The {family.name} family needs y to be {allowed}, but y is {y.ravel()[row]:g} "
            f"at row {row} (counting from 0). Choose another family, or correct y."
        )


@kernel
def poisson_terms(y: Floats, log_y: Floats, eta: Floats, losses: Floats, gradient: Floats) -> None:
    for lane in range(len(eta)):
        for i in range(len(y)):
            gradient[lane, i] = exp(eta[lane, i]) - y[i]
            losses[lane, i] = gradient[lane, i] + y[i] * (log_y[i] - eta[lane, i])


@kernel
def gamma_terms(log_y: Floats, eta: Floats, losses: Floats, gradient: Floats) -> None:
    for lane in range(len(eta)):
        for i in range(len(log_y)):
            log_ratio = log_y[i] - eta[lane, i]
            gradient[lane, i] = 1 - exp(log_ratio)
            losses[lane, i] = -gradient[lane, i] - log_ratio


def logarithms(y: Floats) -> Floats:
    """Finite also at 0."""
    return np.log(np.maximum(y, 1e-300))
