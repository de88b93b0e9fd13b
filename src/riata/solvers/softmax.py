"""The multinomial log loss, for the path engine and for kernel logistic regression."""

import numpy as np

from riata.runtime.arrays import Floats
from riata.runtime.compiled import kernel
from riata.runtime.elementary import exp, log


@kernel
def softmax_terms(y: Floats, eta: Floats, losses: Floats, gradient: Floats) -> None:
    """`eta` and `gradient` are (lanes, classes, rows), and `losses` is (lanes, 1, rows)."""
    n_lanes, n_classes, n = eta.shape
    top, total = np.empty(n), np.empty(n)
    for lane in range(n_lanes):
        loss = losses[lane, 0]
        top[:], total[:], loss[:] = -np.inf, 0.0, 0.0
        for k in range(n_classes):
            for i in range(n):
                top[i] = max(top[i], eta[lane, k, i])
        for k in range(n_classes):
            predictor, slope = eta[lane, k], gradient[lane, k]
            for i in range(n):
                slope[i] = exp(predictor[i] - top[i])
            for i in range(n):
                total[i] += slope[i]
                loss[i] += y[k, i] * (top[i] - predictor[i])
        for i in range(n):
            loss[i] += log(total[i])
            total[i] = 1 / total[i]
        for k in range(n_classes):
            for i in range(n):
                gradient[lane, k, i] = gradient[lane, k, i] * total[i] - y[k, i]
