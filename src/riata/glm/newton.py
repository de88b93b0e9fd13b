"""One proximal Newton loop for every family, on a pool of columns.

A batch of neighbouring alphas shares one Hessian, and one matrix product gives all their gradients.
The Hessian is kept until the iterations that it wastes have cost as much as a new one. For the
Gaussian Lasso it is exact, and the first step is the solution.
"""

from dataclasses import dataclass

import numpy as np

from riata.glm.pools import Pool
from riata.glm.quadratic import QuadraticModel
from riata.glm.sample import Lanes
from riata.runtime.arrays import Bools, Floats, Ints
from riata.solvers.anderson import extrapolate
from riata.solvers.penalty import Penalty, entry_alphas, penalty_values, violations

MAX_ITERATIONS = 300
MAX_LANES = 20
# Lanes still open after this many iterations are too far apart to share a Hessian.
_PATIENCE = 20
_ANDERSON_DEPTH = 4
_EXACT = 1e-13
# The interpreter's time for one iteration, in floating-point operations.
_OVERHEAD = 3e6


@dataclass
class Points:
    """Coefficients on a pool, one lane for each alpha, with the loss and its gradient there."""

    alphas: Floats
    coefs: Floats
    losses: Floats
    gradients: Floats
    converged: Bools

    def take(self, lanes: slice | Ints | Bools | list[int]) -> "Points":
        return Points(*(field[lanes] for field in vars(self).values()))

    def put(self, lanes: slice | Ints, points: "Points") -> None:
        for field, values in zip(vars(self).values(), vars(points).values(), strict=True):
            field[lanes] = values

    def last_at(self, alphas: Floats) -> "Points":
        """The last lane, as the start for each of `alphas`."""
        starts = self.take(np.full(len(alphas), -1))
        starts.alphas = alphas.copy()
        return starts

    def as_lanes(self, columns: Ints, n_outputs: int, penalty: Penalty) -> Lanes:
        violation = violations(penalty, self.alphas, self.coefs, self.gradients)
        coef = self.coefs.reshape(len(self.alphas), n_outputs, len(columns))
        return Lanes(self.alphas, columns, coef, self.losses, violation, self.converged)

    @staticmethod
    def join(parts: "list[Points]") -> "Points":
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return Points(*map(np.concatenate, fields))


@dataclass
class Pace:
    """What one batch tells about the next. It outlives a pool."""

    n_lanes: int = 6
    n_entering: int = 4
    """Columns that came in per alpha."""


