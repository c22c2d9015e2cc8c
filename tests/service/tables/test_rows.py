"""Rows that are not data are passed over with a note, and rows that are data never."""

import csv
import io
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan
from tenfold.tables.new_rows import read_new_rows
from tenfold.tables.readers import delimited
from tenfold.tables.readers.csv_parser import Dialect
from tenfold.tables.readers.files import open_source
from tenfold.tables.readers.reshape import gathered
from tenfold.tables.readers.source import Reading
from tests.service.tables.samples import from_text, load, noise, said, workbook, written

NAMES = ["id", "age", "crp", "y"]
ROWS = [[f"P{i}", 20 + i * i % 23, i * 13 % 17 / 4, ["no", "yes"][i % 3 == 0]] for i in range(40)]
SUMS = [sum(row[j] for row in ROWS) for j in (1, 2)]
QUESTIONS = ["Who are you?", "How old are you?", "What is your CRP?", "Would you come back?"]
IMPORT_IDS = [f'{{"ImportId":"QID{j}"}}' for j in range(4)]
AROUND = {
    "survey": ([NAMES, QUESTIONS, IMPORT_IDS, *ROWS], "2 rows of units or descriptions"),
    "units": ([NAMES, ["-", "years", "mg/L", ""], *ROWS], "'- years mg/L'"),
    "one unit": ([NAMES, ["", "", "mg/L", ""], *ROWS], "'mg/L'"),
    "summaries": (
        [NAMES, *ROWS, ["Mean", 44, 2, ""], ["SD", 14, 1, ""], ["n", 40, 40, 40]],
        "3 rows of notes or summaries",
    ),
    "extremes": ([NAMES, *ROWS, [], ["Min", 20, 0, ""], ["Max", 69, 4, ""]], "'Min 20 0'"),
    "sums in German": ([NAMES, *ROWS, ["Gesamt", *SUMS, ""]], "'Gesamt"),
    "sums without a label": ([NAMES, *ROWS, ["", *SUMS, ""]], "below the table"),
    "footnotes": (
        [NAMES, *ROWS, [], ["Source: ward records"], ["checked by", "AB", "on Monday", ""]],
        "'Source: ward records'",
    ),
    "a note below totals": ([NAMES, *ROWS, ["Total", 1, 2, ""], ["* estimated"]], "2 rows"),
    "repeated header": ([NAMES, *ROWS[:9], NAMES, *ROWS[9:], NAMES], "2 rows where the header"),
    "repeated units": (
        [NAMES, QUESTIONS, *ROWS[:25], ["\ufeffid", *NAMES[1:]], QUESTIONS, *ROWS[25:]],
        "2 rows where the header",
    ),
    "comments": ([["# made", "by", "a", "tool"], NAMES, *ROWS, ["# 40 rows"]], "'# 40 rows'"),
}


def as_csv(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows)
    return out.getvalue()


def cells_of(path, expected="y"):
    source = gathered(open_source(path, Reading(frozenset([expected]))))
    columns = [column.to_pylist() for column in source.read(range(len(source.names)))]
    return source.names, [list(row) for row in zip(*columns, strict=True)], source.notes


@pytest.mark.parametrize("form", AROUND)
@pytest.mark.parametrize("in_sheet", [False, True])
def test_what_is_not_data_is_passed_over_with_a_note(tmp_path, form, in_sheet):
    rows, note = AROUND[form]
    path = workbook(tmp_path / "a", {"A": rows}) if in_sheet else written(tmp_path, as_csv(rows))
    data = load(DataPlan(path=path, target="y"))
    expected = [row[1:3] for row in ROWS]
    np.testing.assert_array_equal(data.dataset.x, expected)
    assert data.dataset.classes == ("no", "yes")
    assert said(data.notes, note)
    np.testing.assert_array_equal(next(read_new_rows(path, data.layout)).x, expected)


