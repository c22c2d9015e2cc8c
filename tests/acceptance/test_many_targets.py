"""Many targets in one job, against a run of each alone."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

import tenfold
from tenfold.model_selection.nested_cv import nested_cv
from tenfold.report.schemas import SCHEMAS
from tenfold_workers import training
from tenfold_workers.learners.boosting import booster
from tenfold_workers.learners.neighbours import search
from tenfold_workers.learners.trees import builder
from tests.running import (
    PLAIN,
    Driver,
    classes_of,
    command,
    experiment_of,
    friedman,
    model,
    rows,
    run,
    table_of,
)

MODELS = [
    model("forest", trees=10, node_size=[5, 20]),
    model("boost", rounds=30, learning_rate=0.3),
    model("knn", k=[3, 9]),
    model("lasso", penalty_ratio=[0.3, 0.01]),
    {"learner": "ensemble"},
]
LASSO = [model("lasso", penalty_ratio=[0.3, 0.01])]
TARGETS = ["ic50_a", "ic50_b", "ic50_c"]


def drugs(n=150, seed=0):
    """The first two targets have the same rows, and the third lacks some."""
    x, y = friedman(n, seed, features=6)
    noise = np.random.default_rng(seed).normal(size=(2, n))
    frame = table_of(x, y).rename(columns={"y": "ic50_a"})
    frame["x6"] = frame.x6.where(np.arange(n) % 7 > 0)
    return frame.assign(
        ic50_b=5 * x[:, 2] + noise[0], ic50_c=np.where(np.arange(n) % 4, x[:, 0] + noise[1], np.nan)
    )


def assert_equals_own_run(whole, alone, name):
    part = whole.target(name)
    for table in SCHEMAS.keys() - {"tasks", "background", "feature_summary"}:
        found, expected = (
            own[table].to_pandas().drop(columns=["run_id", "q_value"], errors="ignore")
            for own in (part, alone)
        )
        if len(expected):
            pd.testing.assert_frame_equal(
                found, expected, check_like=True, rtol=1e-9, obj=f"{name}: {table}"
            )
        assert len(found) == len(expected)
    for key in ("chosen_model", "classes", "splits", "notes", "warnings", "plan"):
        assert _without_data(part.manifest[key]) == _without_data(alone.manifest[key]), key


def _without_data(value):
    if isinstance(value, dict):
        return {key: own for key, own in value.items() if key != "data"}
    return value


@pytest.mark.parametrize("kind", ["numbers", "classes"])
def test_a_targets_rows_are_those_of_its_own_run(kind):
    frame, data = drugs(), {}
    sections = {"importance": {"repeats": 1}, "outer": {"folds": 3}, "intervals": {"level": 0.8}}
    if kind == "classes":
        del sections["intervals"]
        frame = frame.assign(w=np.linspace(1, 2, 150), g=np.arange(150) // 3, s=np.arange(150) % 2)
        data = {"weights": "w", "groups": "g", "subgroups": ["s"]}
        for name, count in zip(TARGETS, (2, 3, 2), strict=True):
            frame[name] = pd.Series(classes_of(frame[name].fillna(0), count))[frame[name].notna()]
    whole, new = run(frame, MODELS, data | {"target": "ic50_*"}, **sections), drugs(20, 1)
    predicted = whole.predict(new.assign(s=0)).to_pandas()
    assert whole.target_names == TARGETS
    for name in TARGETS:
        others = [other for other in TARGETS if other != name]
        alone = run(frame.drop(columns=others), MODELS, data | {"target": name}, **sections)
        assert_equals_own_run(whole, alone, name)
        for column, values in alone.predict(new.assign(s=0)).to_pandas().iloc[:, 1:].items():
            pd.testing.assert_series_equal(predicted[f"{column}_{name}"], values, check_names=False)


def test_the_commands(tmp_path):
    frame = drugs().assign(ic50_flat=1.5, ic50_none=np.nan, day=pd.date_range("2020", periods=150))
    frame["day"] = frame.day.sample(frac=1, random_state=0).to_numpy()
    with (tmp_path / "t.csv").open("w") as file:
        file.write("A title\n" + frame.to_csv(index=False))

    def tenfold_(*arguments, status=0):
        return command(*arguments, cwd=tmp_path, status=status)

    tenfold_("init", "t.csv", "--target", "ic50_a", "--target", "IC50_*")
    text = (tmp_path / "plan.toml").read_text()
    assert 'target = ["ic50_a", "IC50_*"]' in text
    (tmp_path / "plan.toml").write_text(
        text.split("[[models]]")[0] + '[[models]]\nlearner = "lasso"'
    )
    done = tenfold_("run", "plan.toml")
    assert "3 targets, with up to 150 rows" in done.stderr
    assert "2 targets failed" in " ".join(done.stdout.split())
    assert "nothing to predict" in " ".join(done.stdout.split())
    listed = json.loads(tenfold_("show", "report", "--json").stdout)["targets"]
    assert [bool(row["failure"]) for row in listed] == [False] * 3 + [True] * 2

    shown = tenfold_("show", "report", "--target", "ic50_c", "--page", "c.html").stdout
    assert "When lasso predicts ic50_c" in shown
    assert b"Predicting ic50_c" in (tmp_path / "c.html").read_bytes()
    tenfold_("predict", "report", "t.csv", "--out", "p.csv")
    assert list(pd.read_csv(tmp_path / "p.csv"))[1:] == [f"prediction_{name}" for name in TARGETS]
    assert "--target NAME" in tenfold_("export", "report", "--out", "m.onnx", status=2).stderr
    assert "no values" in tenfold_("show", "report", "--target", "ic50_none", status=2).stderr


def test_one_target_is_evaluated_explained_and_exported(tmp_path):
    frame = drugs()
    whole = tenfold.run(PLAIN | {"models": LASSO}, frame.drop(columns=TARGETS), frame[TARGETS])
    part, new = whole.target("ic50_b"), drugs(60, 1)
    explained = part.predict(new, explain=True).to_pandas()
    np.testing.assert_allclose(explained.filter(like="contrib").sum(axis=1), explained.prediction)
    np.testing.assert_allclose(part.model().predict(new), explained.prediction)
    error = rows(part.evaluate(new), "summary", model="lasso", metric="mse", target="ic50_b")
    assert error.estimate.item() == pytest.approx(np.mean((explained.prediction - new.ic50_b) ** 2))
    part.export(tmp_path / "m.onnx")
    assert b"ic50_b" in (tmp_path / "m.onnx").read_bytes()
    with pytest.raises(tenfold.InputError, match="Did you mean 'ic50_a'"):
        whole.target("ic50a")


def test_false_discovery_rates():
    random = np.random.default_rng(3)
    x = random.normal(size=(120, 5))
    y = random.normal(size=(120, 24))
    y[:, :4] += 2 * x[:, :4]
    plan = PLAIN | {"models": LASSO, "permutations": {"count": 9}, "outer": {"folds": 3}}
    report = tenfold.run(plan, x, y, ray="off")
    for table in ("targets", "permutation_test"):
        found = rows(report, table)
        np.testing.assert_allclose(found.q_value, false_discovery_control(found.p_value))
    assert rows(report, "targets").query("q_value <= 0.05").target.tolist() == [
        "y0",
        "y1",
        "y2",
        "y3",
    ]


def test_a_target_fails_alone():
    frame = drugs().assign(ic50_d=np.arange(150) % 2, ic50_e=[1.5, 2.5, 4] + [np.nan] * 147)
    frame["ic50_f"] = 1e99 * np.sign(frame.x1 - 0.5) * frame.x2
    breaks = model("sklearn", alpha=0.1) | {"estimator": "sklearn.linear_model.PoissonRegressor"}
    frame[TARGETS] = frame[TARGETS].abs()
    report = run(frame, [breaks], {"target": "ic50_*"}, outer={"folds": 4})
    failures = rows(report, "targets").set_index("target").failure.dropna()
    assert "seems to hold classes" in failures["ic50_d"]
    assert "at least 4" in failures["ic50_e"]
    assert "No model could be fitted" in failures["ic50_f"]
    assert set(rows(report, "summary").target) == set(TARGETS)
    with pytest.raises(tenfold.TenfoldError, match="No target could be fitted"):
        run(frame, [breaks], {"target": ["ic50_f"], "features": ["x1"]})
    with pytest.raises(tenfold.InputError, match="matches no column"):
        run(frame, LASSO, {"target": "ec50*"})


def test_candidates_are_checked_against_each_targets_own_rows():
    x, y = friedman(150)
    few, negative = np.where(np.arange(150) < 40, y, np.nan), np.append(np.nan, y[1:] - 15)
    frame = table_of(x, y, y_few=few, y_negative=negative)
    report = run(frame, [model("knn", k=[3, 50]) | {"transform": "log"}], {"target": "y*"})
    assert rows(report, "targets").dropna(subset="failure").target.tolist() == ["y_negative"]
    tried = rows(report, "trials").groupby("target", observed=True).candidate.nunique()
    assert tried.to_dict() == {"y": 2, "y_few": 1}


def test_subjects_that_one_target_shows_split_them_all():
    random, subject = np.random.default_rng(0), np.arange(240) // 6
    frame = pd.DataFrame(random.normal(size=(240, 3)), columns=["x1", "x2", "plain"])
    frame = frame.assign(code=subject + 100, alike=random.normal(size=40)[subject] + frame.x1 / 9)
    assert not run(frame, LASSO, {"target": "plain", "drop": ["alike"]}).manifest["detected"]
    report = run(frame, LASSO, {"target": ["plain", "alike"]})
    for name in report.target_names:
        assert rows(report.target(name), "predictions").groupby("code").fold.nunique().max() == 1


def test_labels_of_different_types_become_text():
    x, y = friedman(100)
    frame = table_of(x, (y > 14).astype(int), z=np.where(x[:, 0] > 0.5, "yes", "no"))
    report = run(frame, LASSO, {"target": ["y", "z"]})
    assert set(rows(report, "predictions").truth) == {"0", "1", "yes", "no"}
    assert "p_yes" not in report.target("y").predictions.column_names


def test_an_interrupted_job_resumes():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(60, 3)), random.normal(size=(60, 20))
    plan = PLAIN | {"models": LASSO}

    def interrupt(progress):
        if progress.tasks_done > 100:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tenfold.run(plan, x, y, ray="off", on_progress=interrupt)
    report = tenfold.run(plan, x, y, ray="off")
    assert 100 <= report.manifest["tasks"]["reused"] < report.manifest["tasks"]["total"]
    assert len(report.target_names) == 20


@pytest.mark.parametrize(
    ("planned", "module", "name"),
    [
        (model("knn", k=[3, 9]), search, "shortlist_products"),
        (model("forest", trees=3, node_size=[5, 9]), builder, "rank_columns"),
        (model("boost", rounds=3, early_stopping=False), booster, "bin_columns"),
        (model("lasso", penalty_ratio=0.1), training, "fit_encoder"),
    ],
)
def test_more_targets_repeat_no_work_on_the_features(planned, module, name, monkeypatch):
    calls, work = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(name) or work(*a, **k))
    x, y = friedman(60, seed=len(name))
    frame = table_of(x, y, **{f"y{j}": np.roll(y, j) for j in range(1, 13)})
    sweeps = experiment_of(frame, [planned], data={"target": "y*"}, **PLAIN).sweeps
    counts = []
    for sweep in sweeps:
        Driver(sweep)(nested_cv(sweep))
        counts.append(len(calls))
    assert 0 < counts[-1] < 2 * counts[0]
