"""A path together with the choice of one model on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from riata.glm.choosing.criteria import CRITERIA, criterion_values
from riata.glm.choosing.cross_validation import CrossValidation, Curve
from riata.glm.choosing.relaxed import mixed, refit_path
from riata.glm.choosing.remainder import may_hide_signal
from riata.glm.choosing.workspace import Fold, Workspace
from riata.glm.problem import Problem, Solutions
from riata.glm.sample import Sample
from riata.glm.tracing.grid import Grid, trace_to_size
from riata.glm.tracing.tracer import Tracer
from riata.glm.tracing.working_set import COSTLY_CELLS
from riata.runtime.arrays import Floats, Ints

_EXTENSION = 14
_FIRST_STAGE_CELLS = 1 << 22
_FIRST_STAGE_FEATURES = 100


@dataclass(frozen=True)
class Plan:
    rule: str | float
    """An alpha of the grid, a criterion, "min" or "1se"."""
    grid: Grid
    scoring: str = "deviance"
    mixes: Sequence[float] = (1.0,)
    """Falling."""
    n_features: int | None = None
    """If set, this chooses the model and `rule` does not."""


@dataclass(frozen=True)
class Tuned:
    problem: Problem
    """With the penalty factors that the path was traced with."""
    path: Solutions
    null_deviance: float
    curve: Curve | None
    model: Solutions
    """The chosen one, relaxed by `mix`."""
    mix: float
    converged: bool
    score: float
    """What compares this with other penalties on the same data; smaller is better."""
    ended_early: bool
    """Whether costly models were left out, because validation had turned against them."""

    def cv_results(self, mix: int = 0, **sizes: Ints) -> dict[str, Any] | None:
        """The validated curve for the plan's mix at this position, with each model's `sizes`."""
        if self.curve is None:
            return None
        mean, se = self.curve.mean[:, mix], self.curve.se[:, mix]
        return {"alpha": self.path.alphas, "mean": mean, "se": se, **sizes}


def tune(workspace: Workspace, tracer: Tracer, plan: Plan, folds: list[Fold]) -> Tuned:
    """Trace the path and choose. Cross-validation is run if there are folds."""
    curve, converged, score, ended_early = None, True, 0.0, False
    if plan.n_features is not None:
        path = trace_to_size(tracer, plan.grid, plan.n_features)
        index, mix = int(np.flatnonzero(path.n_features == path.n_features.max())[-1]), 0
    elif plan.rule in CRITERIA:
        path, values = _by_criterion(tracer, plan)
        index, mix, score = int(np.argmin(values)), 0, float(values.min())
    else:
        mix = 0
        if not folds:
            path = plan.grid.trace(tracer)
        else:
            validation = CrossValidation(workspace, folds, plan.scoring, plan.mixes)
            path, curve, ended_early = _by_validation(tracer, plan.grid, validation)
            converged, score = validation.converged, float(curve.loss.min())
        if isinstance(plan.rule, str):
            assert curve is not None
            index, mix = curve.best() if plan.rule == "min" else curve.within_one_se()
        else:
            index = _position(path, plan.rule, plan.grid)
            if curve is not None:
                mix, score = int(np.argmin(curve.loss[index])), float(curve.loss[index].min())

    model = path.take([index])
    if plan.mixes[mix] < 1:
        refit = refit_path(tracer, model)
        if np.array_equal(refit.coef, model.coef):  # it has none, and borrows an earlier one
            refit = refit_path(tracer, path.take(slice(index + 1))).take([-1])
        model = mixed(model, refit, plan.mixes[mix])
    converged = converged and bool(path.converged.all())
    problem, null_deviance = tracer.sample.problem, tracer.null_deviance
    choice = model, plan.mixes[mix], converged, score
    return Tuned(problem, path, null_deviance, curve, *choice, ended_early)


def _position(path: Solutions, alpha: float, grid: Grid) -> int:
    if alpha < path.alphas[-1]:
        raise ValueError(
            f"At alpha={alpha:g} the model has more than max_features={grid.max_features} "
            "features. Raise one of the two."
        )
    return int(np.argmax(path.alphas == alpha))


def _extend(tracer: Tracer, grid: Grid, path: Solutions) -> Solutions | None:
    """The next few models; None where the grid cannot go on."""
    alphas = grid.continuation(tracer, path.alphas, _EXTENSION)
    more = tracer.trace(alphas, grid.n_within_cap) if len(alphas) > 0 else None
    return more if more else None


def _by_validation(
    tracer: Tracer, grid: Grid, validation: CrossValidation
) -> tuple[Solutions, Curve, bool]:
    """Also whether the path ended early."""
    parts, size = [], _first_stage(tracer.sample, grid)
    for part in grid.stages(tracer, size):
        parts.append(part)
        path, curve = Solutions.join(parts), validation.add(part.alphas, int(part.n_features.max()))
        has_more = len(path) < len(grid.values(tracer)) and path.n_features[-1] > size
        has_turned = has_more and curve.has_turned(path.n_features)
        if has_turned and not may_hide_signal(tracer.sample, path):
            return path, curve, True
    while curve.is_still_falling() and (more := _extend(tracer, grid, path)):
        path = Solutions.join([path, more])
        curve = validation.add(more.alphas, int(more.n_features.max()))
    return path, curve, False


def _first_stage(sample: Sample, grid: Grid) -> float:
    """The size of model from which on a costly path goes only as far as validation asks.

    That depends on the shape of X and not on where it lies, so neither does the result.
    """
    problem, (n_rows, n_columns) = sample.problem, sample.problem.X.shape
    per_column = problem.X.nnz / n_columns if sp.issparse(problem.X) else n_rows
    is_costly = per_column * min(n_rows, n_columns) > COSTLY_CELLS and not sample.use_products
    if is_costly and grid.is_automatic and grid.min_ratio is None and problem.l1_ratio > 0:
        return float(max(_FIRST_STAGE_CELLS / per_column, _FIRST_STAGE_FEATURES))
    return np.inf


def _by_criterion(tracer: Tracer, plan: Plan) -> tuple[Solutions, Floats]:
    path = plan.grid.trace(tracer)
    values = criterion_values(str(plan.rule), tracer.sample, path)
    while (
        np.argmin(values) == len(values) - 1
        and values[max(len(values) - 6, 0)] - values[-1] > 0.1
        and (more := _extend(tracer, plan.grid, path))
    ):
        path = Solutions.join([path, more])
        values = np.r_[values, criterion_values(str(plan.rule), tracer.sample, more)]
    return path, values
