"""Checks on what callers pass in. Each error names its cause."""

import math
import warnings
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_array

from riata.columns.gaps import profile_with_gaps
from riata.columns.profile import ColumnProfile
from riata.columns.sources import dense_columns
from riata.runtime.arrays import Floats, Matrix, every

FLOAT_TYPES = np.dtype(np.float64), np.dtype(np.float32)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a misspelt option, and suggest the nearest one."""
    if isinstance(value, str) and value in choices:
        return
    nearest = get_close_matches(str(value).lower(), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.{hint}")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more; got {value!r}.")


def check_number(name: str, value: Any, *, positive: bool = False, at_most: float = np.inf) -> None:
    """Require a finite number from 0 (above 0 if `positive`) up to `at_most`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    if not (math.isfinite(number) and 0 <= number <= at_most) or (positive and number == 0):
        low = "above 0" if positive else "0 or more"
        high = f" and at most {at_most:g}" if np.isfinite(at_most) else ""
        raise ValueError(f"{name} must be a number, {low}{high}; got {value!r}.")


def read_candidates(name: str, given: Any, **limits: Any) -> list[float]:
    """A number, or a list of numbers to choose from, each within `check_number`'s `limits`."""
    values = list(given) if np.ndim(given) == 1 else [given]
    if not values:
        raise ValueError(f"{name} must hold at least one number.")
    for value in values:
        check_number(name, value, **limits)
    return list(dict.fromkeys(map(float, values)))


def read_floats(name: str, values: Any) -> Floats:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers only.") from error


def read_random_state(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "random_state must be a whole number, 0 or more, a NumPy generator or None; "
            f"got {random_state!r}."
        ) from error


def draw_seed(random_state: Any) -> int:
    return int(read_random_state(random_state).integers(2**32))


def unmasked(values: Any) -> Any:
    """Masked cells are gaps. NumPy's conversions would use whatever lies under the mask."""
    if not isinstance(values, np.ma.MaskedArray) or not np.ma.is_masked(values):
        return values
    return np.where(values.mask, np.nan, values.data.astype(object))


def warn_of_column_vector(y: Any) -> None:
    """scikit-learn expects this of a predictor of one output."""
    if isinstance(y, np.ndarray) and y.ndim == 2:
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)


def as_labelled(table: Any) -> nw.DataFrame[Any] | nw.Series[Any] | None:
    """None for what is neither a dataframe nor a series."""
    if isinstance(table, np.ndarray):  # narwhals would first look for each of a dozen libraries
        return None
    wrapped = nw.from_native(table, pass_through=True, allow_series=True, eager_only=True)
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    frame = as_labelled(X)
    return frame if frame is not None and isinstance(frame, nw.DataFrame) else None


def column_names(table: Any) -> list[str] | None:
    """The column names of a dataframe, or the name of a series; None for anything else."""
    if (wrapped := as_labelled(table)) is None:
        return None
    if isinstance(wrapped, nw.DataFrame):
        return [str(name) for name in wrapped.columns]
    return None if wrapped.name in (None, "") else [str(wrapped.name)]


def frame_library(table: Any) -> Literal["pandas", "polars"]:
    """Which library's dataframes to answer with: pandas to pandas, and otherwise Polars."""
    frame = as_frame(table)
    return "pandas" if frame is not None and frame.implementation.is_pandas() else "polars"


def column_label(names: Sequence[str] | None, column: int) -> str:
    """How a message refers to a column of X."""
    return f"column {column}" if names is None else f"column {str(names[column])!r}"


def check_rows(n_rows: int, min_rows: int) -> None:
    if n_rows < min_rows:
        raise ValueError(f"At least {min_rows} rows are needed; X has n_samples={n_rows}.")


def check_aligned(X: Any, **per_row: Any) -> None:
    """Rows are matched by position, where a pandas user may expect them to be by label."""
    index = _row_labels(X)
    for name, values in per_row.items() if index is not None else ():
        own = _row_labels(values)
        if own is None or len(own) != len(index) or own.equals(index):
            continue
        if own.is_unique and index.is_unique and own.isin(index).all():
            raise ValueError(
                f"X and {name} have the same index in different orders. Pass {name}.loc[X.index] "
                f"to match the rows by label, or {name}.to_numpy() to match them by position."
            )


