"""Store reports, estimators and a state directory with the installed tenfold.

    python -m tests.releases.record VERSION

Run it once for each release and commit the archive, which later versions must open.
"""

import contextlib
import json
import pickle
import re
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tenfold
from tenfold.report.integrity import with_digests
from tests.service.jobs import rig

PLAN = """
[data]
path = "{name}.csv"
target = {target}
id = "key"
{data}
[outer]
folds = 3
[importance]
repeats = 2
[dependence]
points = 3
max_rows = 4
[contributions]
rows = 4
{sections}
[[models]]
learner = "forest"
params = {{ trees = 20, node_size = [15, 25] }}
[[models]]
learner = "cart"
params = {{ cp = [0.01, 0.1] }}
{calibrate}
[[models]]
learner = "knn"
params = {{ k = [3, 5] }}
prep = {{ impute = "knn" }}
[[models]]
learner = "lasso"
params = {{ penalty = [0.01, 0.1] }}
prep = {{ top = 4 }}
[[models]]
learner = "sklearn"
estimator = "{estimator}"
params = {{ {estimator_params} }}
[[models]]
learner = "boost"
params = {{ rounds = 30, leaves = 4, learning_rate = 0.2 }}
{boost}
[[models]]
learner = "ensemble"
"""
DEFAULT_SETTINGS = dict.fromkeys(("data", "sections", "calibrate", "estimator_params", "boost"), "")
REGRESSION = {
    "estimator": "sklearn.linear_model.Ridge",
    "sections": "[intervals]\nlevel = 0.8",
    "boost": 'transform = "log"',
}
CLASSIFICATION = {
    "estimator": "sklearn.linear_model.LogisticRegression",
    "calibrate": 'calibrate = "isotonic"',
    "boost": 'calibrate = "sigmoid"',
}
BINARY = CLASSIFICATION | {
    "estimator": "xgboost.XGBClassifier",
    "estimator_params": "n_estimators = [5, 10], max_depth = 2",
    "data": 'positive = "case"\nsubgroups = ["smoker"]',
    "sections": '[decision]\nthreshold = "youden"',
}
ONE_TARGET, MANY_TARGETS = {"target": '"y"'}, {"target": '["y", "z"]'}
REPORTS = {
    "numbers": REGRESSION | ONE_TARGET,
    "classes": CLASSIFICATION | ONE_TARGET,
    "binary": BINARY | ONE_TARGET,
    "numbers-many": REGRESSION | MANY_TARGETS,
    "binary-many": BINARY | MANY_TARGETS,
}
EVALUATED_REPORTS = ("numbers", "binary")
FEATURES = ["dose", "weight", "colour", "smoker"]


def make_target(name, signal):
    """Return a target of the kind that `name` starts with. Class labels sort in no useful order."""
    if name.startswith("numbers"):
        return np.exp(signal / 3).round(3)
    if name.startswith("binary"):
        return np.where(signal > 0.8, "case", "control")
    return pd.cut(signal, 3, labels=["T2", "T10", "t1"])


def make_table(name, row_count, seed):
    """Return a table with every kind of feature, and missing values."""
    random = np.random.default_rng(seed)
    weights = random.normal(70, 9, row_count)
    frame = pd.DataFrame(
        {
            "key": [f"row {seed}-{index}" for index in range(row_count)],
            "dose": random.normal(size=row_count).round(3),
            "weight": np.where(random.random(row_count) < 0.15, np.nan, weights).round(1),
            "colour": random.choice(["red", "green", "blue", None], row_count),
            "smoker": random.choice(["TRUE", "FALSE"], row_count),
            "seen": np.datetime64("2020-01-01") + random.integers(900, size=row_count),
        }
    )
    signal = 2 * frame.dose + (frame.colour == "red")
    for target in ("y", "z") if name.endswith("-many") else ("y",):
        frame[target] = make_target(name, signal + random.normal(0, 1, row_count))
    return frame


def record_summary(env, name):
    Path(f"{name}.json").write_text(rig.tenfold(env, "show", name, "--json").stdout)


