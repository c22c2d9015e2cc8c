"""What each release stored still opens, whole. `record.py` made the archives."""

import json
import pickle
import shutil
import tarfile
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pyarrow.parquet as pq
import pytest

import tenfold
from tests.running import command
from tests.service.jobs import rig

VERSION_1_MODELS = ("forest", "cart", "knn", "lasso", "sklearn")
MODELS = {"0.1.0": VERSION_1_MODELS, "0.2.0": (*VERSION_1_MODELS, "boost", "ensemble")}
REPORTS = {
    "0.1.0": ("numbers", "classes"),
    "0.2.0": ("numbers", "classes", "binary", "numbers-many", "binary-many"),
}
each_release = pytest.mark.parametrize("release", REPORTS)
each_report = pytest.mark.parametrize(
    ("release", "name"), [(release, name) for release in REPORTS for name in REPORTS[release]]
)


@pytest.fixture(scope="module")
def extracted(tmp_path_factory):
    """A directory with a subdirectory for each archive."""
    directory = tmp_path_factory.mktemp("releases")
    for archive in Path(__file__).parent.glob("*.tar.xz"):
        with tarfile.open(archive) as tar:
            tar.extractall(directory / archive.name.removesuffix(".tar.xz"), filter="tar")
    assert sorted(path.name for path in directory.iterdir()) == list(REPORTS)
    return directory


@pytest.fixture
def stored(extracted, release):
    return extracted / release


def open_last_target(directory):
    report = tenfold.Report(directory)
    return report.target(report.target_names[-1])


def read_forest_predictions(stored, name):
    """Return what the forest of the last target predicted for the new rows."""
    recorded = pd.read_parquet(stored / "predicted" / f"{name}-forest.parquet")
    return recorded["prediction_z" if name.endswith("-many") else "prediction"].tolist()


def contains(current, recorded):
    """Return whether the JSON value `current` has every key and value of `recorded`."""
    if isinstance(recorded, dict):
        return all(key in current and contains(current[key], recorded[key]) for key in recorded)
    if isinstance(recorded, list):
        return len(current) == len(recorded) and all(map(contains, current, recorded, strict=True))
    return current == recorded


def assert_summary_is_unchanged(stored, name):
    recorded = json.loads((stored / f"{name}.json").read_text())
    current = json.loads(command("show", stored / name, "--json").stdout)
    del recorded["folder"], recorded["answer"]
    assert contains(current, recorded)


@each_report
def test_every_table_opens(stored, name):
    report, files = tenfold.Report(stored / name), list((stored / name).glob("*.parquet"))
    assert len(files) > 15
    for file in files:
        written = pq.read_table(file)
        assert report[file.stem].select(written.column_names).to_pydict() == written.to_pydict()
    assert all(report[table] is not None for table in report)


@each_report
def test_show_prints_the_recorded_figures(stored, name):
    assert_summary_is_unchanged(stored, name)


@each_report
def test_show_draws_the_page(stored, name, tmp_path):
    report, page = open_last_target(stored / name), tmp_path / "page.html"
    [target], chosen_model = report.target_names, report.manifest["chosen_model"]
    output = command("show", stored / name, "--page", page, "--target", target).stdout
    assert f"Tuning chose {chosen_model}" in output
    for title in ("lasso: coefficient paths", f"{chosen_model}: importance", "For a paper"):
        assert title in page.read_text()
    tenfold.Report(stored / name).write_page(page)
    assert "Predicting" in page.read_text()
    assert "<table" in tenfold.Report(stored / name)._repr_html_()


@each_report
def test_saved_models_predict_the_recorded_values(stored, release, name):
    report = tenfold.Report(stored / name)
    for model in (*MODELS[release], "baseline"):
        predicted = report.predict(stored / f"{name}-new.csv", model).to_pandas()
        expected = pd.read_parquet(stored / "predicted" / f"{name}-{model}.parquet")
        pd.testing.assert_frame_equal(predicted[expected.columns], expected, rtol=1e-9)


@pytest.mark.parametrize("release", ["0.2.0"])
@pytest.mark.parametrize("name", ["numbers", "binary-many"])
def test_predict_explains_from_the_stored_background(stored, name):
    report = open_last_target(stored / name)
    explained = report.predict(stored / f"{name}-new.csv", "lasso", explain=True).to_pandas()
    expected = explained.prediction if name == "numbers" else explained.p_case
    np.testing.assert_allclose(explained.filter(like="contribution_").sum(axis=1), expected)


