"""The options that `select` and `compare` share, and how any option is declared."""

from pathlib import Path
from typing import Annotated, Any

import typer

from riata.cli.request import Decimal, Task

Text = str | None
Texts = list[str] | None
_FILES = "Reading files"


def option(text: str, panel: Text = None, metavar: Text = None, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel=panel, metavar=metavar, **more)


def column(text: str, panel: Text = None) -> Any:
    return option(text, panel, "COLUMN")


def flag(text: str, name: str, panel: Text = None) -> Any:
    return option(text, panel, " ", name)  # with no metavar, the help shows "<bool>"


File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE",
        help="CSV or TSV (- for standard input), Excel, Parquet, .mat, .npz, .npy or .h5ad.",
    ),
]
Drop = Annotated[Texts, column("Leave a column out. Repeatable.")]
Categorical = Annotated[Texts, column("Take a column's values as labels. Repeatable.")]
TaskOption = Annotated[
    Task | None,
    option("regression or classification. Default: told from the target.", metavar="NAME"),
]
Json = Annotated[bool, flag("Print one JSON object.", "--json")]
Output = Annotated[
    Path | None, option("Save the full table as .csv, .tsv, .parquet or .json.", metavar="FILE")
]
Report = Annotated[
    Path | None, option("Save the answer and its plots as one web page.", metavar="FILE.html")
]
Scheduler = Annotated[Text, option("Do the work on this Dask cluster.", None, "ADDRESS")]
Samples = Annotated[
    Path | None, option("A second file, with the target or covariates by sample.", _FILES, "FILE")
]
Id = Annotated[
    Text, column("The sample names for --samples. Default: the first column of each.", _FILES)
]
Transpose = Annotated[bool, flag("FILE has a column for each sample.", "--transpose", _FILES)]
Sheet = Annotated[Text, option("A worksheet's name or number. Default: the first.", _FILES, "NAME")]
Missing = Annotated[
    Texts, option("Another spelling of a gap, such as -999. Repeatable.", _FILES, "TEXT")
]
Encoding = Annotated[Text, option("Such as cp1252 or cp932. Default: utf-8.", _FILES, "NAME")]
DecimalOption = Annotated[
    Decimal | None, option("point or comma. Default: told from the numbers.", _FILES, "MARK")
]
