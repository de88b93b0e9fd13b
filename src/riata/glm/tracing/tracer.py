"""Following one sample's solution down a grid of alphas.

The solvers see only a pool of columns. After each stretch of alphas, one product with all of X
checks that no other column should have entered, and ranks the candidates for the next stretch.
Alphas that fail the check are solved again on the new pool, and checked with the next stretch.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from riata.glm.problem import MANY_LEVELS, Solutions
from riata.glm.sample import Lanes, Sample
from riata.glm.solving.points import Points
from riata.glm.tracing.ridge import MAX_RANK, RidgeSpectrum
from riata.glm.tracing.screen import Screen
from riata.glm.tracing.small import SmallPath
from riata.glm.tracing.wide_ridge import WideRidge
from riata.glm.tracing.working_set import WorkingSet
from riata.runtime.arrays import Floats, Ints
from riata.runtime.lazy import cached_property
from riata.solvers.penalty import entry_alphas

# Given the deviances and feature counts so far: how many models to keep, or None to go on.
StopRule = Callable[[Floats, Ints], int | None]

# Ridge has no alpha at which all columns leave, so its grid starts where this mix's would.
LEAST_L1_RATIO = 1e-3
_LONGEST_STEP = 0.7


class Tracer:
    """Each call of `trace` goes on from where the one before ended."""

    def __init__(self, sample: Sample, screen: Screen) -> None:
        self.sample, self._screen = sample, screen
        self._small = SmallPath(sample) if SmallPath.suits(sample) else None
        self._latest: Solutions | None = None
        self._started: tuple[WorkingSet, Points] | None = None

    @cached_property
    def _intercept_only(self) -> Lanes:
        first = self.sample.first_model()
        return first if first.converged[0] else self.refit(first.columns, first.coef[0])

    @cached_property
    def null_deviance(self) -> float:
        """With the intercept and the offset alone."""
        return float(self.sample.deviance(self._intercept_only.loss)[0])

    @cached_property
    def _null(self) -> Lanes:
        """The fit on the unpenalised columns."""
        start = self._intercept_only
        n_more = len(self.sample.free) - len(start.columns)
        if n_more == 0:
            return start
        return self.refit(self.sample.free, np.pad(start.coef[0], ((0, 0), (n_more, 0))))

    def refit(self, columns: Ints, coef: Floats) -> Lanes:
        """The unpenalised fit on these columns, starting from `coef`."""
        working = WorkingSet(self.sample, self._screen, columns)
        working.penalty = working.penalty.bounds_only()
        points = working.evaluate(np.zeros(1), coef.reshape(1, -1).copy())
        if len(columns) > 0:
            working.tolerance = min(working.tolerance, 1e-8)
            points = working.solver(points).polish(points)
        return working.as_lanes(points)

    @cached_property
    def alpha_max(self) -> float:
        """Where the first column enters. Like glmnet's, it takes no notice of bounds."""
        sample = self.sample
        working, tip = self._started = self._start(np.inf, self._null.columns, self._null.coef[0])
        penalty = sample.penalty(max(sample.problem.l1_ratio, LEAST_L1_RATIO)).unbounded()
        entry = entry_alphas(penalty.take(sample.variables(working.pool.columns)), tip.gradients)
        tip.alphas[0] = entry[np.isfinite(entry)].max(initial=0)
        return float(tip.alphas[0])

    def rewind(self, solutions: Solutions) -> None:
        """Go on from the last of these solutions instead."""
        self._latest = solutions if self._small else solutions.take([-1])  # all may be large

    def _start(self, alpha: float, columns: Ints, coef: Floats) -> tuple[WorkingSet, Points]:
        working = WorkingSet(self.sample, self._screen, columns)
        tip = working.evaluate(np.array([alpha]), coef.reshape(1, -1).copy())
        working.check(tip, alpha, ignore_bounds=alpha == np.inf)
        return working, working.refill(tip, np.zeros(1))

    @property
    def _is_plain_ridge(self) -> bool:
        sample, problem = self.sample, self.sample.problem
        if problem.l1_ratio > 0 or problem.is_bounded:
            return False
        most = MANY_LEVELS if problem.has_many_levels else MAX_RANK
        fits = min(len(sample.rows), len(sample.usable)) <= most
        return fits and len(sample.usable) > len(sample.free)

    @cached_property
    def spectrum(self) -> RidgeSpectrum | None:
        has_one = self._is_plain_ridge and self.sample.problem.is_gaussian
        return RidgeSpectrum(self.sample) if has_one else None

    @cached_property
    def _wide_ridge(self) -> WideRidge | None:
        is_wide = len(self.sample.usable) > 1.5 * len(self.sample.rows)
        return WideRidge(self.sample, self._null) if self._is_plain_ridge and is_wide else None

    def trace(self, alphas: Floats, stop: StopRule | None = None) -> Solutions:
        """Solve at strictly falling alphas, or at as many of them as `stop` allows."""
        sample = self.sample
        if self.spectrum is not None:
            ridges = alphas / sample.ridge_unit
            deviances = sample.deviance(self.spectrum.squared_error(ridges) / 2)
            n_kept = self._ridge_ending(deviances, stop)
            lanes = self.spectrum.solve(ridges[:n_kept])
            solutions = sample.to_solutions(replace(lanes, alphas=alphas[:n_kept]))
        elif self._wide_ridge is not None:
            lanes = self._wide_ridge.solve(alphas)
            n_kept = self._ridge_ending(sample.deviance(lanes.loss), stop)
            solutions = sample.to_solutions(lanes.take(np.arange(len(alphas))[:n_kept]))
        elif (small := self._solve_small(alphas, stop)) is not None:
            solutions = sample.to_solutions(small)
        else:
            solutions = self._follow(alphas, stop)
        if len(solutions) > 0:
            self.rewind(solutions)
        self._started = None  # the pool may be as large as X, and each fold has one
        sample.release()
        return solutions

    def _ridge_ending(self, deviances: Floats, stop: StopRule | None) -> int | None:
        if stop is None:
            return None
        problem = self.sample.problem
        usable = (self.sample.spread > 0) & np.isfinite(problem.factors)
        return stop(deviances, np.full(len(deviances), problem.by_feature(usable).sum()))

    def _solve_small(self, alphas: Floats, stop: StopRule | None) -> Lanes | None:
        if self._small is None:
            return None
        sample, lanes = self.sample, self._small.solve(alphas)
        n_kept = None if stop is None else stop(sample.deviance(lanes.loss), sample.count(lanes))
        if len(lanes.alphas) < len(alphas):
            self._small = None
            if n_kept is None:
                return None
        return lanes if n_kept is None else lanes.take(np.arange(n_kept))

    def _follow(self, alphas: Floats, stop: StopRule | None) -> Solutions:
        sample, latest = self.sample, self._latest
        lasso_like = self.alpha_max == 0 or sample.problem.l1_ratio >= LEAST_L1_RATIO
        n_null = np.count_nonzero(alphas >= self.alpha_max * (1 - 1e-12)) if lasso_like else 0
        nulls = replace(self._null.take(np.zeros(n_null, np.int64)), alphas=alphas[:n_null])
        verified = [sample.to_solutions(nulls)]
        deviances, counts = np.full(len(alphas), np.nan), np.zeros(len(alphas), np.int64)

        def record(lanes: Lanes) -> int | None:
            places = np.searchsorted(-alphas, -lanes.alphas)
            deviances[places], counts[places] = sample.deviance(lanes.loss), sample.count(lanes)
            n_known = np.count_nonzero(~np.isnan(deviances))
            return None if stop is None else stop(deviances[:n_known], counts[:n_known])

        n_kept = record(nulls)
        if latest is not None:
            self._started = self._start(latest.alphas[-1], *sample.from_solution(latest, -1))
        assert self._started is not None
        (working, tip), self._started = self._started, None
        ahead = _with_stepping_stones(min(tip.alphas[-1], self.alpha_max), alphas[n_null:])
        pending = tip.take([])

        def has_work() -> bool:
            if n_kept is None:
                return len(pending.alphas) > 0 or len(ahead) > 0
            # Only the first model beyond the end has a say in where that is.
            return bool((pending.alphas >= alphas[min(n_kept, len(alphas) - 1)]).any())

        while has_work():
            stretch, ahead = np.split(ahead, [working.reach(ahead) if n_kept is None else 0])
            tip, solved = _advance(working, tip, pending, stretch)
            next_alpha = float(ahead[: working.stretch].min(initial=tip.alphas[-1]))
            failed = working.check(solved, next_alpha)
            wanted = (solved.alphas[:, None] == alphas).any(axis=1)
            lanes = working.as_lanes(solved.take(wanted))
            n_kept = record(lanes)
            verified.append(sample.to_solutions(lanes.take(~failed[wanted])))
            # A stepping stone only has to be right if the path goes on from it.
            pending = solved.take(failed & (wanted | (solved.alphas == tip.alphas[-1])))
            del solved, lanes  # each may be as large as X
        del working
        solutions = Solutions.join(verified)
        return solutions.take(np.argsort(-solutions.alphas)[:n_kept])


