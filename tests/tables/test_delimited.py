"""A file as people save it reads like a clean one, or the error names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import re
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riata.tables.files import read_table

HEADER = "dose,größe,y"
ROWS = ["0.5,1200.25,1", "-1.25,980,2", "3,1e3,4", "0.125,-7.5,3"]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
VALUES = [[0.5, 1200.25, 1], [-1.25, 980, 2], [3, 1000, 4], [0.125, -7.5, 3]]


def lines(header=HEADER, row="{}"):
    return "\n".join([header, *(row.format(r, i=i) for i, r in enumerate(ROWS))]) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def assert_clean(table):
    assert table.names == ["dose", "größe", "y"]
    assert table.matrix(table.names).to_numpy().tolist() == VALUES


SAME = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal comma": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"').replace("1e3", '"1,000"'),
    "thousands points": "dose;größe;y\n0,5;1.200,25;1\n-1,25;980;2\n3;1.000;4\n0,125;-7,5;3",
    "thousands spaces": CLEAN.replace("1200", "1\N{NO-BREAK SPACE}200").replace("1e3", "1 000"),
    "units in the cells": lines(row="{} kg"),
    "currency": re.sub(r"\n(-?)(?=\d)", r"\n\1$", CLEAN),
    "full-width digits": CLEAN.replace("980", "\uff19\uff18\uff10"),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "padded": CLEAN.replace(",", " , "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n", 2) + " \n,,\n\n",
    "title": "Trial 7\n\n" + CLEAN,
    "padded title": "Trial 7,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-05-01\nRows,4\n" + CLEAN,
    "comments": "# made by hand, with care, in May, 2024\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "separator after each row": lines(HEADER + ",", "{},"),
    "separator after data rows": lines(HEADER, "{},"),
    "separator after the header": lines(HEADER + ","),
    "pandas index": lines("," + HEADER, "{i},{}"),
    "pandas index saved twice": lines("Unnamed: 0," + HEADER, "{i},{}"),
    "R write.csv": lines('"",' + HEADER, '"s{i}",{}'),
    "R write.table": lines(HEADER, '"{i}",{}').replace(",", " "),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_reads_like_the_clean_file(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize(
    ("name", "pack"),
    [("t.csv.gz", gzip.compress), ("T.TSV.BZ2", bz2.compress), ("t.xz", lzma.compress)],
)
def test_compressed(read, name, pack):
    assert_clean(read(pack(CLEAN.encode()), name))
    with pytest.raises(ValueError, match="cut short"):
        read(pack(CLEAN.encode())[:-12], name)


def test_utf_16_without_its_mark_must_be_named_too(read):
    with pytest.raises(ValueError, match=r"null characters.*--encoding"):
        read("a,y\n1,2\n".encode("utf-16-le"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(read, encoding):
    assert_clean(read(CLEAN.encode(encoding), encoding=encoding))
    with pytest.raises(ValueError, match=r"not utf-8 text.*--encoding"):
        read(CLEAN.encode(encoding))


def test_what_was_skipped_is_noted(read):
    assert read(CLEAN).notes == []
    assert "line 3" in read(SAME["title"]).notes[0]
    assert "row names" in read(SAME["pandas index"]).notes[0]
    assert "decimal comma" in read(SAME["decimal comma"]).notes[0]


REFUSED = {
    "empty": ("", "is empty"),
    "header only": (HEADER, "no rows of data"),
    "one column": ("y\n1\n2\n", "two or more columns"),
    "no header": ("\n".join(ROWS), "Line 1 holds numbers where the column names"),
    "repeated name": (lines("dose,dose ,y"), "Columns 1 and 2 are both named 'dose'"),
    "unnamed column": (lines("dose,,y"), "Column 2 has values but no name"),
    "a name too few": (lines("dose,y"), "one name fewer"),
    "a name too many": (lines("a,b,c,d"), "has 4 names"),
    "units": (lines(HEADER + "\nmg,cm,kg"), "Line 2 holds no numbers"),
    "header again": (CLEAN + CLEAN, "Line 6 holds no numbers"),
    "long row": (CLEAN + "1,5,2,3\n", "Line 6 has 4 fields"),
    "short row": (CLEAN + "1,5\n", "Line 6 has 2 fields"),
    "open quote": (CLEAN + '1,"5,2\n1,2,3\n', "quotation mark"),
    "mixed units": (
        "a,y\n" + "".join(f"{i} kg,1\n" for i in range(30)) + "7 lb,1\n",
        "line 32: '7 lb' is not a number",
    ),
    "trailing minus": ("a,y\n" + "".join(f"{i}.5{'-' * (i % 2)},1\n" for i in range(30)), "'1.5-'"),
    "day or month": ("a,y\n01/02/2024,1\n03/04/2024,2\n", "line 2.*day or the month first"),
    "no date": ("a,y\n2024-01-02,1\n2024-01-03,2\nsoon,3\n", "line 4: 'soon' is not a date"),
    "thousands comma": (CLEAN + '1,"1,200",3\n', "line 6: '1,200' has a thousands separator"),
    "thousands point": (SAME["decimal comma"] + "1;1.200;3\n", "line 6: '1.200' has a thousands"),
    "lone comma": ("a\ty\n1.5\t1\n1,200\t2\n2.5\t1\n", "line 3: '1,200' has a thousands"),
    "three decimals": ("a\ty\n0,125\t1.5\n1\t2\n2\t2\n", "line 2: '0,125' has a thousands"),
    "doubtful point": ("a;y\n980;1\n1.200;2\n", "line 3, '1.200' could have three decimals"),
    "doubtful comma": ("a\ty\n980\t1\n1,200\t2\n", "line 3, '1,200' could have three decimals"),
    "totals": (CLEAN + "2.375,3172.75,10\n", "Line 6 is a row of totals"),
    "totals and a footnote": (
        CLEAN + "2.375,3172.75,10\nSource: us,,",
        "Line 6 is a row of totals",
    ),
    "means and spreads": (
        lines("," + HEADER, "s{i},{}") + "Mean,1,2,3\nSD,1,1,1",
        "Line 6 is a row of totals",
    ),
    "named means": (lines("," + HEADER, "s{i},{}") + "Mean,1,2,3", "Line 6 is a row of totals"),
    "after a cell of two lines": ('a,note\n1,"x\ny"\n2,z\n"1,5",w\n2.5,v\n', "'a', line 5"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_refused_with_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):  # noqa: PT012
        table = read(text)
        table.matrix(table.names)


def test_a_stated_decimal_mark_settles_the_doubt(read):
    assert read("a;y\n980;1\n1.200;2\n", decimal=".").numbers("a").to_list() == [980, 1.2]
    assert read("a;y\n980;1\n1,200;2\n", decimal=",").numbers("a").to_list() == [980, 1.2]
    assert read("a;y\n980;1\n1.200;2\n", decimal=",").numbers("a").to_list() == [980, 1200]


def test_grouped_digits_tell_the_decimal_mark_and_are_noted(read):
    for text in ("a;y\n1.200;1\n-3.400.000;2\n", 'a,y\n"1,200",1\n"-3,400,000",2\n'):
        table = read(text)
        assert table.numbers("a").to_list() == [1200, -3_400_000]
        assert "Thousands separators are read in 'a'." in table.notes


def test_a_column_of_text_has_no_say_in_the_decimal_mark(read):
    table = read('a,answers\n1.234,"1,2"\n2.345,3\n', text_columns=["answers"])
    assert table.numbers("a").to_list() == [1.234, 2.345]


def test_a_short_row_cannot_hide_behind_an_unused_last_column(read):
    assert read("a,b,remark\n1,2,x\n3,4,\n5,6,y\n").numbers("b").to_list() == [2, 4, 6]
    with pytest.raises(ValueError, match="Line 3 has 2 fields"):
        read("a,b,remark\n1,2,x\n4,7\n5,6,y\n")


def test_a_change_far_below_the_first_rows_is_seen(read):
    whole = "a,y\n" + "1,2\n" * 5000
    assert read(whole + "0.5,2\n").numbers("a")[-1] == 0.5
    with pytest.raises(ValueError, match="line 5002: 'x' is not a number"):
        read(whole + "x,2\n").numbers("a")


@pytest.mark.parametrize("header", ["400,410.5,y", "0,1,2", "mass (kg; dry),b,y"])
def test_unusual_names(read, header):
    assert read("A title\n" + lines(header)).names == header.split(",")


def test_names_are_found_as_people_type_them(read):
    table = read(lines("Dose,dose,Größe"))
    assert table.find("dose") == "dose"
    assert table.find(" GRO\u0308SSE") == "Größe"
    with pytest.raises(ValueError, match="could be any of 'Dose', 'dose'"):
        table.find("DOSE")
    with pytest.raises(ValueError, match="Did you mean 'Größe'"):
        table.find("grösse2")
    with pytest.raises(ValueError, match="The columns are 'Dose', 'dose', 'Größe'"):
        table.find("price")


def test_identifiers_keep_their_spelling(read):
    ids = ["007", "7", "90071992547409921", "90071992547409922"]
    table = read("ID,y\n" + "".join(f"{i},1\n" for i in ids), text_columns=["id"])
    assert table.labels("ID").to_list() == ids


def test_truth_values_are_numbers(read):
    table = read("a,y\nTRUE,1\nfalse,2\n")
    assert table.matrix(["a"]).to_numpy().tolist() == [[1], [0]]


@pytest.mark.parametrize("gap", ["", "NA", "#N/A", " n/a ", "NaN", "?", "-999"])
@pytest.mark.parametrize("european", [False, True])
def test_gaps_among_numbers_and_text(read, gap, european):
    text = f"a,b,y\n{gap},x,1\n1.5,{gap},2\n2.5,z,3\n"
    text = text.replace(",", ";").replace(".", ",") if european else text
    frame = read(text, missing=["-999"]).matrix(["a", "b"]).fill_nan(None)
    assert frame.rows() == [(None, "x"), (1.5, None), (2.5, "z")]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d-%b-%Y %H:%M"])
def test_dates(read, form):
    days = [datetime(2024, 1, 2), datetime(2023, 12, 31), datetime(2024, 3, 4)]
    table = read("day,y\n" + "".join(f"{day:{form}},1\n" for day in days))
    assert table.matrix(["day"])["day"].to_list() == days


def test_codes_that_start_with_digits_stay_text(read):
    rows = [(f"{i % 12 + 1}{'ABCDEFGH'[i // 12]}", f"10.0.{i}.1", f"{i}_at") for i in range(96)]
    table = read("well,host,probe,y\n" + "".join(f"{','.join(row)},1\n" for row in rows))
    assert table.matrix(["well", "host", "probe"]).rows() == rows


def test_a_feature_spelt_two_ways_is_pointed_out(read):
    table = read("sex,y\nMale,1\nFemale,2\nmale,3\n")
    table.matrix(["sex"])
    assert "both 'Male' (line 2) and 'male' (line 4)" in table.warnings[0]


def test_a_target_is_text_only_if_it_is_not_damaged_numbers(read):
    def target(cells):
        return read("a,y\n" + "".join(f"1,{cell}\n" for cell in cells))

    assert target([" ill", "well ", "<=50K"]).values("y").to_list() == ["ill", "well", "<=50K"]
    with pytest.raises(ValueError, match=r"line 4: '4\+' is not a number"):
        target([1, 2, "4+"]).values("y")
    with pytest.raises(ValueError, match="'0 kg' is not a number"):
        target([f"{i} {'lb' if i % 2 else 'kg'}" for i in range(30)]).values("y")
    assert target(["ill", "NA", "well"]).values("y").to_list() == ["ill", None, "well"]
    assert target([1, 2, "4+"]).classes("y").to_list() == ["1", "2", "4+"]


@pytest.mark.parametrize("other", ["Café", "café.", "\uff43afé"])
def test_one_label_spelt_two_ways(read, other):
    table = read(f"a,y\n1,café\n2,tea\n3,cafe\u0301\n4,{other}\n")
    with pytest.raises(ValueError, match=rf"both 'café' \(line 2\) and '{other}' \(line 5\)"):
        table.values("y")
    assert table.classes("y").to_list() == ["café", "tea", "café", other]


def test_unreadable_paths(tmp_path, read):
    with pytest.raises(ValueError, match=r"Cannot read .*absent\.csv"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="Cannot read"):
        read_table(tmp_path)
    with pytest.raises(ValueError, match=r"does not read \.rds"):
        read(CLEAN, "table.RDS")
    with pytest.raises(ValueError, match="no encoding 'klingon'"):
        read(CLEAN, encoding="klingon")


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    names=st.lists(
        st.from_regex(r'[a-zé^*][a-z ,;"$\[\].*]{0,6}[a-z$]', fullmatch=True),
        min_size=2,
        max_size=6,
        unique=True,
    ),
    n_rows=st.integers(3, 12),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.booleans(),
    row_names=st.booleans(),
)
def test_round_trip(tmp_path_factory, names, n_rows, separator, decimal, quoting, title, row_names):
    values = np.random.default_rng(n_rows).normal(size=(n_rows, len(names))) * 1000
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([["Results"], []] * title + [[""] * row_names + names])
    for i, row in enumerate(values.tolist()):
        writer.writerow([f"s{i}"] * row_names + [repr(v).replace(".", decimal) for v in row])
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    path.write_bytes(text.getvalue().encode())

    table = read_table(path)
    assert table.names == names
    assert np.array_equal(table.matrix(names).to_numpy(), values)