@pytest.mark.parametrize(
    "row",
    [
        ["Max", 30, 1.5, "no"],
        ["SD", 30, 1.5, ""],
        ["Average", 30, 1.5, "no"],
        ["P99", "unknown", "pending", ""],
        ["Ann", "<5", "<0.1", "maybe"],
        ["Ann", "unknown", "pending", "yes"],
        ["P99", "old", "", ""],
        ["#7", 30, 1.5, "no"],
        ["P99", 5000, 300, "no"],
        ["Ann", "", "", ""],
    ],
)
def test_an_odd_row_of_data_stays_at_either_end(tmp_path, row):
    for rows in [row, *ROWS], [*ROWS, row]:
        _, found, notes = cells_of(written(tmp_path, as_csv([NAMES, *rows])))
        assert (found, notes) == ([list(map(str, row)) for row in rows], [])


@pytest.mark.parametrize(
    "rows",
    [
        [["y"], ["#ff0000"], ["#00ff00"], ["#0000ff"]],
        [["y", "name"], ["#ff0000", "red"], ["#00ff00", "green"], ["#0000ff", ""]],
        [["y", "note", "tag"], ["a", "ok", "p"], ["b", "High St,Flat A\nLeeds,UK", "q"]],
    ],
)
def test_data_that_looks_like_comments_or_rows_stays(tmp_path, rows):
    assert cells_of(written(tmp_path, as_csv(rows))) == (rows[0], rows[1:], [])


def test_a_header_repeated_in_another_order_is_named(tmp_path):
    with pytest.raises(InputError, match="another order"):
        from_text(tmp_path, as_csv([NAMES, *ROWS, ["id", "crp", "age", "y"], *ROWS]), "y")


def test_a_comment_among_the_rows_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Row 12 .* 1 field"):
        from_text(tmp_path, as_csv([NAMES, *ROWS[:10], ["# later"], *ROWS[10:]]), "y")


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("marks", [('"', '"'), ('"feels fine', 'said so"')])
@pytest.mark.parametrize("column", range(4))
@pytest.mark.parametrize("distance", [1, 25])
def test_a_quote_that_swallows_rows_is_named(tmp_path, separator, marks, column, distance):
    rows = [list(map(str, row)) for row in [NAMES, *ROWS]]
    for row in rows:
        row.insert(column, "note" if row[0] == "id" else "ok")
    rows[10][column], rows[10 + distance][column] = marks
    with pytest.raises(InputError, match=f"Row 11 .* quote .* up to {11 + distance}"):
        from_text(tmp_path, "\n".join(map(separator.join, rows)), "y")


@pytest.mark.parametrize("block", [16, 300, 1 << 21])
def test_values_of_several_lines_are_read_wherever_a_block_ends(tmp_path, monkeypatch, block):
    pieces = delimited.TextFile.pieces
    monkeypatch.setattr(
        delimited.TextFile,
        "pieces",
        lambda file, raw, size=0, skip=0: pieces(file, raw, min(size, block), skip),
    )
    choose = random.Random(0).choice
    notes = ["Well, then\nbye, all", 'a "b"\r\n\r\nc', "1 High St,Flat 2\nLeeds,UK", "ok", "é\n"]
    rows = [[str(i), choose(notes), str(i % 7)] for i in range(60)]
    content = as_csv([["n", "note", "y"], *rows])
    assert cells_of(written(tmp_path, content))[1] == rows
    line = len(content.splitlines()) + 1
    with pytest.raises(InputError, match=f"Row {line} .* never closed"):
        cells_of(written(tmp_path, content + '1,"open,2\n3,b,4\n'))


@given(st.text('ab,"\n\ré', max_size=30))
def test_rows_are_parsed_as_python_parses_them(text):
    text += '\n"end"\nend\n'
    if Dialect(",", False).columns(text, 1)[1]:
        return
    expected = [row or [""] for row in csv.reader(io.StringIO(text, newline=""))]
    assert Dialect(",", False).rows(text) == expected


@given(st.text("ab  \n\r", max_size=30))
def test_spaces_part_fields_with_or_without_quotes_elsewhere(text):
    for content in f"{text}\nend\n", f'{text}\n"end"\n':
        rows = Dialect(" ", True).rows(content)
        expected = [line.split() for line in f"{text}\nend".splitlines() if line.split()]
        assert [row for row in rows if any(row)] == expected


