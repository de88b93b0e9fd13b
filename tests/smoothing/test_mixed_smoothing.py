"""Categories and gaps in SpAM and the kernel models."""

import numpy as np
import polars as pl
import pytest
from mixed_tables import TRUE, make_table
from numpy.testing import assert_allclose

import riata


@pytest.mark.parametrize("has_classes", [False, True])
def test_spam_selects_whole_columns(has_classes):
    X, y = make_table(500, n_noise_levels=40)
    y = np.digitize(y, [-1, 1]) if has_classes else y
    for size in [3] if has_classes else ["auto", 3]:
        model = riata.SpAM(size, alphas=15).fit(X, y)
        assert set(X.columns[model.indices_]) == TRUE
    assert model.summary()["status"].iloc[-1] == "identifier"
    assert any(note.startswith("Gaps in 'dose'") for note in model.notes_)


def test_spam_with_straight_lines_is_the_lasso():
    X, y = make_table(300)
    spam, lasso = riata.SpAM(alpha=0.05, n_basis=1).fit(X, y), riata.Lasso(0.05).fit(X, y)
    assert_allclose(spam.scores_, lasso.scores_, atol=1e-6)
    new = X.assign(colour=X["colour"].replace({"red": "unseen"}), age=X["age"].where(X.index > 9))
    assert_allclose(spam.predict(new), lasso.predict(new), atol=1e-6)
    curve = spam.curve("colour")
    assert curve["value"].tolist() == ["blue", "green", "red", "(missing)"]
    assert_allclose(curve["effect"], lasso.coef_[lasso.coef_features_ == 1], atol=1e-6)
    assert_allclose(spam.curve("colour", ["red", "unseen"])["effect"], [curve["effect"][2], 0])
    assert not spam.curve("noise_kind")["effect"].isna().any()


def test_spam_selects_nothing_from_mixed_noise():
    sizes = []
    for seed in range(10):
        X = make_table(200, seed, n_noise_levels=40)[0]
        y = np.random.default_rng(100 + seed).standard_normal(200)
        sizes.append(len(riata.SpAM(alphas=15).fit(X, y).indices_))
    assert np.count_nonzero(sizes) <= 1


def test_the_kernel_between_mixed_rows():
    X, y = make_table(80)
    new = make_table(20, seed=1)[0].assign(noise=np.nan).replace({"colour": {"red": "unseen"}})
    model = riata.KernelRidgeRegression(alpha=0.5, width=1.0).fit(X, y)

    def kernel(rows):
        total = 0
        for name in X.columns[:-1]:
            a, b = rows[name], X[name]
            if b.dtype.kind == "f":
                a, b, scale = a.fillna(b.mean()), b.fillna(b.mean()), b.std(ddof=0)
                total += (np.subtract.outer(a.to_numpy(), b.to_numpy()) / scale) ** 2
            else:
                a, b = (np.array(side.fillna("gap").tolist()) for side in (a, b))
                total += 2 * (a[:, None] != b) / (b[:, None] != b).mean()
        return np.exp(-total / 5 / 2)

    system = np.block([[kernel(X) + 0.5 * np.eye(80), np.ones((80, 1))], [np.ones(80), 0]])
    *dual, intercept = np.linalg.solve(system, np.r_[y, 0])
    assert_allclose(model.predict(new), kernel(new) @ dual + intercept, atol=1e-5)


@pytest.mark.parametrize("make", [riata.KernelLasso, riata.KernelLogisticRegression])
def test_kernel_models_do_not_depend_on_the_names_of_levels(make):
    X, y = make_table(200)
    y = y > 0 if make is riata.KernelLogisticRegression else y
    renamed = pl.from_pandas(X.replace({"colour": {"blue": "ultramarine"}}))
    first, second = (make(width=1.0, max_centers=60).fit(table, y) for table in (X, renamed))
    assert first.score(X, y) > 0.6
    assert_allclose(1.0 * first.predict(X), 1.0 * second.predict(renamed), atol=1e-4)
    assert "Identifiers are left out: 'id'." in first.notes_
