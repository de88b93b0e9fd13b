"""By default mrmr-selection divides an F statistic by a correlation, so it selects differently."""

import mrmr
import pandas as pd

ORDER = "F"


def fit(job):
    select = mrmr.mrmr_regression if job.family == "gaussian" else mrmr.mrmr_classif
    return select(pd.DataFrame(job.X), pd.Series(job.y), job.n_select, show_progress=False)


def answer(job, fitted):
    return {"selected": fitted}
