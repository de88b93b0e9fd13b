"""Categories and gaps in the linear models, against encoding and filling each fold by hand."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from glm.reference_cv import splits_of
from hypothesis import given, settings
from hypothesis import strategies as st
from mixed_tables import TRUE, make_table
from numpy.testing import assert_allclose
from scipy.special import expit

import riata

ALPHAS = [0.2, 0.05, 0.01]


@pytest.fixture(params=["dense", "sparse"])
def storage(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr("riata.glm.levels._MOST_DENSE_LEVELS", 0)


def whitened(train, new):
    """For each column an orthonormal basis, learnt from `train`, as (train, new) pairs."""
    for name in train:
        seen, unseen = train[name], new[name]
        if seen.dtype.kind == "f":
            a, b = (side.fillna(seen.mean()).to_numpy()[:, None] for side in (seen, unseen))
        else:
            seen, unseen = seen.fillna("gap"), unseen.fillna("gap")
            levels = seen.unique().tolist()
            a, b = (
                1.0 * (np.array(side.tolist())[:, None] == levels[1:]) for side in (seen, unseen)
            )
            b[~unseen.isin(levels)] = a.mean(axis=0)
        root = np.linalg.cholesky(np.atleast_2d(np.cov(a.T, ddof=0)))
        yield tuple(np.linalg.solve(root, (side - a.mean(axis=0)).T).T for side in (a, b))


def group_lasso(Z, y, group, pulls, is_binary):
    """Accelerated proximal gradient. The first column is the intercept's."""
    step = len(y) / np.linalg.norm(Z, 2) ** 2 * (4 if is_binary else 1)
    coef = ahead = np.zeros(Z.shape[1])
    for _ in range(20_000):
        moved = ahead - step * Z.T @ ((expit(Z @ ahead) if is_binary else Z @ ahead) - y) / len(y)
        norms = np.sqrt(np.bincount(group, moved**2)) + 1e-300
        coef, before = moved * np.maximum(1 - step * pulls / norms, 0)[group], coef
        if np.abs(coef - ahead).max() < 1e-11:
            return coef
        ahead = coef + 0.7 * (coef - before)
    raise AssertionError("The reference did not converge.")


def by_hand(train, y, new, is_binary, unit=None):
    """Predictors at ALPHAS, and the factors. A `unit` makes it adaptive, with an OLS pilot."""
    bases = list(whitened(train, new))
    Z, Z_new = (
        np.column_stack([np.ones(len(side[0])), *side]) for side in zip(*bases, strict=True)
    )
    degrees = np.array([basis.shape[1] for basis, _ in bases])
    group, factors = np.arange(len(bases) + 1).repeat([1, *degrees]), np.ones(len(bases))
    if unit is not None:
        pilot = group_lasso(Z, y, group, np.zeros(len(bases) + 1), is_binary)
        sizes = np.sqrt(np.bincount(group, pilot**2)[1:] / degrees)
        factors = sizes.max() / sizes / unit
    pulls = np.r_[0, factors * np.sqrt(degrees)]
    coefs = [group_lasso(Z, y, group, alpha * pulls, is_binary) for alpha in ALPHAS]
    return Z_new @ np.transpose(coefs), factors


@pytest.mark.parametrize("is_adaptive", [False, True])
@pytest.mark.parametrize("is_binary", [False, True])
def test_everything_is_learnt_inside_each_fold(storage, is_binary, is_adaptive):
    X, y = make_table(300)
    X, folds = X.drop(columns="id"), np.arange(300) % 3
    X.loc[folds == 0, "dose"] += 2  # so that the folds' means differ
    X.loc[(folds == 1) & (X.index < 90), "noise_kind"] = "in one fold only"
    y = 1.0 * (y + 2 * np.random.default_rng(1).logistic(size=300) > 0) if is_binary else y
    name = "Adaptive" * is_adaptive + "Lasso" + "Classifier" * is_binary
    options = {"alphas": ALPHAS, "cv": splits_of(folds), "scoring": "mse"}
    model = getattr(riata, name)(**options | ({"pilot": "ols"} if is_adaptive else {})).fit(X, y)

    unit = by_hand(X, y, X, is_binary, 1.0)[1].mean() if is_adaptive else None
    eta, factors = by_hand(X, y, X, is_binary, unit)
    assert_allclose(model.path_.predict(X), eta, atol=1e-4)
    if is_adaptive:
        assert_allclose(model.penalty_factor_, factors, rtol=1e-5)
    errors = []
    for train, test in splits_of(folds):
        eta = by_hand(X.iloc[train], y[train], X.iloc[test], is_binary, unit)[0]
        errors.append(((expit(eta) if is_binary else eta) - y[test, None]) ** 2 * (1 + is_binary))
    assert_allclose(model.cv_results_["mean"], np.concatenate(errors).mean(axis=0), rtol=2e-5)


