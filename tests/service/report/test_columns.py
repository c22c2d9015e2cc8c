"""Tables from parts, beside the same rows built one value at a time."""

import math

import numpy as np
import pyarrow as pa
import pytest

from tenfold.report.tables import columns
from tenfold.report.tables.columns import assemble, coded


def random_column(random, choices, length):
    """One of the forms that a part's column can take, and the values that it stands for."""
    picks = random.integers(len(choices), size=length)
    values, absent = [choices[i] for i in picks], random.random(length) < 0.3
    some = [None if gone else value for value, gone in zip(values, absent, strict=True)]
    forms = [(None, [None] * length), (choices[0], [choices[0]] * length)]
    if isinstance(choices[0], str):
        forms += [(some, some), (coded(choices, np.ma.MaskedArray(picks, absent)), some)]
    else:
        array = np.array(choices)[picks]
        forms += [(array, values), (np.ma.MaskedArray(array, absent), some)]
        forms += [(pa.array(some, pa.from_numpy_dtype(array.dtype)), some)]
    return forms[random.integers(len(forms))]


@pytest.mark.parametrize("batch_rows", [1, 7, 1000])
def test_parts_of_any_form_give_their_rows(batch_rows, monkeypatch):
    monkeypatch.setattr(columns, "_BATCH_ROWS", batch_rows)
    random = np.random.default_rng(batch_rows)
    choices = {"model": ["a", "b", "é"], "candidate": [3, 0, 2**40], "value": [0.5, -1.0, 1e300]}
    for _ in range(100):
        parts, expected = [], {name: [] for name in choices}
        for length in random.integers(5, size=random.integers(4)):
            parts.append({"inner_fold": np.arange(length)})
            for name, own in choices.items():
                parts[-1][name], values = random_column(random, own, length)
                expected[name] += values
        table = assemble("trials", parts, "run", pa.float64()).read_all()
        assert table.select(list(choices)).to_pydict() == expected


def test_a_number_that_is_not_finite_is_null_beside_a_masked_part():
    values = np.array([math.nan, 1]), np.ma.MaskedArray([math.inf, 2.0], [0, 1])
    table = assemble("trials", [{"value": own} for own in values], "run", pa.float64()).read_all()
    assert table["value"].to_pylist() == [None, 1, None, None]
