"""No selector: the yardstick for data too large for any peer."""

ORDER = "C"


def fit(job):
    return job.X.T @ job.y


def answer(job, fitted):
    return {}
