"""One proximal Newton loop for every family, on a pool of columns.

Neighbouring alphas advance side by side, so that one matrix product gives all their gradients. A
*model* of the loss turns each gradient into a step.
"""

from typing import Protocol

import numpy as np

from riata.glm.pools import Pool
from riata.glm.solving.points import Pace, Points
from riata.runtime.arrays import Bools, Floats, Ints
from riata.solvers.anderson import History
from riata.solvers.convergence import EXACT, MOST_VIOLATION, is_no_worse, is_settled
from riata.solvers.penalty import Penalty, engaged_columns, penalty_values, violations

MAX_ITERATIONS = 150
# Lanes still open after this many iterations are too far apart to share a model.
_PATIENCE = 25
_MOST_FAILURES = 2
_ANDERSON_DEPTH = 4
_SHORTER_STEPS = 0.5 * 0.3 ** np.arange(20)
# Dependent groups can trade coefficients for ever. So many times EXACT is then near enough.
_FLAT = 1e6


class Model(Protocol):
    predicts: bool
    """Whether it finds the first guess at each alpha, from a start that all lanes share."""
    is_approximate: bool
    """Whether its curvature is off in a steady way, which extrapolation can make up for."""

    def update(self, now: Points, iteration: int, troubled: bool, forecast: Floats | None) -> bool:
        """Prepare for a step from these points. Returns whether earlier steps are now void.

        A `forecast` of the solutions comes with a start that all lanes share.
        """

    def minimise(self, now: Points, shared: bool, tolerance: float) -> tuple[Floats, Floats]:
        """Each lane's minimum, and how far from exact that may be."""

    def next_lanes(self, n_lanes: int, n_iterations: int) -> int:
        """The size of the next batch, given that of the last and the iterations it took."""


