"""Exported models against `predict`, through onnxruntime."""

import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import tenfold
from tenfold.text import number
from tenfold_workers import onnx_graph
from tests.running import classes_of, command, estimate, model, run, table_of

FOREST = model("forest", trees=12, node_size=[2, 9])
BOOST = model("boost", rounds=25, learning_rate=0.3, leaves=6)
MODELS = [
    FOREST,
    BOOST,
    model("boost", "symmetric", rounds=12, symmetric=True, random_cuts=True, leaves=8),
    model("forest", "imputed", {"impute": "mean", "top": 4}, trees=5, max_depth=3),
    model("cart", cp=[0.002, 0.02]),
    model("cart", "stump", cp=1),
    model("lasso", penalty_ratio=[0.01, 0.2]),
    model("lasso", "empty", penalty_ratio=1.0),
    model("lasso", "neighbours", {"impute": "knn"}, penalty_ratio=0.01),
    model("knn", k=7),
    model("knn", "weighted", k=6, weights="distance", distance="manhattan"),
    model("knn", "cosine", k=5, weights="distance", distance="cosine"),
    model("knn", "tied", k=9) | {"features": ["count", "colour"]},
    {"learner": "ensemble"},
]


def table(rows, seed, classes=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            # In float32, these would all be one value.
            "fine": 1e6 + random.normal(size=rows) / 1000,
            "dose (mg)": random.normal(size=rows),
            "count": random.integers(4, size=rows).astype(float),
            "colour": random.choice(["red", "grün", "blue"], rows),
            "shop": random.choice([f"s{k}" for k in range(25)], rows),
            "day": pd.Timestamp("1969-03-01")
            + pd.to_timedelta(random.integers(2e4, size=rows), "h"),
        }
    )
    y = (frame.fine - 1e6) * 1000 + frame["dose (mg)"] + (frame.colour == "red") + frame["count"]
    y += (frame.day.dt.day_of_week > 4) + frame.day.dt.month / 6 + frame.day.dt.hour / 12
    y += random.normal(size=rows) / 2
    frame = frame.mask(random.random(frame.shape) < 0.08)
    frame.loc[random.random(rows) < 0.05, "dose (mg)"] = -999
    frame.loc[::20, "day"] = pd.Timestamp("1900-01-01")
    return frame.assign(y=classes_of(y, classes) if classes else np.exp(y / 3))


def feed(frame):
    inputs = {}
    for name, column in frame.drop(columns="y").items():
        if name == "day":
            column = (column - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)
        text = not pd.api.types.is_numeric_dtype(column)
        values = column.fillna("").to_numpy(object) if text else column.to_numpy(float)
        inputs[name] = values[:, None]
    return inputs


def assert_exports(report, new, folder, names):
    for name in names:
        notes = report.export(folder / "model.onnx", name, include_training_rows=True)
        onnx.checker.check_model(folder / "model.onnx")
        session = onnxruntime.InferenceSession(folder / "model.onnx")
        found = session.run(None, feed(new))
        empty_outputs = session.run(None, feed(new[:0]))
        assert [output.shape for output in empty_outputs] == [output[:0].shape for output in found]
        expected = report.predict(new, name, force=True).to_pandas()
        if report.classes is None:
            np.testing.assert_allclose(found[0], expected.prediction, 1e-8, 1e-8, err_msg=name)
            continue
        probabilities = expected.filter(regex="^p_").to_numpy()
        np.testing.assert_allclose(found[1], probabilities, 0, 1e-8, err_msg=name)
        second, first = np.sort(probabilities)[:, -2:].T
        clear = first - second > 1e-9 if notes else slice(None)
        assert found[0][clear].tolist() == expected.prediction[clear].tolist(), name


def new_rows(classes):
    new = table(150, 1, classes)
    new.loc[::9, "colour"] = "mauve"
    new.loc[::7, "shop"] = "new shop"
    return pd.concat([new, table(250, 0, classes)[:20]], ignore_index=True)


def fitted(models, classes, frame=None, **sections):
    task = "classification" if classes else "regression"
    data = {"missing": [-999, "1900-01-01"], "time": False, "groups": False, "task": task}
    frame = table(250, 0, classes) if frame is None else frame
    return run(frame, models, data, outer={"folds": 3}, contributions={"rows": 0}, **sections)


pytestmark = pytest.mark.filterwarnings("ignore::tenfold.InputWarning")


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_every_learner_with_missing_values_and_unseen_labels(tmp_path, classes):
    report = fitted(MODELS, classes)
    names = [entry["name"] for entry in report.manifest["models"]]
    assert len(names) == len(MODELS) + 1
    assert "day (month)" in [own["name"] for own in report.manifest["layout"]["features"]]
    assert_exports(report, new_rows(classes), tmp_path, names)


@pytest.mark.parametrize("step", [1, 0.1])
def test_trees_on_knn_imputed_values_predict_the_same_in_onnx(tmp_path, step):
    """Means of discrete values are often equal, but for the order in which they were summed."""
    random = np.random.default_rng(0)
    x = random.integers(5, size=(900, 4))
    frame = table_of(np.where(random.random(x.shape) < 0.3, np.nan, x * step), x @ [5, 3, 2, 1])
    models = [entry | {"prep": {"impute": "knn"}} for entry in (BOOST, FOREST)]
    assert_exports(fitted(models, 0, frame[:400]), frame, tmp_path, ["boost", "forest"])