def _row_labels(values: Any) -> Any:
    is_pandas = (wrapped := as_labelled(values)) is not None and wrapped.implementation.is_pandas()
    return values.index if is_pandas else None


def check_matrix(X: Any, *, accept_sparse: bool, min_rows: int = 1) -> Matrix:
    """X as a contiguous float32 or float64 array, or a CSC matrix; copied only if it is not one.

    Finiteness is left to `profile_features`, which reads X anyway.
    """
    if not (type(X) is np.ndarray and X.dtype in FLOAT_TYPES and X.ndim == 2 and X.size > 0):
        X = _as_float_matrix(X, accept_sparse)
    check_rows(X.shape[0], min_rows)
    if isinstance(X, np.ndarray):
        return X if X.flags.forc else np.ascontiguousarray(X)
    X = sp.csc_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _as_float_matrix(X: Any, accept_sparse: bool) -> Matrix:
    if nw.dependencies.is_polars_lazyframe(X):
        raise ValueError("X is a lazy frame. Pass X.collect().")
    if accept_sparse and sp.issparse(X) and X.ndim == 2 and X.dtype.kind in "biu":
        X = _float_columns(X)
    if nw.dependencies.is_pandas_dataframe(X) and all(
        isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in set(X.dtypes)
    ):
        X = X.to_numpy()  # scikit-learn would examine the type of every column
    try:
        return check_array(
            unmasked(X),
            accept_sparse="csc" if accept_sparse else False,
            dtype=list(FLOAT_TYPES),
            ensure_all_finite=False,
            ensure_min_samples=0,
            input_name="X",
        )
    except ValueError as error:
        if "convert string" in str(error):
            raise ValueError(f"Only a dataframe may hold text, and X is none: {error}.") from error
        raise


def _float_columns(X: Any) -> Any:
    """Sparse counts as CSC floats. The usual conversions would hold two copies at once."""
    X = X.tocsc()
    is_exact = X.nnz == 0 or max(-int(X.data.min()), int(X.data.max())) <= 2**24
    data = X.data.astype(np.float32 if is_exact else np.float64)
    return sp.csc_array((data, X.indices, X.indptr), shape=X.shape)


def profile_features(
    X: Matrix, names: Sequence[str] | None, weights: Floats | None = None
) -> ColumnProfile:
    """Profile the columns of X, in which NaN is a gap. Infinity is refused by its first cell."""
    profile = profile_with_gaps(X, weights)
    if not every(is_finite := np.isfinite(profile.mean + profile.scale)):
        j = int(is_finite.argmin())
        label, cells = f"{column_label(names, j)} of X", dense_columns(X, [j])[:, 0]
        check_finite(np.where(np.isnan(cells) & (profile.n_gaps[j] > 0), 0, cells), label)
        raise ValueError(f"The values in {label} are too large to square. Rescale the column.")
    return profile


def check_finite(values: Floats, label: str) -> None:
    """Refuse NaN and infinity in one column, which `label` names."""
    if not every(is_finite := np.isfinite(values)):
        row = is_finite.argmin()
        what = "a missing value (NaN)" if np.isnan(values[row]) else "an infinite value (inf)"
        raise ValueError(
            f"There is {what} in {label}, at row {row} (counting from 0). "
            "Fill it in or drop the row."
        )


def find_column(feature: object, names: list[str]) -> int:
    """The position of a column that is given by its index or its name."""
    if isinstance(feature, Integral) and not isinstance(feature, bool):
        if not 0 <= int(feature) < len(names):
            raise ValueError(f"There is no column {feature}; X has {len(names)} columns.")
        return int(feature)
    if feature not in names:
        nearest = get_close_matches(str(feature), names, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise ValueError(f"There is no column named {feature!r}.{hint}")
    return names.index(feature)
