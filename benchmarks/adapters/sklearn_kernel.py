"""riata's kernel models from scikit-learn's parts: as many centres, widths, alphas and folds."""

import numpy as np
from sklearn import linear_model
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel

ORDER = "C"
N_CENTRES = 500
ALPHAS = np.geomspace(1e2, 1e-5, 8)


def fit(job):
    X, y = job.X, job.y
    widths = np.array([0.25, 0.5, 1, 2, 4, 16])
    gammas = 1 / (2 * X.shape[1] * widths**2)
    if job.task == "KernelLasso":
        model = linear_model.LassoCV(alphas=40, eps=1e-5, cv=5, n_jobs=-1)
        return [model.fit(rbf_kernel(X, X[:N_CENTRES], gamma), y) for gamma in gammas[:4]]
    if job.task == "KernelRidgeRegression":
        model = linear_model.RidgeCV(ALPHAS)  # leave-one-out, which is faster than folds
    else:
        settings = {"scoring": "neg_log_loss", "use_legacy_attributes": False, "l1_ratios": [0]}
        model = linear_model.LogisticRegressionCV(Cs=1 / ALPHAS, cv=3, **settings)
    centres = min(N_CENTRES, len(X))
    maps = (Nystroem(gamma=gamma, n_components=centres, random_state=0) for gamma in gammas)
    return [model.fit(features.fit_transform(X), y) for features in maps]


def answer(job, fitted):
    return {}
