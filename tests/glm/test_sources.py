"""X on disk or in Dask chunks gives the answer of the same X in memory."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from glm.problems import MAIN_FAMILIES, draw_target, riata_family
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import ShuffleSplit

import riata
from riata.columns import sources
from riata.glm import moments
from riata.glm.blocks.streamed import StreamedBlock
from riata.glm.choosing import tuning
from riata.glm.tracing import streamed_screen, working_set

WIDE, TALL, NARROW = (80, 1500), (900, 450), (600, 12)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 2**18)
    monkeypatch.setattr(streamed_screen, "_STRIP", 300)


def make(shape, family="gaussian"):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape).astype(np.float32)
    y = draw_target(family, X.astype(float), rng, 1.5)
    X[:, 1] = 1000 + 3 * X[:, 1]
    X[:, 5], X[:, 7] = 1, 2 * X[:, 0]
    return np.roll(X, -1, axis=1), y


def assert_same(model, expected):
    assert len(expected.indices_) >= 2
    assert_array_equal(np.sort(model.indices_), np.sort(expected.indices_))
    # Two solvers may order scores that agree within their tolerance differently.
    assert_allclose(
        expected.scores_[model.indices_], expected.scores_[expected.indices_], atol=1e-6
    )
    assert_allclose(model.coef_, expected.coef_, atol=2e-4)
    assert model.notes_ == expected.notes_
    assert model.summary()["status"].to_list() == expected.summary()["status"].to_list()
    if expected.cv_results_ is not None:
        assert_allclose(model.cv_results_["mean"], expected.cv_results_["mean"], rtol=1e-4)


def check(model, X, y, streamed=None, **row_data):
    expected = clone(model).fit(X, y, **row_data)
    streamed = sources.Stored(X) if streamed is None else streamed
    assert_same(model.fit(streamed, y, **row_data), expected)
    predict = "decision_function" if hasattr(model, "classes_") else "predict"
    assert_allclose(getattr(model, predict)(streamed), getattr(model, predict)(X), rtol=1e-9)


def model_for(family, **options):
    options = {"cv": 3, "alphas": 12, "alpha_min_ratio": 0.1, "random_state": 0} | options
    if "nomial" in family:
        return riata.LassoClassifier(**options)
    return riata.Lasso(family=riata_family(family), **options)


@pytest.mark.parametrize("shape", [WIDE, NARROW])
@pytest.mark.parametrize(
    ("dtype", "order"), [("int8", "C"), ("int8", "F"), ("float16", "C"), (">f8", "F")]
)
def test_a_memory_map_of_any_type_and_order(tmp_path, monkeypatch, dtype, order, shape):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 8 * np.prod(shape) // 3)
    rng = np.random.default_rng(0)
    X = rng.binomial(2, rng.uniform(0.05, 0.5, shape[1]), shape).astype(float)
    y = 2 * X[:, 0] + 2 * X[:, 8] - 3 * X[:, -1] + rng.normal(size=len(X)) / 2
    np.save(tmp_path / "X.npy", np.asarray(X, dtype, order=order))
    check(model_for("gaussian"), X, y, np.load(tmp_path / "X.npy", mmap_mode="r"))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("shape", [WIDE, TALL])
@pytest.mark.parametrize("family", MAIN_FAMILIES)
def test_every_family(family, shape):
    check(model_for(family), *make(shape, family))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("shape", "family"), [(WIDE, "gaussian"), (TALL, "binomial")])
@pytest.mark.parametrize(
    "options",
    [
        lambda p: {"l1_ratio": 0.5, "standardize": False},
        lambda p: {
            "fit_intercept": False,
            "penalty_factor": np.r_[np.inf, 1, 0, 1 : 3 : 1j * (p - 3)],
        },
        # Column 6 is a copy, and would leave the solution open.
        lambda p: {"bounds": (0, np.where(np.arange(p) == 6, 0, np.inf)), "relax": True},
        lambda p: {"feature_groups": np.arange(p) % (p // 3)},
        lambda p: {"cv": ShuffleSplit(2, test_size=0.3, random_state=0), "scoring": "mae"},
        lambda p: {"n_features_to_select": 6},
        lambda p: {"l1_ratio": 0.0, "cv": 2, "alphas": 3, "alpha": "min"},
    ],
)
def test_options(options, shape, family):
    check(model_for(family, **options(shape[1])), *make(shape, family))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("chunks", [None, (70, 400)])
@pytest.mark.parametrize(
    ("shape", "family"), [(WIDE, "gaussian"), (TALL, "gaussian"), (TALL, "binomial")]
)
def test_gaps_and_weights(shape, family, chunks):
    X, y = make(shape, family)
    rng = np.random.default_rng(1)
    X[:, ::3][rng.random(X[:, ::3].shape) < 0.1] = np.nan
    streamed = chunks and da.from_array(X, chunks)
    model = model_for(family, alphas=4, cv=2, alpha="min", alpha_min_ratio=0.2)
    check(model, X, y, streamed, sample_weight=rng.integers(0, 9, len(X)))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("pilot", ["ridge", "lasso"])
@pytest.mark.parametrize(
    ("shape", "family"), [(WIDE, "gaussian"), ((160, 1500), "binomial"), (NARROW, "binomial")]
)
def test_adaptive_lasso(shape, family, pilot):
    kind = riata.AdaptiveLasso if family == "gaussian" else riata.AdaptiveLassoClassifier
    check(kind(pilot, cv=3, alphas=10, alpha="min", random_state=0), *make(shape, family))


@pytest.mark.usefixtures("small_blocks")
def test_a_path_and_an_alpha_off_its_grid():
    X, y = make(WIDE)
    path, expected = riata.fit_path(sources.Stored(X), y), riata.fit_path(X, y)
    assert_allclose(path.coef.toarray(), expected.coef.toarray(), atol=1e-5)
    assert_allclose(path.predict(sources.Stored(X), 0.3), expected.predict(X, 0.3), atol=1e-5)


def test_a_far_cell_and_an_infinite_one_are_named():
    X, y = make(NARROW)
    X[17, 3] = 99999
    with pytest.warns(riata.RiataWarning, match="99999 in column 3 of X, row 17"):
        riata.fit_path(sources.Stored(X), y)
    X[17, 3] = np.inf
    with pytest.raises(ValueError, match="column 3 of X, at row 17"):
        riata.fit_path(sources.Stored(X), y)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 700), st.integers(1, 9), st.sampled_from("CF"))
def test_a_streamed_block_is_its_columns(seed, n_rows, n_columns, order):
    rng = np.random.default_rng(seed)
    X = np.asarray(rng.integers(-3, 4, (n_rows, n_columns)), np.int8, order=order)
    rows = np.flatnonzero(rng.random(n_rows) < np.r_[1, np.full(n_rows - 1, rng.random())])
    columns = np.flatnonzero(rng.random(n_columns + 1) < np.r_[1, np.full(n_columns, 0.6)])
    is_real = columns < n_columns
    centre, scale = rng.normal(size=len(columns)) * is_real, 1 + rng.random(len(columns)) * is_real
    Z = (np.c_[X, np.ones(n_rows)][rows][:, columns] - centre) / scale
    coefs, residuals = rng.normal(size=(3, len(columns))), rng.normal(size=(3, len(rows)))
    some = rng.permutation(len(columns))[: rng.integers(1, 4)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "BLOCK_BYTES", 1000)
        block = StreamedBlock(sources.Stored(X), rows, columns, centre, scale, centre)
        assert_allclose(block.combine(coefs), coefs @ Z.T, atol=1e-10)
        assert_allclose(block.correlate(residuals), residuals @ Z, atol=1e-10)
        gram = Z[:, some].T * residuals[0] @ Z
        assert_allclose(block.gram(residuals[0], some, np.arange(len(columns))), gram, atol=1e-9)
        assert_allclose(block.kernel(scale), Z * scale @ Z.T, atol=1e-10)
        assert_allclose(block.dense(some), Z[:, some].T)


def test_the_folds_share_their_passes(monkeypatch):
    X, y = make(WIDE)
    passes, run = [], sources.Stored.map
    monkeypatch.setattr(sources.Stored, "map", lambda *given: passes.append(1) or run(*given))
    riata.fit_path(sources.Stored(X), y)
    for_one_path = len(passes)
    riata.Lasso().fit(sources.Stored(X), y)
    assert len(passes) - for_one_path < 3 * for_one_path


@pytest.mark.parametrize(
    ("shape", "family"), [((500, 30_000), "gaussian"), ((30_000, 500), "binomial")]
)
def test_x_is_never_converted_whole(monkeypatch, shape, family):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 2**22)
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 3, shape, np.int8)
    y, model = draw_target(family, X[:, :3], rng), model_for(family)
    model.fit(sources.Stored(X[:450, :450]), y[:450])
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(model.indices_) >= {0, 1, 2}
    assert peak < 3 * X.nbytes  # as float32 it would take 4


def make_every_path_costly(monkeypatch):
    for module in tuning, working_set:
        monkeypatch.setattr(module, "COSTLY_CELLS", 0)
    monkeypatch.setattr(tuning, "_FIRST_STAGE_CELLS", 0)


@pytest.mark.parametrize("hides_a_contrast", [False, True])
@pytest.mark.parametrize(
    ("form", "family"),
    [(np.asarray, "gaussian"), (sp.csr_array, "gaussian"), (sources.Stored, "binomial")],
)
def test_a_costly_path_goes_on_to_a_contrast_that_enters_after_the_noise(
    monkeypatch, form, family, hides_a_contrast
):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 300))
    y = X[:, :5].sum(axis=1) / 2 + hides_a_contrast * X[:, 7] + rng.normal(size=3000)
    X[:, 7] = X[:, 6] + X[:, 7] / 50
    X[::50, 20] = np.nan
    y = y if family == "gaussian" else y > 0
    model = model_for(family, alphas=60, alpha_min_ratio=None)
    expected = clone(model).fit(X, y)
    make_every_path_costly(monkeypatch)
    monkeypatch.setattr(moments, "_MAX_PRODUCT_COLUMNS", 0)
    model.fit(form(X), y)
    assert ({6, 7} <= set(model.indices_)) == hides_a_contrast
    assert ("The path ends" in "".join(model.notes_)) != hides_a_contrast
    assert_allclose(
        [model.alpha_min_, model.alpha_1se_], [expected.alpha_min_, expected.alpha_1se_]
    )


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize("n_true", [3, 60])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, sources.Stored])
def test_a_costly_path_ends_early_with_the_same_choice(monkeypatch, form, n_true, rule):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 700))
    y = X[:, :n_true].sum(axis=1) + rng.normal(size=300)
    expected = riata.Lasso(alpha=rule, cv=3, random_state=0).fit(X, y)
    make_every_path_costly(monkeypatch)
    model = clone(expected).fit(form(X), y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-4)
    curve, whole = model.cv_results_["mean"], expected.cv_results_["mean"]
    assert_allclose(curve, whole[: len(curve)], rtol=1e-3)
    assert (len(curve) < len(whole)) == ("The path ends" in "".join(model.notes_)) == (n_true == 3)


def test_short_stretches_on_large_sparse_x_give_the_same_path(monkeypatch):
    rng = np.random.default_rng(0)
    X = sp.csc_array(rng.normal(size=(300, 900)) * (rng.random((300, 900)) < 0.2))
    y = X[:, :3].sum(axis=1) + rng.normal(size=300)
    expected = riata.fit_path(X, y, alpha_min_ratio=0.1)
    monkeypatch.setattr(working_set, "_ENTERING_CELLS", 300)
    path = riata.fit_path(X, y, alpha_min_ratio=0.1)
    assert_allclose(path.coef.toarray(), expected.coef.toarray(), atol=1e-5)
