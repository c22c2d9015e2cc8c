"""Random plans: every reader of the report succeeds, and all forms of a model agree.

`TENFOLD_TEST_SEEDS=0:1000` runs that range of seeds in place of the first few.
"""

import json
import os
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import metrics

import tenfold
from tenfold.report.summary import summary_json
from tenfold.report.terminal import summary_text
from tests.random_plans import generate_case
from tests.running import command, estimate

SEEDS = range(*map(int, os.environ.get("TENFOLD_TEST_SEEDS", "0:12").split(":")))
REGRESSION_SEEDS = (44, 69, 197)
"""Isotonic knots a rounding error apart, and contributions at a threshold on decision values."""
COMMAND_LINE_SEEDS = SEEDS[::25]

pytestmark = pytest.mark.filterwarnings("ignore::tenfold.InputWarning")


def run_case(case, directory):
    case.training_rows.to_parquet(directory / "train.parquet")
    case.plan["data"]["path"] = str(directory / "train.parquet")
    report = tenfold.run(case.plan, out=directory / "report", ray="off")
    assert report.target_names == case.targets
    return report


def get_probabilities(report, predicted, labels):
    """Return the probabilities of a `predict` table, with a column for each of `labels`."""
    columns = {entry["label"]: entry["column"] for entry in report.manifest["classes"]}
    return predicted[[columns[label] for label in labels]].to_numpy()


def check_summary_and_page(report, directory):
    assert json.dumps(summary_json(report), allow_nan=False)
    assert "Report" in summary_text(report) or "--page" in summary_text(report)
    assert "<table" in report._repr_html_()
    report.write_page(directory / "page.html")
    assert "Predicting" in (directory / "page.html").read_text()


def check_estimator(report, name, case, predicted):
    estimator = pickle.loads(pickle.dumps(report.model(name)))
    X = case.new_rows[estimator.feature_names_in_]
    assert estimator.predict(X).tolist() == predicted.prediction.tolist()
    if case.labels:
        assert estimator.classes_.tolist() == np.unique(case.labels).tolist()
    if case.labels and hasattr(estimator, "predict_proba"):
        expected = get_probabilities(report, predicted, estimator.classes_)
        np.testing.assert_array_equal(estimator.predict_proba(X), expected)


def check_onnx(report, name, case, predicted, directory):
    try:
        notes = report.export(directory / "model.onnx", name, include_training_rows=True)
    except tenfold.InputError as error:
        assert "another library's estimator" in str(error)
        assert any(model["learner"] == "sklearn" for model in case.plan["models"])
        return
    session = onnxruntime.InferenceSession(directory / "model.onnx")
    columns = case.new_rows.assign(
        born=(case.new_rows.born - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1),
        colour=case.new_rows.colour.fillna(""),
    )
    inputs = {node.name: columns[[node.name]].to_numpy() for node in session.get_inputs()}
    outputs = session.run(None, inputs)
    if not case.labels:
        np.testing.assert_allclose(outputs[0], predicted.prediction, 1e-8, 1e-8)
        return
    labels = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    expected = get_probabilities(report, predicted, labels)
    np.testing.assert_allclose(outputs[1], expected, 0, 1e-8)
    second, first = np.sort(expected)[:, -2:].T
    is_compared = first - second > 1e-9 if notes else slice(None)
    assert outputs[0][is_compared].tolist() == predicted.prediction[is_compared].tolist()


def check_scores(evaluation, name, case, predicted):
    """Compare an evaluation's scores with scikit-learn's, of the output of `predict`."""
    y = case.new_rows[evaluation.target_names[0]]
    multipliers = [case.plan["data"].get(key) for key in ("weights", "frequency")]
    weights = case.new_rows[list(filter(None, multipliers))].prod(axis=1)
    if not case.labels:
        expected = {"r2": metrics.r2_score(y, predicted.prediction, sample_weight=weights)}
    else:
        expected = {"accuracy": np.average(y == predicted.prediction, weights=weights)}
    if len(case.labels) == 2:
        positive = case.plan["data"].get("positive", evaluation.manifest["positive"])
        expected["sensitivity"] = metrics.recall_score(
            y == positive, predicted.prediction == positive, sample_weight=weights
        )
    for metric, value in expected.items():
        assert estimate(evaluation, name, metric) == pytest.approx(value)


def check_contributions(report, case):
    explained = report.predict(case.new_rows[:4], explain=True, force=True).to_pandas()
    expected = explained.prediction
    if len(case.labels) == 2:
        expected = get_probabilities(report, explained, [report.manifest["positive"]])[:, 0]
    elif case.labels:
        expected = get_probabilities(report, explained, case.labels).max(axis=1)
    np.testing.assert_allclose(
        explained.filter(like="contribution_").sum(axis=1), expected, 0, 1e-7
    )


@pytest.mark.parametrize("seed", sorted({*SEEDS, *REGRESSION_SEEDS}))
def test_report_is_readable_and_all_forms_of_its_models_agree(seed, tmp_path):
    case = generate_case(seed)
    whole_report = run_case(case, tmp_path)
    check_summary_and_page(whole_report, tmp_path)
    all_predicted = whole_report.predict(case.new_rows)

    report = whole_report.target(case.targets[-1])
    column = "prediction_z" if whole_report.has_many_targets else "prediction"
    assert all_predicted[column] == report.predict(case.new_rows)["prediction"]
    evaluation = report.evaluate(case.new_rows)
    check_summary_and_page(report, tmp_path)
    check_summary_and_page(evaluation, tmp_path)
    check_contributions(report, case)
    for name in [*(model["learner"] for model in case.plan["models"]), "baseline"]:
        predicted = report.predict(case.new_rows, name).to_pandas()
        check_scores(evaluation, name, case, predicted)
        check_estimator(report, name, case, predicted)
        check_onnx(report, name, case, predicted, tmp_path)


@pytest.mark.parametrize("seed", COMMAND_LINE_SEEDS)
def test_commands_read_the_report(seed, tmp_path):
    case = generate_case(seed)
    report = run_case(case, tmp_path).target(case.targets[-1])
    case.new_rows.to_csv(tmp_path / "new.csv", index=False)
    source = ["report", "--target", case.targets[-1]]
    command("show", *source, "--page", "page.html", cwd=tmp_path)
    command("evaluate", *source, "new.csv", "--out", "evaluation", "--json", cwd=tmp_path)
    command("export", *source, "--model", "baseline", "--out", "model.onnx", cwd=tmp_path)
    command("predict", *source, "new.csv", "--out", "predicted.parquet", cwd=tmp_path)
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "predicted.parquet"), report.predict(case.new_rows).to_pandas()
    )
