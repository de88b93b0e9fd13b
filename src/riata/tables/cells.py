"""What the text of a cell means: a number, a gap or neither."""

import re
from collections.abc import Iterable
from typing import TypeVar

import polars as pl

Cells = TypeVar("Cells", pl.Series, pl.Expr)

_MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"]
_TRUTH = {"true": "1", "false": "0"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")
_LONGEST_SHOWN = 40
# By decimal mark: what may stand between thousands, and a number that has it wherever it can.
_GROUP_MARKS = {".": r"[,'\s]", ",": r"[.'\s]"}
_IN_GROUPS = {
    decimal: rf"^[-+\u2212]?(0|[1-9]\d{{0,2}}({group}\d{{3}})*)([{decimal}]\d+)?$"
    for decimal, group in _GROUP_MARKS.items()
}


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def find_decimal_mark(sample: Iterable[tuple[int, str]], separator: str) -> str:
    """Tell "." from "," by a sample of (line, cell). Numbers like 1,234 do not settle it."""
    doubtful = None
    comma_seen = False
    for line, cell in sample:
        if not is_number(cell):
            marks = [mark for mark, pattern in _IN_GROUPS.items() if re.match(pattern, cell)]
            if marks == ["."]:
                return "."
            comma_seen |= marks == [","]
        elif _MAYBE_THOUSANDS.fullmatch(cell):
            # Semicolons are what spreadsheets write where a point groups thousands.
            if doubtful is None and ("," in cell or separator == ";"):
                doubtful = line, cell
        elif "." in cell:
            return "."
        else:
            comma_seen |= "," in cell
    if doubtful and not comma_seen:
        line, cell = doubtful
        raise ValueError(
            f"On line {line}, {cell!r} could have three decimals or a thousands separator. Give "
            "--decimal point or --decimal comma."
        )
    return "," if comma_seen else "."


def has_grouped_digits(text: pl.Expr, decimal: str) -> pl.Expr:
    """Whether there is a digit, a thousands separator and three more digits anywhere."""
    return text.str.contains(rf"\d{_GROUP_MARKS[decimal]}\d{{3}}").any()


def without_grouping(column: pl.Series, decimal: str) -> pl.Series | None:
    """A column without its thousands separators; None unless its numbers all agree on them."""
    numbers = column.filter(column.str.contains(r"\d"))
    grouped = numbers.str.contains(_GROUP_MARKS[decimal])
    fractional = numbers.str.contains(decimal, literal=True)
    # Among numbers like 1.5, a lone 1,234 is as likely to have the wrong decimal mark.
    doubtful = fractional.any() and not (fractional & grouped).any()
    if doubtful or not numbers.str.contains(_IN_GROUPS[decimal]).all():
        return None
    return column.str.replace_all(rf"(\d){_GROUP_MARKS[decimal]}", "${1}")


def to_numbers(text: Cells, decimal: str, *, truth_values: bool = False) -> Cells:
    """Unpadded text as floats; null where a cell is not a number."""
    if truth_values:
        text = text.str.to_lowercase().replace(_TRUTH)
    text = text.str.replace("\N{MINUS SIGN}", "-", literal=True)
    if decimal == ",":
        # The marks change places, so that a point, which here groups thousands, does not parse.
        text = text.str.replace_many([",", "."], [".", ","])
    return text.cast(pl.Float64, strict=False)


def is_missing(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column.str.to_lowercase().is_in(_MISSING).fill_null(True)
    return column.cast(pl.Float64).is_nan().fill_null(True)


def find_lookalikes(labels: pl.Series) -> tuple[int, int] | None:
    """Two rows whose labels differ only in case, letter width, spacing or a final full stop."""
    rows = labels.arg_unique().sort()
    folded = labels.gather(rows).str.normalize("NFKC").str.to_lowercase()
    folded = folded.str.replace_all(r"\s+", " ").str.strip_chars_end(".")
    if not folded.is_duplicated().any():
        return None
    first, second = rows.filter(folded == folded.filter(folded.is_duplicated())[0])[:2]
    return first, second


def diagnose(column: pl.Series, row: int, decimal: str) -> tuple[str, str]:
    """Why a cell is not a finite number, and what to do about it."""
    text = "" if column[row] is None else str(column[row])
    shown = repr(text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "...")
    gaps = is_missing(column)
    if gaps[row]:
        spelling = f" ({shown})" if text else ""
        others = f", as in {gaps.sum() - 1} more of {len(gaps)} rows" if gaps.sum() > 1 else ""
        return f"the value is missing{spelling}{others}", "Fill it in or delete the row"
    if column.dtype != pl.String or to_numbers(column.slice(row, 1), decimal)[0] is not None:
        return f"{shown} is not finite", "Correct it or delete the row"
    if _GROUPED.fullmatch(text) or is_number(text):
        mark = "comma" if decimal == "," else "point"
        return (
            f"{shown} has a thousands separator or another decimal mark than the {mark}",
            "Save all numbers with one decimal mark (--decimal) and no thousands separators",
        )
    if any(character.isdigit() for character in text) and to_numbers(column, decimal).count():
        return f"{shown} is not a number", "Write it in plain digits, like -1234.5"
    return f"{shown} is not a number", "Replace the text with numbers"
