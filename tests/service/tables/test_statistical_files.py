"""SPSS, Stata and SAS files."""

import sys
from datetime import date

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan
from tenfold.tables.new_rows import read_new_rows
from tests.service.tables.samples import load, said

LABELS = {"cured": {0: "no", 1: "yes"}, "arm": {1: "placebo", 2: "größer", 3: "low"}}


def survey():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": random.integers(20, 80, 60).astype(float),
            "arm": np.arange(60) % 3 + 1,
            "town": random.choice(["Ely", "Rye"], 60),
            "seen": [
                date(2020, 1 + day % 12, 1 + day % 28) for day in random.integers(999, size=60)
            ],
            "cured": random.integers(2, size=60),
        }
    )


def loaded(path):
    return load(DataPlan(path=str(path), target="cured"))


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_declared_missing_values_give_the_plain_table(tmp_path, suffix):
    frame, path = survey(), tmp_path / f"t.{suffix}"
    plain = frame.replace(LABELS).assign(age=frame.age.mask(frame.index < 4))
    plain.to_parquet(tmp_path / "plain.parquet")
    if suffix == "sav":
        frame.loc[:3, "age"] = 99
        pyreadstat.write_sav(
            frame, path, variable_value_labels=LABELS, missing_ranges={"age": [99]}
        )
    else:
        frame["age"] = frame.age.astype(object).mask(frame.index < 4, "a")
        pyreadstat.write_dta(
            frame, path, variable_value_labels=LABELS, missing_user_values={"age": ["a"]}
        )
    assert loaded(path).dataset.digest == loaded(tmp_path / "plain.parquet").dataset.digest


def test_a_number_with_a_few_labels_stays_a_number(tmp_path):
    frame = survey()
    labels = {"age": {float(frame.age[0]): "refused"}}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    data = loaded(tmp_path / "t.sav")
    np.testing.assert_array_equal(data.dataset.x[:, 0], frame.age)
    assert said(data.notes, "'age'", "data.missing")


def test_a_sas_transport_file(tmp_path):
    survey().to_parquet(tmp_path / "plain.parquet")
    pyreadstat.write_xport(survey(), tmp_path / "t.xpt")
    expected = loaded(tmp_path / "plain.parquet").dataset
    np.testing.assert_array_equal(loaded(tmp_path / "t.xpt").dataset.x, expected.x)


def test_a_cut_file_and_a_missing_library_are_named(tmp_path, monkeypatch):
    pyreadstat.write_sav(survey(), path := tmp_path / "t.sav")
    path.write_bytes(path.read_bytes()[:-700])
    with pytest.raises(InputError, match="SPSS file, but cannot be read"):
        loaded(path)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"tenfold\[readstat\]"):
        loaded(path)


def write_formatted(path, values, display_format):
    frame = pd.DataFrame({"t": np.array(values, float), "cured": np.arange(len(values)) % 2})
    write = getattr(
        pyreadstat, {".xpt": "write_xport"}.get(path.suffix, f"write_{path.suffix[1:]}")
    )
    write(frame, path, variable_format={"t": display_format})
    return load(DataPlan(path=str(path), target="cured", features=["t"]))


@pytest.mark.parametrize(
    ("suffix", "display_format"),
    [("sav", "TIME11.2"), ("sav", "DTIME11"), ("xpt", "TIME8."), ("xpt", "HHMM5.")],
)
def test_duration_does_not_wrap_at_24_hours(tmp_path, suffix, display_format):
    seconds = [90.5, 86_400, 400_000, -60, np.nan]
    data = write_formatted(tmp_path / f"t.{suffix}", seconds, display_format)
    np.testing.assert_array_equal(data.dataset.x[:, 0], seconds)


@pytest.mark.parametrize(
    ("suffix", "display_format", "values", "expected"),
    [
        ("dta", "%tm", [600, -1], ["2010-01-01", "1959-12-01"]),
        ("dta", "%tq", [201, -1], ["2010-04-01", "1959-10-01"]),
        ("dta", "%th", [101, -1], ["2010-07-01", "1959-07-01"]),
        ("dta", "%tw", [2601, -1], ["2010-01-08", "1959-12-24"]),
        ("dta", "%ty", [2010, 1959], ["2010-01-01", "1959-01-01"]),
        ("dta", "%tdDD/NN/CCYY", [18_263, -1], ["2010-01-01", "1959-12-31"]),
        ("dta", "%tcCCYY-NN-DD_HH", [1_577_966_400_000, 0], ["2010-01-01T12", "1960-01-01"]),
        ("sav", "MOYR8", [13_481_683_200, 86_400], ["2010-01-01", "1582-10-15"]),
        ("sav", "DATETIME20", [13_481_726_400, 86_400], ["2010-01-01T12", "1582-10-15"]),
        ("xpt", "MONYY7.", [18_263, -1], ["2010-01-01", "1959-12-31"]),
        ("xpt", "DTDATE9.", [1_577_966_400, 0], ["2010-01-01T12", "1960-01-01"]),
    ],
)
def test_date_format_is_read_as_dates(tmp_path, suffix, display_format, values, expected):
    data = write_formatted(tmp_path / f"t.{suffix}", [*values, np.nan], display_format)
    days = np.array(expected, "datetime64[h]").astype(int) / 24
    assert data.layout.features[0].kind == "date"
    np.testing.assert_array_equal(data.dataset.x[:, 0], [*days, np.nan])
    [batch] = read_new_rows(str(tmp_path / f"t.{suffix}"), data.layout)
    np.testing.assert_array_equal(batch.x, data.dataset.x)


def test_model_trained_on_month_counts_receives_month_counts(tmp_path):
    layout = write_formatted(tmp_path / "train.dta", [600, 601, 605], "%9.0g").layout
    write_formatted(tmp_path / "new.dta", [602, 603], "%tm")
    [batch] = read_new_rows(str(tmp_path / "new.dta"), layout)
    assert batch.x[:, 0].tolist() == [602, 603]


def test_spss_portable_file_is_read(tmp_path):
    pyreadstat.write_por(survey(), tmp_path / "t.por")
    survey().to_parquet(tmp_path / "plain.parquet")
    expected = loaded(tmp_path / "plain.parquet").dataset
    np.testing.assert_array_equal(loaded(tmp_path / "t.por").dataset.x, expected.x)
