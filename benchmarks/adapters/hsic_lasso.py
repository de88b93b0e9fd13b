"""riata's own HSIC Lasso: the yardstick for its selectors that have no peer."""

from dataclasses import replace

from benchmarks.adapters import riata

ORDER = riata.ORDER


def fit(job):
    return riata.fit(replace(job, task="hsic"))


def answer(job, fitted):
    return {}