def _advance(
    working: WorkingSet, tip: Points, pending: Points, stretch: Floats
) -> tuple[Points, Points]:
    """On a new pool, solve the pending lanes again and then the stretch. Also the new tip."""
    carried, n_tip = working.refill(Points.join([tip, pending]), stretch), len(tip.alphas)
    tip, solved = carried.take(slice(n_tip)), carried.take(slice(n_tip, None))
    solver, new = working.solver(carried), None
    # A Hessian is best centred on the new alphas. Without one, their start matters more.
    if len(stretch) > 0 and solver.predicts:
        new = solver.march(stretch, tip)
    if len(solved.alphas) > 0:
        solved = solver.polish(solved)
        if solved.alphas[-1] == tip.alphas[-1]:
            tip = Points.join([tip.take(tip.alphas > solved.alphas[0]), solved]).tip()
    if len(stretch) == 0:
        return tip, solved
    new = new or solver.march(stretch, tip)
    return Points.join([tip, new]).tip(), Points.join([solved, new])


def _with_stepping_stones(start: float, alphas: Floats) -> Floats:
    """Fill long gaps in a grid. Short steps are cheaper than one leap, and keep the pool small."""
    grid: list[float] = []
    previous = start
    for alpha in alphas:
        floor = max(alpha, start * 1e-4)
        if floor < previous * _LONGEST_STEP:
            n_steps = int(np.log(floor / previous) / np.log(0.85)) + 1
            grid.extend(np.geomspace(previous, floor, n_steps + 1)[1:-1])
        grid.append(alpha)
        previous = min(alpha, previous)
    return np.array(grid)
