import numpy as np

import riata

ORDER = "C"
SELECTORS = {
    "hsic": "HSICLasso",
    "nocco": "NOCCOLasso",
    "ckta": "CKTA",
    "fvm": "FVM",
    "mrmr": "MRMR",
    "stepwise": "KernelStepwise",
}


def fit(job, **options):
    X, y = job.X, job.y
    task = "regression" if job.family == "gaussian" else "classification"
    if job.task == "compare":
        return riata.compare(riata.HSICLasso(), X, y, n_splits=job.n_splits, task=task)
    if job.task == "stability":
        selector = riata.HSICLasso(job.n_select, task=task)
        return riata.StabilitySelection(selector, n_subsamples=max(job.n_splits, 2)).fit(X, y)
    if job.unexpanded is not None:  # room for every feature, so the path runs down the whole grid
        model = riata.SpAM(job.unexpanded.shape[1], task, alphas=job.alphas)
        return model.fit(job.unexpanded, y).path_.on_basis
    if job.task in SELECTORS:
        return getattr(riata, SELECTORS[job.task])(job.n_select, task=task, **options).fit(X, y)
    if job.task == "adaptive":
        return riata.AdaptiveLasso(cv=job.splits).fit(X, y)
    family = "gaussian" if job.family == "mgaussian" else job.family
    model = {"family": family, "l1_ratio": job.l1_ratio, "alphas": job.alphas}
    if job.group_size > 1:
        model["feature_groups"] = np.arange(X.shape[1]) // job.group_size
    if job.task == "path":
        path = riata.fit_path(X, y, **model)
    else:
        estimator = riata.LassoClassifier if "nomial" in family else riata.Lasso
        path = estimator(cv=job.splits, **model).fit(X, y).path_
    _ = path.coef  # it is built on first use, which belongs in the timing
    return path


def answer(job, fitted):
    if job.task in ("compare", "stability"):
        return {}
    if job.unexpanded is not None:
        coef = fitted.coef_on(np.arange(job.X.shape[1]))
        return {"alphas": fitted.alphas, "intercept": fitted.intercept, "coef": coef}
    if job.task in (*SELECTORS, "adaptive"):
        return {"selected": fitted.indices_}
    return {"alphas": fitted.alphas, "intercept": fitted.intercept, "coef": fitted.coef.toarray()}
