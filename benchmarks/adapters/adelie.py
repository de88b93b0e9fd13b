import adelie
import numpy as np
from scipy import sparse

from benchmarks.losses import one_hot

ORDER = "F"


def fit(job, n_threads):
    n, p = job.X.shape
    settings = {
        "alpha": job.l1_ratio,
        "groups": np.arange(0, p, job.group_size),
        "n_threads": n_threads,
        "early_exit": False,
        "progress_bar": False,
    }
    if (job.task, job.family) == ("path", "gaussian") and n > p and job.l1_ratio > 0:
        # Its covariance method fails on ridge. It fits no intercept; centred data need none.
        gram = adelie.matrix.dense((job.X.T @ job.X / n).T, method="cov", n_threads=n_threads)
        return adelie.gaussian_cov(gram, job.X.T @ job.y / n, lmda_path=job.alphas, **settings)
    X = adelie.matrix.sparse(job.X, n_threads=n_threads) if sparse.issparse(job.X) else job.X
    glm = _glm(job.family, job.y)
    if job.task == "cv":
        ratio = job.alphas[-1] / job.alphas[0]
        grid = {"min_ratio": ratio, "lmda_path_size": len(job.alphas)}
        adelie.cv_grpnet(X, glm, n_folds=len(job.splits), seed=job.seed, **grid, **settings)
    # With K outputs it divides the loss by K and multiplies the penalty by sqrt(K).
    n_outputs = glm.y.shape[1] if glm.is_multi else 1
    return adelie.grpnet(X, glm, lmda_path=job.alphas / n_outputs**1.5, **settings)


def answer(job, fitted):
    solved = len(fitted.lmdas)
    coef = fitted.betas.toarray().reshape(solved, job.X.shape[1], -1).transpose(0, 2, 1)
    return {"alphas": job.alphas[:solved], "intercept": fitted.intercepts, "coef": coef}


def _glm(family, y):
    match family:
        case "cox":
            return adelie.glm.cox(np.zeros(len(y)), y[:, 0].copy(), y[:, 1].copy())
        case "multinomial":
            return adelie.glm.multinomial(one_hot(y))
        case "mgaussian":
            return adelie.glm.multigaussian(y)
    return getattr(adelie.glm, family)(y)
