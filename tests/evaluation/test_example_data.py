import numpy as np
import pytest

from riata import load_boston, make_data1, make_data2, make_zou


def test_boston_is_the_table_that_glmnet_sees():
    X, y, names = load_boston()
    assert X.shape == (506, 13)
    assert (names[0], names[5], names[-1]) == ("crim", "rm", "lstat")
    # glmnet's largest lambda on MASS::Boston.
    standardised = (X - X.mean(axis=0)) / X.std(axis=0)
    assert np.abs(standardised.T @ y / 506).max() == pytest.approx(6.777653645, abs=1e-9)


@pytest.mark.parametrize(
    ("make", "n_features", "true", "signal"),
    [
        (make_data1, 256, 4, lambda x: -2 * np.sin(2 * x[0]) + x[1] ** 2 + x[2] + np.exp(-x[3])),
        (make_data2, 1000, 3, lambda x: x[0] * np.exp(2 * x[1]) + x[2] ** 2),
    ],
)
def test_the_true_features_explain_all_but_unit_noise(make, n_features, true, signal):
    X, y, features = make(2000)
    assert X.shape == (2000, n_features)
    assert features.tolist() == list(range(true))
    assert np.std(y - signal(X[:, features].T)) == pytest.approx(1, abs=0.05)


def test_zou_design_breaks_the_irrepresentable_condition():
    X, y, true = make_zou(200_000, noise=5)
    assert np.linalg.lstsq(X, y)[0] == pytest.approx([5.6, 5.6, 5.6, 0], abs=0.1)
    assert np.std(y - 5.6 * X[:, true].sum(axis=1)) == pytest.approx(5, abs=0.05)
    decoy_on_true = np.linalg.lstsq(X[:, true], X[:, 3])[0]
    assert decoy_on_true.sum() == pytest.approx(3 * 0.23 / (1 - 2 * 0.39), abs=0.02)


@pytest.mark.parametrize("make", [make_data1, make_data2, make_zou])
def test_the_seed_decides_the_data(make):
    assert np.array_equal(make(20)[1], make(20, random_state=0)[1])
    assert not np.array_equal(make(20)[1], make(20, random_state=1)[1])


def test_too_few_features_for_the_formula():
    with pytest.raises(ValueError, match="at least 4 features"):
        make_data1(10, n_features=3)
