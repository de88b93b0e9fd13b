"""The commands and their options. Heavy imports wait until a command runs."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import riata
from riata.cli import terminal
from riata.cli.request import Decimal, Family, Method, Pilot, Request, Task

app = typer.Typer(
    help="Which columns of my table matter?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_HSIC, _LINEAR, _COX, _FILE = "HSIC Lasso", "Linear methods", "Survival (Cox)", "Text files"
_RIDGE_ROWS = 50
_EXAMPLES = """Examples:

riata select genes.csv --target disease -k 20 --drop sample_id

riata select houses.csv --target price --method adaptive-lasso

riata select trial.csv --time days --event died --method lasso --keep age
"""
Text = str | None
Texts = list[str] | None


def _option(text: str, panel: Text = None, metavar: Text = None, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel=panel, metavar=metavar, **more)


def _column(text: str, panel: Text = None) -> Any:
    return _option(text, panel, "COLUMN")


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
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A CSV, TSV, .mat or .npz file; a row a sample.")
    ],
    target: Annotated[Texts, _column("What to explain. Repeat it for several outputs.")] = None,
    method: Annotated[
        Method,
        _option(
            "hsic (finds nonlinear effects too), lasso, adaptive-lasso, elastic-net or ridge.",
            metavar="NAME",
        ),
    ] = Method.HSIC,
    k: Annotated[
        int | None,
        _option(
            "How many features to select. Default: 10 for hsic, else by cross-validation.",
            *(None, "N", "-k"),
        ),
    ] = None,
    drop: Annotated[Texts, _column("Leave a column out. Repeatable.")] = None,
    task: Annotated[
        Task | None,
        _option("regression or classification. Default: told from the target.", metavar="NAME"),
    ] = None,
    as_json: Annotated[bool, _option("Print one JSON object.", None, None, "--json")] = False,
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
    encoding: Annotated[Text, _option("Such as cp1252. Default: utf-8.", _FILE, "NAME")] = None,
    decimal: Annotated[
        Decimal | None, _option("point or comma. Default: told from the numbers.", _FILE, "MARK")
    ] = None,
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
