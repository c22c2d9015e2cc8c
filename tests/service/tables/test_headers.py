"""Headers that resemble data: a survey's options, years and wavelengths."""

import numpy as np
import pytest

from tenfold.tables.new_rows import read_new_rows
from tests.service.tables.samples import from_text, noise, written

SURVEY_HEADER = "ID,Drinks?,,Gender,Age,y\n,Tea,Coffee,Response,Open-Ended Response,Response\n"
SURVEY_ROWS = [
    f"{1000 + i**2},{'Tea' * (i % 2)},{'Coffee' * (i % 3 == 0)},{'FM'[i % 5 % 2]},{20 + i % 7},"
    f"{['Yes', 'No'][i % 4 // 2]}\n"
    for i in range(30)
]


@pytest.mark.parametrize("new_row_count", [1, 2, 30])
def test_survey_options_name_their_columns(tmp_path, new_row_count):
    data = from_text(tmp_path, SURVEY_HEADER + "".join(SURVEY_ROWS), "y")
    assert data.dataset.names == ("Tea", "Coffee", "Gender", "Age")
    assert (data.dataset.n_rows, data.dataset.classes) == (30, ("No", "Yes"))
    path = written(tmp_path, SURVEY_HEADER + "".join(SURVEY_ROWS[:new_row_count]), "new.csv")
    [batch] = read_new_rows(path, data.layout)
    np.testing.assert_array_equal(batch.x, data.dataset.x[:new_row_count])


def test_survey_columns_can_be_named_with_their_answer_type(tmp_path):
    data = from_text(tmp_path, SURVEY_HEADER + "".join(SURVEY_ROWS), "y_Response")
    assert data.dataset.names == ("Tea", "Coffee", "Gender_Response", "Open-Ended Response")


def test_survey_without_checkboxes_skips_its_answer_types(tmp_path):
    data = from_text(tmp_path, "Gender,y\nResponse,Response\n" + "F,Yes\nM,No\nF,No\n" * 5, "y")
    assert (data.dataset.n_rows, data.dataset.classes) == (15, ("No", "Yes"))


def test_first_row_below_an_unnamed_column_is_data(tmp_path):
    assert from_text(tmp_path, "a,,y\n" + "F,u,Yes\nM,v,No\n" * 8, "y").dataset.n_rows == 16


@pytest.mark.parametrize(
    "names", [range(1990, 2020), [2020, 2015, 2000], np.arange(400, 430, 2.5).tolist()]
)
def test_ordered_numbers_after_text_names_are_a_header(tmp_path, names):
    rows = [["Country", "Code", "Series", "Unit", *names]]
    rows += [[f"Land {i}", f"L{i}", "GDP", "USD", *noise(len(names), i)] for i in range(20)]
    content = "".join(",".join(map(str, row)) + "\n" for row in rows)
    data = from_text(tmp_path, content, str(names[1]))
    assert data.dataset.y.tolist() == [row[5] for row in rows[1:]]
    [batch] = read_new_rows(written(tmp_path, content), data.layout)
    np.testing.assert_array_equal(batch.x, data.dataset.x)
