"""What the fits on one data set share."""

import numpy as np

from riata.glm.moments import Moments
from riata.glm.problem import Problem
from riata.glm.sample import Sample
from riata.glm.screen import Screen
from riata.glm.tracer import Tracer
from riata.runtime.arrays import Ints

# The training rows and the test rows, each sorted and without rows of weight 0.
Split = tuple[Ints, Ints]
# A split with its own problem, whose penalty may have been learnt from the training rows.
Fold = tuple[Problem, Split]


class Workspace:
    """Summaries of X, made once for all folds, pilots and penalties."""

    def __init__(self, problem: Problem, splits: list[Split] | None = None) -> None:
        self.problem, self.splits = problem, splits or []
        tests = [test for _, test in self.splits]
        is_partition = tests and np.array_equal(np.sort(np.concatenate(tests)), problem.rows)
        self.moments = Moments(problem, tests if is_partition else None)
        self._screen = Screen(problem)

    def sample(self, problem: Problem, rows: Ints) -> Sample:
        """`problem` has the workspace's X, y and weights, but may have another penalty."""
        return Sample(problem, self.moments, rows)

    def tracer(self, problem: Problem, rows: Ints | None = None) -> Tracer:
        return Tracer(self.sample(problem, problem.rows if rows is None else rows), self._screen)
