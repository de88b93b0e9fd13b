"""mRMR and FVM against whole matrices of mutual information, computed the obvious way."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm, rankdata

from riata import CKTA, FVM, MRMR, NOCCOLasso
from riata.dependence.information.binning import bin_columns
from riata.dependence.information.signed import signed_path


def one_hot(labels):
    return 1.0 * (labels[:, None] == np.unique(labels))


def rank_bins(values, n_bins):
    return (2 * rankdata(values).astype(float) - 1) * n_bins // (2 * len(values))


def cells(values, information, bins):
    """How each row is shared among the cells of this variable."""
    if information == "parzen":
        scores = norm.ppf((rank_bins(values, 64) + 0.5) / 64)
        edges = np.r_[-np.inf, np.linspace(-2.8, 2.8, 15), np.inf]
        return np.diff(norm.cdf(edges, scores[:, None], len(values) ** (-1 / 6)))
    few = information == "counts" or len(np.unique(values)) <= bins
    return one_hot(values if few else rank_bins(values, bins))


def mutual_information(a, b):
    joint = a.T @ b / len(a)
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return (joint[joint > 0] * np.log(joint[joint > 0] / independent[joint > 0])).sum()


def whole_problem(X, y, task, information="bins", bins=None):
    columns = [cells(column, information, bins) for column in X.T]
    target = one_hot(y) if task == "classification" else cells(y, information, bins)
    gram = np.array([[mutual_information(a, b) for a in columns] for b in columns])
    return gram, np.array([mutual_information(a, target) for a in columns])


def make(n_rows, n_columns, task, seed=0, whole=False):
    """Correlated columns: some with ties, some mostly 0, some of two values."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns)) + rng.standard_normal((n_rows, 1))
    y = X[:, 0] + X[:, 1] ** 2 + rng.standard_normal(n_rows)
    X[:, 2::5], X[:, 3::5] = np.round(2 * X[:, 2::5]), np.maximum(X[:, 3::5], 0.5)
    X[:, 4::5] = X[:, 4::5] > 0
    if whole:
        X, y = np.round(X), np.round(y)
    return X, rank_bins(y, 3).astype(int) if task == "classification" else y


@settings(max_examples=30)
@given(st.integers(3, 6000), st.integers(2, 12), st.integers(0, 999))
def test_bins_are_those_of_mean_ranks(n_rows, n_bins, seed):
    z = np.random.default_rng(seed).standard_normal(n_rows)
    wild = np.r_[1e30, z[1:]]
    tied = [np.round(z * steps) for steps in (0.5, 3, 30, 300)]
    X = np.transpose(
        [
            z,
            z * 1e-300,
            np.tanh(z) * 1.7e308,
            z + 1e9,
            np.exp(z),
            np.exp(30 * z),
            wild,
            z * (z > 1),
            *tied,
        ]
    )
    binned = bin_columns(X.copy(), n_bins, keep_levels=False)
    for j, column in enumerate(X.T):
        assert_array_equal(binned.column(j), rank_bins(column, n_bins))


@st.composite
def problems(draw):
    task = draw(st.sampled_from(["regression", "classification"]))
    options = {"information": draw(st.sampled_from(["bins", "counts", "parzen"]))}
    if options["information"] == "bins":
        options["bins"] = draw(st.integers(2, 20))
    shape = draw(st.sampled_from([(41, 70), (100, 20), (900, 9)]))
    X, y = make(*shape, task, draw(st.integers(0, 999)), options["information"] == "counts")
    return X, y, task, options


@settings(max_examples=40)
@given(problems(), st.sampled_from(["mid", "miq"]))
def test_mrmr_takes_the_best_feature_at_each_step(problem, criterion):
    X, y, task, options = problem
    gram, linear = whole_problem(X, y, task, **options)
    model = MRMR(8, task, criterion=criterion, **options).fit(X, y)
    assert_allclose(model.relevance_, linear, atol=1e-12)
    assert len(model.indices_) == 8
    for k, column in enumerate(model.indices_):
        earlier, merit = model.indices_[:k], linear.copy()
        if k > 0:
            redundancy = gram[earlier].mean(axis=0)
            merit = linear - redundancy if criterion == "mid" else linear / redundancy
        merit[earlier] = -np.inf
        assert_allclose([merit[column], model.merits_[k]], merit.max(), atol=1e-9)


def assert_stationary(path, gram, linear, counted):
    """The Lasso's conditions hold at the knots and midway between them."""
    coef = path.coef.toarray()
    alphas = np.r_[path.alphas, (path.alphas[1:] + path.alphas[:-1]) / 2][:, None]
    coef = np.r_[coef, (coef[1:] + coef[:-1]) / 2]
    gradient = linear - coef @ gram
    excess = np.where(coef != 0, abs(gradient - alphas * np.sign(coef)), abs(gradient) - alphas)
    assert excess[:, counted].max() < 1e-5


