"""`compare` on tables with categories, gaps and identifiers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from mixed_tables import TRUE, make_table
from scipy.stats.contingency import association
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import RFE, SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import riata

pytestmark = pytest.mark.filterwarnings("ignore::riata.RiataWarning")


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_each_split_is_encoded_and_filled_on_its_own(convert):
    X, y = make_table(300)
    X.loc[:99, "dose"] += 1
    X.loc[:9, "colour"] = "in one fold only"
    selectors = {"lasso": riata.Lasso(), "f": SelectKBest(f_regression), "rfe": RFE(Ridge(30))}
    X["age"] /= 10
    options = {"cv": KFold(3), "model": Ridge(), "baselines": False, "per_split": True}
    table = riata.compare(selectors, convert(X), y, 3, **options)

    steps = (SimpleImputer(), ["age", "dose"]), (OneHotEncoder(handle_unknown="ignore"), ["colour"])
    by_hand = make_pipeline(make_column_transformer(*steps), Ridge())
    errors = -cross_val_score(by_hand, X, y, cv=KFold(3), scoring="neg_mean_squared_error")
    assert list(table["n_selected"]) == [len(TRUE)] * 9
    np.testing.assert_allclose(table["mse"], np.tile(errors, 3))


@pytest.mark.parametrize("model", ["kernel", "boosting"])
def test_the_built_in_models_take_mixed_columns(model):
    X, y = make_table(150)
    X.columns = range(X.shape[1])
    table = riata.compare(riata.SpAM(), X, y, 3, n_splits=2, model=model).set_index("method")
    assert table["mse"]["SpAM"] < 0.5 * y.var()
    assert table["mse"]["all features"] < 0.6 * y.var()


def test_the_redundancy_of_two_categories_is_cramers_v():
    X, y = make_table(200)
    X = X[["colour", "noise_kind"]].fillna("none")
    split = [(np.arange(150), np.arange(150, 200))]
    table = riata.compare(SelectKBest(f_regression), X, y, 2, cv=split, model=Ridge())
    counts = pd.crosstab(X["colour"][:150], X["noise_kind"][:150])
    assert table["redundancy"][0] == pytest.approx(association(counts.to_numpy()))
