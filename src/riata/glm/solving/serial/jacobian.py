"""The inverse of K + alpha / W, for `by_rows`. K is the sum of z z' times each column's *softness*.

It is held as a Cholesky factor, less one outer product for each column whose softness has changed
since then (Sherman and Morrison's formula).
"""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Floats
from riata.runtime.compiled import kernel
from riata.runtime.matmul import add_lower_products, padded
from riata.solvers import cholesky
from riata.solvers.vectors import add_multiple, dot

_TILE = 48


class Jacobian(NamedTuple):
    total: Floats
    """K, as it was when the factor was made."""
    factor: Floats
    in_total: Floats
    in_inverse: Floats
    """These two hold each column's softness."""
    changes: Floats
    multiples: Floats
    tiles: Floats


def empty_jacobian(n_rows: int, n_columns: int) -> Jacobian:
    # More changes than this at once take longer than a new factor.
    n_changes = 8 + n_rows // 16
    total, factor, changes, tiles = (
        padded(height, n_rows) for height in (n_rows, n_rows, n_changes, 2 * _TILE)
    )
    total[:] = tiles[:] = 0
    softness = np.zeros((2, n_columns))
    return Jacobian(total, factor, softness[0], softness[1], changes, np.empty(n_changes), tiles)


@kernel
def renew(
    jacobian: Jacobian, columns: Floats, softness: Floats, alpha: float, curvature: Floats
) -> None:
    """Make a new factor, after which there are no changes."""
    total, factor, in_total, in_inverse, _, _, tiles = jacobian
    n_rows, count = len(total), 0
    for j in range(len(softness)):
        if softness[j] != in_total[j]:
            source, plain, scaled = columns[j], tiles[count], tiles[_TILE + count]
            multiple = softness[j] - in_total[j]
            for i in range(n_rows):
                plain[i], scaled[i] = source[i], multiple * source[i]
            count += 1
        in_total[j] = in_inverse[j] = softness[j]
        if count == _TILE or (count > 0 and j == len(softness) - 1):
            add_lower_products(tiles[_TILE:], tiles[:count], n_rows, total)
            count = 0
    for i in range(n_rows):
        source, row = total[i], factor[i]
        for k in range(i + 1):
            row[k] = source[k]
        row[i] += alpha / curvature[i]
    cholesky.extend(factor, 0, n_rows, 1e-15)


@kernel
def amend(jacobian: Jacobian, n_changes: int, columns: Floats, softness: Floats) -> int:
    """Take in the softness. Returns how many changes there are now, or -1 if too many."""
    in_inverse, count = jacobian.in_inverse, n_changes
    for j in range(len(softness)):
        count += softness[j] != in_inverse[j]
    if count > len(jacobian.changes):
        return -1
    for j in range(len(softness) if count > n_changes else 0):
        if softness[j] != in_inverse[j]:
            column, change = columns[j], jacobian.changes[n_changes, : len(jacobian.total)]
            for i in range(len(change)):
                change[i] = column[i]
            solve(jacobian, n_changes, change)
            inverse = 1 / (softness[j] - in_inverse[j])
            jacobian.multiples[n_changes] = -1 / (inverse + dot(column, change))
            in_inverse[j] = softness[j]
            n_changes += 1
    return n_changes


@kernel
def solve(jacobian: Jacobian, n_changes: int, vector: Floats) -> None:
    """Overwrite the vector, which has an entry a row, with the inverse times it."""
    shares = np.empty(n_changes)
    for k in range(n_changes):
        shares[k] = jacobian.multiples[k] * dot(jacobian.changes[k], vector)
    cholesky.solve_lower(jacobian.factor, len(vector), vector, 0)
    cholesky.solve_upper(jacobian.factor, len(vector), vector)
    for k in range(n_changes):
        add_multiple(vector, shares[k], jacobian.changes[k])
