import re
import shutil

import duckdb
import pytest

from tests.benchmarks import coverage
from tests.service.report.outcomes import one
from tests.service.report.reference import MANUAL, current_manual


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.S)


@pytest.fixture
def folders(diabetes_report, wine_report, patients, tmp_path, monkeypatch):
    shutil.copytree(diabetes_report.folder, tmp_path / "report")
    shutil.copytree(diabetes_report.folder, tmp_path / "reports" / "diabetes")
    shutil.copytree(wine_report.folder, tmp_path / "reports" / "wine")
    patients.to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.chdir(tmp_path)


def test_the_reference_is_current():
    assert MANUAL.read_text(encoding="utf-8") == current_manual()


def test_the_sql_queries(folders, diabetes_report, wine_report):
    ranking, winners, across = (duckdb.sql(query).fetchall() for query in examples("sql"))
    assert ranking[-1][:2] == (
        "baseline",
        one(diabetes_report.summary, model="baseline", metric="rmse")["estimate"],
    )
    assert [row[0] for row in winners] == [0, 1, 2, 3, 4]
    assert [row[1:3] for row in across] == [
        (report.manifest["run_id"], report.manifest["metric"])
        for report in (diabetes_report, wine_report)
    ]


def test_the_python_examples(folders, diabetes_report, patients, tmp_path):
    names = {}
    for example in examples("python"):
        exec(example, names)
    assert len(names["predicted"]) == len(patients)
    assert (tmp_path / "predicted.parquet").exists()
    assert names["by_fold"].shape == (5, 4)
    assert names["worst"]["miss"].is_sorted(descending=True)
    assert len(names["worst"]) == 10


@pytest.mark.parametrize("name", ["numbers, 20 groups of 5", "one holdout, 400 rows"])
def test_the_simulation_behind_the_manuals_figures_runs(name):
    cells = coverage.cells(name, [coverage.trial(coverage.SETTINGS[name], 0, n) for n in range(5)])
    assert len(cells) == len(coverage.COLUMNS)
    assert float(cells[1].partition("%")[0]) >= 80
