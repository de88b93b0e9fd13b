"""The chance that a shuffle gives an HSIC far out in the tail, by multilevel splitting.

A population of shuffles is cut to its top fifth, copied, and mixed by swaps that keep it above the
cut, again and again. The product of the shares that are kept estimates the chance.
"""

import numba
import numpy as np

_POPULATION = 3000


def dense_factor(values, *, coded, epsilon=0.0):
    """The factor of the centred unit-norm kernel, from the n x n matrix."""
    same, n = values[:, None] == values, len(values)
    kernel = same / same.sum(axis=0) if coded else np.exp(-0.5 * (values[:, None] - values) ** 2)
    centring = np.eye(n) - 1 / n
    sizes, vectors = np.linalg.eigh(centring @ kernel @ centring)
    sizes = sizes / (sizes + epsilon * n) if epsilon else sizes
    kept = sizes > 1e-3 * sizes[-1]
    return np.ascontiguousarray(vectors[:, kept] * np.sqrt(sizes[kept] / np.linalg.norm(sizes)))


def tail_chances(first, second, levels, rng):
    """For rising `levels`. The factors have a row for each row of the data."""
    n = len(first)
    orders = rng.permuted(np.tile(np.arange(n), (_POPULATION, 1)), axis=1)
    cross = first.T @ second[orders]
    values = np.square(cross).sum(axis=(1, 2))
    # Swaps are proposed more often for rare rows. That is symmetric, as those of `first` stay put.
    leverage = np.square(first).sum(axis=1)
    proposal = (leverage / leverage.sum() + 1 / n) / 2
    chance, chances = 1.0, []
    for level in levels:
        cut = -1.0
        while cut < level and chance > 0:
            cut = min(np.quantile(values, 0.8) * (1 + 1e-9), level)
            above = np.flatnonzero(values >= cut)
            chance *= len(above) / _POPULATION
            if len(above) > 0:
                copies = np.resize(rng.permutation(above), _POPULATION)
                orders, cross, values = orders[copies], cross[copies], values[copies]
                pairs = rng.choice(n, 4 * n, p=proposal), rng.integers(n, size=(_POPULATION, n))
                _mix(first, second, orders, cross, values, cut, *pairs)
        chances.append(chance)
    return np.array(chances)


@numba.njit(fastmath=True)
def _mix(first, second, orders, cross, values, cut, rows, partners):
    for k in range(len(orders)):
        order, own = orders[k], cross[k]
        for step in range(partners.shape[1]):
            i, j = rows[(k + step) % len(rows)], partners[k, step]
            value = 0.0
            for a in range(own.shape[0]):
                for b in range(own.shape[1]):
                    change = second[order[j], b] - second[order[i], b]
                    value += (own[a, b] + (first[i, a] - first[j, a]) * change) ** 2
            if value >= cut:
                for a in range(own.shape[0]):
                    for b in range(own.shape[1]):
                        change = second[order[j], b] - second[order[i], b]
                        own[a, b] += (first[i, a] - first[j, a]) * change
                order[i], order[j], values[k] = order[j], order[i], value
