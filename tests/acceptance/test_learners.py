"""Gaps that say something, extreme weights, and classifiers without probabilities."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.svm import SVC
from xxhash import xxh3_128_hexdigest

from tenfold_workers.data.serialization import pack, unpack
from tests.running import command, run

FEW_FOLDS = {"outer": {"folds": 3}}


def frame_of(report, name, **wanted):
    rows = report[name].to_pandas()
    return rows[(rows[list(wanted)] == pd.Series(wanted)).all(axis=1)]


@pytest.fixture
def ticks():
    random = np.random.default_rng(0)
    ticked, x, noise = random.random(150) < 0.5, *random.normal(size=(2, 150))
    y = 4 * ticked + x / 2 + random.normal(size=150) / 2
    return pd.DataFrame({"ticked": np.where(ticked, 1, np.nan), "x": x, "noise": noise, "y": y})


@pytest.fixture
def labelled():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(150, 3)), columns=list("abc"))
    return frame.assign(y=np.where(frame.a + random.normal(size=150) / 2 > 0.5, "yes", "no"))


def test_a_column_of_ones_and_blanks_is_used(ticks):
    models = [
        {"learner": "lasso", "params": {"penalty": 0}},
        {"learner": "knn", "params": {"k": 9}, "prep": {"top": 2}},
        {"learner": "cart", "params": {"cp": 0.01}, "prep": {"impute": "mean"}},
    ]
    report = run(ticks, models, importance={"repeats": 2}, **FEW_FOLDS)
    for model in ("lasso", "knn", "cart"):
        assert frame_of(report, "summary", model=model, metric="r2").estimate.item() > 0.8
        assert frame_of(report, "importance", model=model, feature="ticked")["mean"].item() > 5
    terms = frame_of(report, "coefficients", feature="ticked")
    assert set(terms.level) == {"(missing)"} and terms.reference.isna().all()
    np.testing.assert_allclose(terms.value, -4, atol=0.3)


def test_out_of_bag_importance_shuffles_a_number_with_its_indicator(ticks):
    ticks.loc[:20, "x"] = np.nan
    forest = {"learner": "forest", "params": {"trees": 30}, "prep": {"impute": "median"}}
    report = run(ticks, [forest], importance={"method": "oob"}, **FEW_FOLDS)
    rise = frame_of(report, "importance", model="forest").set_index("feature")["mean"]
    assert rise["ticked"] > 2 and rise["x"] > 0.1


def test_the_coefficients_name_the_reference_level(ticks):
    ticks["ticked"] = np.where(ticks.ticked == 1, "treated", "control")
    report = run(ticks, [{"learner": "lasso", "params": {"penalty": 0.01}}], **FEW_FOLDS)
    terms = frame_of(report, "coefficients", feature="ticked")
    assert (set(terms.level), set(terms.reference)) == ({"treated"}, {"control"})
    np.testing.assert_allclose(terms.value, 4, atol=0.3)


def test_equal_weights_of_any_size_score_as_weights_of_1(labelled):
    lasso = [{"learner": "lasso", "params": {"penalty": 0.01}}]
    plain, heavy = (
        run(labelled.assign(w=weight), lasso, {"weights": "w"}, **FEW_FOLDS)
        for weight in (1.0, 1e160)
    )
    figures = ["estimate", "pooled", "ci_low", "ci_high"]
    found, expected = (report.summary.to_pandas()[figures] for report in (heavy, plain))
    assert found[heavy.summary.to_pandas().model == "lasso"].notna().all(axis=None)
    pd.testing.assert_frame_equal(found, expected)
    assert set(heavy.predictions["w"].to_pylist()) == {1e160}


def test_a_classifier_without_probabilities_is_ranked_by_its_decision_function(labelled):
    # With so small a C it always predicts the commoner class, yet it orders the rows well.
    models = [
        {"learner": "sklearn", "estimator": "sklearn.svm.SVC", "params": {"C": [0.01, 0.02]}},
        {"learner": "lasso", "params": {"penalty": 9}},
    ]
    report = run(labelled, models, tuning={"metric": "auc"}, importance={"repeats": 2}, **FEW_FOLDS)
    rows = frame_of(report, "predictions", model="sklearn")
    x, truth = labelled[list("abc")].to_numpy(), labelled.y.to_numpy() == "yes"
    for score in frame_of(report, "scores", model="sklearn", metric="auc").itertuples():
        fold = rows[rows.fold == score.fold]
        test = np.isin(np.arange(150), fold.row_index)
        oracle = SVC(C=[0.01, 0.02][score.candidate]).fit(x[~test], truth[~test])
        np.testing.assert_allclose(fold.decision_yes, oracle.decision_function(x[test]))
        assert score.value == pytest.approx(roc_auc_score(truth[test], fold.decision_yes))
    assert set(rows.prediction) == {"no"} and set(rows.p_yes) == {0}
    for metric, oracle in (("auc", roc_auc_score), ("average_precision", average_precision_score)):
        pooled = frame_of(report, "summary", model="sklearn", metric=metric).pooled.item()
        assert pooled == pytest.approx(oracle(rows.truth == "yes", rows.decision_yes))
    assert frame_of(report, "tuning", model="sklearn")["mean"].min() > 0.75
    assert frame_of(report, "importance", model="sklearn", feature="a")["mean"].item() > 0.2
    assert frame_of(report, "predictions", model="lasso").decision_yes.isna().all()
    assert roc_auc_score(truth, report.predict(labelled, "sklearn")["decision_yes"]) > 0.85


def test_a_model_that_was_tampered_with_is_refused(ticks, tmp_path):
    report = run(ticks, [{"learner": "cart", "params": {"cp": 0.01}}], **FEW_FOLDS)
    manifest = json.loads((report.folder / "manifest.json").read_text())
    file = report.folder / manifest["models"][0]["file"]
    groups = unpack(file.read_bytes())
    groups["model"]["node_left"] = groups["model"]["node_left"] * 0
    file.write_bytes(pack(groups))
    manifest["models"][0]["digest"] = xxh3_128_hexdigest(file.read_bytes())
    (report.folder / "manifest.json").write_text(json.dumps(manifest))
    ticks.to_csv(tmp_path / "new.csv", index=False)
    done = command(
        "predict", report.folder, "new.csv", "--out", "p.parquet", cwd=tmp_path, status=2
    )
    assert "cycle" in done.stderr
