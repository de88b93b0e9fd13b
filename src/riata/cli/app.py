"""The commands and their options. Heavy imports wait until a command runs."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

import riata
from riata.cli import options
from riata.cli.options import Text, Texts, column, flag, option
from riata.cli.output import terminal
from riata.cli.request import Comparison, Family, Method, Pilot, Request, check_report, read_k

app = typer.Typer(
    help="Which columns of my table matter?",
    epilog="Examples:\n\nriata demo\n\nriata select houses.csv --target price",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_LINEAR = "Linear methods; spam takes --alpha and --folds"
_HSIC, _COX = "hsic, nocco and ckta", "Survival (Cox)"
_RIDGE_ROWS = 50
_EXAMPLES = """Examples:

riata select survey.xlsx --target churn --output columns.csv

riata select genes.tsv.gz --transpose --samples patients.csv --target disease -k 20

riata select houses.csv --target price --method adaptive-lasso --report houses.html

riata select trial.csv --time days --event died --method lasso --keep age
"""
_COMPARE_EXAMPLES = """Examples:

riata compare genes.csv --target disease

riata compare houses.csv --target price --method hsic --method lasso -k 3 -k 6 --boosting
"""
_COMPARED = (Method.HSIC, Method.NOCCO, Method.MRMR, Method.LASSO)
_OWN_TO_COMPARE = ("method", "k", "splits", "seed", "boosting", "as_json")
_METHODS = (
    "hsic, nocco, ckta, fvm, mrmr, spam or stepwise, which find nonlinear effects too; or lasso, "
    "adaptive-lasso, elastic-net or ridge."
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"riata {riata.__version__}")
        raise typer.Exit


@app.callback()
def _top_level(
    version: Annotated[
        bool, option("Print the version.", None, None, "--version", callback=_print_version)
    ] = False,
) -> None:
    pass


# Defaults are None where the method decides, so that an option it would ignore can be refused.
@app.command(epilog=_EXAMPLES)
def select(
    file: options.File,
    target: Annotated[Texts, column("What to explain. Repeat it for several outputs.")] = None,
    method: Annotated[Method, option(_METHODS, metavar="NAME")] = Method.HSIC,
    k: Annotated[
        str, option("How many features to select, or auto to let the data say.", None, "N", "-k")
    ] = "auto",
    stability: Annotated[
        bool, flag("Keep what is selected on most of 100 halves of the rows.", "--stability")
    ] = False,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    task: options.TaskOption = None,
    groups: Annotated[Text, column("Rows with one value here are repeats of one subject.")] = None,
    seed: Annotated[int | None, option("Shuffles folds and halves. Default: 0.", None, "N")] = None,
    as_json: options.Json = False,
    output: options.Output = None,
    report: options.Report = None,
    scheduler: options.Scheduler = None,
    covariate: Annotated[
        Texts, column("Adjust for a column, such as a batch. Repeatable.", _HSIC)
    ] = None,
    no_robust: Annotated[
        bool, flag("Leave outliers as they are, as pyHSICLasso does.", "--no-robust", _HSIC)
    ] = False,
    family: Annotated[
        Family | None,
        option(f"{', '.join(Family)}. Default: told from the target.", _LINEAR, "NAME"),
    ] = None,
    alpha: Annotated[
        Text,
        option("The penalty: a number, 1se (default), min, aic, bic or ebic.", _LINEAR, "VALUE"),
    ] = None,
    l1_ratio: Annotated[
        float | None, option("elastic-net: the Lasso's share. Default: 0.5.", _LINEAR, "NUMBER")
    ] = None,
    pilot: Annotated[
        Pilot | None, option("adaptive-lasso: ridge (default), ols or lasso.", _LINEAR, "NAME")
    ] = None,
    keep: Annotated[Texts, column("Keep a feature in, unpenalised. Repeatable.", _LINEAR)] = None,
    weights: Annotated[Text, column("Each row's weight.", _LINEAR)] = None,
    offset: Annotated[Text, column("Added to the linear predictor.", _LINEAR)] = None,
    folds: Annotated[
        int | None, option("Folds of cross-validation. Default: 10.", _LINEAR, "N")
    ] = None,
    time: Annotated[Text, column("Time to the event or to censoring.", _COX)] = None,
    event: Annotated[Text, column("1 if the event happened, 0 if censored.", _COX)] = None,
    strata: Annotated[Text, column("A baseline hazard for each value here.", _COX)] = None,
    samples: options.Samples = None,
    id: options.Id = None,
    transpose: options.Transpose = False,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    decimal: options.DecimalOption = None,
) -> None:
    """Select the columns of a table that matter for a target."""
    given = {name: value for name, value in locals().items() if value is not None}
    del given["as_json"]
    with _reporting_bad_input():
        given["k"] = read_k(k)
        request = Request(**given)
        request.check_destinations()
        _import_polars()
        from riata.cli.cluster import connected
        from riata.cli.output.table import summarise, write_table
        from riata.cli.selection import run

        with connected(scheduler) as client:  # before the time is spent on the file
            answer = run(request, client)
        if output:
            write_table(summarise(answer), output)
        if report:
            from riata.cli.output.page import write_selection

            write_selection(report, answer, file)
    terminal.print_notes(answer)
    if as_json:
        print(answer.to_json())
    else:
        terminal.print_answer(
            answer, _RIDGE_ROWS if method == Method.RIDGE and not request.k else None
        )


@app.command(epilog=_COMPARE_EXAMPLES)
def compare(
    file: options.File,
    target: Annotated[Texts, column("What to predict.")] = None,
    method: Annotated[
        list[Method] | None,
        option(f"{_METHODS} Repeatable. Default: {', '.join(_COMPARED)}.", metavar="NAME"),
    ] = None,
    k: Annotated[
        list[int] | None,
        option("A number of features to score. Repeatable. Default: up to 50.", None, "N", "-k"),
    ] = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    task: options.TaskOption = None,
    splits: Annotated[int, option("Splits into training and test rows.", metavar="N")] = 20,
    groups: Annotated[Text, column("Rows with one value here stay on one side.")] = None,
    seed: Annotated[int, option("Shuffles the splits.", metavar="N")] = 0,
    boosting: Annotated[
        bool, flag("Score by gradient boosting, not a kernel model.", "--boosting")
    ] = False,
    as_json: options.Json = False,
    output: options.Output = None,
    report: options.Report = None,
    scheduler: options.Scheduler = None,
    samples: options.Samples = None,
    id: options.Id = None,
    transpose: options.Transpose = False,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    decimal: options.DecimalOption = None,
) -> None:
    """Score several methods by how well their features predict held-out rows."""
    given = {name: value for name, value in locals().items() if value is not None}
    with _reporting_bad_input():
        # The default method takes every option that a comparison shares with `select`.
        data = Request(**{n: v for n, v in given.items() if n not in _OWN_TO_COMPARE})
        data.check_destinations()
        request = Comparison(data, method or _COMPARED, k or (), splits, seed, boosting)
        _import_polars()
        from riata.cli.cluster import connected
        from riata.cli.comparison import run
        from riata.cli.output.table import write_table

        with connected(scheduler) as client:
            standings = run(request, client)
        if output:
            write_table(standings.results, output)
        if report:
            from riata.cli.output.page import write_standings

            write_standings(report, standings, file)
    terminal.print_notes(standings)
    if as_json:
        print(standings.to_json())
    else:
        terminal.print_standings(standings)


@app.command()
def demo(report: options.Report = None) -> None:
    """Show Lasso, Adaptive Lasso and HSIC Lasso on built-in data."""
    from riata.cli.demo import run

    with _reporting_bad_input():
        check_report(report)
        lessons = run()
        if report:
            from riata.cli.output.page import write_demo

            write_demo(report, lessons)


def _import_polars() -> None:
    """Polars takes over Ctrl-C as it loads, and would drop it. Put back what `main` set."""
    handler = signal.getsignal(signal.SIGINT)
    import polars  # noqa: F401

    if handler is signal.SIG_DFL:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def _reporting_bad_input() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        terminal.print_message("Error", str(error))
        raise typer.Exit(2) from error
    except MemoryError as error:
        terminal.print_message("Error", "Out of memory. Use fewer rows or columns.")
        raise typer.Exit(1) from error
