"""Groups of missing-value codes, and dates that are such codes."""

from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from tenfold.errors import InputError
from tenfold.tables.new_rows import read_new_rows
from tests.service.tables.samples import from_columns, noise

DATES = [date(2020, 1, 1) + timedelta(37 * index) for index in range(30)]


def load_column(values, **keys):
    return from_columns({"x": values, "y": noise(len(values))}, features=["x"], **keys)


@pytest.mark.parametrize(
    "codes", [[9999, 7777], [999, 888], [99, 98, 97], [99, 77], [998, 997], [-999, -888], [999, 99]]
)
def test_all_codes_of_a_group_are_reported(codes):
    values = [*range(41), *codes * 3]
    with pytest.raises(InputError) as error:
        load_column(values)
    assert f"Add missing = {codes} " in str(error.value)
    assert load_column(values, missing=codes).layout.features[0].high == 40
    assert not load_column(values, not_missing=codes[:1]).dataset.has_missing.any()


def test_codes_at_opposite_ends_do_not_hide_each_other():
    with pytest.raises(InputError, match=r"missing = \[-999\]"):
        load_column([*range(-5, 6), -999, 999] * 2)


@pytest.mark.parametrize(
    "values",
    [range(94, 100), [*range(18, 90), 97, 98, 99], range(-300, 400, 100), range(-9, 10)],
)
def test_real_values_that_equal_codes_are_accepted(values):
    assert load_column([*values] * 3).dataset.x[:, 0].tolist() == [*values] * 3


@pytest.mark.parametrize("code", ["9999-12-31", "1900-01-01", "0001-01-01", "2099-12-31"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda day: day,
        lambda day: datetime(day.year, day.month, day.day, 23, 59),
        lambda day: f"{day.day}.{day.month}.{day.year:04}",
    ],
    ids=["date", "timestamp", "text"],
)
def test_sentinel_date_must_be_declared(code, convert):
    values = [convert(day) for day in [*DATES, date.fromisoformat(code)]]
    with pytest.raises(InputError, match=rf'missing = \["{code}"\]'):
        load_column(values)
    assert not load_column(values, not_missing=[code]).dataset.has_missing.any()
    data = load_column(values, missing=[code])
    assert np.isnan(data.dataset.x[:, 0]).tolist() == [False] * 30 + [True]
    [batch] = read_new_rows(pa.table({"x": values}), data.layout)
    np.testing.assert_array_equal(batch.x, data.dataset.x)


def test_first_date_of_a_long_series_is_accepted():
    values = [date(year, 1, 1) for year in range(1900, 2000, 10)]
    assert not load_column(values).dataset.has_missing.any()
