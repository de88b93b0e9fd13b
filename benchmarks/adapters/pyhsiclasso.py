from pyHSICLasso import HSICLasso

ORDER = "F"


def fit(job, **options):
    model = HSICLasso()
    model.input(job.X, job.y)
    select = model.regression if job.family == "gaussian" else model.classification
    select(job.n_select, n_jobs=-1, **options)
    return model


def answer(job, fitted):
    return {"selected": fitted.get_index()}
