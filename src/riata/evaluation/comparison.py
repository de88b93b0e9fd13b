"""`compare`: which selector serves a downstream model best on this data?"""

import sys
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from riata.columns.cluster import Clustered, active_client, is_dask
from riata.estimators.inputs.frames import read_features
from riata.estimators.inputs.validation import (
    check_aligned,
    check_count,
    check_flag,
    column_names,
    frame_library,
    profile_features,
    read_random_state,
)
from riata.estimators.inputs.variables import read_groups, read_variables
from riata.estimators.linear.targets import Response, read_response
from riata.estimators.smooth.problem import read_splits, read_task
from riata.evaluation.adapters import name_selectors, read_model
from riata.evaluation.measures import mean_and_error, stability
from riata.evaluation.rows import Rows
from riata.evaluation.trial import ALL, RANDOM, Outcome, Seeded, Trials
from riata.glm.choosing.workspace import Split
from riata.glm.families import Gaussian
from riata.runtime.arrays import Ints
from riata.runtime.errors import warn

_MIN_ROWS = 10
_USUAL_SIZES = (1, 2, 3, 5, 10, 20, 30, 40, 50)
_N_SIZES = 5


def compare(
    selectors: Any,
    X: Any,
    y: Any,
    n_features: Any = None,
    *,
    n_splits: int = 20,
    cv: Any = 5,
    model: Any = "kernel",
    task: str = "auto",
    groups: Any = None,
    baselines: bool = True,
    per_split: bool = False,
    progress: bool | None = None,
    n_jobs: int | None = -1,
    random_state: Any = 0,
) -> Any:
    """Score selectors by how well a model on their top m features predicts held-out rows.

    Encoding, filling, selection, scaling and tuning all happen within each training set. If X is a
    Dask array and there is a client, its workers share the splits, and each needs room for X.

    Parameters
    ----------
    selectors : selector, list or dict
        Any scikit-learn selectors. Their `n_features_to_select`, `k` or `max_features` is set from
        `n_features`. The keys of a dict name them.
    X, y : array, dataframe or sparse matrix
        The features, and a target of one column.
    n_features : int or list, optional
        The values of m. By default 10, 20, 30, 40 and 50, or smaller ones for a narrow X.
    n_splits : int
        How many times the rows are split, if `cv` is a number.
    cv : int, splitter or list of splits
        A number is the folds of a shuffled, stratified partition, which is drawn again until there
        are `n_splits` splits; 5 holds out 20%. Anything else gives the splits themselves.
    model : "kernel", "boosting" or estimator
        Tuned kernel logistic or ridge regression, gradient boosting, or any scikit-learn model.
    task : {"auto", "regression", "classification"}
        "auto" decides from the target, once for all splits.
    groups : array, optional
        Rows with one label are never on both sides of a split.
    baselines : bool
        Also score all features, and m random ones.
    per_split : bool
        Return each split's figures in place of their means.
    progress : bool, optional
        Show a progress bar. By default only at a terminal or in a notebook. A cluster has Dask's
        dashboard in its place.
    n_jobs : int
        Threads for the kernel models. Selectors and other models keep their own setting.
    random_state : int
        Seeds the splits, the random features, and estimators that have no seed of their own.

    Returns
    -------
    dataframe
        A row for each `method` and `m`: `n_selected`; `accuracy`, or `mse` and `correlation`;
        `redundancy`; `stability`; and the `seconds` of one selection. Each but the first has its
        standard error beside it, such as `accuracy_se`. pandas if X is, and otherwise Polars.
    """
    named = name_selectors(selectors)
    check_count("n_splits", n_splits)
    check_flag("baselines", baselines)
    check_flag("per_split", per_split)
    if progress is not None:
        check_flag("progress", progress)
    for name in named.keys() & ({ALL, RANDOM} if baselines else set()):
        raise ValueError(f"{name!r} is the name of a baseline. Give the selector another.")
    check_aligned(X, y=y, groups=groups)
    names, library = column_names(X), frame_library(X)
    spreads = is_dask(X) and active_client() is not None
    matrix, schema = read_features(X, accept_sparse=True, min_rows=_MIN_ROWS, stream=spreads)
    has_gaps = bool(profile_features(matrix, names).n_gaps.any())
    frame = nw.from_native(X, eager_only=True) if schema.levels else None
    if frame is not None and schema.identifier.any():  # some of the rows might not show it
        blanks = [nw.lit(0).alias(frame.columns[j]) for j in np.flatnonzero(schema.identifier)]
        frame = frame.with_columns(blanks)
    n_rows, n_columns = matrix.shape
    sizes = _read_sizes(n_features, n_columns)
    outputs = read_variables(y, "y", n_rows)
    taken = read_task(task, outputs)
    response = read_response(Gaussian() if taken == "regression" else None, outputs)
    target = response.y[0]
    if response.classes is not None:
        target = response.classes[response.memberships.argmax(axis=0)]
    codes = read_groups(groups, n_rows)

    rng = read_random_state(random_state)
    splits = _draw_splits(cv, n_splits, response, codes, rng)
    data = Rows(matrix, target, codes, schema.n_levels, has_gaps, frame)
    trials = Trials(data, taken, named, sizes, read_model(model, taken), baselines, n_jobs)
    seeded = [(split, int(rng.integers(2**31))) for split in splits]
    if isinstance(matrix, Clustered):
        outcomes = trials.run_on(matrix, seeded)
    else:
        outcomes = [trials.run(*each) for each in _shown(seeded, progress)]
    for message in trials.warned.values():
        warn(message, stacklevel=2)

    by_row = list(zip(*outcomes, strict=True))
    if per_split:
        records = [_describe(one, split) for row in by_row for split, one in enumerate(row)]
    else:
        test_to_train = float(np.mean([len(test) / len(train) for train, test in splits]))
        records = [_summarise(row, n_columns, test_to_train) for row in by_row]
    return _as_frame(records, library)