def record_reports(env):
    for name, settings in REPORTS.items():
        make_table(name, 60, seed=1).to_csv(f"{name}.csv", index=False)
        make_table(name, 24, seed=2).to_csv(f"{name}-new.csv", index=False)
        Path(f"{name}.toml").write_text(PLAN.format(name=name, **DEFAULT_SETTINGS | settings))
        rig.tenfold(env, "run", f"{name}.toml", "--out", name, "--ray", "off")
        record_summary(env, name)
        for model in ("forest", "cart", "knn", "lasso", "sklearn", "boost", "ensemble", "baseline"):
            out = f"predicted/{name}-{model}.parquet"
            tenfold.Report(name).predict_to(f"{name}-new.csv", out, model)
    for name in EVALUATED_REPORTS:
        rig.tenfold(env, "evaluate", name, f"{name}-new.csv", "--out", f"{name}-evaluated")
        record_summary(env, f"{name}-evaluated")


def record_estimators():
    """Pickle each kind of estimator, with its probabilities by label for the new rows."""
    train, new_rows = pd.read_csv("classes.csv"), pd.read_csv("classes-new.csv")
    X, y = train[FEATURES], train.y.to_numpy()
    pipeline = make_pipeline(
        make_column_transformer((StandardScaler(), ["dose"])), LogisticRegression()
    )
    plan = {"models": [{"name": "pipeline", "estimator": pipeline}], "outer": {"folds": 3}}
    lasso_plan = {"models": [{"learner": "lasso"}]}
    estimators = {
        "forest": tenfold.ForestClassifier(trees=10, random_state=0).fit(X, y),
        "boost": tenfold.BoostClassifier(rounds=10, random_state=0).fit(X, y),
        "auto": tenfold.AutoClassifier(lasso_plan, ray="off").fit(X, y),
        "final": tenfold.Report("classes").model("ensemble"),
        "pipeline": tenfold.run(plan, X, y, out="classes-pipeline", ray="off").model(),
    }
    Path("estimators").mkdir()
    for name, estimator in estimators.items():
        Path(f"estimators/{name}.pickle").write_bytes(pickle.dumps(estimator))
        probabilities = estimator.predict_proba(new_rows[estimator.feature_names_in_])
        frame = pd.DataFrame(probabilities, columns=estimator.classes_)
        frame.to_parquet(f"estimators/{name}.parquet")


def record_state(env):
    """Store one job that succeeded, and one that was running when the service stopped."""
    gate = rig.Gate(env)
    with rig.Service(env, "--ray", "off", "--workers", 1) as service:
        service.client.wait(service.client.submit(rig.write_plan(Path())))
        gate.reset(allow=4)
        job = service.client.submit(rig.write_plan(Path(), rig.gated(), seed=1))
        gate.held(1)
        rig.until(lambda: service.client.status(job).tasks_done)
    (Path(env["TENFOLD_HOME"]) / "service" / "reserve").unlink()


def drop_plotly(page):
    """Remove the 5 MB of third-party Plotly code from `page`, and update its report's digests."""
    page.write_bytes(re.sub(rb"(?s)<script>.*?</script>", b"", page.read_bytes(), count=1))
    manifest_path = page.with_name("manifest.json")
    manifest = json.loads(manifest_path.read_text())
    del manifest["digests"]
    manifest_path.write_text(json.dumps(with_digests(manifest, page.parent), indent=1))


def main(version):
    archive = Path(__file__).absolute().with_name(f"{version}.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        record_reports(rig.environment(Path(scratch, "laptop")))
        record_estimators()
        record_state(rig.environment(Path(scratch, "server")))
        shutil.move("server/home", "home")
        for page in Path().rglob("report.html"):
            drop_plotly(page)
        with tarfile.open(archive, "w:xz") as tar:
            for pattern in ("numbers*", "classes*", "binary*", "predicted", "estimators", "home"):
                for path in sorted(Path().glob(pattern)):
                    tar.add(path)


if __name__ == "__main__":
    main(sys.argv[1])
