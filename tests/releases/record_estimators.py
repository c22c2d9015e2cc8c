"""Stores estimators with the installed scikit-learn, for later versions of it to open.

    python -m tests.releases.record_estimators

Run it before the oldest scikit-learn that tenfold accepts is raised, and commit the archive.
"""

import contextlib
import tarfile
import tempfile
from pathlib import Path

import sklearn

import tenfold
from tests.releases.record import drop_plotly, table

FEW = {"n_estimators": 3}
BOTH = {
    "ensemble.AdaBoost{}": FEW,
    "ensemble.Bagging{}": FEW,
    "ensemble.ExtraTrees{}": FEW,
    "ensemble.GradientBoosting{}": FEW,
    "ensemble.HistGradientBoosting{}": {"max_iter": 3},
    "ensemble.RandomForest{}": FEW,
    "linear_model.PassiveAggressive{}": {},
    "tree.DecisionTree{}": {},
}
ESTIMATORS = {
    "numbers": {name.format("Regressor"): params for name, params in BOTH.items()},
    "classes": {name.format("Classifier"): params for name, params in BOTH.items()}
    | {"linear_model.LogisticRegressionCV": {"cv": 2}, "linear_model.RidgeClassifier": {}},
}
if sklearn.__version__.startswith("1.7."):
    ESTIMATORS["classes"]["linear_model.LogisticRegression"] = {"solver": "liblinear"}


def record(name):
    models = [
        {"learner": "sklearn", "estimator": f"sklearn.{estimator}", "params": params}
        | {"name": estimator.partition(".")[2]}
        for estimator, params in ESTIMATORS[name].items()
    ]
    plan = {"data": {"path": f"{name}.csv", "target": "y", "id": "key"}, "outer": {"folds": 2}}
    table(name, 60, seed=1).to_csv(f"{name}.csv", index=False)
    table(name, 12, seed=2).to_csv(f"{name}-new.csv", index=False)
    report = tenfold.run(
        plan | {"models": models, "importance": {"repeats": 0}}, out=name, ray="off"
    )
    drop_plotly(Path(name, "report.html"))
    for model in models:
        out = f"predicted/{name}-{model['name']}.parquet"
        report.predict_to(f"{name}-new.csv", out, model["name"])


def main():
    folder = Path(__file__).absolute().with_name("estimators")
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        tarfile.open(folder / f"scikit-learn-{sklearn.__version__}.tar.xz", "w:xz") as tar,
    ):
        for name in ESTIMATORS:
            record(name)
        for path in sorted(Path().iterdir()):
            tar.add(path)


if __name__ == "__main__":
    main()
