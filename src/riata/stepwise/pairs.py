"""Pairs of columns whose product explains the residuals, though neither does alone."""

import numpy as np

from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.threads import parallel_map
from riata.stepwise.columns import Columns, Sketch
from riata.stepwise.model import Model

_MAX_PRODUCTS = 2**35
"""Multiplications in one search: all pairs of 18,000 columns at 200 rows, or of 2600 at 10,000."""
_MAX_CELLS = 2**26
_MAX_OUTPUTS = 3
_TILE = 512


def pair_limit(n_rows: int, n_outputs: int) -> int:
    """The most columns that are searched for pairs."""
    by_time = np.sqrt(2 * _MAX_PRODUCTS / (max(n_rows, 100) * min(n_outputs, _MAX_OUTPUTS)))
    return max(int(min(by_time, _MAX_CELLS / n_rows)), 16)


def best_pairs(columns: Columns, model: Model, alone: Floats, count: int) -> list[tuple[int, int]]:
    """Of too many columns, those with the best scores `alone` or against the residuals' spread."""
    residuals = (model.worst_residuals(_MAX_OUTPUTS) * model.response.root_weights).astype(
        np.float32
    )
    limit = pair_limit(columns.n_rows, len(residuals))
    rows, owner = _lines(columns, _promising(columns, residuals, alone, limit), limit)
    tiles = blocks(len(rows), _TILE)

    def search(left: slice) -> list[tuple[float, int, int]]:
        weighted = (rows[left] * residuals[:, None]).reshape(-1, columns.n_rows)
        found = []
        for right in tiles[left.start // _TILE :]:
            products = (weighted @ rows[right].T).reshape(len(residuals), -1, len(rows[right]))
            squares = np.einsum("oij,oij->ij", products, products)
            if right == left:
                squares[owner[left, None] >= owner[right]] = 0
            tops = squares.max(axis=1)
            for i in np.argsort(-tops)[:count]:
                j = squares[i].argmax()
                found.append((float(tops[i]), int(owner[left][i]), int(owner[right][j])))
        return found

    found = sorted((pair for part in parallel_map(search, tiles) for pair in part), reverse=True)
    return list(dict.fromkeys((a, b) for square, a, b in found if a != b and square > 0))[:count]


def _promising(columns: Columns, residuals: Floats, alone: Floats, limit: int) -> Ints:
    """A column in a product makes the residuals larger where it is far from its mean."""
    if columns.count <= limit:
        return np.arange(columns.count)
    size = np.linalg.norm(residuals, axis=0)
    size = (size - size.mean()) / (size.std() * np.sqrt(len(size)) + 1e-30)

    def spread(sketch: Sketch) -> Floats:
        squares = np.square(sketch.rows @ size) * (sketch.wave < 2)
        return sketch.by_column(squares)

    return np.argsort(-alone - np.concatenate(columns.map_sketches(spread)) / 2)[:limit]


def _lines(columns: Columns, wanted: Ints, limit: int) -> tuple[Floats, Ints]:
    """The columns' lines, and as many of their levels as there is room for."""
    n_levels = max(limit // len(wanted), 1)

    def pick(sketch: Sketch) -> tuple[Floats, Ints]:
        places = np.flatnonzero((sketch.wave == 0) & np.isin(sketch.owner, wanted))[::-1]
        places = places[np.argsort(sketch.owner[places], kind="stable")]
        owner = sketch.owner[places]
        kept = np.arange(len(owner)) - np.searchsorted(owner, owner) < n_levels
        return sketch.rows[places[kept]], owner[kept]

    rows, owner = zip(*columns.map_sketches(pick), strict=True)
    return np.concatenate(rows), np.concatenate(owner)
