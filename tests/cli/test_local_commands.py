"""The real command, in its own process."""

import json
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import tenfold
from tenfold.model_selection.outcome import Winner
from tenfold.model_selection.resolve import resolve
from tenfold.model_selection.task_factory import TaskFactory
from tenfold.plan.loading import parse_plan
from tenfold.tables.readers.frames import as_arrow
from tenfold_workers.training import Training
from tests.running import COMMAND, classes_of, command, friedman, model, table_of

SLOW_PLAN = """
[data]
path = "t.csv"
target = "y"
[[models]]
learner = "forest"
params = { trees = 150, mtry = [2, 4, 6] }
[importance]
repeats = 0
"""


@pytest.fixture
def folder(tmp_path):
    x, y = friedman(150, features=5)
    table_of(x, classes_of(y, 2)).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path


def test_the_demo_runs_twice_and_its_plan_runs_too(tmp_path):
    done = command("demo", cwd=tmp_path)
    assert all(word in done.stdout for word in ("forest", "knn", "lasso", "Top features"))
    assert "tasks" in done.stderr
    assert command("show", "demo-report", cwd=tmp_path).stdout == done.stdout
    command("demo", cwd=tmp_path)
    command("run", "demo-report.toml", "--out", "again", cwd=tmp_path)
    assert tenfold.Report(tmp_path / "again").manifest["tasks"]["computed"] == 0


def test_init_check_run_and_predict(folder, home):
    (folder / "plans").mkdir()
    done = command("init", "t.csv", "--target", "y", "--out", "plans/p.toml", "--json", cwd=folder)
    assert json.loads(done.stdout)["data"]["path"] == "../t.csv"
    facts = json.loads(command("check", "plans/p.toml", "--json", cwd=folder).stdout)
    assert not list(home.iterdir())
    assert (facts["rows"], facts["features"], list(facts["models"])) == (
        150,
        5,
        ["forest", "boost", "knn", "lasso", "ensemble"],
    )

    json.loads(command("run", "t.csv", "--target", "y", "--out", "a", "--json", cwd=folder).stdout)
    command("run", "plans/p.toml", "--out", "b", cwd=folder)
    direct, planned = tenfold.Report(folder / "a"), tenfold.Report(folder / "b")
    assert (
        direct.manifest["tasks"]["computed"]
        == planned.manifest["tasks"]["reused"]
        == facts["tasks"]
    )

    command("predict", "a", "t.csv", "--out", "new.parquet", "--model", "forest", cwd=folder)
    predicted = pd.read_parquet(folder / "new.parquet")
    assert list(predicted) == ["row_index", "prediction", "p_c0", "p_c1"]
    assert (predicted.prediction == pd.read_csv(folder / "t.csv").y).mean() > 0.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "t.csv"], "--target"),
        (["run", "t.csv", "--target", "z"], "'z'"),
        (["run", "gone.csv", "--target", "y"], "gone.csv"),
        (["run", "gone.toml"], "gone.toml"),
        (["run", "t.csv", "--target", "y", "--task", "ranking"], "ranking"),
        (["run", "t.csv", "--target", "y", "--workers", "0"], "workers"),
        (["run", "t.csv", "--target", "y", "--out", "t.csv"], "t.csv"),
        (["run", "t.csv", "--target", "y", "--out", "."], ""),
        (["init", "t.csv", "--target", "y", "--out", "t.csv"], "already exists"),
        (["show", "."], "no report"),
    ],
)
def test_a_mistake_exits_with_2_and_loses_nothing(folder, arguments, message):
    before = (folder / "t.csv").read_bytes()
    assert message in command(*arguments, cwd=folder, status=2).stderr
    assert [path.name for path in folder.iterdir()] == ["t.csv"]
    assert (folder / "t.csv").read_bytes() == before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_resumes_to_the_same_report(tmp_path, home, monkeypatch, ending):
    table_of(*friedman(1500)).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "p.toml").write_text(SLOW_PLAN)
    with subprocess.Popen(
        [COMMAND, "run", "p.toml"], cwd=tmp_path, stderr=subprocess.PIPE
    ) as running:
        while not any(path.stat().st_size for path in home.glob("results/*.index*")):
            assert running.poll() is None
            time.sleep(0.01)
        running.send_signal(ending)
        assert b"Traceback" not in running.communicate()[1]
    assert running.returncode == (-ending if ending == signal.SIGKILL else 128 + ending)
    assert not (tmp_path / "report").exists()

    assert "Reused" in command("run", "p.toml", cwd=tmp_path).stderr
    resumed = tenfold.Report(tmp_path / "report")
    assert 0 < resumed.manifest["tasks"]["reused"] < resumed.manifest["tasks"]["total"]
    monkeypatch.setenv("TENFOLD_HOME", str(tmp_path / "fresh"))
    undisturbed = tenfold.run(tmp_path / "p.toml", workers=1)
    assert [name for name in resumed if not resumed[name].equals(undisturbed[name])] == ["tasks"]


def test_help_loads_no_numerical_library():
    heavy = {"numpy", "pyarrow", "pydantic", "ray"}
    code = f"import sys, tenfold_cli.main; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    assert "predict" in command("--help").stdout


@pytest.mark.parametrize("classes", [0, 3])
def test_saved_models_predict_in_a_new_process_what_the_fitted_ones_did(tmp_path, classes):
    x, y = friedman(150, features=5)
    x[::7, 1] = float("nan")
    frame = table_of(x, classes_of(y, classes) if classes else y, colour=list("rgb") * 50)
    frame.to_parquet(tmp_path / "t.parquet")
    boosting = f"sklearn.ensemble.GradientBoosting{'Classifier' if classes else 'Regressor'}"
    models = [model(name) for name in ("knn", "lasso", "cart")] + [model("forest", trees=20)]
    models.append(model("sklearn", n_estimators=5) | {"estimator": boosting})
    plan = parse_plan({"data": {"target": "y"}, "models": models, "importance": {"repeats": 0}})
    tenfold.run(plan, frame, out=tmp_path / "report")
    sweep = resolve(plan, as_arrow(frame)).sweeps[0]
    dataset = sweep.data.dataset
    for spec in sweep.models:
        task = TaskFactory(sweep, spec).final_fit(Winner(0))
        fitted, _ = Training(task.shared_fit, dataset, task.train).fit([0])
        arguments = "t.parquet", "--out", "p.parquet", "--model", spec.name
        command("predict", "report", *arguments, cwd=tmp_path)
        found = pd.read_parquet(tmp_path / "p.parquet").iloc[:, -(classes or 1) :]
        assert found.to_numpy() == pytest.approx(fitted.predict(dataset.x[:].copy())[0], abs=1e-12)
