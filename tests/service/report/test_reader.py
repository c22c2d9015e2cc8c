import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from tenfold.errors import InputError
from tenfold.report.report import Report
from tenfold.report.writer import write_report
from tests.service.report.outcomes import invented, rows_of


@pytest.fixture
def copy(wine_report, tmp_path):
    return shutil.copytree(wine_report.folder, tmp_path / "report")


def test_tables_come_by_name(wine_report):
    assert wine_report.summary is wine_report["summary"]
    assert "importance" in dir(wine_report)
    with pytest.raises(KeyError, match="Did you mean 'scores'"):
        wine_report["score"]
    assert not hasattr(wine_report, "score")


def test_predictions_carry_the_id_and_the_groups(wine_report, wines):
    for row in rows_of(wine_report.predictions, model="lasso"):
        source = wines.iloc[row["row_index"]]
        assert (row["bottle"], row["cellar"], row["truth"]) == (
            source.bottle,
            source.cellar,
            source.target,
        )


def test_a_models_name_is_never_a_path(wine_report):
    assert [path.name for path in wine_report.folder.parent.iterdir()] == ["first"]
    assert wine_report.manifest["models"][0]["file"] == "models/0.arrow"


@pytest.mark.parametrize("model", [None, "auto", "../knn"])
def test_predicting_classes(wine_report, wines, model):
    found = wine_report.predict(
        wines[wines.columns[::-1]].drop(columns="target"), model
    ).to_pandas()
    shares = ["p_<rosé>", "p_Red", "p_red wine"]
    assert list(found) == ["row_index", "bottle", "prediction", *shares]
    assert found.bottle.tolist() == wines.bottle.tolist()
    assert (found.prediction == wines.target).mean() > 0.9
    np.testing.assert_allclose(found[shares].sum(axis=1), 1)


def test_predicting_numbers_equals_the_reported_coefficients(diabetes_report, patients):
    terms = rows_of(diabetes_report.coefficients, model="lasso", fold=None)
    expected = sum(t["value"] * (patients[t["feature"]] if t["feature"] else 1) for t in terms)
    found = diabetes_report.predict(patients, "lasso").to_pandas()
    np.testing.assert_allclose(found.prediction, expected)
    assert 0.85 < patients.target.between(found.lower, found.upper).mean() < 0.95


def test_an_unknown_model_is_named(wine_report, wines):
    with pytest.raises(InputError, match="Did you mean 'lasso'"):
        wine_report.predict(wines, "laso")


def test_predict_to_writes_what_predict_gives(wine_report, wines, tmp_path):
    wines.to_csv(tmp_path / "new.csv", index=False)
    assert wine_report.predict_to(tmp_path / "new.csv", tmp_path / "out" / "p.parquet") == len(
        wines
    )
    assert (
        pq.read_table(tmp_path / "out" / "p.parquet").to_pylist()
        == wine_report.predict(wines).to_pylist()
    )


def test_predict_to_loses_nothing(copy, wines, tmp_path):
    source, old = tmp_path / "parts" / "new.parquet", tmp_path / "old.parquet"
    source.parent.mkdir()
    wines.to_parquet(source)
    old.write_text("earlier predictions")
    (tmp_path / "link.parquet").symlink_to(source)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for data, out, reason in [
        (source, source, "change the input"),
        (source, tmp_path / "link.parquet", "change the input"),
        (source.parent, source, "change the input"),
        (source, copy / "predictions.parquet", "part of the report"),
        (source, tmp_path / "out.xlsx", r"\.parquet or \.csv"),
        (wines.drop(columns="hue"), old, "hue"),
    ]:
        with pytest.raises(InputError, match=reason):
            Report(copy).predict_to(data, out)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_an_open_report_outlives_its_folder(copy, wine_report, wines):
    report = Report(copy)
    write_report(invented(), str(copy))
    assert report.summary == wine_report.summary
    assert report.predict(wines) == wine_report.predict(wines)


def test_no_report(tmp_path):
    with pytest.raises(InputError, match="no report in"):
        Report(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest | {"format_version": 3}, r"version 3.*Upgrade"),
        (lambda manifest: {k: v for k, v in manifest.items() if k != "layout"}, "damaged"),
    ],
)
def test_a_newer_or_damaged_manifest(copy, change, message):
    manifest = json.loads((copy / "manifest.json").read_bytes())
    (copy / "manifest.json").write_text(json.dumps(change(manifest)))
    with pytest.raises(InputError, match=message):
        Report(copy)


@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "flipped"])
def test_damaged_files_are_named(copy, wines, damage):
    for path in (copy / "scores.parquet", copy / "models" / "1.arrow"):
        content = path.read_bytes()
        flipped = content[:40] + bytes([content[40] ^ 1]) + content[41:]
        path.unlink()
        if damage != "missing":
            path.write_bytes({"empty": b"", "cut": content[:-20], "flipped": flipped}[damage])
    with pytest.raises(InputError, match=r"scores\.parquet .* damaged"):
        Report(copy)["scores"]
    with pytest.raises(InputError, match=r"1\.arrow .* damaged"):
        Report(copy).predict(wines, "lasso")
