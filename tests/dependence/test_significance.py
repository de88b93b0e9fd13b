"""P-values, q-values and the automatic number of features, in the HSIC family."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from dependence import dense
from scipy import stats

from riata import CKTA, HSICLasso, NOCCOLasso
from riata.dependence.kernels import sums
from riata.dependence.kernels.grid import bin_moments
from riata.dependence.significance.permutation import central_moments, unit_sums
from riata.dependence.significance.tail import Tail
from riata.evaluation.generators import make_data1, make_data2
from riata.runtime.arena import new_arena

FAMILY = [HSICLasso, NOCCOLasso, CKTA]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def dense_sums(flat):
    K = flat.reshape(2 * [round(len(flat) ** 0.5)])
    d = np.diag(K) - np.diag(K).mean()
    traces = [np.trace(np.linalg.matrix_power(K, power)) for power in (1, 2, 3, 4)]
    return np.array([*traces, d @ d, (d**3).sum(), d @ K @ d, d @ np.diag(K @ K), (K**3).sum()])


def is_calibrated(p_values, least=0.4):
    """Whether about as many are under 0.05 and 0.005 as should be, or at least `least` of that."""
    counts = np.array([np.sum(p_values < 0.05), np.sum(p_values < 0.005)])
    expected = len(p_values) * np.array([0.05, 0.005])
    return counts[0] >= least * expected[0] and (counts <= stats.poisson.ppf(0.999, expected)).all()


@pytest.mark.parametrize("seed", range(4))
def test_moments_are_those_of_all_the_permutations(seed):
    rng, n = np.random.default_rng(seed), 6 + seed % 2
    K = dense.unit(dense.gaussian_kernel(rng.lognormal(size=n)))
    L = dense.unit(dense.delta_kernel(rng.permutation(n) ** 2 // 12))
    orders = np.array(list(itertools.permutations(range(n))))
    values = K.reshape(n, n)[orders[:, :, None], orders[:, None]].reshape(len(orders), -1) @ L
    moments = central_moments(unit_sums(dense_sums(K)), unit_sums(dense_sums(L)), n)
    np.testing.assert_allclose(np.ravel(moments), stats.moment(values, [2, 3]), atol=1e-12)


@pytest.mark.parametrize("epsilon", [0.0, 1e-3])
@pytest.mark.parametrize("width", [0.3, 1, 4])
def test_a_few_points_stand_in_for_a_column(rng, width, epsilon):
    for x in rng.normal(size=150), rng.exponential(size=150), rng.poisson(0.3, 150):
        kernel = dense.gaussian_kernel(x, width)
        expected = dense_sums(dense.unit(dense.whitened(kernel, epsilon) if epsilon else kernel))
        bins, offsets, arena = np.empty(150, "i4"), np.empty(150, "f4"), new_arena()
        moments = bin_moments(stats.zscore(x) / width, bins, offsets, arena)
        sums.gaussian_sums(moments, 150, epsilon * 150, found := np.empty(sums.N_SUMS), arena)
        slack = 0.02 if epsilon else 2e-3  # whitening brings out finer detail
        np.testing.assert_allclose(unit_sums(found)[:, 0], expected, rtol=0.1, atol=slack)


def test_sums_of_levels_and_of_factors(rng):
    labels = rng.geometric(0.3, 120)
    flat = dense.unit(dense.delta_kernel(labels))
    sums.level_sums(np.unique_counts(labels).counts.astype(float), found := np.empty(sums.N_SUMS))
    np.testing.assert_allclose(unit_sums(found)[:, 0], dense_sums(flat))
    values, vectors = np.linalg.eigh(flat.reshape(120, 120))
    factor = (vectors * np.sqrt(np.abs(values))).T
    np.testing.assert_allclose(sums.factor_sums(factor), dense_sums(flat), rtol=1e-6)


@pytest.mark.parametrize("freedom", [1, 3, 40])
def test_the_tail_is_exact_for_a_chi_square(freedom):
    tail = Tail(np.full((3, 1), float(freedom)), np.sqrt([8 / freedom]))
    deviations = (stats.chi2.isf(1e-8, freedom) - freedom) / np.sqrt(2 * freedom)
    assert tail.beyond(deviations) == pytest.approx(1e-8, rel=1e-4)
    assert tail.deviations(1e-8) == pytest.approx(deviations, rel=1e-4)


@pytest.mark.parametrize(("n", "n_ones", "n_class"), [(200, 3, 5), (200, 10, 10), (2000, 8, 100)])
def test_rare_values_against_a_rare_class_follow_fishers_test(n, n_ones, n_class):
    """A chi-square is off by many powers of ten here."""
    met, rows = np.arange(2, 7)[: n_ones - 1], np.arange(n)[:, None]
    X = (rows < met) | (rows >= n - n_ones + met)
    p_values = HSICLasso(1).fit(X, rows[:, 0] < n_class).p_values_
    exact = stats.hypergeom.sf(met - 1, n, n_ones, n_class)
    assert (p_values > exact / 2).all()
    assert (p_values < exact * 10).all()


def odd_columns(rng, n, width):
    shape = n, width
    numbers = [
        rng.normal(size=shape),
        rng.lognormal(0, 2, shape),
        rng.poisson(1, shape),
        np.where(rng.random(shape) < 0.2, np.nan, rng.normal(size=shape)),
        rng.random(shape) < 0.03,
    ]
    levels = pd.DataFrame(rng.integers(25, size=(n, width // 10))).astype("category")
    return pd.concat([pd.DataFrame(np.hstack(numbers)), levels], axis=1, ignore_index=True)


TARGETS = {
    "numbers": lambda rng: rng.exponential(size=120),
    "a rare class": lambda rng: rng.permutation(np.r_[[2] * 4, [0, 1] * 58]),
    "several outputs": lambda rng: rng.normal(size=(120, 3)),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("Selector", [HSICLasso, NOCCOLasso])
def test_noise_gives_even_p_values_and_an_empty_answer(rng, Selector, target):
    X = odd_columns(rng, 120, 40)
    models = [Selector().fit(X, TARGETS[target](rng)) for _ in range(25)]
    assert is_calibrated(np.concatenate([model.p_values_ for model in models]))
    assert sum(len(model.indices_) > 0 for model in models) <= 3


def repeated(rng, sizes, within):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    cells = rng.normal(size=(len(sizes), 301))[groups]
    return cells + within * rng.normal(size=cells.shape), {"groups": groups}


def confounded(rng, n_numbers):
    covariates = np.c_[rng.integers([2, 3], size=(400, 2)), rng.normal(size=(400, n_numbers))]
    cells = covariates.sum(axis=1, keepdims=True) + rng.normal(size=(400, 301))
    return cells, {"covariates": covariates}


def scaled_by_batch(rng):
    batch = rng.integers(4, size=(200, 1))
    return 3 * batch + (1 + batch) * rng.normal(size=(200, 301)), {"covariates": batch}


@pytest.mark.parametrize(
    "design",
    [
        lambda rng: repeated(rng, [4] * 60, 0),
        lambda rng: repeated(rng, rng.geometric(0.25, 80), 0),
        lambda rng: repeated(rng, rng.geometric(0.25, 80), 1),
        lambda rng: confounded(rng, 0),
        lambda rng: confounded(rng, 1),
        lambda rng: confounded(rng, 8),
        lambda rng: confounded(rng, 20),
        scaled_by_batch,
    ],
)
def test_groups_and_covariates_explain_dependence_away_but_leave_a_real_one(rng, design):
    p_values = []
    for _ in range(5):
        cells, row_data = design(rng)
        X, y = cells[:, 1:], cells[:, 0]
        p_values.append(HSICLasso().fit(X, y, **row_data).p_values_)
    assert is_calibrated(np.concatenate(p_values))
    assert not is_calibrated(HSICLasso().fit(X, y).p_values_)
    assert HSICLasso().fit(X, y + 2 * X[:, 7], **row_data).indices_[0] == 7


def test_pairs_reveal_a_shift_that_the_differences_between_subjects_hide(rng):
    subject, after = np.divmod(np.arange(160), 2)
    X = rng.normal(size=(80, 50))[subject] + 0.2 * rng.normal(size=(160, 50))
    X[:, 3] += 0.35 * after
    assert len(HSICLasso().fit(X, after).indices_) == 0
    assert HSICLasso().fit(X, after, groups=subject).indices_.tolist() == [3]


def test_groups_in_any_form():
    X, y, _ = make_data1(120, 10)
    codes = np.arange(120) // 3
    expected = HSICLasso().fit(X, y, groups=codes).p_values_
    named = pd.Series([f"patient {code}" for code in codes])
    np.testing.assert_allclose(HSICLasso().fit(X, y, groups=named).p_values_, expected, rtol=1e-3)
    np.testing.assert_array_equal(
        HSICLasso().fit(X, y, groups=np.arange(120)).p_values_, HSICLasso().fit(X, y).p_values_
    )
    assert any("only 4 groups" in note for note in HSICLasso().fit(X, y, groups=codes % 4).notes_)
    for bad, message in (codes[1:], "119 rows"), (0 * codes, "one group"), (X[:, :2], "one column"):
        with pytest.raises(ValueError, match=message):
            HSICLasso().fit(X, y, groups=bad)


@pytest.mark.parametrize("Selector", FAMILY)
@pytest.mark.parametrize("make", [make_data1, make_data2])
def test_auto_finds_the_true_set_among_odd_columns(rng, Selector, make):
    X, y, true = make(500, 100)
    X = pd.concat([pd.DataFrame(X), odd_columns(rng, 500, 20)], axis=1, ignore_index=True)
    assert sorted(Selector().fit(X, y).indices_) == true.tolist()


def test_auto_ends_on_the_path_of_a_fixed_number():
    X, y, _ = make_data1(400, 30)
    model = HSICLasso(robust=False).fit(X, y)
    gram, linear = dense.problem(X, dense.gaussian_kernel(y))
    expected = dense.solve(gram, linear, model.path_.alphas[-1])
    np.testing.assert_allclose(model.scores_, expected, atol=1e-5)


def test_an_empty_answer_names_the_nearest(rng):
    X = pd.DataFrame(rng.normal(size=(80, 20))).add_prefix("gene").assign(flat=1.0)
    model = HSICLasso().fit(X, rng.normal(size=80))
    assert len(model.indices_) == 0
    assert model.nearest_.tolist() == np.argsort(model.p_values_)[:5].tolist()
    assert any("Nothing" in n and f"'gene{model.nearest_[0]}'" in n for n in model.notes_)


def test_with_many_rows_a_negligible_dependence_is_left_out(rng):
    X = rng.normal(size=(40_000, 3))
    model = HSICLasso().fit(X, X @ [1, 0.5, 0.05] + 0.1 * rng.normal(size=40_000))
    assert model.p_values_[2] < 1e-6
    assert model.indices_.tolist() == [0, 1]
    assert any("1% of" in note for note in model.notes_)


def test_auto_says_when_it_reaches_its_limit(rng):
    y = np.arange(3000) % 2
    model = HSICLasso().fit(rng.normal(size=(3000, 130)) + 0.4 * y[:, None], y)
    assert len(model.indices_) == 100
    assert any("the most that 'auto' takes" in note for note in model.notes_)


@pytest.mark.parametrize("k", ["auto", 3])
def test_q_values_are_benjamini_and_hochbergs(k):
    X, y, _ = make_data1(150, 60)
    X[:, 9] = 2
    model = HSICLasso(k).fit(X, y)
    table, varies = model.summary(), np.arange(60) != 9
    expected = stats.false_discovery_control(model.p_values_[varies])
    np.testing.assert_allclose(table["q_value"].to_numpy()[varies], expected)
    np.testing.assert_array_equal(table["p_value"], model.p_values_)
    assert model.p_values_[9] == model.q_values_[9] == 1


def test_p_values_follow_a_refit_and_a_pickle_that_holds_no_data(rng):
    X, y, _ = make_data1(2000, 30)
    model = HSICLasso(2)
    assert not hasattr(model, "p_values_")
    assert model.fit(X, y).q_values_[0] < 1e-20
    stored = pickle.dumps(model.fit(X, rng.permutation(y)))
    assert len(stored) < y.nbytes
    assert pickle.loads(stored).q_values_[0] == model.q_values_[0] > 0.01


@pytest.mark.parametrize("extra", [None, "groups", "covariates"])
def test_p_values_ignore_storage_and_the_order_of_the_rows(rng, extra):
    X, y, _ = make_data1(200, 20)
    X[X < 0.5] = 0
    labels, order = np.arange(200) // 5, rng.permutation(200)

    def p_values(X, rows):
        return HSICLasso().fit(X, y[rows], **({extra: labels[rows]} if extra else {})).p_values_

    expected = p_values(X, slice(None))
    np.testing.assert_allclose(p_values(X[order], order), expected, rtol=0.02)
    np.testing.assert_allclose(p_values(sp.csc_array(X), slice(None)), expected, rtol=0.02)


@pytest.mark.parametrize("n", [3, 5, 6, 7, 12])
@pytest.mark.parametrize("extra", [None, "groups", "covariates"])
def test_few_rows_give_no_false_certainty(rng, n, extra):
    X = np.c_[rng.normal(size=(n, 200)), np.eye(n)]
    row_data = {extra: np.arange(n) % 2} if extra else {}
    model = HSICLasso().fit(X, rng.normal(size=n), **row_data)
    assert ((model.p_values_ > 2e-4) & (model.p_values_ <= 1)).all()


@pytest.mark.parametrize("k", ["all", "10", None])
def test_another_word_for_the_number_is_refused(k):
    with pytest.raises(ValueError, match="n_features_to_select"):
        HSICLasso(k).fit(*make_data1(30, 5)[:2])


@pytest.mark.parametrize("classes", [False, True])
def test_p_values_are_those_of_plain_shuffling(rng, classes):
    n, n_shuffles = 60, 20_000
    y = np.arange(n) % 3 if classes else rng.normal(size=n)
    drift = rng.normal(size=(n, 8)) + np.linspace(0, 0.5, 8) * y[:, None]
    X = np.c_[drift, np.exp(drift), np.round(drift)]
    L = dense.unit((dense.delta_kernel if classes else dense.gaussian_kernel)(y)).reshape(n, n)
    K = np.array([dense.unit(dense.gaussian_kernel(x)) for x in X.T])
    orders = (rng.permutation(n) for _ in range(n_shuffles))
    observed = K @ L.ravel()
    counted = sum(K @ L[order][:, order].ravel() >= observed for order in orders) / n_shuffles
    p_values = HSICLasso(robust=False).fit(X, y).p_values_
    assert counted.min() < 0.01 < 0.2 < counted.max()
    assert (np.abs(p_values - counted) < 0.2 * counted + 4 * np.sqrt(p_values / n_shuffles)).all()


@pytest.mark.parametrize("selector", [HSICLasso, NOCCOLasso])
@pytest.mark.parametrize("width", [0.1, 100.0])
def test_only_a_constant_column_is_taken_for_one_at_any_width(selector, width):
    rng = np.random.default_rng(0)
    X = np.c_[rng.standard_normal(50), np.full(50, 3.0), np.full(50, np.nan), np.eye(50)[0]]
    fit = selector(2, width=width).fit(X, X[:, 0])
    assert (fit.relevance_ > 0).tolist() == [True, False, False, True]
    assert fit.p_values_[1:3].tolist() == [1, 1]
    assert fit.p_values_[0] < 0.05
