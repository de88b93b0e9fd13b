"""Solving on a pool without a Hessian, where one would be too large or too slow to form."""

import numpy as np

from riata.glm.newton import Pace, Points
from riata.glm.pools import Pool
from riata.runtime.arrays import Floats
from riata.solvers import quasi_newton
from riata.solvers.penalty import Penalty


class Descent:
    """The counterpart of `Newton`, with the same two methods."""

    def __init__(
        self, pool: Pool, penalty: Penalty, family: str, tolerance: float, pace: Pace
    ) -> None:
        self._pool, self._penalty, self._tolerance, self._pace = pool, penalty, tolerance, pace

    def march(self, alphas: Floats, known: Points) -> Points:
        starts = known.last_at(alphas)
        earlier = known.take([0])
        span = known.alphas[-1] - earlier.alphas[0]
        if span < 0:  # go on along the line through the latest solutions
            ahead = np.minimum((alphas - known.alphas[-1]) / span, len(alphas))
            guess = starts.coefs + ahead[:, None] * (starts.coefs - earlier.coefs)
            guess = np.clip(guess, self._penalty.lower, self._penalty.upper)
            starts.coefs = np.where(guess * starts.coefs > 0, guess, 0)
        solved = self.polish(starts)
        entered = solved.coefs.any(axis=0) & (known.coefs[-1] == 0)
        self._pace.n_entering = np.count_nonzero(entered) // self._pool.n_outputs // len(alphas)
        return solved

    def polish(self, points: Points) -> Points:
        solved = quasi_newton.minimise(
            lambda coefs, lanes: self._pool.evaluate(coefs),
            self._penalty,
            points.alphas,
            points.coefs,
            self._pool.diagonal(points.coefs[len(points.coefs) // 2]),
            np.full(len(points.alphas), self._tolerance),
        )
        return Points(points.alphas, *solved)
