"""The upper tail of a quadratic form, as that of a power of a gamma variable.

The gamma's shape comes from the form's spectrum, and the power from its exact skewness. The power
is near 1 for many rows, below it for few, and well above it where rare values meet by chance.
"""

import numpy as np
from scipy.special import gammaincc, gammainccinv, gammaln

from riata.runtime.arrays import Floats

# The gamma with a spectrum's own skewness falls off too fast, as the largest eigenvalues take
# over far out. This power of their lead in the fourth cumulant makes up for that.
_LEAD = 6
# Beyond this the variable is as good as normal, and its skewness is lost in rounding.
_MAX_SHAPE = 300.0
_MIN_POWER = 0.4
_SECANT_STEPS = 3


class Tail:
    """`spectrum` has three rows: the sums of the eigenvalues' 2nd, 3rd and 4th powers."""

    def __init__(self, spectrum: Floats, skewness: Floats) -> None:
        second, third, fourth = spectrum
        lead = second * fourth / third**2
        self._shape = np.clip(second**3 / (2 * third**2) * lead**_LEAD, 0.5, _MAX_SHAPE)
        self._power = _matching_power(self._shape, skewness)
        self._log_mean, self._variation, _ = _moments(self._shape, self._power)

    def beyond(self, deviations: Floats) -> Floats:
        """The chance of so many standard deviations above the mean, or more."""
        ratio = np.maximum(1 + self._variation * deviations, 1e-100)
        return gammaincc(self._shape, np.exp((np.log(ratio) + self._log_mean) / self._power))

    def deviations(self, chance: float) -> Floats:
        """The inverse of `beyond`."""
        log_value = self._power * np.log(gammainccinv(self._shape, chance))
        return np.expm1(log_value - self._log_mean) / self._variation


def _moments(shape: Floats, power: Floats) -> tuple[Floats, Floats, Floats]:
    """The log of the mean, the coefficient of variation, and the skewness."""
    base = gammaln(shape)
    log_mean = gammaln(shape + power) - base
    second = np.expm1(gammaln(shape + 2 * power) - base - 2 * log_mean)
    third = np.expm1(gammaln(shape + 3 * power) - base - 3 * log_mean)
    variation = np.sqrt(second)
    return log_mean, variation, (third - 3 * second) / (second * variation)


def _matching_power(shape: Floats, skewness: Floats) -> Floats:
    """By the secant method, on a scale where the skewness is nearly linear in the power."""
    goal, root = np.arcsinh(skewness), np.sqrt(shape)
    last, last_miss = np.ones(len(shape)), np.arcsinh(2 / root) - goal
    power = np.maximum(1 - last_miss * np.sqrt(shape + 4) / 3, _MIN_POWER)
    for _ in range(_SECANT_STEPS):
        miss = np.arcsinh(_moments(shape, power)[2]) - goal
        change = np.where(np.abs(miss - last_miss) > 1e-6, miss - last_miss, np.inf)
        step = miss * (power - last) / change
        last, last_miss, power = power, miss, np.clip(power - step, _MIN_POWER, 30 * root)
    return power