def _read_sizes(n_features: Any, n_columns: int) -> list[int]:
    if n_features is None:
        return [size for size in _USUAL_SIZES if size < max(n_columns, 2)][-_N_SIZES:]
    sizes = list(n_features) if np.ndim(n_features) == 1 else [n_features]
    if not sizes:
        raise ValueError("n_features must hold at least one number.")
    for size in sizes:
        check_count("n_features", size)
    return sorted({min(int(size), n_columns) for size in sizes})


def _draw_splits(
    cv: Any, n_splits: int, response: Response, groups: Ints | None, rng: np.random.Generator
) -> list[Split]:
    def draw() -> list[Split]:
        return read_splits(cv, response, groups, rng, lambda _: None)

    splits = draw()
    if not isinstance(cv, Integral):
        return splits
    while len(splits) < n_splits:
        splits += draw()
    return splits[:n_splits]


def _shown(splits: list[Seeded], progress: bool | None) -> Iterable[Seeded]:
    if progress is None:
        progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    if not progress:
        return splits
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(splits, "Splits", console=console, transient=console.is_terminal)


def _describe(outcome: Outcome, split: int) -> dict[str, Any]:
    method, choice, scores, redundancy = outcome
    opening = {"method": method, "m": choice.size, "split": split}
    closing = {"redundancy": redundancy, "seconds": choice.seconds}
    return opening | {"n_selected": len(choice.columns)} | scores | closing


def _summarise(row: tuple[Outcome, ...], n_columns: int, test_to_train: float) -> dict[str, Any]:
    selections = [one.choice.columns for one in row]
    figures = {
        name: mean_and_error(np.array([one.scores[name] for one in row]), test_to_train)
        for name in row[0].scores
    }
    figures["redundancy"] = mean_and_error(np.array([one.redundancy for one in row]))
    figures["stability"] = stability(selections, n_columns)
    warm = row[1:] or row  # the first fit also loads or compiles code
    figures["seconds"] = mean_and_error(np.array([one.choice.seconds for one in warm]))
    record: dict[str, Any] = {"method": row[0].method, "m": row[0].choice.size}
    record["n_selected"] = float(np.mean(list(map(len, selections))))
    for name, (mean, error) in figures.items():
        record |= {name: mean, f"{name}_se": error}
    return record


def _as_frame(records: list[dict[str, Any]], library: Any) -> Any:
    """A figure that is not defined becomes a blank."""
    columns = {name: [record[name] for record in records] for name in records[0]}
    columns["m"] = [size or 0 for size in columns["m"]]
    frame = nw.from_dict(columns, backend=library)
    figures = [name for name, dtype in frame.schema.items() if dtype.is_float()]
    return frame.with_columns(
        *(nw.when(~nw.col(name).is_nan()).then(nw.col(name)).alias(name) for name in figures),
        m=nw.when(nw.col("m") > 0).then(nw.col("m")),
    ).to_native()
