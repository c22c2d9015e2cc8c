"""Value labels of SPSS and Stata files, in training and in new rows."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tenfold.plan.data import DataPlan
from tenfold.tables.cohort import Development, load_cohort
from tenfold.tables.drift import DriftCheck
from tenfold.tables.new_rows import read_new_rows
from tests.service.tables.samples import load, noise

LABELS = {
    "region": {1: "North", 2: "South", 3: "East", 9: "Refused"},
    "pain": {1: "None at all", 5: "Worst possible", 8: "N/A"},
    "y": {1: "Yes", 2: "No", 9: "Refused"},
}
TRAINING_COLUMNS = {"region": [1, 2, 3] * 10, "pain": [1, 2, 3, 4, 5] * 6, "y": [1, 2] * 15}
EAST, NORTH, SOUTH = range(3)


def write_table(path, columns, labels=LABELS):
    frame = pd.DataFrame(columns)
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        write = getattr(pyreadstat, f"write_{path.suffix[1:]}")
        write(frame, path, variable_value_labels={k: v for k, v in labels.items() if k in columns})
    return str(path)


def load_training(tmp_path, columns=TRAINING_COLUMNS, labels=LABELS, **keys):
    plan = DataPlan(path=write_table(tmp_path / "train.sav", columns, labels), target="y", **keys)
    return plan, load(plan)


def read_features(path, layout):
    return np.concatenate([batch.x for batch in read_new_rows(path, layout)])


def load_evaluation(path, plan, data, labels_path=None):
    development = Development(plan, data.layout, data.labels, data.dataset.target.positive)
    drift = DriftCheck(data.layout.columns)
    return load_cohort(path, labels_path, development, drift, False, ())[0]


@pytest.mark.parametrize("suffix", ["sav", "dta", "csv"])
def test_new_rows_are_read_as_in_training_whichever_codes_occur(tmp_path, suffix):
    _, data = load_training(tmp_path)
    path = write_table(tmp_path / f"new.{suffix}", {"region": [1, 3, 7], "pain": [1, 5, 8]})
    expected = [[NORTH, 1], [EAST, 5], [np.nan, np.nan]]
    np.testing.assert_array_equal(read_features(path, data.layout), expected)


@pytest.mark.parametrize("categorical", [[], ["pain"]])
def test_layout_without_value_labels_reads_new_rows_as_in_training(tmp_path, categorical):
    _, data = load_training(tmp_path, categorical=categorical)
    layout = data.layout.model_copy(update={"value_labels": {}})
    path = write_table(tmp_path / "new.sav", {"region": [2, 7], "pain": [1, 5]})
    low, high = (0, 4) if categorical else (1, 5)
    np.testing.assert_array_equal(read_features(path, layout), [[SOUTH, low], [np.nan, high]])


def test_new_file_may_number_labels_differently(tmp_path):
    _, data = load_training(tmp_path)
    labels = {"region": {1: "East", 2: "North"}}
    path = write_table(tmp_path / "new.dta", {"region": [1, 2], "pain": [2, 3]}, labels)
    assert read_features(path, data.layout)[:, 0].tolist() == [EAST, NORTH]


def test_new_csv_may_hold_labels_that_are_also_codes(tmp_path):
    _, data = load_training(tmp_path, labels={"region": {1: "2", 2: "3", 3: "4"}})
    path = write_table(tmp_path / "new.csv", {"region": [2, 3, 4], "pain": [1, 2, 3]})
    assert read_features(path, data.layout)[:, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize("missing", [[9, 77], ["Refused", "77"]])
def test_code_listed_in_missing_is_missing_with_or_without_label(tmp_path, missing):
    columns = TRAINING_COLUMNS | {"region": [1, 2, 3, 9, 77] * 6, "y": [1, 2, 9] * 10}
    plan, data = load_training(tmp_path, columns, missing=missing)
    assert (data.dataset.n_rows, data.dataset.classes) == (20, ("No", "Yes"))
    assert data.layout.features[0].levels == ("East", "North", "South")
    assert load_evaluation(plan.path, plan, data).dataset.digest == data.dataset.digest


def test_regression_uses_codes_of_labelled_target(tmp_path):
    columns = {"x": noise(30), "y": [1, 2, 9] * 10}
    plan, data = load_training(tmp_path, columns, task="regression")
    assert data.dataset.y.tolist() == columns["y"]
    assert load_evaluation(plan.path, plan, data).dataset.y.tolist() == columns["y"]


def test_evaluation_uses_codes_if_training_target_was_partly_labelled(tmp_path):
    plan, data = load_training(
        tmp_path, {"x": noise(30), "y": [1, 2, 3] * 10}, task="classification"
    )
    path = write_table(tmp_path / "new.sav", {"x": noise(4), "y": [1, 2, 2, 1]})
    assert load_evaluation(path, plan, data).dataset.y.tolist() == [0, 1, 1, 0]


def test_labels_file_is_joined_by_label_and_supplies_labelled_columns(tmp_path):
    names = {code: f"S{code}" for code in range(30)}
    reversed_names = {29 - code: name for code, name in names.items()}
    data_path = write_table(tmp_path / "x.dta", {"s": range(30), "x": noise(30)}, {"s": names})
    labels_path = write_table(
        tmp_path / "y.dta",
        TRAINING_COLUMNS | {"s": range(29, -1, -1)},
        LABELS | {"s": reversed_names},
    )
    plan = DataPlan(path=data_path, target="y", labels={"path": labels_path, "on": "s"})
    data = load(plan)
    assert (data.dataset.classes, data.dataset.y.tolist()) == (("No", "Yes"), [1, 0] * 15)
    assert load_evaluation(data_path, plan, data, labels_path).dataset.digest == data.dataset.digest
