"""What people read: results on standard output, everything else on standard error.

Rich is only ever handed `Text`, so that a column named "[red]" is not markup.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.table import Column, Table
from rich.text import Text

from riata.cli.answer import Answer, Standings
from riata.cli.request import Method
from riata.runtime.messages import visible

TITLES = {
    Method.HSIC: "HSIC Lasso",
    Method.NOCCO: "NOCCO Lasso",
    Method.CKTA: "cKTA",
    Method.FVM: "FVM",
    Method.MRMR: "mRMR",
    Method.SPAM: "SpAM",
    Method.STEPWISE: "Kernel stepwise",
    Method.LASSO: "Lasso",
    Method.ADAPTIVE_LASSO: "Adaptive Lasso",
    Method.ELASTIC_NET: "Elastic net",
    Method.RIDGE: "Ridge",
}
_ALPHA_RULES = {
    "1se": "cross-validated, one standard error from the best",
    "min": "the best in cross-validation",
    "given": "as given",
    "k": "set by -k",
}
_FIGURES = ("score", "relevance", "coefficient")
_STANDS_IN = "stands in for"
_MESSAGE_STYLES = {"Note": "dim", "Warning": "bold yellow", "Error": "bold red"}
_MOST_OUTPUTS_SHOWN = 5
_MOST_LEVELS_SHOWN, _MOST_LEVEL_ROWS = 8, 24
_MOST_REDUNDANT_SHOWN = 2


def plain(text: str, style: str = "") -> Text:
    """`text` with anything that a terminal would act on spelt out."""
    return Text(visible(text), style)


def number(value: float) -> str:
    """Four significant digits, or all the whole ones."""
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:#.4g}" if value else "0"


def print_message(kind: str, message: str) -> None:
    line = Text.assemble((f"{kind}:", _MESSAGE_STYLES[kind]), " ", plain(message))
    Console(stderr=True).print(line, soft_wrap=True)


def print_line(text: str = "", style: str = "") -> None:
    console = Console()
    console.print(plain(text, style), soft_wrap=not console.is_terminal)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], name_column: int) -> None:
    """A table of numbers with a column of names. Nothing is cut to fit the screen."""
    columns = [
        Column(
            plain(header), justify="left" if j == name_column or header == _STANDS_IN else "right"
        )
        for j, header in enumerate(headers)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console()
    console.width = Measurement.get(console, console.options.update_width(10**6), table).maximum
    console.print(table)


def print_notes(answer: Answer | Standings) -> None:
    for note in answer.notes:
        print_message("Warning" if note in answer.warnings else "Note", note)


def print_answer(answer: Answer, most_rows: int | None = None) -> None:
    model = answer.model
    kind = model.get("family", answer.task)
    print_line(
        f"{TITLES[Method(answer.method)]} for {', '.join(answer.target)} ({kind}): "
        f"{len(answer.selected):,} of {answer.n_features:,} features, {answer.n_samples:,} rows",
        "bold",
    )
    if answer.selected:
        _print_features(answer.selected[:most_rows], ranked=True)
        if most_rows and (n_more := len(answer.selected[most_rows:])):
            print_line(f"... and {n_more:,} more; -k N or --json lists them.")
    elif answer.nearest:
        print_line()
        print_line("Nothing is selected. These came nearest:")
        _print_features(answer.nearest, ranked=False)
    lines = [*describe_model(model)] if model else []
    most_levels = _most_levels(answer.selected)
    if any(len(entry.get("levels", ())) > most_levels for entry in answer.selected):
        lines.append("--json lists the coefficient of every level.")
    if answer.left_out and answer.selected:
        counts = ", ".join(f"{count:,} {status}" for status, count in answer.left_out.items())
        lines.append(f"Left out: {counts}. --output FILE.csv has a row for each column.")
    for line in [""] * bool(lines) + lines:
        print_line(line)


def _most_levels(entries: list[dict[str, Any]]) -> int:
    """A category with up to this many levels gets a row for each, unless they bury the answer."""
    counts = (len(entry["levels"]) for entry in entries if "levels" in entry)
    n_rows = sum(count for count in counts if count <= _MOST_LEVELS_SHOWN)
    return _MOST_LEVELS_SHOWN if n_rows <= _MOST_LEVEL_ROWS else 0


def _print_features(entries: list[dict[str, Any]], *, ranked: bool) -> None:
    rows, most_levels = [], _most_levels(entries)
    for rank, entry in enumerate(entries, 1):
        opening = {"#": str(rank)} if ranked else {}
        rows.append(opening | {"feature": entry["feature"]} | cells_of(entry))
        levels = entry.get("levels", {})
        if len(levels) > most_levels:
            rows[-1]["feature"] += f" ({len(levels)} levels)"
        else:
            rows += [
                {"feature": f"  = {k}"} | cells_of({"coefficient": v}) for k, v in levels.items()
            ]
    headers = sorted(dict.fromkeys(name for row in rows for name in row), key=_STANDS_IN.__eq__)
    print_line()
    print_table(
        headers, ([row.get(name, "") for name in headers] for row in rows), headers.index("feature")
    )


def print_standings(standings: Standings) -> None:
    print_line(
        f"Selectors for {standings.target[0]} ({standings.task}): "
        f"{standings.n_features:,} features, {standings.n_samples:,} rows",
        "bold",
    )
    headers, *results = tabulate_standings(standings)
    rows: list[list[str]] = []
    for result in results:
        if rows and rows[-1][0] != result[0]:
            rows.append([])
        rows.append(result)
    print_line()
    print_table(headers, rows, name_column=0)
    print_line()
    for line in describe_scoring(standings):
        print_line(line)


def tabulate_standings(standings: Standings) -> Iterator[list[str]]:
    """The headers, and then each row."""
    has_classes = standings.task == "classification"
    formats = {"accuracy": ".3f"} if has_classes else {"mse": "#.4g", "correlation": ".3f"}
    plain_formats = {"redundancy": "z.2f", "stability": "z.2f", "seconds": ".3f"}
    yield ["method", "features", *formats, *plain_formats]
    for result in standings.results.iter_rows(named=True):
        size = f"{result['m']:,}"
        if result["n_selected"] < result["m"]:
            size += f" ({result['n_selected']:.1f})"
        scores = [f"{result[n]:z{f}} +/- {result[f'{n}_se']:{f}}" for n, f in formats.items()]
        rest = ["" if result[n] is None else f"{result[n]:{f}}" for n, f in plain_formats.items()]
        yield [result["method"], size, *scores, *rest]


def describe_scoring(standings: Standings) -> Iterator[str]:
    model = f"kernel {'logistic' if standings.task == 'classification' else 'ridge'} regression"
    if standings.model == "boosting":
        model = "gradient boosting"
    yield (
        f"Scored by {model} on the held-out fifth of the rows: the mean of "
        f"{standings.n_splits} splits +/- its standard error."
    )
    if (standings.results["n_selected"] < standings.results["m"]).any():
        yield "In brackets is the mean number of features of a method that gave fewer."


def _figures(entry: dict[str, Any]) -> dict[str, float]:
    """A feature's or a level's score, relevance and coefficients, by their headers."""
    figures = {k: entry[k] for k in _FIGURES if isinstance(entry.get(k), float)}
    by_output = entry.get("coefficient")
    if isinstance(by_output, dict) and len(by_output) <= _MOST_OUTPUTS_SHOWN:
        figures |= {f"coef {output}": value for output, value in by_output.items()}
    return figures


def cells_of(entry: dict[str, Any]) -> dict[str, str]:
    cells = {header: number(value) for header, value in _figures(entry).items()}
    if "frequency" in entry:
        cells.pop("score", None)  # the same number
        cells = {"frequency": f"{entry['frequency']:.0%}"} | cells
    if entry.get("q_value") is not None:
        cells["q-value"] = f"{entry['q_value']:.2g}" if entry["q_value"] >= 1e-10 else "< 1e-10"
    if shown := entry.get("redundant", [])[:_MOST_REDUNDANT_SHOWN]:
        n_more = entry["n_redundant"] - len(shown)
        listed = ", ".join(other["feature"] for other in shown)
        cells[_STANDS_IN] = listed + f" and {n_more:,} more" * (n_more > 0)
    return cells


def describe_model(model: dict[str, Any]) -> Iterator[str]:
    intercept = model.get("intercept")
    if isinstance(intercept, dict) and len(intercept) > _MOST_OUTPUTS_SHOWN:
        yield f"Each feature has {len(intercept)} coefficients; --json lists them."
    elif intercept is not None:
        yield f"Intercept: {_numbers(intercept)}"
    if model["family"] == "binomial":
        first, second = model["classes"]
        yield f"Coefficients are log odds of {second!r} against {first!r}."
    elif model["family"] == "cox":
        yield "Coefficients are log hazard ratios."
    rule = _ALPHA_RULES.get(model["alpha_rule"], f"the best by {model['alpha_rule'].upper()}")
    yield f"Alpha: {number(model['alpha'])} ({rule})"
    if "rmse" in model:
        yield f"Training fit: RMSE {number(model['rmse'])}; R2 {model['r2']:z.4f}"
    else:
        yield f"Training fit: {model['deviance_ratio']:.1%} of the deviance explained"


def _numbers(value: float | dict[str, float]) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{number(each)} ({output})" for output, each in value.items())
    return number(value)
