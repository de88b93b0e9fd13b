"""From what a caller passes to a validated `Problem`."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from riata.columns.outliers import far_cells
from riata.columns.profile import find_duplicates, profile_columns
from riata.estimators.inputs.validation import (
    check_choice,
    check_count,
    check_flag,
    check_number,
    column_label,
    profile_features,
    read_floats,
)
from riata.estimators.inputs.variables import read_codes
from riata.estimators.linear.targets import Response
from riata.glm.levels import as_filled, with_levels_spread
from riata.glm.problem import Problem
from riata.glm.tracing.grid import Grid
from riata.runtime.arrays import Bools, Floats, Ints, Matrix, distinct, some
from riata.runtime.messages import quote_names

_RARE_CLASS = 3
NOT_CONVERGED = (
    "The fit did not converge at some alphas; the path's kkt_violation shows how far off it is. "
    "This happens near a perfect fit or with nearly identical columns. Stop at a larger alpha "
    "(alpha_min_ratio or max_features), or lower l1_ratio."
)


@dataclass(frozen=True)
class PenaltyOptions:
    """The arguments that `fit_path` and the estimators share, as the caller gave them."""

    l1_ratio: Any
    penalty_factor: Any
    feature_groups: Any
    bounds: Any
    fit_intercept: Any
    standardize: Any


class Prepared(NamedTuple):
    """The problem on the design, and what was found out about the columns of X."""

    problem: Problem
    constant: Bools
    duplicate_of: Ints
    """The column that each duplicates, or -1."""
    n_gaps: Ints
    excluded: Bools
    """By an infinite penalty factor."""

    @property
    def gappy(self) -> Ints:
        """The numeric columns with gaps."""
        return self.n_gaps.nonzero()[0]


def build_problem(
    X: Matrix,
    n_levels: Ints,
    names: list[str] | None,
    response: Response,
    options: PenaltyOptions,
    warn: Callable[[str], None],
) -> Prepared:
    """The columns of X that have `n_levels` hold codes. `options` speak of the columns of X."""
    check_number("l1_ratio", options.l1_ratio, at_most=1)
    check_flag("fit_intercept", options.fit_intercept)
    check_flag("standardize", options.standardize)
    n_columns, is_cox = X.shape[1], response.family.name == "cox"
    groups = None
    if options.feature_groups is not None:
        labels = _per_column(options.feature_groups, "feature_groups", n_columns, names)
        groups = read_codes(labels, "feature_groups", n_columns)[0]
    factors = _read_factors(options.penalty_factor, groups, n_columns, names)
    lower, upper = _read_bounds(options.bounds, n_columns, names)
    profile = profile_features(X, names, response.weights)
    problem = Problem(
        X,
        as_filled(profile, X, response.weights),
        response.family,
        response.y,
        response.classes is not None,
        response.weights,
        response.offset,
        response.strata,
        float(options.l1_ratio),
        factors,
        groups,
        lower,
        upper,
        bool(options.fit_intercept) and not is_cox,
        bool(options.standardize),
        gappy=profile.n_gaps.nonzero()[0],
    )
    warn_of_rare_classes(response, warn)
    _warn_of_far_cells(problem, names, response, warn)
    duplicate_of = find_duplicates(X, profile, response.weights, n_levels)
    interchangeable = problem.standardize and (problem.fit_intercept or is_cox)
    interchangeable &= problem.l1_ratio == 1 and groups is None
    if interchangeable and some(duplicate_of >= 0) and not problem.is_bounded:
        duplicate_of = _point_at_cheapest(duplicate_of, factors)
        problem = problem.with_factors(np.where(duplicate_of >= 0, np.inf, factors))
    found = problem.profile.constant, duplicate_of, profile.n_gaps, np.isinf(factors)
    return Prepared(with_levels_spread(problem, n_levels) if some(n_levels) else problem, *found)


def read_model_size(n_features_to_select: Any) -> int | None:
    """None leaves the size to alpha."""
    if isinstance(n_features_to_select, str):
        check_choice("n_features_to_select", n_features_to_select, ("auto",))
    elif n_features_to_select is not None:
        check_count("n_features_to_select", n_features_to_select)
        return int(n_features_to_select)
    return None


def read_grid(alphas: Any, min_ratio: Any, max_features: Any) -> Grid:
    if min_ratio is not None:
        check_number("alpha_min_ratio", min_ratio, positive=True, at_most=1 - 1e-9)
    if max_features is not None:
        check_count("max_features", max_features)
    if isinstance(alphas, Integral):
        check_count("alphas", alphas)
        return Grid(int(alphas), min_ratio, max_features)
    if isinstance(alphas, str) or np.ndim(alphas) != 1 or len(alphas) == 0:
        raise ValueError(f"alphas must be a count or a list of numbers; got {alphas!r}.")
    doubtful = alphas
    if type(alphas) is np.ndarray and alphas.dtype.kind in "fiu":
        doubtful = alphas[alphas.argmin()], alphas[alphas.argmax()]  # either finds a NaN
    for alpha in doubtful:
        check_number("Each of alphas", alpha)
    return Grid(distinct(np.asarray(alphas, np.float64))[::-1].copy(), None, max_features)


def _per_column(values: Any, name: str, n_columns: int, names: list[str] | None) -> Any:
    """One value a column. A pandas series that is indexed by the columns is matched by name."""
    # As objects, lists of unequal length have a shape too.
    shape = values.shape if hasattr(values, "shape") else np.array(values, object).shape
    if shape != (n_columns,):
        raise ValueError(
            f"{name} needs one entry for each of the {n_columns} columns of X; got shape {shape}."
        )
    series = nw.from_native(values, pass_through=True, series_only=True)
    index = nw.maybe_get_index(series) if isinstance(series, nw.Series) else None
    if names and index is not None and index.dtype.kind == "O":
        place_of = {str(label): place for place, label in enumerate(index)}
        if unknown := [column for column in names if column not in place_of]:
            raise ValueError(f"{name} has no entry for the columns {quote_names(unknown)} of X.")
        return series[[place_of[column] for column in names]].to_native()
    return values


def _read_factors(
    given: Any, groups: Ints | None, n_columns: int, names: list[str] | None
) -> Floats:
    """Rescaled so that the finite ones average 1."""
    if given is None:
        return np.ones(n_columns)
    factors = read_floats("penalty_factor", _per_column(given, "penalty_factor", n_columns, names))
    if not (factors >= 0).all():
        column = np.argmin(factors >= 0)
        raise ValueError(
            f"penalty_factor must be 0 or more, but is {factors[column]:g} for column {column}."
        )
    finite = np.isfinite(factors)
    if groups is not None:
        shared = np.full(groups.max() + 1, np.inf)
        np.minimum.at(shared, groups, factors)
        uneven = finite & (factors != shared[groups])
        if uneven.any():
            raise ValueError(
                "penalty_factor must be the same throughout a feature group, but differs in "
                f"the group of column {np.argmax(uneven)}."
            )
    return factors / factors[finite].mean() if factors[finite].any() else factors


def _read_bounds(bounds: Any, n_columns: int, names: list[str] | None) -> tuple[Floats, Floats]:
    if bounds is None:
        upper = np.full(n_columns, np.inf)
        return -upper, upper
    if isinstance(bounds, str) or not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise ValueError(f"bounds must be a pair (lower, upper); got {bounds!r}.")
    limits = []
    for limit, default in zip(bounds, (-np.inf, np.inf), strict=True):
        if np.ndim(limit) > 0:
            limit = np.asarray(_per_column(limit, "Each side of bounds", n_columns, names))
        limit = np.where(np.equal(limit, np.array(None)), default, np.asarray(limit, object))
        limits.append(np.full(n_columns, read_floats("bounds", limit)))
    lower, upper = limits
    if not ((lower <= 0) & (upper >= 0)).all():
        raise ValueError("bounds must contain 0: no lower bound above it, no upper bound below.")
    return lower, upper


def _point_at_cheapest(duplicate_of: Ints, factors: Floats) -> Ints:
    """Of identical columns the Lasso needs one: the least penalised, and of those the first."""
    columns = np.arange(len(factors))
    original = np.where(duplicate_of >= 0, duplicate_of, columns)
    keeper = columns.copy()
    for copy in np.flatnonzero(duplicate_of >= 0):
        if factors[copy] < factors[keeper[original[copy]]]:
            keeper[original[copy]] = copy
    return np.where(keeper[original] == columns, -1, keeper[original])


def warn_of_rare_classes(response: Response, warn: Callable[[str], None]) -> None:
    if response.classes is None:
        return
    rare = response.classes[
        [np.count_nonzero(own) <= _RARE_CLASS for own in response.memberships]
    ].tolist()
    if rare:
        shown = [int(label) if isinstance(label, float) else label for label in rare]
        warn(
            f"Rare classes of {response.labels[0]}, with at most {_RARE_CLASS} rows, can hardly be "
            f"learnt or validated: {quote_names(shown)}."
        )


def _warn_of_far_cells(
    problem: Problem, names: list[str] | None, response: Response, warn: Callable[[str], None]
) -> None:
    counted = problem.weights > 0
    cells = [
        (f"{column_label(names, column)} of X", row, value)
        for row, column, value in far_cells(problem.X, problem.profile, counted)
        if np.isfinite(problem.factors[column])
    ]
    if response.classes is None and problem.family.name != "cox":
        y = problem.y.T
        far = far_cells(y, profile_columns(y, problem.weights), counted)
        cells += [(response.labels[column], row, value) for row, column, value in far]
    if cells:
        listed = "; ".join(f"{value:g} in {label}, row {row}" for label, row, value in cells[:3])
        more = f"; and {len(cells) - 3} more" if len(cells) > 3 else ""
        warn(
            f"A single cell dwarfs the rest of its column: {listed}{more} (counting from 0). "
            "One such cell can decide a linear model. Check it, or transform the column."
        )
