"""`riata compare`: from a checked request to its table."""

import riata
from riata.cli.answer import Standings
from riata.cli.loading import load
from riata.cli.methods import selector_for
from riata.cli.output import write_table
from riata.cli.request import Comparison, Task
from riata.cli.rewording import fitting


def run(request: Comparison) -> Standings:
    loaded = load(request.data)
    X, y, table, _ = loaded

    from riata.estimators.smooth_inputs import read_task  # a fault in the file need not wait

    notes = list(table.notes)
    with fitting(loaded) as warned:
        task = Task(read_task(str(request.data.task or "auto"), y, len(y)))
        if request.data.task is None:
            is_numeric = task == Task.REGRESSION
            taken = "numbers" if is_numeric else f"{y.to_series().n_unique()} classes"
            notes.append(f"The target was taken as {taken} (--task {task}).")
        model = "boosting" if request.boosting else "kernel"
        results = riata.compare(
            {str(method): selector_for(method, task) for method in request.methods},
            X,
            y,
            list(request.sizes) or None,
            n_splits=request.splits,
            model=model,
            task=str(task),
            groups=loaded.groups,
            random_state=request.seed,
            progress=False,  # the command has a bar of its own
        )
    if request.data.output:
        write_table(results, request.data.output)
    warned = [*table.warnings, *warned]
    n_samples, n_features = X.shape
    facts = task, y.columns, n_samples, n_features, request.splits, model
    return Standings(*facts, results.to_dicts(), [*notes, *warned], set(warned))
