"""The target as the model fits it: on some scale, and with a weight on each row."""

from dataclasses import dataclass

import numpy as np

from riata.dependence.kernels.scaling import normal_scores
from riata.runtime.arrays import Floats, Ints

# The share of variance that counts as noise however good the fit. Without it, telling one class
# from the rest ever more sharply would outweigh telling the others apart at all.
_CLASS_FLOOR, _NUMBER_FLOOR = 0.05, 1e-4
_MAX_OUTPUTS = 48
_STRAY_ROWS = 4


@dataclass(frozen=True, eq=False)
class Response:
    values: Floats
    """Uncorrelated outputs of variance 1, a row each, times `root_weights`."""
    root_weights: Floats
    floor: float
    """Added to each output's residual sum of squares."""


def class_response(codes: Ints) -> Response:
    """Contrasts between classes numbered from 0. Of very many, the smallest count as one."""
    sizes = np.bincount(codes)
    order = np.argsort(-sizes, kind="stable")
    # A contrast of its own would let a stray label outweigh the large classes, and any few columns
    # can single out its rows. They get the others' mean, which says nothing.
    is_stray = (sizes <= _STRAY_ROWS) & (10 * sizes < sizes[order[:2]].min())
    indicators = (codes == order[: _max_outputs(len(codes)), None]).astype(np.float64)
    indicators[:, is_stray[codes]] = indicators[:, ~is_stray[codes]].mean(axis=1, keepdims=True)
    return _whitened(indicators, np.ones(len(codes)), _CLASS_FLOOR)


def numeric_response(outputs: Floats, weights: Floats) -> Response:
    """`outputs` has a row for each. Of very many, the leading principal components are kept."""
    return _whitened(outputs / outputs.std(axis=1, keepdims=True), weights, _NUMBER_FLOOR)


def rank_response(outputs: Floats) -> Response:
    scores = np.array([normal_scores(row) for row in outputs])
    return numeric_response(scores, np.ones(outputs.shape[1]))


def _max_outputs(n_rows: int) -> int:
    return int(np.clip(n_rows // 3, 1, _MAX_OUTPUTS))


def _whitened(outputs: Floats, weights: Floats, floor: float) -> Response:
    n_rows, root_weights = len(weights), np.sqrt(weights / weights.mean())
    centred = outputs - np.average(outputs, axis=1, weights=weights, keepdims=True)
    _, sizes, directions = np.linalg.svd(centred * root_weights, full_matrices=False)
    rank = min(np.count_nonzero(sizes > 1e-6 * sizes[0]), _max_outputs(n_rows))
    return Response(np.sqrt(n_rows) * directions[:rank], root_weights, floor * n_rows)
