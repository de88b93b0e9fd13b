"""What the text of a cell means: a number, a gap or neither."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import polars as pl

from riata.runtime.messages import GAP_WORDS

# A number, perhaps with thousands separators, a currency, a unit or a bound: "<$1,200", "5 kg".
LIKE_AN_AMOUNT = (
    r"^[<>~(]?=? ?[-+\u2212]?\p{Sc}?\s?-?(\d+([.,'\s]\d{3})*([.,]\d+)?|[.,]\d+)([eE][-+]?\d+)?"
    r"\s?[\p{L}\p{Sc}%°/)*+-]{0,6}$"
)
_UNIT = r"\s*(\p{Sc}|%|°?\p{L}{1,5}(/\p{L}{1,3})?)$|\p{Sc}\s*"
# With more distinct amounts than this, text is a measurement rather than classes such as "5+".
_MOST_NUMBERED_CLASSES = 20
_MOST_UNITS = 3  # more endings than this belong to codes, such as the wells 1A to 12H
# Full-width digits, as Japanese keyboards type them, and spaces that do not break.
_PLAIN = {chr(ord(c) + 0xFEE0): c for c in "0123456789.-"} | dict.fromkeys("\xa0\u202f", " ")
_TRUTH = {"true": "1", "false": "0"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")
_LONGEST_SHOWN = 40
_SHORTEST_CODE = 4
_CLOCK = re.compile(r"([01]\d|2[0-4])[0-5]\d")
# By decimal mark: what may stand between thousands, and a number that has it wherever it can.
_GROUP_MARKS = {".": r"[,'\s]", ",": r"[.'\s]"}
_IN_GROUPS = {
    decimal: rf"^[-+\u2212]?(0|[1-9]\d{{0,2}}({group}\d{{3}})*)([{decimal}]\d+)?$"
    for decimal, group in _GROUP_MARKS.items()
}


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def are_padded_codes(spelt: Iterable[str]) -> bool:
    """Whether cells are digits of one length, some after a zero: postcodes, but not 0830 hours."""
    lengths, is_padded, are_times = set(), False, True
    for cell in spelt:
        lengths.add(len(cell))
        if len(cell) < _SHORTEST_CODE or len(lengths) > 1 or not cell.isdigit():
            return False
        is_padded |= cell[0] == "0"
        are_times &= _CLOCK.fullmatch(cell) is not None
    return is_padded and not are_times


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


def clean(text: pl.Series, more_gaps: Collection[str] = ()) -> pl.Series:
    """Text without padding and with accents in one form; null for every spelling of a gap."""
    text = text.str.strip_chars()
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFC").str.replace_many(list(_PLAIN), list(_PLAIN.values()))
    gaps = text.str.contains(f"(?i)^({'|'.join(map(pl.escape_regex, GAP_WORDS))})$")
    if more_gaps:
        gaps |= text.is_in(list(more_gaps))
    return text.set(gaps.fill_null(False), None) if gaps.any() else text


def without_adornment(column: pl.Series, decimal: str) -> tuple[pl.Series, list[str]]:
    """As floats, if the cells agree on their unit and thousands separators; and which they had."""
    plain, removed = column, []
    units = column.str.extract(_UNIT, 0).str.strip_chars()
    if units.count() == column.count() and units.drop_nulls().n_unique() == 1:
        plain = column.str.replace(_UNIT, "")
        removed.append(f"Numbers marked {units.drop_nulls()[0]!r}")
    if plain.str.contains(rf"\d{_GROUP_MARKS[decimal]}\d{{3}}").any():
        ungrouped = _without_grouping(plain, decimal)
        plain = plain if ungrouped is None else ungrouped
        removed.append("Thousands separators")
    numbers = to_numbers(plain, decimal)
    return (numbers, removed) if numbers.count() == column.count() else (column, [])


def are_measurements(spelt: pl.Series) -> bool:
    """Whether the different cells of a column are numbers that disagree on their unit or form."""
    amounts = spelt.filter(spelt.str.contains(LIKE_AN_AMOUNT))
    if len(amounts) <= max(_MOST_NUMBERED_CLASSES, len(spelt) / 2):
        return False
    return amounts.str.extract(_UNIT, 0).str.strip_chars().drop_nulls().n_unique() <= _MOST_UNITS


def has_other_marks(text: pl.Series) -> pl.Series:
    """Which cells would be numbers with some decimal mark and thousands separator."""
    return text.str.contains(f"^({_NUMBER.pattern}|{_GROUPED.pattern})$")


def _without_grouping(column: pl.Series, decimal: str) -> pl.Series | None:
    """A column without its thousands separators; None unless its numbers all agree on them."""
    numbers = column.filter(column.str.contains(r"\d"))
    grouped = numbers.str.contains(_GROUP_MARKS[decimal])
    fractional = numbers.str.contains(decimal, literal=True)
    # Among numbers like 1.5, a lone 1,234 is as likely to have the wrong decimal mark.
    doubtful = fractional.any() and not (fractional & grouped).any()
    if doubtful or not numbers.str.contains(_IN_GROUPS[decimal]).all():
        return None
    return column.str.replace_all(rf"(\d){_GROUP_MARKS[decimal]}", "${1}")


def to_numbers(text: pl.Series, decimal: str, *, truth_values: bool = False) -> pl.Series:
    """Unpadded text as floats; null where a cell is not a number."""
    if truth_values:
        text = text.str.to_lowercase().replace(_TRUTH)
    text = text.str.replace("\N{MINUS SIGN}", "-", literal=True)
    if decimal == ",":
        # The marks change places, so that a point, which here groups thousands, does not parse.
        text = text.str.replace_many([",", "."], [".", ","])
    return text.cast(pl.Float64, strict=False)


def to_text(column: pl.Series) -> pl.Series:
    """A column of any type as labels, with 2.0 as "2"."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary):
        return pl.Series([None if cell is None else str(cell) for cell in column.to_list()])
    return column.cast(pl.String)


def counts_rows(names: pl.Series) -> bool:
    """R and pandas number the rows of every file, which names nothing."""
    numbers = to_text(names).cast(pl.Int64, strict=False).to_numpy()
    return bool(numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def is_missing(column: pl.Series) -> pl.Series:
    return column.is_nan().fill_null(True) if column.dtype.is_float() else column.is_null()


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
    if is_missing(column)[row]:
        return "the value is missing", "Fill it in or delete the row"
    if column.dtype != pl.String or to_numbers(column.slice(row, 1), decimal)[0] is not None:
        return f"{shown} is not finite", "Correct it or delete the row"
    if has_other_marks(column.slice(row, 1))[0]:
        mark = "comma" if decimal == "," else "point"
        return (
            f"{shown} has a thousands separator or another decimal mark than the {mark}",
            "Save all numbers with one decimal mark (--decimal) and no thousands separators",
        )
    if any(character.isdigit() for character in text) and not text.startswith("#"):
        return f"{shown} is not a number", "Write it in plain digits, like -1234.5"
    if to_numbers(column, decimal).count():
        return f"{shown} is not a number", f"Correct it, take it as a gap with --missing {shown}"
    return f"{shown} is not a number", "Replace the text with numbers"
