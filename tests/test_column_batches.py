"""Columns that are coded together come out as they do one by one."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from riata.estimators.inputs.column_batches import native_types, read_categories
from riata.estimators.inputs.frames import read_features
from riata.estimators.inputs.validation import as_frame

WORDS = [
    list("abc"),
    ["b", "Z", "é", None],
    ["x"],
    [None],
    ["a", "NA", ""],
    ["1", "2", "01"],
    ["1.5", "2.5", None],
    ["1", "2", "few"],
    ["2020-01-01", "2021-05-06"],
    [f"name {i}" for i in range(300)],
]


def mixed_table(library, seed, n_rows):
    rng = np.random.default_rng(seed)

    def draw(values):
        return [values[k] for k in rng.integers(len(values), size=n_rows)]

    if library == "polars":
        columns = [pl.Series(draw([0.5, 1.5]))]
        for words in WORDS * 2:
            types = pl.String, pl.Categorical, pl.Enum([w for w in words[::-1] if w is not None])
            columns += [pl.Series(draw(words), dtype=pl.String).cast(kind) for kind in types]
    else:
        others = [[1, 2, 10, None], [True, False], [0, 1], [1, "1", "a"], [0.5, 2.0]]
        columns = [pd.Series(draw([2**60, 2**60 + 1, None]), dtype="Int64").astype("category")]
        for values in WORDS + others:
            columns += [pd.Series(draw(values), dtype=kind) for kind in (object, "category")]
        columns += [pd.Series(draw(words), dtype="string") for words in WORDS]
    named = {f"^c{j}$": columns[j] for j in rng.permutation(len(columns))}
    return pl.DataFrame(named) if library == "polars" else pd.DataFrame(named)


@pytest.mark.parametrize("library", ["polars", "pandas"])
@pytest.mark.parametrize(("seed", "n_rows"), [(0, 8), (1, 40), (2, 400)])
def test_batches_change_nothing(library, seed, n_rows, monkeypatch):
    X = mixed_table(library, seed, n_rows)
    batches = read_categories(as_frame(X), native_types(as_frame(X)), list(range(X.shape[1])))
    assert n_rows < 40 or sum(len(batch.columns) for batch in batches) >= 8
    matrix, schema = read_features(X)
    few_rows_schema = read_features(X[:7])[1]
    for j in few_rows_schema.levels:
        few_rows_schema.levels[j] = ["0 never met", *few_rows_schema.levels[j]]
    encoded = few_rows_schema.encode(X[:7]), schema.encode(X[n_rows // 2 :])

    monkeypatch.setattr("riata.estimators.inputs.frames.read_categories", lambda *_: [])
    wanted_matrix, wanted = read_features(X)
    np.testing.assert_array_equal(matrix, wanted_matrix)
    np.testing.assert_array_equal(schema.identifier, wanted.identifier)
    assert list(schema.levels.items()) == list(wanted.levels.items())
    assert (schema.notes, schema.dates) == (wanted.notes, wanted.dates)
    np.testing.assert_array_equal(encoded[0], few_rows_schema.encode(X[:7]))
    np.testing.assert_array_equal(encoded[1], wanted_matrix[n_rows // 2 :])


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(list("dcba"))])
def test_columns_of_one_type_keep_their_own_levels(dtype):
    columns = {f"c{j}": list(words) * 700 for j, words in enumerate(["ba", "cb", "ad", "dd"])}
    matrix, schema = read_features(pl.DataFrame(columns).cast(dtype))
    assert list(schema.levels.values()) == [["a", "b"], ["b", "c"], ["a", "d"], ["d"]]
    np.testing.assert_array_equal(matrix, [[1, 1, 0, 0], [0, 0, 1, 0]] * 700)


def test_a_cell_that_is_no_value_is_named():
    X = pd.DataFrame({name: list("abab") * 5 for name in "pqrst"})
    X["s"] = [[1]] * 20
    with pytest.raises(ValueError, match="'s'"):
        read_features(X)
