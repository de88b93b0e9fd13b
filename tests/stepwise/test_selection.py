"""KernelStepwise on problems with a known answer."""

import numpy as np
import pandas as pd
import pytest

import riata
from riata import KernelStepwise
from riata.stepwise import pairs
from riata.stepwise.search import Search

pytestmark = pytest.mark.filterwarnings("ignore:Wild values of y")


def normal(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, n_columns)), rng.normal(size=n_rows)


def selected(X, y, count="auto"):
    return sorted(KernelStepwise(count).fit(X, y).indices_.tolist())


@pytest.mark.parametrize("make", [riata.make_data1, riata.make_data2])
@pytest.mark.parametrize("seed", [0, 7, 46])
def test_the_papers_problems_at_100_rows(make, seed):
    X, y, true = make(100, random_state=seed)
    assert selected(X, y, len(true)) == true.tolist()


def test_a_sum_has_no_interactions_and_a_product_has_one():
    assert KernelStepwise().fit(*riata.make_data1(1500, 10)[:2]).interactions_ == []
    model = KernelStepwise().fit(*riata.make_data2(200, 50)[:2])
    assert [sorted(product) for product in model.interactions_] == [[0, 1]]


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_pair_with_no_marginal_effect(task):
    X, _ = normal(200, 1000)
    model = KernelStepwise(task=task).fit(X, np.sign(X[:, 17] * X[:, 900]))
    assert sorted(model.indices_) == [17, 900]
    assert any("act together" in note for note in model.notes_)


def test_a_pair_of_categories_with_no_marginal_effect():
    X, noise = normal(300, 20)
    table = pd.DataFrame(np.where(X > 0.43, "high", np.where(X < -0.43, "low", "middle")))
    assert selected(table.add_prefix("c"), (table[3] == table[11]) + noise / 4) == [3, 11]


def test_too_many_columns_for_all_pairs(monkeypatch):
    monkeypatch.setattr(pairs, "_MAX_CELLS", 400 * 40)
    X, noise = normal(400, 500)
    model = KernelStepwise().fit(X, X[:, 5] * X[:, 444] + noise / 3)
    assert sorted(model.indices_) == [5, 444]
    assert any("40 most promising of the 500" in note for note in model.notes_)


@pytest.mark.parametrize("count", ["auto", 2])
def test_a_proxy_that_enters_first_is_swapped_out(count):
    X, noise = normal(200, 30)
    X[:, 2] = X[:, 0] + X[:, 1] + X[:, 2] / 2
    y = X[:, 0] + X[:, 1] + noise / 5
    model = KernelStepwise(count).fit(X, y)
    assert model.relevance_.argmax() == 2
    assert sorted(model.indices_) == [0, 1]


def test_a_weak_feature_beside_a_strong_one_and_their_shares_of_variance():
    X, noise = normal(400, 200)
    y = 3 * X[:, 9] + X[:, 4] + noise / 2
    model = KernelStepwise(2).fit(X, y)
    assert model.indices_.tolist() == [9, 4]
    first = np.corrcoef(X[:, 9], y)[0, 1] ** 2
    second = 1 - np.var(noise / 2) / y.var() - first
    assert model.scores_[[9, 4]] == pytest.approx([first, second], abs=0.02)


def test_a_feature_of_the_spread():
    X, noise = normal(300, 50)
    assert selected(X, 2 * X[:, 0] + np.exp(X[:, 1]) * noise) == [0, 1]


def test_eight_classes_need_all_three_of_their_columns():
    X, _ = normal(200, 100)
    assert selected(X, (X[:, :3] > 0) @ [1, 2, 4]) == [0, 1, 2]


def test_a_category_and_the_gaps_of_a_number():
    X, noise = normal(300, 20)
    table = pd.DataFrame(X).add_prefix("x")
    table["x1"] = table["x1"].mask(X[:, 1] > 0.5).abs()
    table["x2"] = np.array(list("abcde"))[np.arange(300) % 5]
    table["x3"] = table["x3"].mask(X[:, 3] > 0.5)
    y = X[:, 0] + 2 * table["x1"].isna() + 2 * table["x2"].isin(["b", "d"]) + noise / 2
    assert selected(table, y) == [0, 1, 2]


@pytest.mark.parametrize("rare", [False, True])
def test_noise_seldom_gives_anything(rare):
    def problem(seed):
        X, y = normal(100, 60, seed)
        return (X > 1.9, y > 1.4) if rare else (X, y)

    # Were the rate 5%, 4 or more of 20 would have a chance of 1.6%.
    assert sum(len(selected(*problem(seed))) > 0 for seed in range(20)) < 4


def test_features_beyond_the_evidence_come_last_and_are_marked():
    X, y, true = riata.make_data1(200, 40)
    model = KernelStepwise(7).fit(X, y)
    assert (len(model.indices_), model.n_supported_) == (7, 4)
    assert sorted(model.indices_[:4]) == true.tolist()
    assert any("the last 3 add no more than chance" in note for note in model.notes_)


def test_auto_goes_on_while_columns_pay():
    X, noise = normal(400, 40)
    assert selected(X, X[:, :15].sum(axis=1) + noise) == list(range(15))


def test_a_rare_class_does_not_lead_the_search_on_through_noise(monkeypatch):
    sizes, scores = [], Search.scores
    monkeypatch.setattr(
        Search,
        "scores",
        lambda self, model: sizes.append(len(model.columns)) or scores(self, model),
    )
    X, noise = normal(500, 100)
    assert selected(X, X[:, 0] + X[:, 1] + 0.3 * noise > 2.8) == [0, 1]
    assert max(sizes) <= 12


def test_threads_share_the_trials_of_a_long_table_and_change_nothing():
    X, y, _ = riata.make_data2(2000, 10)
    one, two = (KernelStepwise(n_jobs=n_jobs).fit(X, y).scores_ for n_jobs in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_a_long_table_skips_its_noise_and_keeps_a_slight_effect_and_a_pair():
    X, noise = normal(25_000, 8)
    y = X[:, 0] + 0.07 * np.sin(2 * X[:, 3]) + 0.3 * X[:, 5] * X[:, 6] + noise
    assert selected(X, y) == [0, 3, 5, 6]


@pytest.mark.filterwarnings("ignore:Rare classes")
@pytest.mark.parametrize("n_stray", [1, 2, 4])
def test_a_stray_label_lets_no_noise_in(n_stray):
    X, noise = normal(200, 30, seed=3)
    y = np.where(X[:, 0] + X[:, 1] ** 2 + 0.4 * noise > 1, "ill", "well")
    y[:n_stray] = "il"
    assert selected(X, y) == [0, 1]


def test_a_total_depends_on_its_parts_alone():
    X, _ = normal(200, 30, seed=3)
    assert selected(X, X[:, 3] + X[:, 4]) == [3, 4]
