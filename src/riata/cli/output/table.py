"""`--output`: a row for every column of the file, with why it is in or out."""

import io
import json
import re
from pathlib import Path

import polars as pl

from riata.cli.answer import Answer
from riata.cli.output.saving import save

# A spreadsheet runs a cell that starts like this. Where it expects semicolons, one starts a cell.
_LIKE_A_FORMULA = r'(^|[;\t\r\n])([\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])'


def summarise(answer: Answer) -> pl.DataFrame:
    """The selector's `summary()`, and a row for each column that an option kept from it."""
    table, roles = answer.loaded.table, answer.loaded.roles
    status_of = roles.status_of_others()
    others = pl.DataFrame(
        [list(status_of), list(status_of.values())],
        schema={"feature": pl.String, "status": pl.String},
    )
    rows = pl.concat([answer.estimator.summary(), others], how="diagonal_relaxed")
    position = {name: j for j, name in enumerate(table.names)}
    return rows[pl.Series([position[name] for name in rows["feature"]]).arg_sort()]


def write_table(rows: pl.DataFrame, path: Path) -> None:
    """In the format that the suffix names, which is one of `request.OUTPUT_SUFFIXES`."""
    rows = rows.fill_nan(None)
    suffix, content = path.suffix.lower(), io.BytesIO()
    if suffix == ".parquet":
        rows.write_parquet(content)
    elif suffix == ".json":
        content.write(json.dumps(json.loads(rows.write_json()), indent=2).encode() + b"\n")
    else:
        text = _for_spreadsheets(rows).write_csv(
            separator="\t" if suffix == ".tsv" else ",", quote_style="non_numeric"
        )
        # Without the mark, Excel reads accents and Japanese in the system's own encoding.
        content.write(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
    save(path, content.getvalue())


def _for_spreadsheets(rows: pl.DataFrame) -> pl.DataFrame:
    """With an apostrophe before any text that would be run."""
    safe = rows.with_columns(pl.col(pl.String).str.replace_all(_LIKE_A_FORMULA, "${1}'${2}"))
    # A header can hold the name of a class.
    safe.columns = [re.sub(_LIKE_A_FORMULA, r"\1'\2", name) for name in rows.columns]
    return safe
