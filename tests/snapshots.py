"""Shows that a change to the code changes no number. On one machine:

python -m tests.snapshots record DIR     # before the change
python -m tests.snapshots compare DIR    # after it
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import tenfold
from tests.running import classes_of, friedman, model, table_of

TOLERANCE = 1e-10
"""Of a column's largest value: what a change in the order of sums can do."""
OF_CODE = ("versions", "digests", "models", "tasks")
"""The manifest's keys that describe the code and its work, and not the results."""
FOREST = model("forest", trees=[30, 60], mtry=[2, 4], node_size=[1, 8])
KNN = model("knn", k=[1, 5, 15], weights=["uniform", "distance"])
LASSO = model("lasso", penalty_ratio=[0.001, 0.03, 0.3], mixture=[0.5, 1])
CART = model("cart", cp=[0, 0.01, 0.1])
OUT_OF_BAG = {"inner": {"method": "oob"}, "importance": {"method": "oob"}}


def estimator(name, **params):
    return model("sklearn", name.rpartition(".")[2], **params) | {"estimator": name}


def tables():
    x, y = friedman(240)
    random = np.random.default_rng(1)
    has_missing = np.where(random.random(x.shape) < 0.08, np.nan, x)
    extras = {"kind": random.choice(list("abcde"), 240), "w": random.uniform(0.5, 2, 240)}
    unit = {"unit": np.arange(240) // 8, "site": np.arange(240) // 60}
    return {
        "numbers": table_of(x, y),
        "two": table_of(x, classes_of(y, 2)),
        "messy numbers": table_of(has_missing, y, **extras),
        "messy three": table_of(has_missing, classes_of(y, 3), **extras),
        "units": table_of(x, y, **unit),
        "small": table_of(x[:40], classes_of(y[:40], 2)),
        "wide": table_of(np.hstack([x, random.normal(size=(240, 400))]), classes_of(y, 2)),
    }


def plans():
    """Each plan's table, its models and its other sections."""
    svc, boosting = "sklearn.svm.SVC", "sklearn.ensemble.GradientBoostingRegressor"
    intervals, weighted = {"intervals": {"level": 0.8}}, {"data": {"weights": "w"}}
    imputing = [KNN | {"prep": {"impute": ["mean", "knn"]}}, FOREST, LASSO, CART]
    selecting = [each | {"prep": {"top": [5, 20]}} for each in (KNN, LASSO, FOREST)]
    return {
        "default numbers": ("numbers", [], {}),
        "default classes": ("messy three", [], {"data": {"drop": ["w"]}}),
        "weights": ("messy numbers", imputing, weighted | intervals),
        "weighted classes": ("messy three", imputing, weighted | {"tuning": {"metric": "auc"}}),
        "out of bag": ("numbers", [FOREST, LASSO], OUT_OF_BAG | intervals),
        "out of bag classes": ("two", [FOREST], OUT_OF_BAG),
        "repeats": ("two", [KNN, CART], {"outer": {"repeats": 2}, "tuning": {"rule": "one_se"}}),
        "groups": ("units", [FOREST, KNN], {"data": {"groups": "unit"}, "inner": {"folds": 3}}),
        "time": ("units", [LASSO, CART], {"data": {"time": "unit", "groups": False}} | intervals),
        "cohort": (
            "units",
            [FOREST, LASSO],
            {"outer": {"method": "column", "column": "site", "test": 3}} | intervals,
        ),
        "leave one out": ("small", [KNN, LASSO], {"outer": {"method": "loo"}}),
        "bootstrap": ("numbers", [KNN], {"outer": {"method": "bootstrap", "repeats": 3}}),
        "holdout": (
            "two",
            [estimator(svc, C=[0.1, 10]), LASSO],
            {"outer": {"method": "holdout"}, "tuning": {"metric": "average_precision"}},
        ),
        "selection": ("wide", selecting, {"importance": {"groups": {"pair": ["x1", "x2"]}}}),
        "estimators": (
            "messy numbers",
            [estimator(boosting, n_estimators=[10, 30]), KNN | {"max_train_rows": 100}],
            {"dependence": {"features": ["kind", ["x1", "x2"]]}, "tuning": {"metric": "r2"}},
        ),
        "one candidate": ("numbers", [model("lasso", penalty=0.1)], intervals),
    }


def run_all(folder):
    frames = tables()
    for name, (table, models, sections) in plans().items():
        plan = sections | {"data": {"target": "y"} | sections.get("data", {}), "models": models}
        report = tenfold.run(plan, frames[table], out=folder / name, ray="off")
        for entry in report.manifest["models"]:
            out = folder / f"{name}, {entry['name']}.parquet"
            report.predict_to(frames[table], out, entry["name"])


def same_column(old, new):
    if old.type != new.type or not pa.types.is_floating(old.type):
        return old.equals(new)
    old, new = old.to_numpy(), new.to_numpy()
    rounding = TOLERANCE * np.abs(np.nan_to_num(old)).max(initial=0)
    return old.shape == new.shape and np.allclose(old, new, 0, rounding, equal_nan=True)


def differences(before, after):
    for path in sorted(before.rglob("*.parquet")):
        name = path.relative_to(before)
        old, new = pq.read_table(path), pq.read_table(after / name)
        if not set(old.column_names) <= set(new.column_names):
            yield f"{name}: its columns"
        elif name.stem != "tasks":
            yield from (f"{name}: {c}" for c in old.column_names if not same_column(old[c], new[c]))
    for path in sorted(before.rglob("manifest.json")):
        name = path.relative_to(before)
        old, new = (json.loads(file.read_text()) for file in (path, after / name))
        yield from (f"{name}: {key}" for key in old if key not in OF_CODE and old[key] != new[key])


if __name__ == "__main__":
    action, folder = sys.argv[1], Path(sys.argv[2])
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TENFOLD_HOME"] = f"{scratch}/home"
        run_all(folder if action == "record" else Path(scratch, "after"))
        if action != "record":
            found = list(differences(folder, Path(scratch, "after")))
            print("\n".join(found) or "No number has changed.")
            sys.exit(bool(found))
