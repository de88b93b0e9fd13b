import numpy as np
from dependence import dense
from hypothesis import given, settings
from hypothesis import strategies as st

from riata.solvers.homotopy import Entry, entry_step, nonnegative_path


class DenseProblem:
    def __init__(self, gram, linear):
        self.gram, self.linear, self.active = gram, linear, []

    def first_entry(self, segment, barred):
        first = None
        for j in sorted(set(range(len(self.linear))) - set(self.active + barred)):
            row = self.gram[j, self.active]
            explained, rate = row @ segment.coef, row @ segment.direction
            step = entry_step(segment.alpha, self.linear[j], explained, rate, segment.floor)
            if step < (segment.length if first is None else first.step):
                first = Entry(j, step, self.linear[j], row)
        return first

    def activate(self, variable):
        self.active.append(variable)

    def deactivate(self, position):
        del self.active[position]


def follow(design, target, max_active):
    design = design / np.linalg.norm(design, axis=0)
    gram, linear = design.T @ design, design.T @ target / np.linalg.norm(target)
    knots = nonnegative_path(DenseProblem(gram, linear), max_active, start=2.0)
    coef = np.zeros((len(knots), len(linear)))
    for row, knot in zip(coef, knots, strict=True):
        row[knot.variables] = knot.coef
    return gram, linear, np.array([knot.alpha for knot in knots]), coef


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(2, 12), st.integers(1, 25), st.booleans(), st.integers(0, 10_000))
def test_the_path_is_optimal_despite_ties_copies_and_singularity(n, p, coarse, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(1, 3, (n, p + 1)) if coarse else rng.random((n, p + 1))
    gram, linear, alphas, coef = follow(values[:, :p], values[:, p], p)
    assert alphas[-1] == 0
    assert dense.kkt_violation(gram, linear, alphas, coef) < 1e-5


def test_variables_leave_and_the_path_stops_before_one_too_many_enters():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(40, 80)).cumsum(axis=1)
    gram, linear, alphas, coef = follow(design, design[:, ::4].sum(axis=1), 12)
    assert ((coef[:-1] > 0) & (coef[1:] == 0)).any()
    assert (coef > 0).sum(axis=1).max() == (coef[-1] > 0).sum() == 12
    assert np.isclose(linear - gram @ coef[-1], alphas[-1]).sum() == 13
