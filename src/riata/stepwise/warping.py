"""The scale and row weights under which a model's columns best explain a numeric target.

Normal scores are the safe start, but they bend a sum into an interaction. Once some columns are
known, their errors tell which scale makes the noise even, and which rows no model will fit.
"""

from collections.abc import Iterator

import numpy as np

from riata.dependence.kernels.scaling import standardise
from riata.runtime.arrays import Floats
from riata.stepwise.model import Model
from riata.stepwise.response import numeric_response

_FREEDOM = 4.0
"""The noise is taken to be Student's t with these degrees of freedom."""
_WEIGHT_STEPS = 2


def rescaled(model: Model, outputs: Floats, *, warp: bool = True) -> Model:
    """The terms of `model` with wild rows weighted down, on each output's best scale or its own."""
    clipped = outputs.copy()
    standardise(clipped, 1.0, winsorise=True)
    fits = (_fits(model, values) for values in clipped)
    best = [max(each, key=lambda fit: fit[0]) if warp else next(each) for each in fits]
    weights = np.array([weights for _, _, weights in best], np.float64).min(axis=0)
    response = numeric_response(np.array([warped for _, warped, _ in best]), weights)
    return Model(model.factors, response, model.amplitudes)


def _fits(model: Model, values: Floats) -> Iterator[tuple[float, Floats, Floats]]:
    """For each scale: the log density of left-out values, the values on it, and the weights."""
    for warped, slope in _scales(values):
        weights, fit = np.ones(len(values)), model
        for _ in range(_WEIGHT_STEPS):
            response = numeric_response(warped[None], weights)
            fit = Model(model.factors, response, fit.amplitudes)
            errors, inflation = fit.left_out_errors()
            # Back to the units of `warped`, and to the spread that a row of full weight has.
            unit = np.sqrt(np.cov(warped, aweights=weights, ddof=0))
            spread = np.sqrt(1 + (inflation - 1) / response.root_weights**2)
            errors = errors[0] * unit / response.root_weights / spread
            variance = _noise_variance(errors)
            surprise = 1 + errors**2 / (_FREEDOM * variance)
            weights = 1 / surprise
        density = np.log(slope / spread) - 0.5 * ((_FREEDOM + 1) * np.log(surprise))
        yield density.mean() - 0.5 * np.log(variance), warped, weights


def _scales(values: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Standardised values as they are, with both tails drawn in, and with one; and the slopes."""
    yield values, np.ones(len(values))
    for centre in (np.median(values), values.min(), values.max()):
        distances = np.abs(values - centre)
        typical = np.median(distances[distances > 0])
        for unit in (3 * typical, typical) if centre == np.median(values) else (typical / 2,):
            yield np.arcsinh((values - centre) / unit), 1 / np.hypot(unit, values - centre)


def _noise_variance(errors: Floats) -> float:
    squares = errors**2
    variance = squares.mean()
    for _ in range(8):
        variance = np.mean((_FREEDOM + 1) * squares / (_FREEDOM + squares / (variance + 1e-12)))
    return max(float(variance), 1e-2 * float(squares.mean()), 1e-12)
