"""An estimator of riata's, named by the task, with its default settings; or a view of its fit."""

import inspect
import io
from dataclasses import replace
from functools import partial

import matplotlib.pyplot as plt

import riata
from benchmarks.input_kinds import KINDS

ORDER = "C"


def prepare(job, folder):
    """The call to time."""
    job = replace(job, X=KINDS[job.given_as][0](job.X))
    if "nomial" in job.family:
        job = replace(job, y=job.y.astype(int).astype(str))
    if job.task == "hsic":
        return partial(riata.hsic, job.X[:, 0], job.y)
    if job.task == "compare":
        call = partial(riata.compare, riata.HSICLasso(), job.X, job.y, n_splits=job.n_splits)
    else:
        model = getattr(riata, job.task)(*[job.n_select] * bool(job.n_select))
        call = partial(model.fit, job.X, job.y)
    return partial(_view, call(), job) if job.then else call


def fit(call):
    return call()


def answer(call, fitted):
    return {"selected": fitted.indices_} if hasattr(fitted, "indices_") else {}


def _view(model, job):
    if job.then == "summary":
        model.summary()
    elif job.then == "predict":
        model.predict(job.X)
    elif job.then == "transform":
        model.transform(job.X)
    else:
        plot = getattr(riata, job.then)
        wanted = inspect.signature(plot).parameters
        plot(model, **{name: getattr(job, name) for name in "Xy" if name in wanted})
        plt.savefig(io.BytesIO(), format="png")
        plt.close("all")
