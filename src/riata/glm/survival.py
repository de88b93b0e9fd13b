"""Survival curves from a fitted Cox model."""

from dataclasses import dataclass

import numpy as np

from riata.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class Baseline:
    """The hazard at each event time of each stratum, for a row whose predictor is `eta`."""

    strata: Ints
    times: Floats
    hazards: Floats
    eta: float

    def survival(self, eta: Floats, strata: Ints, times: Floats) -> Floats:
        """(rows, times)."""
        result = np.empty((len(eta), len(times)))
        risk = np.exp(np.minimum(eta - self.eta, 300))
        for stratum in np.unique(strata):
            own, rows = self.strata == stratum, strata == stratum
            cumulative = np.r_[0, np.cumsum(self.hazards[own])]
            so_far = cumulative[np.searchsorted(self.times[own], times, "right")]
            result[rows] = np.exp(-np.outer(risk[rows], so_far))
        return result
