"""The per-row inputs of the linear models: y, weights, offset and strata."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riata.estimators.inputs.validation import check_choice, check_flag
from riata.estimators.inputs.variables import (
    Variable,
    check_whole,
    read_codes,
    read_variables,
    single_column,
)
from riata.glm.families import FAMILIES, Binomial, Cox, Family, Gaussian, Multinomial
from riata.glm.families.numeric import MultiResponse
from riata.runtime.arrays import Bools, Floats, Ints, every, some

# Rates that differ by more than e to this power come from a mistake, and stall the solver.
_WIDEST_LOG_OFFSET = 100


@dataclass(frozen=True)
class Response:
    """Arrays in the shapes that `Problem` describes."""

    family: Family
    y: Floats
    weights: Floats
    offset: Floats | None
    strata: Ints | None
    labels: list[str]
    """How a message refers to each column of y."""
    classes: NDArray[Any] | None
    stratum_names: NDArray[Any] | None

    @property
    def memberships(self) -> Bools:
        """(classes, rows): whether the row counts and is of that class."""
        indicators = np.concatenate((1 - self.y, self.y)) if len(self.y) == 1 else self.y
        return (indicators > 0) & (self.weights > 0)


def read_family(family: Any) -> Family:
    if not isinstance(family, Family):
        if not isinstance(family, str):
            raise ValueError(
                f"family must be a name or an instance of riata.Family; got {family!r}."
            )
        check_choice("family", family, FAMILIES)
        return FAMILIES[family]()
    if isinstance(family, Cox):
        check_choice("ties", family.ties, ("efron", "breslow"))
    if isinstance(family, Gaussian):
        check_flag("standardize_response", family.standardize_response)
    check_flag("grouped", family.grouped)
    return family


def read_response(
    family: Family | None,
    columns: list[Variable],
    sample_weight: Any = None,
    offset: Any = None,
    strata: Any = None,
    *,
    as_classes: bool = False,
) -> Response:
    """With `family=None`, the `columns` of y hold classes, and their number decides the family."""
    n_rows, classes, stratum_names = len(columns[0].values), None, None
    weights = _read_weights(sample_weight, n_rows)
    if as_classes or family is None or isinstance(family, Binomial | Multinomial):
        family, values, classes = _read_classes(family, columns, weights)
    elif isinstance(family, Cox):
        values = _read_survival(columns, weights)
    else:
        family, values = _read_amounts(family, columns, weights)
    if strata is not None:
        if not isinstance(family, Cox):
            raise ValueError(f"strata are for the Cox model, not the {family.name} family.")
        strata, stratum_names = read_codes(strata, "strata", n_rows)
    n_outputs = 1 if isinstance(family, Cox) else len(values)
    offset = read_offset(offset, n_rows, n_outputs)
    if offset is not None and family.name in ("poisson", "gamma", "cox"):
        _check_log_scale(offset[0, weights > 0])
    labels = [column.label for column in columns]
    return Response(family, values, weights, offset, strata, labels, classes, stratum_names)


def read_offset(offset: Any, n_rows: int, n_outputs: int) -> Floats | None:
    if offset is None:
        return None
    values = _as_numbers(read_variables(offset, "offset", n_rows))
    if len(values) != n_outputs:
        raise ValueError(
            f"offset needs {n_outputs} column(s), one for each linear predictor; got {len(values)}."
        )
    return values


def _check_log_scale(offset: Floats) -> None:
    if np.ptp(offset) > _WIDEST_LOG_OFFSET:
        raise ValueError(
            f"The offset runs from {offset.min():g} to {offset.max():g}, but it is added on the "
            "log scale. For an exposure, give its logarithm."
        )


def _as_numbers(columns: list[Variable]) -> Floats:
    rows = []
    for column in columns:
        if column.levels is None:
            rows.append(column.values)
        elif column.levels.dtype.kind in "biuf":
            rows.append(column.levels[column.values.astype(np.int64)])
        else:
            hint = " For classes, use LassoClassifier." if column.label == "y" else ""
            raise ValueError(
                f"Numbers are needed in {column.label}, but it holds text such as "
                f"{str(column.levels[-1])!r}.{hint}"
            )
    return np.array(rows, np.float64)


def _read_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    column = single_column(read_variables(sample_weight, "sample_weight", n_rows), "sample_weight")
    weights = _as_numbers([column])[0]
    if (weights < 0).any():
        row = np.argmax(weights < 0)
        raise ValueError(f"sample_weight is negative at row {row} (counting from 0).")
    if not weights.any():
        raise ValueError("Every sample_weight is zero, so there is nothing to fit.")
    if (largest := weights.max()) > sys.float_info.max / n_rows:
        raise ValueError(f"sample_weight reaches {largest:g}, too much to add up. Scale it down.")
    return weights


def _read_amounts(
    family: Family, columns: list[Variable], weights: Floats
) -> tuple[Family, Floats]:
    if len(columns) > 1:
        if not isinstance(family, Gaussian):
            raise ValueError(
                f"The {family.name} family takes a y of one column; got {len(columns)}."
            )
        family = MultiResponse(family.standardize_response)
    values = _as_numbers(columns)
    family.check(values if len(values) > 1 else values[0])
    counted = weights > 0
    for k, column in enumerate(columns):
        row = values[k][counted]
        low, high = float(row[row.argmin()]), float(row[row.argmax()])
        if low == high:
            raise ValueError(f"Nothing can explain {column.label}, which is constant.")
        if max(-low, high) > 1e100:
            raise ValueError(f"The values in {column.label} are too large. Rescale them.")
        if high - low < 1e-100:
            raise ValueError(f"The values in {column.label} are too small. Rescale them.")
    return family, values


def _read_classes(
    family: Family | None, columns: list[Variable], weights: Floats
) -> tuple[Family, Floats, NDArray[Any]]:
    column = single_column(columns, "For classes, y")
    check_whole(column, "Use Lasso for numbers.")
    categories = column.as_categories()
    assert categories.levels is not None
    codes = categories.values.astype(np.int64)
    # A class whose rows all have weight 0 is as absent as if they were deleted.
    present = np.bincount(codes, weights).nonzero()[0]
    classes = categories.levels[present]
    if len(classes) < 2:
        raise ValueError(f"Nothing can explain {column.label}, which has only one class.")
    if family is None:
        family = Binomial() if len(classes) == 2 else Multinomial()
    if not isinstance(family, Multinomial) and len(classes) > 2:
        raise ValueError(
            f"The {family.name} family needs two classes, but {column.label} has {len(classes)}. "
            "Use the multinomial family."
        )
    indicators = (codes == present[:, None]).astype(np.float64)
    return family, indicators if isinstance(family, Multinomial) else indicators[1:], classes


def _read_survival(columns: list[Variable], weights: Floats) -> Floats:
    if len(columns) not in (2, 3):
        raise ValueError(
            "For the Cox model y needs the columns (time, event) or (start, stop, event); "
            f"got {len(columns)} column(s)."
        )
    values = _as_numbers(columns)
    if len(columns) == 2:
        values = np.concatenate((np.full((1, len(weights)), -np.inf), values))
    start, stop, event = values
    faults = {
        f"The event in {columns[-1].label} must be 0 (censored) or 1": (event != 0) & (event != 1),
        f"The time in {columns[-2].label} must be 0 or more": (stop < 0) & (len(columns) == 2),
        "In y, start must come before stop": start >= stop,
    }
    for rule, broken in faults.items():
        if some(broken):
            raise ValueError(f"{rule}; row {np.argmax(broken)} (counting from 0) breaks that.")
    if not some(counted := event[weights > 0]):
        raise ValueError(f"There is no event in {columns[-1].label}: every row is censored.")
    if every(counted) and np.ptp(stop[weights > 0]) == 0:
        raise ValueError(f"Nothing can explain {columns[-2].label}, which is constant.")
    return values