@settings(max_examples=16, deadline=None, derandomize=True)
@given(
    st.sampled_from([(90, 6), (45, 700)]),
    st.sampled_from([np.asarray, np.asfortranarray, sp.csc_array]),
    st.sampled_from(["gaussian", "poisson"]),
    st.sampled_from([1, 0.5, 0]),
    st.integers(0, 99),
)
def test_gaps_in_an_array_are_filled_inside_each_fold(shape, form, family, l1_ratio, seed):
    rng = np.random.default_rng(seed)
    X, folds = rng.standard_normal(shape), np.arange(shape[0]) % 3
    y, weights = rng.poisson(np.exp(0.7 * X[:, 0])), rng.uniform(0.5, 2, len(X))
    X += 3 * folds[:, None] * rng.random(shape[1])
    X[rng.random(shape) < 0.2] = 0
    X[rng.random(shape) < 0.3] = np.nan
    X[folds != 0, 1], X[:, 2] = np.nan, np.nan  # unknown to one fold, and to all
    X[np.flatnonzero(folds != 1)[1:], 3] = np.nan  # one fold knows one cell
    X[~np.isnan(X[:, 4]), 4] = 0.1  # constant, with gaps
    options = {"family": family, "l1_ratio": l1_ratio, "alphas": [0.4, 0.2, 0.1]}
    model = riata.Lasso(cv=splits_of(folds), scoring="mse", **options)
    model.fit(form(X), y, sample_weight=weights)

    def predictors(train):
        known = np.ma.average(np.ma.masked_invalid(X[train]), 0, weights[train]).filled(0)
        filled = np.where(np.isnan(X), known, X)
        filled[:, np.ptp(filled[train], axis=0) < 1e-12] = 0
        path = riata.fit_path(filled[train], y[train], sample_weight=weights[train], **options)
        return path.predict(filled)

    assert_allclose(model.path_.predict(form(X)), predictors(np.arange(len(X))), atol=1e-4)
    total = 0
    for train, test in splits_of(folds):
        eta = predictors(train)[test]
        total += (
            weights[test] @ ((eta if family == "gaussian" else np.exp(eta)) - y[test, None]) ** 2
        )
    assert_allclose(model.cv_results_["mean"], total / weights.sum(), rtol=2e-4)
    assert model.summary()["status"][[2, 4]].to_list() == ["constant"] * 2
    assert any(note.startswith("Gaps in 0, 1, 2") for note in model.notes_)


@pytest.mark.parametrize("make", [riata.Lasso, riata.AdaptiveLasso])
def test_results_speak_of_the_columns_as_given(make):
    X, y = make_table(400)
    model = make(cv=4, alphas=25).fit(X, y)
    assert set(X.columns[model.indices_]) == set(model.transform(X).columns) == TRUE
    assert model.summary()["feature"].tolist() == X.columns.tolist()
    assert model.cv_results_["n_features"].max() < X.shape[1]
    assert model.coef_names_[:4] == ["age", "colour=blue", "colour=green", "colour=red"]

    design = pd.get_dummies(X.fillna({"colour": "(missing)"}), prefix_sep="=").assign(id=0)
    design = design.fillna(design.mean())[model.coef_names_].to_numpy(float)
    assert_allclose(model.predict(X), design @ model.coef_ + model.intercept_)
    parts = [design @ (model.coef_ * (model.coef_features_ == j)) for j in range(X.shape[1])]
    assert_allclose(model.scores_, np.std(parts, axis=1), atol=1e-12)

    renamed = X.assign(colour=X["colour"].replace({"blue": "ultramarine"}))
    other = make(cv=4, alphas=25).fit(pl.from_pandas(renamed), y)
    assert_allclose(other.scores_, model.scores_, atol=1e-6)
    assert other.summary()["coef"].is_null().to_list() == list(X.columns == "colour")