@pytest.mark.parametrize("header", [None, 43])
def test_a_series_matrix(tmp_path, header):
    samples = [f"GSM{i}" for i in range(400)]
    values = noise(6 * 400).reshape(6, 400).round(3)
    rows = [
        ["!Series_title", "A study"],
        *([f"!Sample_{i}", *["some long description"] * 400] for i in range(40)),
        ["!series_matrix_table_begin"],
        ["ID_REF", *samples],
        *([f"{i}_at", *row] for i, row in enumerate(values)),
        ["!series_matrix_table_end"],
    ]
    labels = as_csv([["s", "y"], *zip(samples, "ab" * 200, strict=True)])
    keys = {"labels": {"path": written(tmp_path, labels, "labels"), "on": "s"}, "header": header}
    data = from_text(tmp_path, as_csv(rows, "\t"), "y", transpose=True, **keys)
    np.testing.assert_array_equal(data.dataset.x, values.T)
    assert said(data.notes, "42 rows above")
    assert said(data.notes, "table_end")


def test_a_transposed_table_keeps_its_labels_and_features_named_as_statistics(tmp_path):
    rows = [[name, *noise(6, i)] for i, name in enumerate([*"abcdefgh", "mean", "sd"])]
    content = as_csv([["", *"uvwxyz"], ["kind", *["cat", "dog"] * 3], *rows])
    assert from_text(tmp_path, content, "kind", transpose=True).dataset.x.shape == (6, 10)


def test_a_header_may_start_with_a_hash(tmp_path):
    path = written(tmp_path, as_csv([["# a comment"], ["#id", *NAMES[1:]], *ROWS]))
    assert cells_of(path, "absent")[0] == ["#id", *NAMES[1:]]


@pytest.mark.parametrize("target", ["y", "Later_crp", "weight"])
def test_a_header_of_two_levels_is_joined(tmp_path, target):
    upper = ["id", "First", "", "Later", "", "", "y"]
    lower = ["", "age", "crp", "age", "crp", "weight", ""]
    rows = [upper, lower, *([*row[:3], *row[1:3], 70, row[3]] for row in ROWS)]
    sheet = workbook(tmp_path / "a", {"A": rows}, merged=["A1:A2", "B1:C1", "D1:F1", "G1:G2"])
    for path in sheet, written(tmp_path, as_csv(rows)):
        names, found, notes = cells_of(path, target)
        assert names == ["id", "First_age", "First_crp", "Later_age", "Later_crp", "weight", "y"]
        assert len(found) == 40
        assert said(notes, "two levels")


@pytest.mark.parametrize(("top", "left"), [(0, 0), (2, 1)])
def test_merged_cells_are_filled(tmp_path, top, left):
    rows = [
        ["site", "x", "z", "y", None, "w"],
        ["A", 1, None, "no", None, 7],
        [None, 2, 3, None, None, 8],
        ["A heading"],
        ["B", 4, 5, "yes", None, 9],
        [],
        ["B", 5, 6, "no", None, 9],
    ]
    ranges = [(0, 2, 0, 3), (1, 2, 2, 2), (3, 2, 4, 3), (0, 4, 5, 4), (0, 5, 0, 6), (1, 5, 1, 6)]
    merged = [
        f"{chr(65 + left + a)}{top + b}:{chr(65 + left + c)}{top + d}" for a, b, c, d in ranges
    ]
    placed = [[]] * top + [[None] * left + row for row in rows]
    _, found, notes = cells_of(workbook(tmp_path / "a", {"A": placed}, merged=merged))
    assert found == [
        ["A", "1", "1", "no", "", "7"],
        ["A", "2", "3", "no", "", "8"],
        ["A heading", "", "", "", "", ""],
        ["B", "4", "5", "yes", "", "9"],
        ["B", "5", "6", "no", "", "9"],
    ]
    assert said(notes, "merged")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["µg/L", "°C", "±", "€", "m²", "É", "Zürich", "½×"])  # noqa: RUF001
def test_units_and_symbols_survive_each_encoding(tmp_path, encoding, word):
    rows = [[word, "y"], *([word, str(i % 2)] for i in range(9))]
    names, found, _ = cells_of(written(tmp_path, as_csv(rows).encode(encoding)))
    assert [names, *found] == rows
