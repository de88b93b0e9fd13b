"""Paths by warm starts of its solvers."""

import numpy as np
from skglm import datafits, penalties, solvers

from benchmarks.adapters.folds import fit_with_folds

ORDER = "F"

_NEWTON_DATAFITS = {
    "binomial": datafits.Logistic,
    "poisson": datafits.Poisson,
    "gamma": datafits.Gamma,
    "cox": lambda: datafits.Cox(use_efron=True),
}


def fit(job):
    return fit_with_folds(job, _path)


def answer(job, fitted):
    p = job.X.shape[1]
    coef = fitted[..., :p]
    intercept = fitted[..., p] if fitted.shape[-1] > p else np.zeros(coef.shape[:-1])
    return {"alphas": job.alphas, "intercept": intercept, "coef": coef}


def _path(job, X, y):
    """Coefficients by alpha, with the intercept, if there is one, as the last column."""
    p = X.shape[1]
    has_intercept = job.family != "cox"
    coef = np.zeros(p + has_intercept)
    if job.family == "gaussian":
        datafit, solver = datafits.Quadratic(), solvers.AndersonCD()
    elif job.family == "mgaussian":
        datafit, solver = datafits.QuadraticMultiTask(), solvers.MultiTaskBCD(tol=1e-4)
        coef, y = np.zeros((p + 1, y.shape[1])), np.asfortranarray(y)
    else:
        datafit = _NEWTON_DATAFITS[job.family]()
        solver = solvers.ProxNewton(fit_intercept=has_intercept)
        y = 2 * y - 1 if job.family == "binomial" else y
    eta = np.zeros((len(y), *coef.shape[1:]))
    path = []
    for alpha in job.alphas:
        coef = solver.solve(X, y, datafit, _penalty(job, alpha), coef, eta)[0]  # updates eta
        path.append(coef.T.copy())
    return np.array(path)


def _penalty(job, alpha):
    if job.family == "mgaussian":
        return penalties.L2_1(alpha)
    return penalties.L1(alpha) if job.l1_ratio == 1 else penalties.L1_plus_L2(alpha, job.l1_ratio)
