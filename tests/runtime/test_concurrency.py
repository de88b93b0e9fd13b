"""Fits in threads and other processes give the same answers, and share the cores."""

import multiprocessing
import os
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from every_estimator import ESTIMATORS, answer, table_for
from numba.core.compiler_lock import global_compiler_lock
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

import riata
from riata.runtime import threads
from riata.runtime.threads import parallel, parallel_map, thread_count

JOBS = [(estimator, *table_for(estimator)) for estimator in ESTIMATORS]
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(scope="module")
def expected():
    return [answer(*job) for job in JOBS]


def assert_same(answers, expected):
    for found, wanted in zip(answers, expected, strict=True):
        assert_array_equal(found, wanted)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def ignored_warnings():
    return [rule for rule in warnings.filters if rule[0] == "ignore"]


def test_threads(expected):
    before = blas_threads(), ignored_warnings()
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda job: answer(*job), [job for job in JOBS for _ in range(3)]))
    assert_same(answers, [each for each in expected for _ in range(3)])
    assert (blas_threads(), ignored_warnings()) == before


@pytest.mark.parametrize("method", ["spawn", pytest.param("fork", marks=forks)])
def test_processes(method, expected):
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert_same(pool.map(answer, *zip(*JOBS, strict=True)), expected)


def exit_code_of_fork(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(120)
    child.kill()
    return child.exitcode


@forks
def test_a_fork_while_another_thread_fits(expected):
    done, before = threading.Event(), blas_threads()

    def keep_fitting():
        while not done.is_set():
            for job in JOBS:
                answer(*job)

    def fit_all():
        assert_same([answer(*job) for job in JOBS], expected)
        assert blas_threads() == before

    with ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(keep_fitting)
        codes = [exit_code_of_fork(fit_all) for _ in range(2)]
        done.set()
        fitting.result()
    assert codes == [0, 0]


@forks
def test_a_fork_while_another_thread_compiles():
    compiling, forked = threading.Event(), threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            compiling.set()
            forked.wait(0.2)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(compile_slowly)
        compiling.wait()
        assert exit_code_of_fork(global_compiler_lock.acquire) == 0
        forked.set()


def test_grid_search():
    def checksum(model, X, y):
        return float(np.sum(answer(model, X, y)))

    for estimator, X, y in JOBS:
        search = GridSearchCV(estimator, {"n_jobs": [-1]}, scoring=checksum, cv=2, refit=False)
        search.set_params(cv=[(np.arange(len(y)),) * 2] * 2, error_score="raise")
        one, two = (clone(search).set_params(n_jobs=n).fit(X, y).best_score_ for n in (1, 2))
        assert one == two


def test_the_workers_of_a_grid_search_take_their_share_of_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    shares = joblib.Parallel(2)(joblib.delayed(thread_count)(-1) for _ in range(2))
    assert shares == [max(joblib.cpu_count() // 2, 1)] * 2


@pytest.mark.parametrize(("n_fits", "share"), [(1, 4), (2, 2), (4, 1), (5, 1)])
def test_fits_at_once_share_the_cores(monkeypatch, n_fits, share):
    monkeypatch.setattr(threads, "_machine_cores", lambda: 4)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    all_fits, all_threads = threading.Barrier(n_fits), threading.Barrier(n_fits * share)

    def task(_):
        all_threads.wait(60)
        return threading.get_ident()

    def fit(_):
        with parallel(-1):
            all_fits.wait(60)
            assert blas_threads() == {1}
            used = set(parallel_map(task, range(4)))
            all_fits.wait(60)
        return len(used)

    with ThreadPoolExecutor(n_fits) as pool:
        assert list(pool.map(fit, range(n_fits))) == [share] * n_fits


def test_every_estimator_is_covered():
    public = {name for name in riata.__all__ if hasattr(getattr(riata, name), "get_params")}
    assert {type(estimator).__name__ for estimator in ESTIMATORS} == public


def test_helper_threads_keep_the_callers_floating_point_settings():
    both = threading.Barrier(2, timeout=30)
    with parallel(2), np.errstate(over="ignore"):
        seen = parallel_map(lambda _: (both.wait(), np.geterr()["over"])[1], range(2))
    assert seen == ["ignore", "ignore"]
