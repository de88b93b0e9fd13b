"""What users of `HSICLasso` and `hsic` see, beyond what all selectors share."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from dependence import dense

from riata import HSICLasso, RiataWarning, hsic
from riata.dependence.kernels import pairwise, target
from riata.estimators.inputs.task import infer_task
from riata.evaluation.generators import make_data1, make_data2


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data(rng):
    X = rng.normal(size=(200, 40))
    return X, X[:, 0] + X[:, 1] ** 2 + 2 * np.sin(2 * X[:, 2]) + 0.2 * rng.normal(size=200)


def test_it_finds_nonlinear_features():
    X, y, true = make_data1(500)
    assert sorted(HSICLasso(4).fit(X, y).indices_) == true.tolist()


@pytest.mark.parametrize(("make", "published"), [(make_data1, 0.88), (make_data2, 0.99)])
def test_it_recovers_true_features_as_often_as_the_paper(make, published):
    """Yamada et al. (2014), Figure 1, at 200 rows."""
    found = []
    for seed in range(30):
        X, y, true = make(200, random_state=seed)
        found.append(np.isin(true, HSICLasso(len(true) + 10).fit(X, y).indices_[: len(true)]))
    assert np.mean(found) > published - 0.05


@pytest.mark.parametrize("huge", [1e6, -1e15])
@pytest.mark.parametrize("where", ["cell", "row", "target"])
def test_a_huge_value_hides_nothing(data, where, huge):
    X, y = data
    {"cell": X[:, 1], "row": X, "target": y}[where][0] = huge
    assert sorted(HSICLasso(3).fit(X, y).indices_) == [0, 1, 2]


@pytest.mark.parametrize("n_nonzero", [1, 2, 6, 12, 40])
def test_robust_scaling_leaves_rare_and_zero_inflated_columns_alone(rng, n_nonzero):
    X = np.zeros((200, 2))
    X[:n_nonzero] = np.c_[np.ones(n_nonzero), rng.uniform(5, 10, n_nonzero)]
    labels = np.arange(200) < 30
    robust, plain = (HSICLasso(10, robust=flag).fit(X, labels) for flag in (True, False))
    np.testing.assert_allclose(robust.relevance_, plain.relevance_, rtol=1e-5)


def test_a_huge_value_in_a_rare_column_does_not_hide_it(data):
    X, _ = data
    X[:, 5] = np.arange(200) < 8
    y = X[:, 5] > 0
    X[100, 5] = 1e6
    assert HSICLasso(1).fit(X, y).indices_.tolist() == [5]


def test_by_default_only_the_order_of_a_numeric_target_matters(data):
    X, y = data
    np.testing.assert_array_equal(
        HSICLasso(10).fit(X, y).scores_, HSICLasso(10).fit(X, np.exp(y)).scores_
    )


def batched(seed, n_batches=3):
    """Columns 0 and 1 are true; 2 to 11 only follow the batch, which also shifts y."""
    rng = np.random.default_rng(seed)
    X, batch = rng.normal(size=(240, 52)), rng.integers(n_batches, size=240)
    effect = np.linspace(-2, 2, n_batches)[batch]
    X[:, 2:12] += effect[:, None]
    return X, X[:, 0] + X[:, 1] ** 2 + 1.5 * effect + 0.3 * rng.normal(size=240), batch


@pytest.mark.parametrize("n_batches", [3, 25])
def test_batches_give_one_answer_in_any_encoding(n_batches):
    X, y, batch = batched(0, n_batches)
    text = [f"site {code}" for code in batch]
    one_hot = np.eye(n_batches)[batch]
    expected = HSICLasso(10).fit(X, y, covariates=text)
    frames = pd.Series(text, dtype="category"), pl.DataFrame({"site": text, "study": 1})
    for form in (batch, 2001.0 + 3 * batch, one_hot, one_hot[:, 1:], one_hot > 0, *frames):
        model = HSICLasso(10).fit(X, y, covariates=form)
        np.testing.assert_array_equal(model.indices_, expected.indices_)
        np.testing.assert_allclose(model.scores_, expected.scores_, atol=1e-5)


def test_features_that_only_follow_the_batch_are_chosen_at_chance():
    picks = []
    for seed in range(30):
        X, y, batch = batched(seed)
        chosen = HSICLasso(7).fit(X, y, covariates=batch).indices_
        assert {0, 1} <= set(chosen)
        picks += [2 <= j < 12 for j in chosen if j > 1]
    assert np.mean(picks) < 0.3  # 10 of the 50 other columns
    assert 2 <= HSICLasso(3).fit(X, y).indices_[0] < 12


def test_a_numeric_covariate_is_removed_with_its_curves(rng):
    X, age = rng.normal(size=(400, 30)), rng.normal(size=400)
    X[:, 5] = age**2 + 0.5 * X[:, 5]
    X[:, 6] = 12 * age
    y = X[:, 0] + 2 * age**2 + 0.3 * rng.normal(size=400)
    assert HSICLasso(1).fit(X, y).indices_[0] in (5, 6)
    model = HSICLasso(3).fit(X, y, covariates=age)
    assert model.indices_[0] == 0
    assert model.relevance_[[5, 6]].max() < 0.03


def test_rounded_measurements_as_covariates_leave_the_signal(rng):
    """Taken as batches, their 250 or so levels would use up most of the 300 rows."""
    X, measured = rng.normal(size=(300, 200)), rng.normal(100, 11, (300, 5)).round()
    y = X[:, 0] + X[:, 1] ** 2 + np.sin(2 * X[:, 2]) + measured[:, 0] / 10
    model = HSICLasso(3).fit(X, y, covariates=measured)
    assert sorted(model.indices_) == [0, 1, 2]
    assert sum("taken as measurements" in note for note in model.notes_) == 4


def test_a_column_that_is_the_covariate_is_never_selected():
    X, y, batch = batched(0)
    X[:, 3] = batch
    assert HSICLasso(52).fit(X, y, covariates=batch).relevance_[3] == 0


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        (np.arange(199.0), "covariates has 199 rows"),
        (np.r_[np.nan, np.ones(199)], "missing value .* in covariates"),
        (pd.DataFrame({"site": [None] + ["a"] * 199}), "missing value .* 'site'"),
        ([f"id{i}" for i in range(200)], "its own level"),
        (np.arange(200) % 2, "covariates determine y"),
    ],
)
def test_bad_covariates_are_named(data, covariates, message):
    with pytest.raises(ValueError, match=message):
        HSICLasso(10).fit(data[0], np.arange(200) % 2, covariates=covariates)


@pytest.mark.parametrize(
    ("make", "task"),
    [
        (lambda rng: rng.choice(["a", "b", "c"], 200), "classification"),
        (lambda rng: rng.random(200) < 0.1, "classification"),
        (lambda rng: pd.Series(rng.integers(30, size=600), dtype="category"), "classification"),
        (lambda rng: rng.choice([-1.0, 1.0], 200), "classification"),
        (lambda rng: rng.integers(1, 11, 200), "classification"),
        (lambda rng: rng.choice([10, 20, 40], 200), "classification"),
        (lambda rng: rng.choice(4, 200, p=[0.6, 0.2, 0.1, 0.1]), "classification"),
        (lambda rng: np.arange(400) % 100, "classification"),
        (lambda rng: rng.poisson(1, 200), "regression"),
        (lambda rng: rng.poisson(4, 200), "regression"),
        (lambda rng: rng.poisson(30, 2000), "regression"),
        (lambda rng: rng.integers(18, 90, 2000), "regression"),
        (lambda rng: rng.integers(0, 90, 2000), "regression"),
        (lambda rng: np.arange(15), "regression"),
        (lambda rng: rng.normal(size=200), "regression"),
        (lambda rng: rng.integers(3, size=(200, 2)), "regression"),
    ],
)
def test_the_task_is_the_one_users_expect(rng, make, task):
    y = make(rng)
    assert infer_task(y) == task
    model = HSICLasso(1).fit(rng.normal(size=(len(y), 2)), y)
    assert model.task_ == task
    assert any(task in note for note in model.notes_)


def test_labels_are_kept_and_a_rare_one_is_named(data):
    labels = np.where(data[1] > 1, "high", "low")
    labels[:2] = "odd"
    with pytest.warns(RiataWarning, match="'odd'"):
        model = HSICLasso(10).fit(data[0], labels)
    assert model.classes_.tolist() == ["high", "low", "odd"]
    assert not hasattr(model.fit(*data), "classes_")


@pytest.mark.parametrize("options", [{"width": 0.01}, {"output_width": 0}, {"width": "auto"}])
def test_a_bad_width_is_refused(data, options):
    with pytest.raises(ValueError, match="width must be"):
        HSICLasso(**options).fit(*data)


def test_the_delta_kernel_is_refused_for_a_continuous_target(data):
    with pytest.raises(ValueError, match=r"fractional values .* output_kernel='gaussian'"):
        HSICLasso(output_kernel="delta").fit(*data)


def test_neighbours_are_found_by_index_or_name(data, rng):
    X, y = data
    X[:, 10] = -X[:, 0] + 0.2 * rng.normal(size=200)
    X[:, 11] = X[:, 0] + 0.6 * rng.normal(size=200)
    X[:, 12] = X[:, 0]
    frame = pd.DataFrame(X).add_prefix("gene")
    model = pickle.loads(pickle.dumps(HSICLasso(3).fit(frame, y + 5 * X[:, 0])))
    table = model.neighbors("gene0")
    assert table["feature"].tolist() == ["gene12", "gene10", "gene11"]
    expected = [hsic(X[:, 0], X[:, j]) for j in table["index"]]
    np.testing.assert_allclose(table["similarity"], expected, atol=1e-5)
    pd.testing.assert_frame_equal(model.neighbors(0, 2), table[:2])
    with pytest.raises(ValueError, match="Did you mean 'gene0'"):
        model.neighbors("Gene0")
    with pytest.raises(ValueError, match="Pass X"):
        model.neighbors(30)


def test_given_x_all_columns_are_searched_for_any_feature(data):
    X, y = data
    X[:, 20] = np.abs(X[:, 30])
    table = HSICLasso(3, robust=False).fit(X, y).neighbors(30, 39, X=X)
    expected = dense.problem(X, dense.gaussian_kernel(X[:, 30]))[1]
    assert table["index"][0] == 20
    np.testing.assert_allclose(table["similarity"], np.sort(expected)[-2::-1], rtol=5e-4)


def test_a_fit_keeps_nothing_that_grows_with_the_rows(rng):
    X = rng.normal(size=(20_000, 12))
    model = HSICLasso(3).fit(X, X[:, 0] + X[:, 1], covariates=X[:, 2])
    assert len(pickle.dumps(model)) < 5000


def test_memory_stays_well_below_x_when_every_column_is_a_candidate(rng):
    X = rng.random((20_000, 1000))
    y = rng.random(20_000)
    X += y[:, None]
    HSICLasso(10).fit(X[:50].copy(), y[:50])  # compiling allocates too
    tracemalloc.start()
    HSICLasso(10, n_jobs=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_hsic_matches_its_definition(data):
    X, y = data
    labels = np.where(y > 1, "high", "low")
    for a, b, K, L in [
        (X[:, 1], y, dense.gaussian_kernel(X[:, 1], 0.5), dense.gaussian_kernel(y, 0.5)),
        (X[:, :2], labels, dense.gaussian_kernel(X[:, :2], 0.5), dense.delta_kernel(labels)),
    ]:
        expected = pytest.approx(dense.unit(K) @ dense.unit(L), abs=1e-5)
        assert hsic(a, b, width=0.5) == expected
        assert hsic(b, a, width=0.5) == expected


def test_hsic_stays_exact_when_a_kernel_has_no_low_rank(data, monkeypatch):
    monkeypatch.setattr(target, "_MAX_RANK", 50)
    monkeypatch.setattr(pairwise, "_STRIP_CELLS", 7000)
    X, y = data
    K = dense.unit(dense.gaussian_kernel(X[:, :30]))
    for b, L in [
        (y, dense.gaussian_kernel(y)),
        (y > 1, dense.delta_kernel(y > 1)),
        (X[:, 20:], dense.gaussian_kernel(X[:, 20:])),
    ]:
        assert hsic(X[:, :30], b) == pytest.approx(K @ dense.unit(L), abs=1e-5)


def test_hsic_runs_from_a_constant_to_the_same_variable(data):
    y = data[1]
    assert hsic(y, np.full(200, 0.1)) == 0
    assert hsic(y, np.c_[y, np.ones(200)]) == pytest.approx(1, abs=1e-5)
    assert hsic(y, 1e9 - 3 * y) == pytest.approx(1, abs=1e-5)
    assert hsic(y, np.exp(y), robust=True) == pytest.approx(1, abs=1e-5)
    with pytest.raises(ValueError, match="b has 199 rows"):
        hsic(y, y[1:])
