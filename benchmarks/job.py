"""What a tool is asked and what it answers, as files that Python and R both read.

A folder holds index.json, with the settings and each array's shape, and for each array a file of
raw doubles in row-major order. This module is imported in the peers' environments too.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse


@dataclass
class Job:
    task: str  # "path", "cv", "adaptive", "compare", or a selector such as "hsic" or "mrmr"
    family: str
    l1_ratio: float
    group_size: int
    n_select: int
    seed: int
    X: np.ndarray | sparse.csc_matrix
    y: np.ndarray
    alphas: np.ndarray
    folds: np.ndarray
    n_splits: int = 0
    unexpanded: np.ndarray | None = None  # the columns of which X is the spline basis
    given_as: str = ""  # one of `input_kinds.KINDS`, for riata alone
    then: str = ""  # what is timed instead of the fit: a view of it, or a command's options

    @property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        held_out = [self.folds == fold for fold in np.unique(self.folds)]
        return [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held_out]

    def save(self, folder: Path) -> None:
        fields = dict(vars(self))
        if sparse.issparse(self.X):
            X = fields.pop("X")
            fields |= {"data": X.data, "indices": X.indices, "indptr": X.indptr}
        write(folder, fields)

    @classmethod
    def load(cls, folder: Path, order: str) -> "Job":
        fields = read(folder)
        if "X" in fields:
            fields["X"] = np.asarray(fields["X"], order=order)
        else:
            data, indices, indptr = (fields.pop(name) for name in ("data", "indices", "indptr"))
            parts = data, indices.astype(np.int32), indptr.astype(np.int32)
            fields["X"] = sparse.csc_matrix(parts, shape=(len(fields["y"]), len(indptr) - 1))
        return cls(**fields)


def write(folder: Path, fields: dict) -> None:
    folder.mkdir(exist_ok=True)
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    for name, array in arrays.items():
        np.ascontiguousarray(array, dtype=float).tofile(folder / name)
    index = {
        "settings": {name: value for name, value in fields.items() if name not in arrays},
        "shapes": {name: array.shape for name, array in arrays.items()},
    }
    (folder / "index.json").write_text(json.dumps(index))


def read(folder: Path) -> dict:
    index = json.loads((folder / "index.json").read_text())
    shapes = index["shapes"].items()
    arrays = {name: np.fromfile(folder / name).reshape(shape) for name, shape in shapes}
    return index.get("settings", {}) | arrays