class Newton:
    def __init__(
        self, pool: Pool, penalty: Penalty, family: str, tolerance: float, pace: Pace
    ) -> None:
        self._pool, self._penalty, self._tolerance, self._pace = pool, penalty, tolerance, pace
        self._quadratic, self._shift_free = family == "gaussian", family == "multinomial"
        self._has_ridge = bool(penalty.ridge.any())
        self._exact = self._quadratic and not self._has_ridge and not penalty.grouped
        self._model: QuadraticModel | None = None
        self._wasted = 0.0

    def march(self, alphas: Floats, known: Points) -> Points:
        """Solve at falling alphas, going on from the last of the known solutions."""
        solved, pace = [known], self._pace
        while len(alphas) > 0:
            n_batches = -(-len(alphas) // pace.n_lanes)
            batch, alphas = np.split(alphas, [-(-len(alphas) // n_batches)])
            starts = solved[-1].last_at(batch)
            before = self._active(starts.coefs[:1])
            n_iterations = self._iterate(starts, shared=True)
            solved.append(starts)
            pace.n_entering = np.count_nonzero(self._active(starts.coefs) & ~before) // len(batch)
            self._adjust_lanes(n_iterations)
        return Points.join(solved[1:])

    def polish(self, points: Points) -> Points:
        """Solve at each lane's alpha, from that lane."""
        parts = []
        for first in range(0, len(points.alphas), self._pace.n_lanes):
            parts.append(points.take(np.arange(len(points.alphas))[first:][: self._pace.n_lanes]))
            self._iterate(parts[-1], shared=False)
        return Points.join(parts)

    def _adjust_lanes(self, n_iterations: int) -> None:
        low, high = (1, 2) if self._exact else (6, 8)
        lanes = self._pace.n_lanes
        if n_iterations <= low:
            self._pace.n_lanes = min(lanes + 1 + lanes // 2, MAX_LANES)
        elif n_iterations > high:
            self._pace.n_lanes = max(lanes - 1 - lanes // 4, 4)

    def _iterate(self, result: Points, shared: bool) -> int:
        """Replace each lane by its solution. Returns the number of evaluations."""
        penalty, alone = self._penalty, len(result.alphas) == 1
        lanes = np.arange(len(result.alphas))
        now = result.take(lanes)
        last_size, damping = np.full(len(lanes), np.inf), np.ones(len(lanes))
        targets = steps = np.empty((0, *now.coefs.shape))
        troubled = False
        for iteration in range(MAX_ITERATIONS if alone else _PATIENCE):
            done = violations(penalty, now.alphas, now.coefs, now.gradients) <= _EXACT
            target = now.coefs.copy()
            if not done.all():
                if self._update_model(now, iteration, troubled, shared and iteration == 0):
                    targets = steps = targets[:0]
                assert self._model is not None
                target[~done] = self._model.minimise(
                    *(field[~done] for field in (now.alphas, now.coefs, now.gradients)),
                    shared and iteration == 0,
                    np.clip(last_size[~done] / 300, self._tolerance / 3, 1e-4),
                )
            step = target - now.coefs
            size = np.abs(step).max(axis=1, initial=0)
            # With a Hessian that is too stiff, steps are short long before the solution is near.
            rate = size / last_size if iteration > 0 else np.ones(len(size))
            done |= size <= self._tolerance * np.where(rate < 0.5, 1, 0.03)
            targets = np.concatenate([targets[1 - _ANDERSON_DEPTH :], target[None]])
            steps = np.concatenate([steps[1 - _ANDERSON_DEPTH :], step[None]])
            if done.any():
                finished = now.take(done)
                finished.coefs = target[done]
                finished.losses += np.einsum("ij,ij->i", finished.gradients, step[done])
                finished.converged[:] = True
                result.put(lanes[done], finished)
                if done.all():
                    return iteration
                live = np.flatnonzero(~done)
                lanes, now, size, rate = lanes[live], now.take(live), size[live], rate[live]
                targets, steps = targets.take(live, axis=1), steps.take(live, axis=1)
                damping = damping[live]

            accepted = self._try(now, targets, steps, damping)
            damping = np.where(accepted, np.minimum(4 * damping, 1), damping / 4)
            last_size = size
            troubled = not accepted.all() or (iteration > 2 and np.median(rate) > 0.6)
            if iteration >= 3:
                self._wasted += 4 * len(lanes) * self._pool.n_outputs * self._pool.n_stored
                self._wasted += _OVERHEAD
            if not accepted.all() or (shared and iteration == 0) or self._exact:
                targets = steps = targets[:0]

        now.converged[:] = False
        for row, lane in enumerate(lanes):
            single = now.take([row])
            if not alone:
                self._wasted = np.inf
                self._iterate(single, shared=False)
            result.put(slice(lane, lane + 1), single)
        return _PATIENCE

    def _try(self, now: Points, targets: Floats, steps: Floats, damping: Floats) -> Bools:
        """Move each lane towards its target, unless that raises its objective."""
        trial = extrapolate(self._penalty, targets, steps) if len(steps) > 1 else targets[0].copy()
        if (damping < 1).any():
            short = damping < 1
            trial[short] = now.coefs[short] + damping[short, None] * steps[-1, short]
        with np.errstate(over="ignore", invalid="ignore"):  # a wild step is simply refused
            losses, gradients = self._pool.evaluate(trial)
            old = now.losses + now.alphas * penalty_values(self._penalty, now.coefs)
            new = losses + now.alphas * penalty_values(self._penalty, trial)
            accepted = new <= old + 1e-10 * (np.abs(old) + 1e-3)
        if accepted.all():
            now.coefs, now.losses, now.gradients = trial, losses, gradients
        else:
            now.coefs[accepted], now.losses[accepted] = trial[accepted], losses[accepted]
            now.gradients[accepted] = gradients[accepted]
        return accepted

    def _update_model(self, now: Points, iteration: int, troubled: bool, predicting: bool) -> bool:
        """Bring the columns that may move into the core. Returns whether the Hessian is new."""
        middle = len(now.alphas) // 2
        renew = self._model is None or (
            not self._quadratic and (troubled or (not predicting and self._is_worn(iteration)))
        )
        if renew:
            self._model = QuadraticModel(
                self._pool, self._penalty, now.coefs[middle], self._shift_free
            )
            self._wasted = 0.0
        model = self._model
        assert model is not None
        if self._has_ridge and (renew or troubled or iteration == 0):
            model.set_ridge(now.alphas[middle])
        if model.in_core.all():
            return renew

        entry = entry_alphas(self._penalty, now.gradients) / np.maximum(now.alphas, 1e-200)[:, None]
        urge = entry.reshape(-1, len(model.in_core)).max(axis=0)
        urge[self._active(now.coefs)] = np.inf
        urge[model.in_core] = 0
        if urge.max() > 1:
            room = 16 + len(model.core) // 4
            if predicting:
                room = 16 + 2 * (1 + self._pace.n_entering) * len(now.alphas)
            model.extend(most_urgent(urge, 0.98, room))
        return renew

    def _is_worn(self, iteration: int) -> bool:
        assert self._model is not None
        n_outputs, n_core = self._pool.n_outputs, len(self._model.core)
        n_terms = max(n_outputs * (n_outputs - 1) // 2, 1)
        products = n_terms * n_core**2 * self._pool.n_stored / len(self._pool.columns)
        cost = products + (n_outputs * n_core) ** 3 / 3 + _OVERHEAD
        return self._wasted > cost * (0.5 if iteration <= 1 else 3)

    def _active(self, coefs: Floats) -> Bools:
        return self._penalty.engaged(coefs).reshape(self._pool.n_outputs, -1).any(axis=0)


def most_urgent(urge: Floats, threshold: float, room: int) -> Ints:
    """The positions whose urge is infinite, and about `room` more of those above the threshold.

    Ties stay together, and with them the columns of a group.
    """
    wanted = urge[(urge > threshold) & (urge < np.inf)]
    if len(wanted) > room:
        return np.flatnonzero(urge >= np.partition(wanted, -room)[-room])
    return np.flatnonzero(urge > threshold)
