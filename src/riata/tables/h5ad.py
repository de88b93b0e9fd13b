"""AnnData files: X holds the features, and the columns of obs are there for the options."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from riata.runtime.arrays import Matrix
from riata.tables import cells
from riata.tables.array_table import ArrayTable
from riata.tables.backed import Backed
from riata.tables.limits import is_large
from riata.tables.options import Options


def read_h5ad(path: Path, _: Options) -> ArrayTable:
    try:
        import h5py
        from anndata.io import read_elem
    except ImportError as error:
        raise ValueError("Reading .h5ad needs anndata: pip install 'riata[h5ad]'.") from error

    path.open("rb").close()  # h5py's words for an absent file are no help
    try:
        with h5py.File(path, "r") as file:
            if "X" not in file:
                raise ValueError("The file has no matrix X. Copy a layer to X and save it again.")
            obs, var = read_elem(file["obs"]), read_elem(file["var"])
            stored = file["X"]
            X: Matrix = Backed(path, stored)
            # There is no offset if the matrix is compressed or in chunks.
            if not X.is_sparse and (offset := stored.id.get_offset()) is not None:
                X = np.memmap(path, stored.dtype, "r", offset, stored.shape)
            elif not is_large(X.n_stored):
                X = read_elem(stored)
    except (OSError, KeyError, AttributeError) as error:
        raise ValueError(f"The file is damaged, or is not an AnnData file: {error}.") from error
    if X.shape != (len(obs), len(var)):
        raise ValueError(f"The file is damaged: X has shape {X.shape}, unlike obs and var.")

    features = [str(name).strip() for name in var.index]
    taken = set(features)
    others = {f"obs.{n}" if n in taken else n: _to_series(column) for n, column in obs.items()}
    return ArrayTable(X, features, others, [], pl.Series([str(name) for name in obs.index]))


def _to_series(column: Any) -> pl.Series:
    """A pandas column, without the need for PyArrow."""
    if column.dtype.kind in "iuf":
        return pl.Series(column.to_numpy(np.float64, na_value=np.nan))
    text = [None if gap else str(cell) for cell, gap in zip(column, column.isna(), strict=True)]
    labels = cells.clean(pl.Series(text, dtype=pl.String))
    return labels.cast(pl.Categorical) if column.dtype == "category" else labels
