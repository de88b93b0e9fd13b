"""Survival curves from a fitted Cox model."""

from dataclasses import dataclass

import numpy as np

from riata.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class Baseline:
    """The log hazard at each event time of each stratum, for a row whose predictor is 0."""

    strata: Ints
    times: Floats
    log_hazards: Floats

    def survival(self, eta: Floats, strata: Ints, times: Floats) -> Floats:
        """(rows, times)."""
        result = np.empty((len(eta), len(times)))
        for stratum in np.unique(strata):
            own, rows = self.strata == stratum, strata == stratum
            cumulative = np.r_[-np.inf, np.logaddexp.accumulate(self.log_hazards[own])]
            so_far = cumulative[np.searchsorted(self.times[own], times, "right")]
            result[rows] = np.exp(-np.exp(np.minimum(eta[rows, None] + so_far, 300)))
        return result
