"""What people read: results on standard output, everything else on standard error.

Rich is only ever handed `Text`, so that a column named "[red]" is not markup.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.table import Column, Table
from rich.text import Text

from riata.cli.answer import Answer, Standings
from riata.cli.output.wording import (
    STANDS_IN,
    TITLES,
    cells_of,
    describe_model,
    describe_scoring,
    tabulate_standings,
)
from riata.cli.request import Method
from riata.runtime.messages import visible

_MESSAGE_STYLES = {"Note": "dim", "Warning": "bold yellow", "Error": "bold red"}
_MOST_LEVELS_SHOWN, _MOST_LEVEL_ROWS = 8, 24


def _plain(text: str, style: str = "") -> Text:
    """`text` with anything that a terminal would act on spelt out."""
    return Text(visible(text), style)


def print_message(kind: str, message: str) -> None:
    line = Text.assemble((f"{kind}:", _MESSAGE_STYLES[kind]), " ", _plain(message))
    Console(stderr=True).print(line, soft_wrap=True)


def print_line(text: str = "", style: str = "") -> None:
    console = Console()
    console.print(_plain(text, style), soft_wrap=not console.is_terminal)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], name_column: int) -> None:
    """A table of numbers with a column of names. Nothing is cut to fit the screen."""
    columns = [
        Column(
            _plain(header), justify="left" if j == name_column or header == STANDS_IN else "right"
        )
        for j, header in enumerate(headers)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(_plain, row))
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
    headers = sorted(dict.fromkeys(name for row in rows for name in row), key=STANDS_IN.__eq__)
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
