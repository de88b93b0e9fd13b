"""Categories and gaps in the kernel selectors, against dense kernels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from dependence import dense

from riata import HSICLasso, NOCCOLasso


def make(n=150, seed=0):
    rng = np.random.default_rng(seed)
    columns = {f"x{j}": rng.normal(size=n) for j in range(8)}
    columns |= {f"c{size}": rng.integers(size, size=n) for size in (2, 3, 5, 12, 40)}
    y = columns["x0"] ** 2 + 2 * (columns["c5"] % 2) + 2 * columns["x1"] + rng.normal(size=n) / 2
    for name in "x1", "x2", "x3":
        columns[name][rng.random(n) < 0.2] = np.nan
    frame = pd.DataFrame(columns)
    for name in frame.filter(like="c"):
        frame[name] = frame[name].map("level {}".format).mask(frame[name] == 0)
    return frame, y


def dense_problem(frame, y, epsilon=0, batches=None):
    kernels = [
        dense.gaussian_kernel(frame[name])
        if name[0] == "x"
        else dense.delta_kernel(frame[name].fillna("gap").tolist())
        for name in frame
    ]
    flat = np.array(
        [dense.unit(dense.whitened(k, epsilon) if epsilon else k, batches) for k in kernels]
    )
    target = dense.unit(dense.gaussian_kernel(y), batches)
    return flat @ flat.T, flat @ target


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(("Selector", "epsilon"), [(HSICLasso, 0), (NOCCOLasso, 1e-3)])
def test_relevance_and_similarity_match_dense_kernels(Selector, epsilon, batched):
    frame, y = make()
    batches = np.arange(len(y)) % 3 if batched else None
    model = Selector(8, robust=False).fit(frame, y, covariates=batches)
    gram, relevance = dense_problem(frame, y, epsilon, batches)
    np.testing.assert_allclose(model.relevance_, relevance, rtol=5e-3 if epsilon else 5e-4)
    for name in [] if batched else ["c12", "x1"]:
        found = model.neighbors(name, 20, frame)
        expected = gram[frame.columns.get_loc(name), found["index"]]
        np.testing.assert_allclose(found["similarity"], expected, rtol=5e-3)


def test_the_path_is_optimal_once_chance_is_taken_from_many_levels():
    frame, y = make()
    model = HSICLasso(9, robust=False).fit(frame, y)
    gram, relevance = dense_problem(frame, y)
    n = len(y)
    chance = np.trace(dense.unit(dense.gaussian_kernel(y)).reshape(n, n)) / (n - 1)
    ranks = [frame[name].nunique() if name[0] == "c" else 1 for name in frame]
    linear = relevance - (np.sqrt(ranks) - 1) * chance
    assert dense.kkt_violation(gram, linear, model.path_.alphas, model.path_.coef.toarray()) < 1e-5


def test_many_levels_of_noise_are_picked_no_more_than_other_noise():
    picks = [HSICLasso(4).fit(*make(seed=seed)).indices_ for seed in range(30)]
    counts = np.bincount(np.concatenate(picks), minlength=13)
    assert counts[[0, 1, 10]].min() >= 27
    assert counts[12] <= 6


def test_neither_the_library_nor_the_names_of_levels_matter():
    frame, y = make()
    renamed = {
        name: [cell[::-1] if isinstance(cell, str) else None for cell in frame[name]]
        if name[0] == "c"
        else frame[name].to_numpy()
        for name in frame
    }
    model, expected = HSICLasso(6).fit(pl.DataFrame(renamed), y), HSICLasso(6).fit(frame, y)
    np.testing.assert_allclose(model.scores_, expected.scores_, atol=1e-6)
    assert any("gap" in note and "'x1'" in note for note in model.notes_)


def test_gaps_alone_can_matter_and_a_wild_cell_beside_them_does_not():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 20))
    y = X[:, 0] + 2 * (X[:, 1] > 0)
    X[:, 1] = np.where(X[:, 1] > 0, 7.0, np.nan)
    X[:20, 0], X[30, 0], X[:, 2] = np.nan, 1e9, np.nan
    X[:, 3] = -X[:, 0]
    summary = HSICLasso(2).fit(X, y).summary()
    assert summary["status"][:4].to_list() == ["selected", "selected", "constant", "duplicate"]


def test_a_category_and_its_numbering_are_neighbours():
    rng = np.random.default_rng(0)
    years = rng.integers(12, size=3000)
    frame = pd.DataFrame(rng.normal(size=(3000, 5))).add_prefix("x")
    frame["years"], frame["school"] = years, np.array(list("qwertyuiopas"))[years]
    model = HSICLasso(1).fit(frame, years + rng.normal(size=3000))
    assert model.neighbors("years")["feature"].tolist() == ["school"]


def test_the_rarest_of_very_many_levels_are_pooled():
    rng = np.random.default_rng(0)
    towns = np.minimum(rng.geometric(0.004, 4000), 900)
    frame = pd.DataFrame({"town": pd.Categorical(towns), "x": rng.normal(size=4000)})
    model = HSICLasso(1).fit(frame, towns % 2)
    assert model.indices_.tolist() == [0]
    assert any("511 commonest" in note for note in model.notes_)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame])
def test_transform_keeps_text_and_dates(convert):
    days = np.arange(60).astype("M8[D]").astype("M8[ms]")
    frame = convert({"noise": np.sin(np.arange(60) ** 2), "day": days, "kind": list("abc") * 20})
    y = np.arange(60) / 20 + np.arange(60) % 3
    model = HSICLasso(2).fit(frame, y)
    assert model.transform(frame).equals(frame[["day", "kind"]])
    with pytest.raises(ValueError, match="same order"):
        model.transform(frame[["kind", "day", "noise"]])
