"""Which feature enters the path next, found without holding any feature's factor.

An active feature's redundancy with the others is their relevance to it, so one more survey measures
it. That suits X whose factors are too tall to hold, are dense where X is sparse, or would have to
be fetched from other machines. As in `screening`, a redundancy that has not been measured counts as
0, and is measured only if the feature might then enter.
"""

import numpy as np

from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.kernels.target import Target, factor_target
from riata.dependence.relevance.survey import survey_columns
from riata.runtime.arrays import Floats, Ints
from riata.solvers.homotopy import TIE, Entry, Segment, entry_steps

# A survey has a fixed cost, of building a factor and perhaps of a round trip to a cluster.
_MIN_BATCH = 16
_BATCH_CELLS = {False: 2**18, True: 2**21}


class Passes:
    """The HSIC Lasso problem as the homotopy sees it. Feature j is column `columns[j]` of X."""

    def __init__(
        self, kernels: FeatureKernels, target: Target, columns: Ints, relevance: Floats
    ) -> None:
        self._kernels, self._covariates = kernels, target.covariates
        self._columns, self.relevance = columns, relevance
        self.active = np.empty(0, np.int64)
        self.redundancy = np.zeros((len(columns), 0), np.float32)
        """Lower bounds, with a row for each feature and a column for each active one."""
        self._known = np.zeros(self.redundancy.shape, bool)
        self.n_seen = len(columns)
        is_remote = getattr(kernels.X, "is_remote", False)
        self._batch = max(_BATCH_CELLS[is_remote] // kernels.X.shape[0], _MIN_BATCH)

    def activate(self, variable: int) -> None:
        self.active = np.append(self.active, variable)
        self.redundancy, self._known = (
            np.pad(table, ((0, 0), (0, 1))) for table in (self.redundancy, self._known)
        )

    def deactivate(self, position: int) -> None:
        self.active = np.delete(self.active, position)
        self.redundancy, self._known = (
            np.delete(table, position, axis=1) for table in (self.redundancy, self._known)
        )

    def first_entry(self, segment: Segment, barred: list[int]) -> Entry | None:
        is_open = np.ones(len(self.relevance), bool)
        is_open[[*self.active, *barred]] = False
        most = self._batch
        while True:
            exact = np.flatnonzero(is_open & self._known.all(axis=1))
            steps = self._steps(segment, exact)
            step = float(steps.min(initial=segment.length))
            # The gradients after that step, or more. The worst offenders shorten it most.
            unsure = np.flatnonzero(is_open & ~self._known.all(axis=1))
            coef = segment.coef + step * segment.direction
            excess = self.relevance[unsure] - self.redundancy[unsure] @ coef - segment.alpha + step
            if not (excess > 0).any():
                break
            # Until a step is known all offend, so those that need the fewest surveys go first.
            n_unknown = np.count_nonzero(~self._known[unsure], axis=1)
            allowed = n_unknown <= (len(self.active) if len(exact) else n_unknown.min())
            # Later steps will need the runners-up too, so a batch is filled with them.
            size = np.clip(np.count_nonzero(excess > 0), self._batch, most)
            self._measure(unsure[allowed][np.argsort(-excess[allowed])[:size]])
            most *= 4
        if step == segment.length:
            return None
        tied = exact[steps <= step + TIE * self.relevance[exact]]
        j = int(tied[self._columns[tied].argmin()])
        return Entry(j, step, self.relevance[j], self.redundancy[j])

    def _steps(self, segment: Segment, features: Ints) -> Floats:
        redundancy = self.redundancy[features]
        explained, rate = redundancy @ segment.coef, redundancy @ segment.direction
        return entry_steps(segment.alpha, self.relevance[features], explained, rate, segment.floor)

    def _measure(self, features: Ints) -> None:
        n_rows = self._kernels.X.shape[0]
        for k in np.flatnonzero(~self._known[features].all(axis=0)):
            needed = features[~self._known[features, k]]
            needed = needed[self._columns[needed].argsort()]
            factor = self._kernels.factors(self._columns[self.active[[k]]])[0]
            target = factor_target(factor, n_rows, self._covariates)
            del factor
            survey = survey_columns(self._kernels, target, self._columns[needed])
            self.redundancy[needed, k], self._known[needed, k] = survey.relevance, True
