"""Whether a model that cross-validation chose has found anything beyond chance.

With classes in proportion, the empty model's loss hardly varies between folds. So "1se" on its own
keeps noise in up to a quarter of the runs.
"""

from dataclasses import replace

import numpy as np

from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.significance.marginal import Significance
from riata.dependence.significance.stopping import FALSE_ALARM
from riata.estimators.dependence.base import name_nearest, nothing_note
from riata.estimators.inputs.frames import Schema
from riata.estimators.reasons import Fitted
from riata.glm.choosing.tuning import Tuned
from riata.runtime.arrays import Bools, Floats
from riata.runtime.messages import default_names

# A fall in the validated deviance, summed over the rows, that needs no further test.
_DECISIVE = 50.0


def against_chance(
    tuned: Tuned,
    data: Fitted,
    schema: Schema,
    eligible: Bools,
    names: list[str] | None,
    notes: list[str],
) -> Tuned:
    """The empty model instead, unless the validated loss or some column's test is convincing.

    Adds to `notes` why a model is empty.
    """
    if tuned.curve is None or tuned.path.n_features[0] > 0 or not eligible.any():
        return tuned  # a caller's own grid may have no empty model
    is_empty = tuned.model.n_features[0] == 0
    if not is_empty and _is_decisive(tuned.curve.loss[:, 0], data):
        return tuned
    (y,), kernels = data.outputs, FeatureKernels(data.X, n_levels=schema.n_levels)
    p_values = Significance.usual(
        kernels, y if data.has_classes else y[None], data.groups
    ).p_values()
    columns = np.flatnonzero(eligible)
    columns = columns[np.argsort(p_values[columns], kind="stable")]
    nearest = name_nearest(names or default_names(len(eligible)), columns, p_values)
    if p_values[columns[0]] > FALSE_ALARM / len(columns):
        notes.append(nothing_note(len(columns), nearest))
        return replace(tuned, model=tuned.path.take([0]))
    if is_empty:
        notes.append(
            "Nothing is selected: in cross-validation no model beats the empty one by a standard "
            f"error. The nearest: {nearest}. Try alpha='min', or ask for a number of features."
        )
    return tuned


def _is_decisive(loss: Floats, data: Fitted) -> bool:
    """Whether the best of the mean validated losses is far below the first, the empty model's."""
    n_units = data.X.shape[0] if data.groups is None else len(np.unique(data.groups))
    if data.has_classes:
        return bool(n_units * (loss[0] - loss.min()) > _DECISIVE)
    return bool(loss.min() < loss[0] * np.exp(-_DECISIVE / n_units))