class Newton:
    def __init__(
        self, pool: Pool, penalty: Penalty, model: Model, tolerance: float, pace: Pace
    ) -> None:
        self._pool, self._penalty, self._tolerance, self._pace = pool, penalty, tolerance, pace
        self.model, self.predicts = model, model.predicts

    def march(self, alphas: Floats, known: Points) -> Points:
        """Solve at falling alphas, going on from the last of the known solutions."""
        solved, pace = [known], self._pace
        power = 0.01 if pace.separates else 1.0  # then coefficients grow like log(1 / alpha)
        while len(alphas) > 0:
            n_batches = -(-len(alphas) // pace.n_lanes)
            size = -(-len(alphas) // n_batches)
            batch, alphas, latest = alphas[:size], alphas[size:], solved[-1]
            starts, forecast = latest.last_at(batch), latest.forecast(batch, power)
            if not self.model.predicts:
                guess = np.clip(forecast, self._penalty.lower, self._penalty.upper)
                self._try(starts, guess * self._penalty.keeps_direction(starts.coefs, guess))
            n_iterations = self._iterate(starts, forecast if self.model.predicts else None)
            solved.append(starts)
            before, after = (
                engaged_columns(self._penalty, coefs, self._pool.n_outputs)
                for coefs in (latest.coefs[-1:], starts.coefs)
            )
            pace.n_entering = int(np.count_nonzero(after & ~before)) // len(batch)
            pace.n_lanes = self.model.next_lanes(pace.n_lanes, n_iterations)
        return Points.join(solved[1:])

    def polish(self, points: Points) -> Points:
        """Solve at each lane's alpha, from that lane."""
        lanes = np.arange(len(points.alphas))
        batches = np.array_split(lanes, -(-len(lanes) // self._pace.n_lanes))
        parts = [points.take(batch) for batch in batches]
        for part in parts:
            self._iterate(part)
        return Points.join(parts)

    def _iterate(
        self, result: Points, forecast: Floats | None = None, troubled: bool = False
    ) -> int:
        """Replace each lane by its solution. Returns the number of evaluations."""
        penalty, model, alone = self._penalty, self.model, len(result.alphas) == 1
        lanes = np.arange(len(result.alphas))
        now = result.take(lanes)
        last_size = np.full(len(lanes), np.inf)
        history = History(now.coefs.shape, _ANDERSON_DEPTH)
        for iteration in range(MAX_ITERATIONS if alone else _PATIENCE):
            # As classes come apart the curvature vanishes with the loss, and so must the slope.
            exact = EXACT * (np.minimum(100 * now.losses, 1) if self._pace.separates else 1)
            violation = violations(penalty, now.alphas, now.coefs, now.gradients)
            done = violation <= exact
            if done.all():
                now.converged[:] = True
                result.put(lanes, now)
                return iteration
            if model.update(now, iteration, troubled, forecast):
                history.clear()
            predicting = forecast is not None
            target, error = self._targets(now, done, predicting)
            size = np.fmin(np.maximum(history.add(lanes, now.coefs, target), error), 1e100)
            rate = size / last_size if iteration > 0 else np.ones(len(size))
            done |= is_settled(size, rate, self._tolerance) & (violation <= MOST_VIOLATION)
            if penalty.grouped and iteration >= _PATIENCE - 1:
                done |= violation <= _FLAT * exact
            if done.any():
                finished = now.take(done)
                finished.coefs, step = target[done], history.last_steps(lanes[done])
                finished.losses += np.einsum("ij,ij->i", finished.gradients, step)
                finished.converged[:] = True
                result.put(lanes[done], finished)
                if done.all():
                    return iteration
                live = np.flatnonzero(~done)
                lanes, now, size, rate = lanes[live], now.take(live), size[live], rate[live]

            accepted = self._try(now, history.extrapolate(penalty, lanes))
            if not accepted.all():
                self._backtrack(now, np.flatnonzero(~accepted), history.last_steps(lanes))
            last_size, forecast = np.maximum(size, 1e-200), None
            is_slow = iteration > 2 and 2 * np.count_nonzero(rate > 0.6) > len(rate)
            troubled = bool(is_slow or not accepted.all())
            if not accepted.all() or predicting or not model.is_approximate:
                history.clear()

        now.converged[:] = False
        self._pace.n_failures += alone
        for row, lane in enumerate(lanes):
            single = now.take([row])
            # Where there is no finite solution, one long try after another only wastes time.
            if not alone and self._pace.n_failures < _MOST_FAILURES:
                self._iterate(single, troubled=True)
            result.put(slice(lane, lane + 1), single)
        return _PATIENCE

    def _targets(self, now: Points, done: Bools, shared: bool) -> tuple[Floats, Floats]:
        if not done.any():
            return self.model.minimise(now, shared, self._tolerance)
        target, error = now.coefs.copy(), np.zeros(len(done))
        target[~done], error[~done] = self.model.minimise(now.take(~done), shared, self._tolerance)
        return target, error

    def _backtrack(self, now: Points, lanes: Ints, steps: Floats) -> None:
        """Shorten the steps of these lanes until their objectives fall."""
        for share in _SHORTER_STEPS:
            some = now.take(lanes)
            accepted = self._try(some, some.coefs + share * steps[lanes])
            now.put(lanes, some)
            if len(lanes := lanes[~accepted]) == 0:
                break

    def _try(self, now: Points, trial: Floats) -> Bools:
        """Move each lane to its trial, unless that raises its objective."""
        with np.errstate(over="ignore", invalid="ignore"):  # a wild step is simply refused
            losses, gradients = self._pool.evaluate(trial)
            old = now.losses + now.alphas * penalty_values(self._penalty, now.coefs)
            new = losses + now.alphas * penalty_values(self._penalty, trial)
            accepted = is_no_worse(new, old)
        if accepted.all():
            now.coefs, now.losses, now.gradients = trial, losses, gradients
        else:
            now.coefs[accepted], now.losses[accepted] = trial[accepted], losses[accepted]
            now.gradients[accepted] = gradients[accepted]
        return accepted
