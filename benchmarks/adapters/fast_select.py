"""fast-select takes only categories, so it gets the bins that riata would make."""

import numpy as np
from fast_select import mRMR

ORDER = "F"


def fit(job):
    n_bins = int(np.ceil(np.log2(len(job.y)) / 2))

    def binned(values):
        edges = np.quantile(values, np.arange(1, n_bins) / n_bins, axis=0)
        return sum((values > edge).view(np.uint8) for edge in edges)

    y = binned(job.y) if job.family == "gaussian" else job.y.astype(int)
    return mRMR(job.n_select, backend="cpu").fit(binned(job.X), y)


def answer(job, fitted):
    return {"selected": fitted.top_features_}
