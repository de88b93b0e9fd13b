"""MATLAB and NumPy files: a matrix X, with the target and other vectors beside it."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
import scipy.io
import scipy.sparse as sp

from riata.runtime.messages import default_names, quote_names
from riata.tables import cells
from riata.tables.array_table import ArrayTable
from riata.tables.limits import BYTES_A_CELL, check_fits
from riata.tables.options import Options

_REAL_KINDS = "biuf"
_SAVED_SPARSE = {"format", "shape", "data"}
# Under pyHSICLasso's names, X has a column for each sample.
_PYHSICLASSO = ("X_in", "x_in")
_MATRICES, _TARGETS = ("X", "x", *_PYHSICLASSO), ("y", "Y", "y_in", "Y_in")


def read_arrays(path: Path, options: Options) -> ArrayTable:
    load = {".mat": _load_mat, ".npz": _load_npz, ".npy": _load_npy}[path.suffix.lower()]
    with path.open("rb") as file:
        arrays = load(file)
    listed_features = arrays.pop("feature_names", None)
    listed_samples = arrays.pop("sample_names", None)
    matrix = _find_matrix(arrays)
    X = arrays.pop(matrix).T if options.transpose else arrays.pop(matrix)
    target = next((name for name in _TARGETS if name in arrays), None)

    notes = []
    if target:
        shape = arrays[target].shape
        rows_match = X.shape[0] in shape
        columns_match = X.shape[1] in shape and not options.transpose
        if columns_match and (not rows_match or matrix in _PYHSICLASSO):
            X = X.T
            notes.append(
                f"{matrix} has a column for each value of {target}, so it is read transposed."
            )
        elif not rows_match:
            raise ValueError(
                f"{target} has shape {shape}, but {matrix} has {X.shape[0]} rows. "
                f"Save one value of {target} for each row."
            )

    if listed_features is None:
        features = default_names(X.shape[1])
        notes.append("The file has no feature_names; the columns of X are x0, x1 and so on.")
    else:
        features = _read_names(listed_features, "feature", X.shape[1], "columns")
    row_names = None
    if listed_samples is not None:
        row_names = pl.Series(_read_names(listed_samples, "sample", X.shape[0], "rows"))

    split = {name: _split_columns(name, array, X.shape[0]) for name, array in arrays.items()}
    others = {name: column for columns in split.values() for name, column in columns.items()}
    table = ArrayTable(X, features, others, notes, row_names)
    table.bundles = {name: list(columns) for name, columns in split.items() if len(columns) > 1}
    table.default_target = target
    return table


def _read_names(array: Any, what: str, count: int, parts: str) -> list[str]:
    names = [name.strip() for name in array.ravel().astype(str).tolist()]
    if len(names) != count or not all(names):
        raise ValueError(f"{what}_names must name each of the {count} {parts} of X.")
    return names


def _load_mat(file: BinaryIO) -> dict[str, Any]:
    with _explaining("a MATLAB file"):
        shapes = [shape for _, shape, kind in scipy.io.whosmat(file) if kind != "sparse"]
    check_fits(BYTES_A_CELL * sum(map(math.prod, shapes)), "The file")
    with _explaining("a MATLAB file"):
        stored = scipy.io.loadmat(file)
        for array in filter(sp.issparse, stored.values()):
            sp.csc_array(array).check_format()  # compiled code will trust the indices
    return {name: _unwrap_cells(a) for name, a in stored.items() if not name.startswith("__")}


def _unwrap_cells(array: Any) -> Any:
    """A MATLAB cell array of single strings or numbers as a plain array."""
    if array.dtype != object or any(cell.size > 1 or cell.dtype.names for cell in array.flat):
        return array
    return np.array([cell.item() if cell.size else "" for cell in array.flat]).reshape(array.shape)


def _load_npz(file: BinaryIO) -> dict[str, Any]:
    with _explaining("a .npz archive"), zipfile.ZipFile(file) as packed:
        n_bytes = sum(part.file_size for part in packed.infolist())
    check_fits(2 * n_bytes, "The file", "Save X as a .npy file, which is read from disk")
    with _explaining("a .npz archive"), np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if set(archive) >= _SAVED_SPARSE:
            return {"X": sp.load_npz(file.name)}
        return {name: np.asarray(array) for name, array in archive.items()}


def _load_npy(file: BinaryIO) -> dict[str, Any]:
    with _explaining("a .npy file"):
        return {"X": np.lib.format.open_memmap(file.name, mode="r")}


@contextmanager
def _explaining(kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # SciPy, NumPy, zipfile and zlib each have their own
        if "v7.3" in str(error):
            raise ValueError("riata does not read MATLAB 7.3 files. Save with '-v7'.") from error
        if "allow_pickle" in str(error) or "Python objects" in str(error):
            raise ValueError(
                "The file holds pickled Python objects, which are unsafe to load. Save plain "
                "arrays instead, such as names.astype(str) and X.astype(float)."
            ) from error
        raise ValueError(f"The file is damaged, or is not {kind}: {error}.") from error


def _find_matrix(arrays: dict[str, Any]) -> str:
    """The name of X, or failing that of the only matrix in the file."""
    matrices = [name for name, a in arrays.items() if a.ndim == 2 and min(a.shape) > 1]
    found = [name for name in _MATRICES if name in arrays][:1] or matrices
    if len(found) != 1:
        listed = quote_names(list(arrays), limit=15) or "nothing"
        raise ValueError(f"The file holds {listed}. Save the features as a matrix named X.")
    X = arrays[found[0]]
    if X.ndim != 2 or 0 in X.shape or X.dtype.kind not in _REAL_KINDS:
        raise ValueError(
            f"{found[0]} must be a matrix of real numbers, rows by features; it has shape "
            f"{X.shape} and type {X.dtype}."
        )
    return found[0]


def _split_columns(name: str, array: Any, n_rows: int) -> dict[str, pl.Series]:
    """The columns of an array that has an entry for each row of X; none for any other array."""
    if array.ndim > 2 or n_rows not in array.shape or array.dtype.kind not in _REAL_KINDS + "US":
        return {}
    array = array.toarray() if sp.issparse(array) else array
    array = (array if len(array) == n_rows else array.T).reshape(n_rows, -1)
    if array.dtype.kind in "US":
        columns = [cells.clean(pl.Series(column)) for column in array.astype(str).T]
    else:  # Polars takes neither the other byte order nor every width
        array = array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
        columns = [pl.Series(column) for column in array.T]
    names = [name] if array.shape[1] == 1 else [f"{name}[{j}]" for j in range(array.shape[1])]
    return dict(zip(names, columns, strict=True))