@each_report
def test_evaluate_scores_the_recorded_predictions(stored, name, tmp_path):
    evaluated = open_last_target(stored / name).evaluate(stored / f"{name}-new.csv", tmp_path / "e")
    predicted = evaluated.predictions.to_pandas().query("model == 'forest'").prediction
    assert predicted.tolist() == pytest.approx(read_forest_predictions(stored, name))


@pytest.mark.parametrize("release", ["0.2.0"])
@pytest.mark.parametrize("name", ["numbers-evaluated", "binary-evaluated"])
def test_evaluation_report_shows_its_figures_and_page(stored, name, tmp_path):
    assert_summary_is_unchanged(stored, name)
    tenfold.Report(stored / name).write_page(tmp_path / "page.html")
    assert "on a second table" in (tmp_path / "page.html").read_text()


@each_report
def test_saved_model_becomes_an_estimator_and_an_onnx_file(stored, name, tmp_path):
    report = open_last_target(stored / name)
    estimator = pickle.loads(pickle.dumps(report.model("forest")))
    predicted = estimator.predict(pd.read_csv(stored / f"{name}-new.csv"))
    assert predicted.tolist() == pytest.approx(read_forest_predictions(stored, name))
    report.export(tmp_path / "model.onnx", "forest")
    onnx.checker.check_model(tmp_path / "model.onnx")


@pytest.mark.parametrize("release", ["0.2.0"])
@pytest.mark.parametrize("name", ["forest", "boost", "auto", "final", "pipeline"])
def test_pickled_estimator_predicts_the_recorded_probabilities(stored, name):
    estimator = pickle.loads((stored / "estimators" / f"{name}.pickle").read_bytes())
    X = pd.read_csv(stored / "classes-new.csv")[estimator.feature_names_in_]
    expected = pd.read_parquet(stored / "estimators" / f"{name}.parquet")
    np.testing.assert_allclose(estimator.predict_proba(X), expected[estimator.classes_], rtol=1e-9)


@pytest.mark.parametrize("release", ["0.2.0"])
def test_pickled_pipeline_in_a_report_predicts_the_recorded_probabilities(stored):
    report = tenfold.Report(stored / "classes-pipeline")
    X = pd.read_csv(stored / "classes-new.csv")
    predicted = report.predict(X, allowed_packages=["pickle"]).to_pandas()
    expected = pd.read_parquet(stored / "estimators" / "pipeline.parquet")
    by_label = {entry["label"]: entry["column"] for entry in report.manifest["classes"]}
    np.testing.assert_allclose(predicted[expected.columns.map(by_label)], expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("release", "name"), [("0.1.0", "numbers"), ("0.1.0", "classes"), ("0.2.0", "binary-many")]
)
def test_plan_runs_and_its_report_replaces_the_old_one(stored, release, name, tmp_path):
    out = shutil.copytree(stored / name, tmp_path / "report")
    report = tenfold.run(stored / f"{name}.toml", out=out, ray="off").target("y")
    assert [model["name"] for model in report.manifest["models"]] == [*MODELS[release], "baseline"]


@each_report
def test_plan_in_the_manifest_validates(stored, release, name):
    report = tenfold.Report(stored / name).target("y")
    plan = tenfold.Plan.model_validate(report.manifest["plan"])
    assert tuple(model.title for model in plan.models) == MODELS[release]


@each_release
def test_state_directory_keeps_its_finished_job_and_resumes_the_other(stored, tmp_path):
    env = rig.environment(tmp_path)
    home = shutil.copytree(stored / "home", tmp_path / "home")
    with rig.Service(env, "--ray", "off") as service:
        finished, unfinished = service.client.jobs()
        assert finished.state == "succeeded"
        assert "Succeeded." in service.client.logs(finished)
        service.client.fetch(finished, tmp_path / "finished")
        (score, *_) = rig.until(lambda: service.client.status(finished).scores)
        summary = tenfold.Report(tmp_path / "finished").summary.to_pandas()
        assert score.estimate in summary.estimate[summary.model == score.model].tolist()
        recorded_report = stored / "home" / "service" / "jobs" / finished.id / "report"
        assert rig.tables(tmp_path / "finished") == rig.tables(recorded_report)
        service.cli("show", finished.id, "--page", tmp_path / "page.html")
        assert "For a paper" in (tmp_path / "page.html").read_text()

        resumed = tenfold.Report(service.report(unfinished, tmp_path / "resumed"))
        assert len(resumed.predictions) == 2 * 60
        assert "Resumed after an interruption." in service.client.logs(unfinished)
    assert (home / "service" / "jobs" / finished.id / "report" / "manifest.json").exists()
