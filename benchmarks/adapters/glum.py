import glum

ORDER = "F"


def fit(job):
    link = "logit" if job.family == "binomial" else "log"
    settings = {"family": job.family, "link": link, "l1_ratio": job.l1_ratio}
    if job.task == "cv":
        model = glum.GeneralizedLinearRegressorCV(
            alphas=job.alphas, cv=job.splits, n_jobs=-1, **settings
        ).fit(job.X, job.y)
        return [model.alpha_], model.intercept_, model.coef_
    model = glum.GeneralizedLinearRegressor(alpha=list(job.alphas), alpha_search=True, **settings)
    model.fit(job.X, job.y)
    return job.alphas, model.intercept_path_, model.coef_path_


def answer(job, fitted):
    return dict(zip(("alphas", "intercept", "coef"), fitted, strict=True))
