"""`riata compare`: from a checked request to its table."""

from functools import partial
from typing import Any

import riata
from riata.cli.answer import Standings
from riata.cli.cluster import run_on
from riata.cli.compiling import sharing_compilation
from riata.cli.loading import load
from riata.cli.methods import selector_for
from riata.cli.request import Comparison, Task
from riata.cli.rewording import fitting
from riata.runtime.arrays import Matrix
from riata.runtime.messages import quote_names

_MOST_CELLS_TO_COPY = 2**22


def run(request: Comparison, client: Any) -> Standings:
    """`client` is that of --scheduler, or None."""
    loaded = load(request.data, streams=False)
    X, y, table = loaded.X, loaded.y, loaded.table

    # A fault in the file need not wait for scikit-learn.
    from riata.estimators.inputs.variables import read_variables
    from riata.estimators.smooth.problem import read_task

    notes = list(table.notes)
    with fitting(loaded) as warned:
        task = Task(read_task(str(request.data.task or "auto"), read_variables(y, "y")))
        if request.data.task is None:
            is_numeric = task == Task.REGRESSION
            taken = "numbers" if is_numeric else f"{y.to_series().n_unique()} classes"
            notes.append(f"The target was taken as {taken} (--task {task}).")
        model = "boosting" if request.boosting else "kernel"
        selectors = [
            (str(method), selector_for(method, task)) for method in dict.fromkeys(request.methods)
        ]
        compare = partial(
            riata.compare,
            y=y,
            n_features=list(request.sizes) or None,
            n_splits=request.splits,
            model=model,
            task=str(task),
            groups=loaded.groups,
            random_state=request.seed,
            progress=False,  # the command has a bar of its own
        )
        if client is not None:
            results = run_on(client, _as_numbers(X), partial(compare, selectors))
        elif X.shape[0] * X.shape[1] > _MOST_CELLS_TO_COPY:
            results = compare(selectors, X)
        else:
            later = selectors[len(selectors) // 2 :][::-1]
            with sharing_compilation(partial(compare, later, X, n_splits=1)):
                results = compare(selectors, X)
    warned = [*table.warnings, *warned]
    n_samples, n_features = X.shape
    facts = task, y.columns, n_samples, n_features, request.splits, model
    return Standings(*facts, results, [*notes, *warned], set(warned))


def _as_numbers(X: Matrix) -> Matrix:
    from riata.estimators.inputs.frames import read_features

    matrix, schema = read_features(X, accept_sparse=True)
    if schema.levels:
        listed = quote_names([X.columns[j] for j in schema.levels])
        raise ValueError(
            f"A comparison on a cluster takes no categories, such as {listed}. Leave out "
            "--scheduler, or --drop them."
        )
    return matrix