@settings(max_examples=40)
@given(problems())
def test_the_fvm_path_solves_the_signed_lasso(problem):
    X, y, task, options = problem
    gram, linear = whole_problem(X, y, task, **options)
    model = FVM(15, task, **options).fit(X, y)
    assert_stationary(model.path_, gram, linear, slice(None))
    assert_array_equal(model.scores_, abs(model.path_.coef.toarray()[-1]))


@given(st.integers(0, 999))
def test_fvm_with_many_exact_ties(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(12) % 2
    X = (y[:, None] + (rng.random((12, 25)) < 0.2)) % 2
    gram, linear = whole_problem(X, y, "classification", bins=2)
    path, aside = signed_path(linear, gram.__getitem__, np.ones(25, bool), 6)
    assert_stationary(path, gram, linear, np.setdiff1d(np.arange(25), aside))


def test_fvm_names_a_column_that_ties_for_the_last_place():
    y = np.arange(12) % 2
    X = np.c_[y, y]
    X[0, 0] = X[2, 1] = 1
    model = FVM(1).fit(X, y)
    assert_array_equal(model.indices_, [0])
    assert any("set aside" in note and note.endswith(": 1.") for note in model.notes_)


def test_fvm_ends_at_the_unpenalised_solution_with_both_signs():
    X, y = make(100, 30, "classification")
    coef = np.linalg.solve(*whole_problem(X, y, "classification", bins=4))
    assert coef.min() < -1e-3
    assert_allclose(FVM(30).fit(X, y).path_.coef.toarray()[-1], coef, atol=1e-5)


@given(st.integers(0, 999))
def test_an_indefinite_matrix_sets_columns_aside(seed):
    rng = np.random.default_rng(seed)
    gram = np.triu(rng.uniform(0, 0.9, (12, 12)), 1)
    gram, linear = gram + gram.T + np.eye(12), rng.uniform(0, 1, 12)
    path, aside = signed_path(linear, gram.__getitem__, np.ones(12, bool), 12)
    assert len(aside) > 0
    assert path.alphas[-1] == 0
    assert_stationary(path, gram, linear, np.setdiff1d(np.arange(12), aside))
    active = path.coef[[-1]].indices
    assert np.linalg.eigvalsh(gram[np.ix_(active, active)])[0] > 0


@pytest.mark.parametrize("selector", [MRMR, FVM])
def test_of_columns_with_the_same_ranks_the_first_is_taken(selector):
    X, y = make(200, 10, "regression")
    X[:, 7] = np.exp(X[:, 1])
    model = selector(3).fit(X, y)
    assert model.scores_[1] > model.scores_[7] == 0


@pytest.mark.parametrize("information", ["bins", "parzen"])
def test_many_classes_and_several_outputs(information):
    X, y = make(320, 6, "regression")
    classes = rank_bins(y, 40).astype(int)
    model = MRMR(2, "classification", information=information).fit(X, classes)
    assert_allclose(
        model.relevance_, whole_problem(X, classes, "classification", information, 5)[1]
    )
    each = [whole_problem(X, output, "regression", information, 5)[1] for output in (y, X[:, 3])]
    model = MRMR(2, information=information).fit(X, np.c_[y, X[:, 3]])
    assert_allclose(model.relevance_, np.mean(each, axis=0))


def test_counts_refuse_values_that_hardly_repeat():
    X, y = make(100, 6, "regression", whole=True)
    with pytest.raises(ValueError, match="100 different values in y"):
        MRMR(information="counts").fit(X, np.linspace(0, 1, 100))
    X[:, 4] = np.arange(100)
    with pytest.raises(ValueError, match="100 different values in column 4 of X"):
        MRMR(information="counts").fit(X, y)


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "MID"},
        {"information": "parsen"},
        {"task": "clasification"},
        {"n_features_to_select": 0},
        *({"bins": bins} for bins in (1, 256, 2.5, "many")),
        {"bins": 5, "information": "parzen"},
    ],
    ids=str,
)
def test_a_bad_option(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MRMR(**options).fit(*make(50, 6, "regression"))


@pytest.mark.parametrize("selector", [MRMR, FVM, NOCCOLasso, CKTA])
def test_no_matrix_of_all_features_is_built(selector):
    X, y = make(30, 20_000, "regression")
    selector().fit(X[:, :50], y)
    tracemalloc.start()
    selector().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.shape[1] ** 2 / 2


def test_the_example_in_the_manual(capsys):
    page = (Path(__file__).parents[2] / "docs" / "other-selectors.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "[0, 1, 2, 3]\n" * 4
