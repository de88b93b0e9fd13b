"""The relaxed Lasso: each model mixed with the unpenalised fit on its own features."""

from dataclasses import replace

import numpy as np

from riata.glm.problem import Solutions
from riata.glm.tracing.tracer import Tracer

# glmnet's floor. It keeps the features of a mixed model those of the penalised one.
_LEAST_MIX = 1e-5


def refit_path(tracer: Tracer, solutions: Solutions, before: Solutions | None = None) -> Solutions:
    """Refit each model without its penalty. `before` holds the refits at larger alphas.

    Where there is no such fit, because there are nearly as many features as rows or the classes
    are separated, the last one that exists stands in.
    """
    sample = tracer.sample
    latest = None if before is None else before.take([-1])
    refits, support, separated = [], None, False
    for index, n_used in enumerate(np.count_nonzero(solutions.coef.any(axis=1), axis=1)):
        columns, coef = sample.from_solution(solutions, index)
        changed = support is None or not np.array_equal(columns, support)
        if changed and not separated and n_used <= len(sample.rows) - 3:
            refit = sample.to_solutions(tracer.refit(columns, coef))
            saturated = refit.deviance[0] < 1e-6 * tracer.null_deviance
            separated = not sample.problem.is_gaussian and (saturated or not refit.converged[0])
            latest = latest if separated else refit
        support = columns
        refits.append(solutions.take([index]) if latest is None else latest)
    return replace(Solutions.join(refits), alphas=solutions.alphas)


def mixed(penalised: Solutions, refitted: Solutions | None, mix: float) -> Solutions:
    """`mix` times the penalised models, and the rest from the refitted ones."""
    if refitted is None or mix == 1:
        return penalised
    mix = max(mix, _LEAST_MIX)
    columns = np.union1d(penalised.columns, refitted.columns)
    return replace(
        penalised,
        columns=columns,
        coef=mix * penalised.coef_on(columns) + (1 - mix) * refitted.coef_on(columns),
        intercept=mix * penalised.intercept + (1 - mix) * refitted.intercept,
    )