def test_options_speak_of_the_columns_as_given():
    X, y = make_table(400)

    def chosen(**options):
        return set(X.columns[riata.Lasso(**options).fit(X, y).indices_])

    for size in (1, 2, 3):
        assert len(chosen(n_features_to_select=size)) == size
    assert riata.fit_path(X, y, max_features=3).n_features.max() == 3
    factors = pd.Series(1.0, X.columns[::-1])
    factors[["noise_kind", "colour"]] = 0, np.inf
    assert chosen(alpha=0.2, penalty_factor=factors) == {"age", "dose", "noise_kind"}
    groups = X.columns.to_series().replace({"noise": "colour"})
    assert chosen(alpha=0.2, feature_groups=groups) == TRUE | {"noise"}
    limits = np.where(X.columns == "colour", 0.1, np.inf)
    model = riata.Lasso(0.05, bounds=(-limits, limits)).fit(X, y)
    assert np.abs(model.coef_[model.coef_features_ == 1]).max() == pytest.approx(0.1)
    assert chosen(alpha="bic") == TRUE


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.3}, {"l1_ratio": 0}, {"alpha": "aic"}])
def test_two_levels_are_one_column_of_zeros_and_ones(options):
    X, y = make_table(200)
    X = X[["age", "noise"]].assign(red=X["colour"] == "red")
    text = X.assign(red=X["red"].map({True: "yes", False: "no"}))
    models = [riata.AdaptiveLasso(cv=3, alphas=15, **options).fit(one, y) for one in (X, text)]
    assert_allclose(models[0].predict(X), models[1].predict(text), atol=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"relax": 0.0}, {"penalty_factor": [1, 0, 1, 1, 1, 1]}, {"standardize": False}]
)
def test_new_rows(storage, options):
    X, y = make_table(200)
    model = pickle.loads(pickle.dumps(riata.Lasso(0.05, **options).fit(X, y)))
    average = model.predict(X).mean()
    assert model.predict(X.assign(colour="never seen")).mean() == pytest.approx(average)
    assert model.predict(X.assign(age=np.nan)).mean() == pytest.approx(average)
    red = (X["colour"] == "red").to_numpy()
    assert_allclose(model.predict(X[red].astype({"colour": "category"})), model.predict(X)[red])
    for predict in (model.predict, model.path_.predict):
        with pytest.raises(ValueError, match="order"):
            predict(X[X.columns[::-1]])


def test_a_path_solves_off_its_grid():
    X, y = make_table(200)
    for table in (X, X[["age", "dose"]].to_numpy()):
        path, direct = riata.fit_path(table, y, alphas=5), riata.Lasso(0.123).fit(table, y)
        assert_allclose(path.predict(table, 0.123), direct.predict(table), atol=1e-6)
        assert any("mean" in note for note in path.notes)


def test_a_copy_of_a_category_is_its_duplicate():
    X, y = make_table(200)
    X = X.assign(shade=X["colour"].str[::-1], twice=2 * X["dose"])
    summary = riata.Lasso(0.1).fit(X, y).summary().set_index("feature")
    assert summary["duplicate_of"].dropna().to_dict() == {"shade": "colour", "twice": "dose"}


@pytest.mark.parametrize("make", [riata.Lasso, riata.AdaptiveLasso])
def test_forty_levels_of_noise_are_not_selected(make):
    tables = (make_table(200, seed, n_noise_levels=40) for seed in range(8))
    assert not any(make(cv=5, alphas=20).fit(X, y).get_support()[4] for X, y in tables)


def test_thousands_of_levels_take_little_memory():
    X, y = make_table(12_000, n_noise_levels=4000)
    model = riata.Lasso(cv=2, alphas=[0.3, 0.1, 0.007], alpha="min").fit(X, y)
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(X.columns[model.indices_]) >= TRUE
    assert model.path_.n_features[-1] >= 4
    assert peak < 40e6  # a dense design would take 370 MB


@pytest.mark.parametrize("family", ["cox", "poisson", "multinomial", "several"])
@pytest.mark.parametrize("pilot", ["ridge", "lasso"])
def test_whole_weights_repeat_rows_in_every_family(storage, family, pilot):
    X, signal = make_table(150)
    rng = np.random.default_rng(2)
    X = X.drop(columns="id").assign(
        day=np.datetime64("2020-01-01") + rng.integers(300, size=150), flag=rng.random(150) < 0.4
    )
    y = {
        "cox": np.c_[rng.exponential(np.exp(-signal)), rng.random(150) < 0.8],
        "poisson": rng.poisson(10 * expit(signal)),
        "multinomial": np.digitize(signal + rng.standard_normal(150), [-1, 1]),
        "several": np.c_[signal, rng.standard_normal(150)],
    }[family]
    make = riata.AdaptiveLassoClassifier if family == "multinomial" else riata.AdaptiveLasso
    named = {"cox": riata.Cox(ties="breslow"), "several": "gaussian"}.get(family, family)
    weights, folds = rng.integers(3, size=150), np.arange(150) % 3

    def fit(rows, **row_data):
        model = make(pilot, family=named, alphas=9, alpha_min_ratio=0.01, cv=splits_of(folds[rows]))
        return model.set_params(alpha="min").fit(X.iloc[rows], y[rows], **row_data)

    weighted, repeated = (
        fit(np.arange(150), sample_weight=weights),
        fit(np.arange(150).repeat(weights)),
    )
    assert set(X.columns[weighted.indices_]) >= {"age", "colour"}
    assert_allclose(weighted.scores_, repeated.scores_, atol=1e-4)
    assert_allclose(weighted.cv_results_["mean"], repeated.cv_results_["mean"], rtol=1e-4)
