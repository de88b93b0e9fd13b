"""How well a model fits its training rows."""

from typing import Any

import numpy as np

from riata.glm.choosing.scoring import deviance
from riata.glm.problem import Problem
from riata.runtime.arrays import Floats


def deviance_ratio(left: Any, null_deviance: float) -> Any:
    """The share of the null deviance that is explained, given what is left of it."""
    return 1 - left / max(null_deviance, 1e-300)


def rmse_and_r2(problem: Problem, squared_error: Any) -> dict[str, Any]:
    """From the mean squared error, summed over the outputs."""
    return {
        "rmse": np.sqrt(squared_error / problem.n_outputs),
        "r2": 1 - squared_error / _variances(problem, problem.y).sum(),
    }


def scales_each_response(problem: Problem) -> bool:
    """Whether deviances are of standardised responses, and so not in the units of y."""
    return problem.n_outputs > 1 and getattr(problem.family, "standardize_response", False)


def measure_fit(problem: Problem, eta: Floats, null_deviance: float) -> dict[str, float]:
    """The deviance ratio and, if Gaussian, RMSE and R2. `eta` is (outputs, counted rows)."""
    rows, measures = problem.rows, {}
    weights = problem.weights[rows]
    if problem.is_gaussian:
        errors = _weighted((problem.y.take(rows, axis=1) - eta) ** 2, weights) / weights.sum()
        measures = rmse_and_r2(problem, errors.sum())
        if scales_each_response(problem):
            shifted = problem.y if problem.offset is None else problem.y - problem.offset
            variances = _variances(problem, shifted)
            errors /= np.where(variances > 0, variances, 1)
        left = errors.sum()
    else:
        left = deviance(problem, rows, eta[None])[0] / weights.sum()
    measures["deviance_ratio"] = deviance_ratio(left, null_deviance)
    return {name: float(value) for name, value in measures.items()}


def _variances(problem: Problem, values: Floats) -> Floats:
    values, weights = values.take(problem.rows, axis=1), problem.weights[problem.rows]
    weights /= weights.sum()
    values -= _weighted(values, weights)[:, None]
    return _weighted(np.square(values, out=values), weights)


def _weighted(values: Floats, weights: Floats) -> Floats:
    """Not by BLAS. Outside a fit that wakes its threads, which then spin through the next one."""
    return np.einsum("ij,j->i", values, weights)
