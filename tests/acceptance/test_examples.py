"""The manual's examples, and the public tables as a new user would run them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import tenfold
from tests.running import command, estimate, rows

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("docs") / "examples")
    subprocess.run([sys.executable, "make_data.py"], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("plan", sorted(path.name for path in EXAMPLES.glob("*.toml")))
def test_every_model_of_an_example_beats_the_baseline_and_predicts_again(examples, plan):
    command("run", plan, "--out", plan[:-5], cwd=examples)
    report = tenfold.Report(examples / plan[:-5])
    resolved = report.manifest["plan"]
    metric = resolved["tuning"]["metric"]
    for name in (model.get("name", model["learner"]) for model in resolved["models"]):
        assert estimate(report, name, metric) < (0.95 if plan == "study.toml" else 0.7) * estimate(
            report, "baseline", metric
        )
        assert report.predict(resolved["data"]["path"], name)["prediction"].null_count == 0


def test_genes_in_rows_with_labels_from_a_second_file(shared, tmp_path):
    samples = pd.read_csv(shared / "data/brca_tcga.csv", index_col=0).columns
    tissue = samples.str[13:15].map({"01": "tumour", "11": "normal"})
    pd.DataFrame({"sample": samples, "tissue": tissue}).to_csv(
        tmp_path / "samples.csv", index=False
    )
    plan = (EXAMPLES / "wide_selection.toml").read_text().replace(", 500]", "]")
    (tmp_path / "plan.toml").write_text(
        plan.replace("genes.csv", str(shared / "data/brca_tcga.csv"))
    )
    command("run", "plan.toml", cwd=tmp_path)
    report = tenfold.Report(tmp_path / "report")
    assert estimate(report, "knn", "auc") > 0.8
    assert len(rows(report, "selection", model="knn")) >= 5


def test_the_worked_study_goes_as_the_manual_says(examples, monkeypatch):
    manual = (EXAMPLES.parent / "study.md").read_text()

    def blocks(language):
        return re.findall(rf"```{language}\n(.*?)```", manual, re.S)

    assert (examples / "study.toml").read_text().endswith(blocks("toml")[0])
    lines = "".join(blocks("sh")).splitlines()
    printed = " ".join(
        " ".join(command(*line.split()[1:], cwd=examples).stdout for line in lines).split()
    )
    for quotation in re.findall(r"^> (.*)", manual, re.M):
        assert quotation in printed
    monkeypatch.chdir(examples)
    [(_, low, _, p_value)] = duckdb.sql(blocks("sql")[0]).fetchall()
    assert low > 0 and p_value < 0.05
    external = rows(tenfold.Report("external"), "summary", model="auto").set_index("metric")
    change = external.estimate - external.development
    assert change["sensitivity"] > 0 > change["specificity"]
    risks = pd.read_parquet("risks.parquet")
    assert risks.filter(like="contribution_").sum(axis=1).tolist() == pytest.approx(
        risks.p_yes.tolist()
    )
