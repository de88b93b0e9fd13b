"""Minimum redundancy, maximum relevance: the greedy search."""

from collections.abc import Callable

import numpy as np

from riata.runtime.arrays import Bools, Floats, Ints

# A redundancy below this is rounding. In a quotient, such features then rank by relevance.
_NO_REDUNDANCY = 1e-12


def select_greedily(
    relevance: Floats,
    redundancy_with: Callable[[int], Floats],
    eligible: Bools,
    n_features: int,
    *,
    quotient: bool,
) -> tuple[Ints, Floats]:
    """The columns in the order chosen, and the merit of each when it was.

    Merit is relevance less, or with `quotient` over, the mean redundancy with those chosen before.
    """
    n_features = min(n_features, int(eligible.sum()))
    chosen, merits = np.empty(n_features, np.int64), np.empty(n_features)
    on_offer = np.where(eligible, relevance, -np.inf)
    merit, redundancy = on_offer, np.zeros(len(relevance))
    for k in range(n_features):
        if k > 0:
            on_offer[chosen[k - 1]] = -np.inf
            redundancy += redundancy_with(int(chosen[k - 1]))
            mean = redundancy / k
            merit = on_offer / np.maximum(mean, _NO_REDUNDANCY) if quotient else on_offer - mean
        chosen[k] = merit.argmax()
        merits[k] = merit[chosen[k]]
    return chosen, merits
