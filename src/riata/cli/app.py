"""The commands and their options. Heavy imports wait until a command runs."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import riata
from riata.cli import terminal
from riata.cli.request import Comparison, Decimal, Family, Method, Pilot, Request, Task

app = typer.Typer(
    help="Which columns of my table matter?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_LINEAR = "Linear methods; spam takes --alpha, --folds, --groups and --seed"
_HSIC, _COX, _FILE = "hsic, nocco and ckta", "Survival (Cox)", "Text files"
_RIDGE_ROWS = 50
_EXAMPLES = """Examples:

riata select genes.csv --target disease -k 20 --drop sample_id

riata select houses.csv --target price --method adaptive-lasso

riata select trial.csv --time days --event died --method lasso --keep age
"""
_COMPARE_EXAMPLES = """Examples:

riata compare genes.csv --target disease --drop sample_id

riata compare houses.csv --target price --method hsic --method lasso -k 3 -k 6 --boosting
"""
_COMPARED = (Method.HSIC, Method.NOCCO, Method.MRMR, Method.LASSO)
_METHODS = (
    "hsic, nocco, ckta, fvm, mrmr or spam, which find nonlinear effects too; or lasso, "
    "adaptive-lasso, elastic-net or ridge."
)
Text = str | None
Texts = list[str] | None


def _option(text: str, panel: Text = None, metavar: Text = None, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel=panel, metavar=metavar, **more)


def _column(text: str, panel: Text = None) -> Any:
    return _option(text, panel, "COLUMN")


FileArgument = Annotated[
    Path, typer.Argument(metavar="FILE", help="A CSV, TSV, .mat or .npz file; a row a sample.")
]
DropOption = Annotated[Texts, _column("Leave a column out. Repeatable.")]
TaskOption = Annotated[
    Task | None,
    _option("regression or classification. Default: told from the target.", metavar="NAME"),
]
JsonOption = Annotated[bool, _option("Print one JSON object.", None, None, "--json")]
EncodingOption = Annotated[Text, _option("Such as cp1252. Default: utf-8.", _FILE, "NAME")]
DecimalOption = Annotated[
    Decimal | None, _option("point or comma. Default: told from the numbers.", _FILE, "MARK")
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"riata {riata.__version__}")
        raise typer.Exit


@app.callback()
def _top_level(
    version: Annotated[
        bool, _option("Print the version.", None, None, "--version", callback=_print_version)
    ] = False,
) -> None:
    pass


# Defaults are None where the method decides, so that an option it would ignore can be refused.
@app.command(epilog=_EXAMPLES)
def select(
    file: FileArgument,
    target: Annotated[Texts, _column("What to explain. Repeat it for several outputs.")] = None,
    method: Annotated[
        Method,
        _option(_METHODS, metavar="NAME"),
    ] = Method.HSIC,
    k: Annotated[
        int | None,
        _option(
            "How many features to select. Default: cross-validated for spam and the linear "
            "methods, else 10.",
            *(None, "N", "-k"),
        ),
    ] = None,
    drop: DropOption = None,
    task: TaskOption = None,
    as_json: JsonOption = False,
    covariate: Annotated[
        Texts, _column("Adjust for a column, such as a batch. Repeatable.", _HSIC)
    ] = None,
    no_robust: Annotated[
        bool,
        _option("Leave outliers as they are, as pyHSICLasso does.", _HSIC, None, "--no-robust"),
    ] = False,
    family: Annotated[
        Family | None,
        _option(f"{', '.join(Family)}. Default: told from the target.", _LINEAR, "NAME"),
    ] = None,
    alpha: Annotated[
        Text,
        _option("The penalty: a number, 1se (default), min, aic, bic or ebic.", _LINEAR, "VALUE"),
    ] = None,
    l1_ratio: Annotated[
        float | None, _option("elastic-net: the Lasso's share. Default: 0.5.", _LINEAR, "NUMBER")
    ] = None,
    pilot: Annotated[
        Pilot | None, _option("adaptive-lasso: ridge (default), ols or lasso.", _LINEAR, "NAME")
    ] = None,
    keep: Annotated[Texts, _column("Keep a feature in, unpenalised. Repeatable.", _LINEAR)] = None,
    weights: Annotated[Text, _column("Each row's weight.", _LINEAR)] = None,
    offset: Annotated[Text, _column("Added to the linear predictor.", _LINEAR)] = None,
    folds: Annotated[
        int | None, _option("Folds of cross-validation. Default: 10.", _LINEAR, "N")
    ] = None,
    groups: Annotated[Text, _column("Rows with one value here share a fold.", _LINEAR)] = None,
    seed: Annotated[int | None, _option("Shuffles the folds. Default: 0.", _LINEAR, "N")] = None,
    time: Annotated[Text, _column("Time to the event or to censoring.", _COX)] = None,
    event: Annotated[Text, _column("1 if the event happened, 0 if censored.", _COX)] = None,
    strata: Annotated[Text, _column("A baseline hazard for each value here.", _COX)] = None,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Select the columns of a table that matter for a target."""
    options = {name: value for name, value in locals().items() if name != "as_json"}
    with _reporting_bad_input():
        request = Request(**{name: value for name, value in options.items() if value is not None})
        _import_polars()
        from riata.cli.selection import run

        answer = run(request)
    terminal.print_notes(answer)
    if as_json:
        print(answer.to_json())
    else:
        terminal.print_answer(answer, _RIDGE_ROWS if method == Method.RIDGE and not k else None)


@app.command(epilog=_COMPARE_EXAMPLES)
def compare(
    file: FileArgument,
    target: Annotated[Texts, _column("What to predict.")] = None,
    method: Annotated[
        list[Method] | None,
        _option(f"{_METHODS} Repeatable. Default: {', '.join(_COMPARED)}.", metavar="NAME"),
    ] = None,
    k: Annotated[
        list[int] | None,
        _option("A number of features to score. Repeatable. Default: up to 50.", None, "N", "-k"),
    ] = None,
    drop: DropOption = None,
    task: TaskOption = None,
    splits: Annotated[int, _option("Splits into training and test rows.", metavar="N")] = 20,
    groups: Annotated[Text, _column("Rows with one value here stay on one side.")] = None,
    seed: Annotated[int, _option("Shuffles the splits.", metavar="N")] = 0,
    boosting: Annotated[
        bool, _option("Score by gradient boosting, not a kernel model.", None, None, "--boosting")
    ] = False,
    as_json: JsonOption = False,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Score several methods by how well their features predict held-out rows."""
    with _reporting_bad_input():
        # Any method that takes --groups would do here.
        data = Request(
            file,
            Method.SPAM,
            target or (),
            drop=drop or (),
            task=task,
            groups=groups,
            encoding=encoding,
            decimal=decimal,
        )
        request = Comparison(data, method or _COMPARED, k or (), splits, seed, boosting)
        _import_polars()
        from riata.cli.comparison import run

        standings = run(request)
    terminal.print_notes(standings)
    if as_json:
        print(standings.to_json())
    else:
        terminal.print_standings(standings)


@app.command()
def demo() -> None:
    """Show Lasso, Adaptive Lasso and HSIC Lasso on built-in data."""
    from riata.cli.demo import run

    run()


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
