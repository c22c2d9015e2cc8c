"""Classes that a program passes as `y`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tenfold
from tenfold.errors import InputError
from tenfold.plan.data import DataPlan
from tenfold.tables import loading
from tenfold.tables.readers.arrays import with_column, with_targets
from tests.service.tables.samples import load, noise

PLAN = {"models": [{"learner": "knn", "params": {"k": [1]}}], "importance": {"repeats": 0}}
TEXT_CLASSES = [" >50K", ">50K", "NA", "?", "", "yes", "Yes", "1", "01", "1.0", "-0", "0", "-"]


def load_y(y, **keys):
    table, name = with_column(pa.table({"x": noise(len(y))}), y, "y", None)
    return load(DataPlan(target=name, **keys), table=table)


def decode_target(data):
    return data.labels.take(data.dataset.y.astype(int)).to_pylist()


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
@pytest.mark.parametrize(
    "classes", [TEXT_CLASSES, ["NA", "?"], [True, False], [0.5, 1.0, 1e-7], [0, 1, 2, 999]]
)
def test_classes_equal_values_of_y(container, classes):
    values = classes * 4
    decoded = decode_target(load_y(container(values), task="classification"))
    assert list(map(repr, decoded)) == list(map(repr, values))


@pytest.mark.parametrize("container", [list, pd.Series, pd.Categorical])
@pytest.mark.parametrize("null", [None, np.nan])
def test_only_null_is_missing(container, null):
    data = load_y(container(["nan", null, "None", "NA"] * 3))
    assert decode_target(data) == ["nan", "None", "NA"] * 3


def test_plan_keys_apply_to_y():
    y = [" no", " yes", " yes", "?"] * 3
    assert load_y(y, missing=["?"]).dataset.target.positive == 1
    assert load_y(y, missing=["?"], positive="no").dataset.target.positive == 0
    assert load_y(["a ", "a"] * 3, positive="a ").dataset.target.positive == 1
    assert load_y(["a", "a", "A", "b"] * 3, letter_case="ignore").dataset.classes == ("a", "b")


def test_missing_marker_in_numeric_text_is_missing_in_regression():
    data = load_y(["NA", *map(str, noise(40))])
    np.testing.assert_array_equal(data.dataset.y, noise(40))


@pytest.mark.parametrize(
    "columns",
    [
        {"a": ["NA", " b"] * 4, "b": ["x", "X"] * 4},
        {"a": [0, 1] * 4, "b": [0.5, 1.0] * 4, "c": [True, False] * 4},
    ],
)
def test_classes_equal_values_of_each_y_column(columns):
    table, names = with_targets(pa.table({"x": noise(8)}), pd.DataFrame(columns))
    targets = loading.load(DataPlan(target=names), table=table).targets.values
    assert {name: decode_target(data) for name, data in targets.items()} == columns


def test_predict_and_evaluate_use_exact_classes(tmp_path):
    y = [*TEXT_CLASSES, " padded"] * 10
    features = pd.DataFrame({"x": np.arange(len(y)) % 14 + noise(len(y)) / 100})
    report = tenfold.run(PLAN, features, y, out=tmp_path / "report", ray="off")
    assert sorted(report.classes.to_pylist()) == sorted(set(y))
    assert report.predict(features)["prediction"].to_pylist() == y

    cohort = features.assign(y=y).replace({" padded": "PADDED"})
    cohort.loc[len(cohort)] = [0.0, "N/A"]
    cohort.to_csv(tmp_path / "cohort.csv", index=False)
    for index, table in enumerate([cohort, tmp_path / "cohort.csv"]):
        evaluation = report.evaluate(table, out=tmp_path / f"evaluation_{index}")
        assert evaluation.predictions["truth"].to_pylist()[: len(y)] == y
        assert evaluation.manifest["data"]["rows"] == len(y)
    with pytest.raises(InputError, match="'>50K ' in data row 1, which is not one of the classes"):
        report.evaluate(features.assign(y=[">50K ", *y[1:]]), out=tmp_path / "ambiguous")
