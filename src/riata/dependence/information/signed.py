"""The signed Lasso min a'Da/2 - c'a + alpha |a|_1, from the columns of D that enter its path."""

from collections.abc import Callable

import numpy as np

from riata.dependence.lasso.path import HSICPath, tabulate
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compiled import kernel
from riata.solvers.homotopy import Entry, Knot, Segment, entry_step, nonnegative_path


def signed_path(
    relevance: Floats, redundancy_with: Callable[[int], Floats], eligible: Bools, n_features: int
) -> tuple[HSICPath, Ints]:
    """Follow the path until more than `n_features` of the eligible columns would be in.

    D need not be positive definite. A column that would stop its block on the active columns from
    being so is set aside for the rest of the path, as is one that ties for the last place. Returns
    those columns too.
    """
    n_columns = len(relevance)
    max_active = min(n_features, int(eligible.sum()))
    problem = _Signed(relevance, redundancy_with, eligible, max_active)
    start = float(relevance.max()) + 1
    knots = [
        Knot(alpha, variables // 2, coef * _sign(variables))
        for alpha, variables, coef in nonnegative_path(problem, max_active, start)
    ]
    return tabulate(knots, np.arange(n_columns), n_columns), np.array(problem.set_aside, np.int64)


def _sign(variables: Ints) -> Floats:
    return 1.0 - 2 * (variables % 2)


class _Signed:
    """Variable 2j is the positive part of column j's coefficient, and 2j + 1 the negative."""

    def __init__(
        self,
        relevance: Floats,
        redundancy_with: Callable[[int], Floats],
        eligible: Bools,
        max_active: int,
    ) -> None:
        self._relevance, self._redundancy_with = relevance, redundancy_with
        self._open = np.repeat(eligible, 2)
        self._active: list[int] = []
        # A signed column of D for each active variable, and one for the variable on offer.
        self._columns = np.empty((max_active + 1, len(relevance)))
        self._offered = -1
        self.set_aside: list[int] = []

    def first_entry(self, segment: Segment, barred: list[int]) -> Entry | None:
        if self._offered in barred:
            self._set_open(self._offered, False)
            self.set_aside.append(self._offered // 2)
        size, allowed = len(self._active), self._open.copy()
        allowed[barred] = False
        explained, rate = np.array([segment.coef, segment.direction]) @ self._columns[:size]
        variable, step = _first_to_enter(
            self._relevance, explained, rate, allowed, segment.alpha, segment.length, segment.floor
        )
        self._offered = variable
        if variable < 0:
            return None
        j, sign = variable // 2, _sign(np.array(variable))
        column = self._redundancy_with(j)
        self._columns[size] = sign * column
        return Entry(variable, step, self._relevance[j], sign * self._columns[:size, j], column[j])

    def activate(self, variable: int) -> None:
        self._set_open(variable, False)
        self._active.append(variable)
        self._offered = -1

    def deactivate(self, position: int) -> None:
        size = len(self._active)
        self._set_open(self._active.pop(position), True)
        self._columns[position : size - 1] = self._columns[position + 1 : size]

    def _set_open(self, variable: int, is_open: bool) -> None:
        self._open[[variable, variable ^ 1]] = is_open


@kernel
def _first_to_enter(
    relevance: Floats,
    explained: Floats,
    rate: Floats,
    allowed: Bools,
    alpha: float,
    step: float,
    floor: float,
) -> tuple[int, float]:
    """The variable that enters soonest within `step`, or -1, and its own step."""
    entering = -1
    for j in range(len(relevance)):
        at_end = relevance[j] - explained[j] - step * rate[j]
        if abs(at_end) > alpha - step:
            variable, sign = (2 * j, 1.0) if at_end > 0 else (2 * j + 1, -1.0)
            own = entry_step(alpha, sign * relevance[j], sign * explained[j], sign * rate[j], floor)
            if allowed[variable] and own < step:
                entering, step = variable, own
    return entering, step
