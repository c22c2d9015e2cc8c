"""No output replaces a file that a plan or a command read."""

import shutil

import pytest

import tenfold
from tests.running import PLAIN, command, friedman, model, table_of

TABLE = table_of(*friedman(60, features=5)).assign(key=[f"k{index}" for index in range(60)])


def run_plan(out, **data):
    plan = PLAIN | {"data": {"target": "y"} | data, "models": [model("lasso", penalty=0.1)]}
    return tenfold.run(plan, out=out, ray="off")


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.drop(columns="y").to_csv("new.csv", index=False)


def test_predict_does_not_replace_the_training_table_or_its_labels(tmp_path):
    TABLE.drop(columns="y").to_csv("train.csv", index=False)
    TABLE[["key", "y"]].to_csv("labels.csv", index=False)
    (tmp_path / "link.html").symlink_to("train.csv")
    report = run_plan("report", path="train.csv", labels={"path": "labels.csv", "on": "key"})
    files = read_files(tmp_path)

    error = command("predict", "report", "new.csv", "--out", "train.csv", status=2).stderr
    assert "train.csv, which the models were trained on" in error
    with pytest.raises(tenfold.InputError, match="trained on"):
        report.predict_to(TABLE, tmp_path / "report" / ".." / "labels.csv")
    with pytest.raises(tenfold.InputError, match="trained on"):
        report.write_page("link.html")
    assert read_files(tmp_path) == files


def test_predict_does_not_write_into_a_training_directory(tmp_path):
    (tmp_path / "parts").mkdir()
    TABLE.to_parquet("parts/0.parquet")
    report = run_plan("report", path="parts")
    for out in ("parts/0.parquet", "parts/1.parquet"):
        with pytest.raises(tenfold.InputError, match="trained on"):
            report.predict_to("new.csv", out)


@pytest.mark.parametrize("name", ["train.csv", "train.parquet"])
def test_moved_training_table_is_protected_but_predictions_with_its_name_are_not(tmp_path, name):
    (tmp_path / "before").mkdir()
    write = TABLE.to_csv if name.endswith(".csv") else TABLE.to_parquet
    write(f"before/{name}", index=False)
    report = run_plan("report", path=f"before/{name}", id="key")
    shutil.move("before", "after")
    with pytest.raises(tenfold.InputError, match="trained on"):
        report.predict_to("new.csv", f"after/{name}")
    for _ in range(2):
        assert report.predict_to(f"after/{name}", f"predicted/{name}") == len(TABLE)


def test_report_does_not_replace_the_report_that_holds_its_input(tmp_path):
    report = tenfold.run(
        PLAIN | {"data": {"target": "y"}, "models": [model("lasso", penalty=0.1)]},
        TABLE,
        out="report",
    )
    report.evaluate(TABLE, "evaluation")
    files = read_files(tmp_path)
    with pytest.raises(tenfold.InputError, match="would replace the input"):
        run_plan(
            "report", path="report/predictions.parquet", target="truth", features=["prediction"]
        )
    with pytest.raises(tenfold.InputError, match="would replace the input"):
        report.evaluate("evaluation/predictions.parquet", "evaluation")
    assert read_files(tmp_path) == files