def test_export_refuses_training_rows_and_names_the_best_model_without_them(tmp_path):
    random = np.random.default_rng(0)
    x = random.random((300, 2))
    frame = table_of(x, np.sin(6 * x[:, 0] + 6 * x[:, 1]) + random.normal(0, 0.1, 300))
    trees = {"learner": "sklearn", "estimator": "sklearn.ensemble.ExtraTreesRegressor"}
    models = [
        model("lasso", penalty=0.01),
        model("forest", "imputed", {"impute": "knn"}, trees=30, mtry=2),
        model("cart", "one tree", cp=0.001),
        trees | {"params": {"n_estimators": 10}},
        model("knn", k=4),
        {"learner": "ensemble"},
    ]
    report, out = fitted(models, 0, frame), tmp_path / "m.onnx"
    score = number(estimate(report, "one tree", "rmse"))
    for name in ("knn", "imputed"):
        error = command("export", report.folder, "--model", name, "--out", out, status=2).stderr
        assert f"RMSE of {score} " in error
        assert "--model 'one tree'" in error
        assert "--include-training-rows" in error

    blend = fitted([models[0], *models[-2:]], 0, frame)
    with pytest.raises(tenfold.InputError, match="--model lasso"):
        blend.export(out, "ensemble")
    with pytest.raises(tenfold.InputError, match="No other model"):
        fitted(models[-2:-1], 0, frame).export(out)
    assert not out.exists()


def test_the_transform_of_the_target(tmp_path):
    models = [
        BOOST | {"transform": "log"},
        model("lasso", penalty_ratio=0.01) | {"transform": "log1p"},
        model("boost", "counts", rounds=10, loss="poisson"),
        {"learner": "ensemble"},
    ]
    assert_exports(
        fitted(models, 0), new_rows(0), tmp_path, ["boost", "lasso", "counts", "ensemble"]
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration_and_the_threshold(tmp_path, classes, method):
    models = [own | {"calibrate": method} for own in (FOREST, BOOST, {"learner": "ensemble"})]
    frame = table(250, 0, classes)
    frame["y"] = frame.y.str[1].astype(int) * 5
    decision = {"decision": {"threshold": {"sensitivity": 0.95}}} if classes == 2 else {}
    report = fitted(models, classes, frame, **decision)
    assert_exports(report, new_rows(classes), tmp_path, ["forest", "boost", "ensemble"])


def test_the_command_writes_a_file_that_needs_no_tenfold(tmp_path):
    report = run(table(200, 0, 2)[["count", "colour", "y"]], [model("knn", k=4)])
    done = command("export", report.folder, "--out", tmp_path / "m.onnx", "--include-training-rows")
    assert "tied" in done.stdout
    script = """
import json, sys, numpy as np, onnxruntime
inputs = {"count": np.array([[2.0]]), "colour": np.array([["red"]], object)}
_, probabilities = onnxruntime.InferenceSession(sys.argv[1]).run(None, inputs)
print(json.dumps(probabilities.tolist()))
assert not {"tenfold", "tenfold_workers", "onnx"} & set(sys.modules)
"""
    found = json.loads(subprocess.check_output([sys.executable, "-c", script, tmp_path / "m.onnx"]))
    expected = report.model().predict_proba(pd.DataFrame({"count": [2], "colour": ["red"]}))
    np.testing.assert_allclose(found, expected)


def test_what_cannot_be_exported_is_refused_with_the_way_out(tmp_path, monkeypatch):
    ridge = {"learner": "sklearn", "estimator": "sklearn.linear_model.Ridge"}
    report, out = fitted([ridge, FOREST], 0), tmp_path / "m.onnx"
    with pytest.raises(tenfold.InputError, match=r"another library.*report\.model"):
        report.export(out, "sklearn")
    monkeypatch.setattr(onnx_graph, "_MOST_BYTES", 10_000)
    with pytest.raises(tenfold.InputError, match=r"2 GB.*fewer trees"):
        report.export(out, "forest")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(tenfold.InputError, match=r"tenfold\[onnx\]"):
        report.export(out, "forest")
    assert not list(tmp_path.iterdir())


def test_labels_that_start_like_formulas_stay_text_in_csv(tmp_path):
    labels = ["=1+1", "@home", "-x", "+", "plain"]
    frame = pd.DataFrame({"x": np.arange(100) % 5 + np.arange(100) / 1000, "y": labels * 20})
    frame["=id"] = ["-7", *(f"=A{row}" for row in range(99))]
    report = run(frame, [model("cart", cp=0.0)], {"id": "=id", "task": "classification"})
    frame.to_parquet(tmp_path / "new.parquet")
    command("predict", report.folder, tmp_path / "new.parquet", "--out", tmp_path / "p.csv")
    written = pd.read_csv(tmp_path / "p.csv", dtype=str)
    assert written.prediction[:5].tolist() == ["'=1+1", "'@home", "'-x", "'+", "plain"]
    assert written["'=id"][:2].tolist() == ["-7", "'=A0"]
