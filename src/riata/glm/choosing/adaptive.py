"""Adaptive Lasso's second stage: penalty factors from the pilots, and the fit with them."""

from dataclasses import replace

import numpy as np

from riata.glm.choosing.pilot import Pilot
from riata.glm.choosing.tuning import Plan, Tuned, tune
from riata.glm.problem import Problem
from riata.runtime.arrays import Floats

# A column whose factor is this far above the leader's can never enter.
_HOPELESS = 1e30


def tune_adaptive(pilot: Pilot, gammas: list[float], plan: Plan) -> tuple[Tuned, float, Floats]:
    """The best fit over the gammas, with its gamma and penalty factors."""
    workspace, problem = pilot.workspace, pilot.workspace.problem
    whole = pilot.magnitudes(problem.rows)
    trains = [train for train, _ in workspace.splits]
    by_fold = workspace.map_folds(pilot.magnitudes, trains, len(whole))
    fits = []
    for gamma in gammas:
        factors = _factors(problem, whole, gamma)
        finite = problem.by_feature(factors)
        finite = finite[np.isfinite(finite)]
        # Only the grid's labels depend on this constant, so the folds may share it.
        unit = finite.mean() if finite.any() else 1.0
        folds = [
            (problem.with_factors(_factors(problem, own * whole.any(), gamma) / unit), split)
            for own, split in zip(by_fold, workspace.splits, strict=True)
        ]
        # Adaptive factors spread the alphas at which columns enter, and leave long level
        # stretches between them.
        grid = replace(plan.grid, may_level_off=False, depth=max((1 + gamma) / 2, 1))
        tracer = workspace.tracer(problem.with_factors(factors / unit))
        fits.append(
            (tune(workspace, tracer, replace(plan, grid=grid), folds), gamma, factors / unit)
        )
    return min(fits, key=lambda fit: fit[0].score)


def _factors(problem: Problem, magnitudes: Floats, gamma: float) -> Floats:
    shrunk = magnitudes**gamma
    factors = np.full(len(shrunk), np.inf)
    np.divide(problem.factors, shrunk, out=factors, where=shrunk > 1 / _HOPELESS)
    return np.where(problem.factors == 0, 0, factors)
