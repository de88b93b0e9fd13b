"""Harrell's C-index, and through it the AUC, in time n log n."""

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel


def concordance(y: Floats, weights: Floats, risks: Floats) -> Floats:
    """For each row of `risks`, the weighted share of comparable pairs that it orders rightly.

    `y` holds start, stop and event. A pair is comparable if one has its event while the other is
    at risk and has none. Equal risks count half. Without any such pair the result is NaN.
    """
    start, stop, event = y
    n = len(stop)
    # Time runs backwards. At each moment: late entries leave the risk set, the censored join it,
    # the events are compared with it, and then they join it.
    moments = np.concatenate([start, stop, stop[event > 0]])
    stage = np.concatenate([np.zeros(n), np.where(event > 0, 3, 1), np.full(int(event.sum()), 2)])
    rows = np.concatenate([np.arange(n), np.arange(n), np.flatnonzero(event)])
    order = np.lexsort((stage, -moments))
    order = order[np.isfinite(moments[order])]
    rows, stage = rows[order], stage[order].astype(np.int64)
    ranks = [np.unique(risk, return_inverse=True)[1] + 1 for risk in risks]
    return np.array([_sweep(rows, stage, weights, rank) for rank in ranks])


@kernel
def _sweep(rows: Ints, stage: Ints, weights: Floats, ranks: Ints) -> float:
    tree = np.zeros(len(ranks) + 1)  # a Fenwick tree of the weight at risk, by rank
    at_risk = agreeing = comparable = 0.0
    n_at_risk = 0
    for turn in range(len(rows)):
        weight, rank = weights[rows[turn]], ranks[rows[turn]]
        if stage[turn] != 2:
            sign = -1 if stage[turn] == 0 else 1
            at_risk += sign * weight
            n_at_risk += sign
            while rank < len(tree):
                tree[rank] += sign * weight
                rank += rank & -rank
        elif n_at_risk > 0:
            comparable += weight * at_risk
            for node in (rank, rank - 1):
                while node > 0:
                    agreeing += 0.5 * weight * tree[node]
                    node -= node & -node
    return agreeing / comparable if comparable > 0 else np.nan
