"""Warm-started paths. Folds run in forked processes, which inherit the compiled solver."""

import multiprocessing

import numpy as np
from scipy import sparse
from skglm import datafits, penalties, solvers
from threadpoolctl import threadpool_limits

ORDER = "F"

_NEWTON_DATAFITS = {
    "binomial": datafits.Logistic,
    "poisson": datafits.Poisson,
    "gamma": datafits.Gamma,
    "cox": lambda: datafits.Cox(use_efron=True),
}
_forked_job = None


def fit(job):
    global _forked_job
    path = _path(job, job.X, job.y)
    if job.task == "cv":
        _forked_job = job
        with threadpool_limits(1), multiprocessing.get_context("fork").Pool() as pool:
            pool.map(_predict_held_out, job.splits, chunksize=1)
    return path


def answer(job, fitted):
    p = job.X.shape[1]
    coef = fitted[..., :p]
    intercept = fitted[..., p] if fitted.shape[-1] > p else np.zeros(coef.shape[:-1])
    return {"alphas": job.alphas, "intercept": intercept, "coef": coef}


def _predict_held_out(split):
    job, (train, test) = _forked_job, split
    X = job.X[train] if sparse.issparse(job.X) else np.asfortranarray(job.X[train])
    p = X.shape[1]
    job.X[test] @ _path(job, X, job.y[train])[..., :p].reshape(-1, p).T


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
