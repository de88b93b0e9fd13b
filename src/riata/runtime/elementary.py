"""Double-precision exp and log for use in kernels. Unlike the C library's, these vectorise."""

import math

import numpy as np

from riata.runtime.compiled import kernel

_LOG_2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@kernel
def exp(x: float) -> float:
    """e^x, with x clipped to +-300 so that the result can still be squared."""
    x = min(max(x, -300.0), 300.0)
    twos = np.floor(x * (1 / _LOG_2) + 0.5)
    rest = x - twos * _LOG_2
    series = 0.0
    for term in _EXP_SERIES:
        series = series * rest + term
    return series * np.int64((np.int64(np.int32(twos)) + 1023) << 52).view(np.float64)


@kernel
def log(x: float) -> float:
    """The natural logarithm of a positive, normal x."""
    bits = np.float64(x).view(np.int64)
    twos = (bits - _SQRT_HALF_BITS) >> 52
    rest = np.int64(bits - (twos << 52)).view(np.float64)  # between sqrt(1/2) and sqrt(2)
    ratio = (rest - 1) / (rest + 1)
    series = 0.0
    for term in _ATANH_SERIES:
        series = series * (ratio * ratio) + term
    return series * ratio + np.int32(twos) * _LOG_2
