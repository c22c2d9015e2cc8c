"""Numbers that are followed by status flags or by mixed units."""

import numpy as np
import pyarrow as pa
import pytest

from tenfold.errors import InputError
from tenfold.tables.new_rows import read_new_rows
from tests.service.tables.samples import from_columns, noise, roles, said

VALUES = np.arange(30) * 3.5 + 0.25


def load_with_suffixes(suffixes, values=VALUES):
    texts = [f"{value}{suffixes[index % len(suffixes)]}" for index, value in enumerate(values)]
    return from_columns({"gdp": texts, "x": noise(30, 1), "y": noise(30)})


@pytest.mark.parametrize(
    "suffixes", [["", " p", " bep"], [" p", " e"], ["", "*", "**"], ["", " (r)"]]
)
def test_flags_are_ignored_in_training_and_new_rows(suffixes):
    data = load_with_suffixes(suffixes)
    np.testing.assert_array_equal(data.dataset.x[:, 0], VALUES)
    assert said(data.notes, "'gdp'", "flag")
    [batch] = read_new_rows(pa.table({"gdp": ["7.5 u"], "x": [0.0]}), data.layout)
    assert batch.x[0, 0] == 7.5


@pytest.mark.parametrize("suffixes", [[" kg", " g"], ["", "k", "M"], ["", " bn"], [" d", " s"]])
def test_mixed_units_are_refused(suffixes):
    with pytest.raises(InputError, match=r'different units.*drop = \["gdp"\]'):
        load_with_suffixes(suffixes)


def test_ids_with_letter_suffixes_are_left_out():
    assert roles(load_with_suffixes(["T", "N"], range(100, 130)))["gdp"] == "left out"
