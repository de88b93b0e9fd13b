"""The grid of alphas, and where a path along it ends."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from riata.glm.problem import Solutions
from riata.glm.tracing.tracer import LEAST_L1_RATIO, StopRule, Tracer
from riata.runtime.arrays import Floats, Ints, every, some

_MIN_STEPS = 5
_SATURATED = 0.999
_LOWEST_RATIO = 1e-6
_MAX_BISECTIONS = 40


@dataclass(frozen=True)
class Grid:
    alphas: int | Floats
    """How many, or which: strictly falling."""
    min_ratio: float | None = None
    max_features: int | None = None
    may_level_off: bool = True
    """Whether an automatic path ends once the deviance hardly falls."""
    depth: float = 1.0
    """The default ratio of the last alpha to the first is glmnet's, raised to this power."""

    @property
    def is_automatic(self) -> bool:
        return isinstance(self.alphas, int)

    def values(self, tracer: Tracer) -> Floats:
        if not isinstance(self.alphas, int):
            return self.alphas
        if tracer.alpha_max == 0:  # nothing is penalised, so every alpha gives one model
            return np.zeros(1)
        problem = tracer.sample.problem
        is_wide = problem.count(problem.rows) < np.count_nonzero(np.isfinite(problem.factors))
        ratio = self.min_ratio or (1e-2 if is_wide else 1e-4) ** self.depth
        return tracer.alpha_max * ratio ** (np.arange(self.alphas) / max(self.alphas - 1, 1))

    def continuation(self, tracer: Tracer, solved: Floats, n_more: int) -> Floats:
        """The next alphas at the same spacing; none if the caller fixed where the grid ends."""
        if not self.is_automatic or len(solved) < 2:
            return np.empty(0)
        more = solved[-1] * (solved[1] / solved[0]) ** np.arange(1, n_more + 1)
        # A ridge grid starts 1000 times too high, and has that much further to go.
        headroom = LEAST_L1_RATIO if tracer.sample.problem.l1_ratio < LEAST_L1_RATIO else 1
        floor = self.min_ratio or headroom * _LOWEST_RATIO**self.depth
        return more[more >= solved[0] * floor * (1 - 1e-9)]

    def trace(self, tracer: Tracer) -> Solutions:
        if not isinstance(self.alphas, int) and self.max_features is None:
            return tracer.trace(self.alphas)
        return next(self.stages(tracer, np.inf))

    def stages(self, tracer: Tracer, size: float) -> Iterator[Solutions]:
        """The path in parts. The first ends with a model above this `size`, which then doubles."""
        alphas, ends = self.values(tracer), self._ending(tracer)
        deviances, counts = np.empty(0), np.empty(0, np.int64)

        def stop(new_deviances: Floats, new_counts: Ints) -> int | None:
            end = ends(
                np.concatenate((deviances, new_deviances)), np.concatenate((counts, new_counts))
            )
            pauses = ((new_counts > size).nonzero()[0] + 1).tolist()
            return min(pauses + ([] if end is None else [max(end - len(counts), 0)]), default=None)

        while len(alphas) > 0 and len(part := tracer.trace(alphas, stop)) > 0:
            yield part
            deviances = np.concatenate((deviances, part.deviance))
            counts = np.concatenate((counts, part.n_features))
            alphas, size = alphas[len(part) :], 2 * max(size, counts[-1])
            if ends(deviances, counts) is not None:
                break
        if len(counts) == 0:
            raise ValueError(
                f"Even the largest alpha keeps more than {self.max_features} features. Ridge and "
                "penalty factors of 0 never drop one. Allow more features, or use a larger alpha."
            )

    def _ending(self, tracer: Tracer) -> StopRule:
        problem = tracer.sample.problem
        family = problem.family
        # A bound of 0 can hold a path level for a while.
        may_level_off = self.may_level_off and every(problem.lower) and every(problem.upper)

        def stop(deviances: Floats, counts: Ints) -> int | None:
            n_allowed = self.n_within_cap(deviances, counts)
            if self.is_automatic and tracer.null_deviance > 0:
                explained = 1 - deviances[:n_allowed] / tracer.null_deviance
                lengths = np.arange(_MIN_STEPS, len(explained) + 1)
                recent = explained[np.arange(-_MIN_STEPS, 0)[:, None] + lengths]
                ends = recent[-1] > _SATURATED
                if may_level_off:
                    # A path that has hardly begun, as ridge's at first, has not levelled off.
                    starting = (recent[-1] < 0.01) & (recent[-1] + recent[-3] > 2 * recent[-2])
                    ends |= family.has_levelled_off(recent) & ~starting
                if some(ends):
                    return int(lengths[ends.argmax()])
            return n_allowed

        return stop

    def n_within_cap(self, deviances: Floats, counts: Ints) -> int | None:
        """The number of models before the first with too many features, if there is one."""
        beyond = (counts > (self.max_features or np.inf)).nonzero()[0]
        return int(beyond[0]) if len(beyond) > 0 else None


def trace_to_size(tracer: Tracer, grid: Grid, n_features: int) -> Solutions:
    """The path down to the least penalised model with `n_features`, or as near as it comes."""
    alphas = grid.values(tracer)
    alphas = np.r_[alphas, grid.continuation(tracer, alphas, len(alphas))]
    solutions = replace(grid, alphas=alphas, max_features=n_features).trace(tracer)
    if len(solutions) == len(alphas):
        return solutions
    too_low = alphas[len(solutions)]
    for _ in range(_MAX_BISECTIONS):  # several features entered between two alphas
        middle = (solutions.alphas[-1] + too_low) / 2
        if solutions.n_features[-1] == n_features or middle - too_low < 1e-7 * middle:
            break
        tracer.rewind(solutions)
        trial = tracer.trace(np.array([middle]))
        if trial.n_features[0] > n_features:
            too_low = middle
        else:
            solutions = Solutions.join([solutions, trial])
    return solutions
