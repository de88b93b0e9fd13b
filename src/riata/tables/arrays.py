"""MATLAB .mat and NumPy .npz files: a matrix X, with the target and other vectors beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
import scipy.io
import scipy.sparse as sp

from riata.runtime.arrays import Matrix
from riata.runtime.messages import quote_names
from riata.tables.table import Table

_FEATURE_NAMES = "feature_names"
_REAL_KINDS = "biuf"


class ArrayTable(Table):
    """The columns of X are the features. Other arrays count only where an option names them."""

    def __init__(
        self, X: Matrix, features: list[str], others: dict[str, pl.Series], notes: list[str]
    ) -> None:
        super().__init__([*others, *features], features, notes)
        self._X, self._others = X, others
        self._position = {name: j for j, name in enumerate(features)}

    def matrix(self, names: Sequence[str]) -> Matrix:
        X = self._X if names == self.features else self._X[:, [self._position[n] for n in names]]
        with np.errstate(all="ignore"):
            broken = ~np.isfinite(X.sum(axis=0, dtype=np.float64))
        self._refuse_features([names[j] for j in np.flatnonzero(broken).tolist()])
        return X if sp.issparse(X) else pl.from_numpy(X, schema=list(names), orient="row")

    def _column(self, name: str) -> pl.Series:
        if name in self._others:
            return self._others[name]
        column = self._X[:, [self._position[name]]]
        return pl.Series((column.toarray() if sp.issparse(column) else column)[:, 0])

    def locate(self, row: int) -> str:
        return f"row {row} (counting from 0)"


def read_arrays(path: Path) -> ArrayTable:
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        arrays = _load_mat(file) if suffix == ".mat" else _load_npz(file)
    listed_names = arrays.pop(_FEATURE_NAMES, None)
    X = _pop_matrix(arrays)
    target = next((name for name in ("y", "Y") if name in arrays), None)

    notes = []
    if target and X.shape[0] not in arrays[target].shape:
        if X.shape[1] not in arrays[target].shape:
            raise ValueError(
                f"{target} has shape {arrays[target].shape}, but X has {X.shape[0]} rows. "
                f"Save one value of {target} for each row."
            )
        X = X.T
        notes.append(f"X has a column for each value of {target}, so it is read transposed.")
    if sp.issparse(X):
        X = sp.csc_array(X, dtype=np.float64)
    elif X.dtype != np.float32:
        X = X.astype(np.float64, copy=False)

    if listed_names is None:
        features = [f"x{j}" for j in range(X.shape[1])]
        notes.append(f"The file has no {_FEATURE_NAMES}; the columns of X are x0, x1 and so on.")
    else:
        features = [name.strip() for name in listed_names.ravel().astype(str).tolist()]
        if len(features) != X.shape[1] or not all(features):
            raise ValueError(f"{_FEATURE_NAMES} must name each of the {X.shape[1]} columns of X.")

    split = {name: _split_columns(name, array, X.shape[0]) for name, array in arrays.items()}
    others = {name: column for columns in split.values() for name, column in columns.items()}
    table = ArrayTable(X, features, others, notes)
    table.bundles = {name: list(columns) for name, columns in split.items() if len(columns) > 1}
    table.default_target = target
    return table


def _load_mat(file: BinaryIO) -> dict[str, Any]:
    try:
        stored = scipy.io.loadmat(file)
        for array in filter(sp.issparse, stored.values()):
            sp.csc_array(array).check_format()  # compiled code will trust the indices
    except NotImplementedError as error:
        raise ValueError("riata does not read MATLAB 7.3 files. Save with '-v7'.") from error
    except Exception as error:  # SciPy has no one type for a damaged file
        raise ValueError(f"The file is damaged, or is not a MATLAB file: {error}.") from error
    return {name: _unwrap_cells(a) for name, a in stored.items() if not name.startswith("__")}


def _unwrap_cells(array: Any) -> Any:
    """A MATLAB cell array of single strings or numbers as a plain array."""
    if array.dtype != object or any(cell.size > 1 or cell.dtype.names for cell in array.flat):
        return array
    return np.array([cell.item() if cell.size else "" for cell in array.flat]).reshape(array.shape)


def _load_npz(file: BinaryIO) -> dict[str, Any]:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {name: np.asarray(array) for name, array in archive.items()}
    except Exception as error:  # NumPy, zipfile and zlib each have their own
        if "allow_pickle" in str(error):
            raise ValueError(
                "The file holds pickled Python objects, which are unsafe to load. Save plain "
                "arrays instead, such as names.astype(str) and X.astype(float)."
            ) from error
        raise ValueError(f"The file is damaged, or is not a .npz archive: {error}.") from error


def _pop_matrix(arrays: dict[str, Any]) -> Matrix:
    """X, or failing that the only matrix in the file."""
    matrices = [name for name, a in arrays.items() if a.ndim == 2 and min(a.shape) > 1]
    found = [name for name in ("X", "x") if name in arrays][:1] or matrices
    if len(found) != 1:
        listed = quote_names(list(arrays), limit=15) or "nothing"
        raise ValueError(f"The file holds {listed}. Save the features as a matrix named X.")
    X = arrays.pop(found[0])
    if X.ndim != 2 or 0 in X.shape or X.dtype.kind not in _REAL_KINDS:
        raise ValueError(
            f"{found[0]} must be a matrix of real numbers, rows by features; it has shape "
            f"{X.shape} and type {X.dtype}."
        )
    return X


def _split_columns(name: str, array: Any, n_rows: int) -> dict[str, pl.Series]:
    """The columns of an array that has an entry for each row of X; none for any other array."""
    if array.ndim > 2 or n_rows not in array.shape or array.dtype.kind not in _REAL_KINDS + "US":
        return {}
    array = array.toarray() if sp.issparse(array) else array
    array = (array if len(array) == n_rows else array.T).reshape(n_rows, -1)
    if array.dtype.kind in "US":
        array = np.char.strip(array.astype(str))
    else:  # Polars takes neither the other byte order nor every width
        array = array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
    names = [name] if array.shape[1] == 1 else [f"{name}[{j}]" for j in range(array.shape[1])]
    return dict(zip(names, map(pl.Series, array.T), strict=True))
