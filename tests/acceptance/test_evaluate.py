"""The frozen models on a second cohort."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics

import tenfold
from tenfold.report.integrity import find_damage
from tests.running import command, estimate, friedman, model, rows, run, table_of

MODELS = [model("lasso", penalty=0.01), model("knn", k=25)]


def cohort(n, seed, age=60):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": random.normal(age, 10, n), "marker": random.lognormal(0, 1, n)})
    frame["smoker"] = random.choice(["no", "yes"], n)
    log_odds = (frame.age - 70) / 8 + np.log(frame.marker) + (frame.smoker == "yes") / 2
    return frame.assign(y=(random.random(n) < expit(log_odds)).astype(int))


@pytest.fixture
def developed():
    decision = {"threshold": {"sensitivity": 0.8}}
    return run(cohort(600, 0), MODELS, {"subgroups": ["smoker"]}, decision=decision)


def delong(truth, scores):
    """Each event's and each other row's placement value, from every pair."""
    events, others = scores[truth == 1][:, None], scores[truth == 0]
    wins = (events > others) + (events == others) / 2
    return wins.mean(), np.sqrt(
        stats.sem(wins.mean(axis=1)) ** 2 + stats.sem(wins.mean(axis=0)) ** 2
    )


def test_it_scores_the_frozen_models_beside_their_estimates(developed, tmp_path):
    new = cohort(400, 1, age=68)
    new.assign(y=new.y * 1.0).to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    arguments = "evaluate", developed.folder, tmp_path / "new.csv", "--out", tmp_path / "out"
    summary, report = (
        json.loads(command(*arguments, "--json").stdout),
        tenfold.Report(tmp_path / "out"),
    )
    for name in ("lasso", "knn"):
        found, predicted = rows(report, "predictions", model=name), developed.predict(new, name)
        np.testing.assert_allclose(found.p_1, predicted["p_1"], atol=1e-12)
        assert found.prediction.tolist() == predicted["prediction"].to_pylist()
        scores = rows(report, "summary", model=name).set_index("metric")
        assert scores.estimate["sensitivity"] == pytest.approx(
            metrics.recall_score(new.y, found.prediction)
        )
        assert scores.development["auc"] == estimate(developed, name, "auc")
        area, se = delong(new.y.to_numpy(), found.p_1.to_numpy())
        ends = scores.loc["auc", ["ci_low", "ci_high"]].tolist()
        assert ends == pytest.approx([area - 1.96 * se, area + 1.96 * se], abs=3e-4)
    assert [row["feature"] for row in summary["moved"]] == ["age"]
    assert "The estimate from development was" in summary["answer"]
    assert len(rows(report, "calibration")) and len(rows(report, "subgroups", level="yes"))
    assert find_damage(report.folder) is None and not report.manifest["warnings"]
    assert "Columns that have moved" in (report.folder / "report.html").read_text()
    assert "age: a mean of 6" in command("show", report.folder).stdout


@pytest.mark.skipif(shutil.which("Rscript") is None, reason="R is not on PATH")
def test_auc_and_its_paired_test_equal_those_of_proc(tmp_path):
    report = run(cohort(300, 0), MODELS, tuning={"metric": "auc"}).evaluate(
        cohort(300, 1), tmp_path / "out"
    )
    held_out = rows(report, "predictions").pivot(
        index=["row_index", "truth"], columns="model", values="p_1"
    )
    held_out.to_csv(tmp_path / "scores.csv")
    program = """
        if (!requireNamespace("pROC", quietly = TRUE)) quit(status = 3)
        d <- read.csv("scores.csv")
        a <- pROC::roc(d$truth, d$lasso); b <- pROC::roc(d$truth, d$knn)
        cat(pROC::ci.auc(b), pROC::roc.test(a, b)$p.value)"""
    (tmp_path / "oracle.R").write_text(program)
    done = subprocess.run(["Rscript", "oracle.R"], cwd=tmp_path, capture_output=True, text=True)
    if done.returncode == 3:
        pytest.skip("R lacks pROC")
    *interval, p_value = map(float, done.stdout.split())
    found = rows(report, "summary", model="knn", metric="auc")[["ci_low", "estimate", "ci_high"]]
    assert found.iloc[0].tolist() == pytest.approx(interval, abs=5e-4)
    pair = rows(report, "comparisons", model_a="lasso", model_b="knn")
    assert pair.p_unadjusted.item() == pytest.approx(p_value, abs=0.005)


def test_copies_of_each_patient_do_not_narrow_an_interval(tmp_path):
    def visits(frame, count):
        return frame.assign(patient=range(len(frame))).loc[frame.index.repeat(count)]

    report, new = run(visits(cohort(200, 0), 2), MODELS[:1], {"groups": "patient"}), cohort(150, 1)
    once, often, unnamed = (
        rows(report.evaluate(table, tmp_path / "out"), "summary", model="lasso", metric="brier")
        for table in (visits(new, 1), visits(new, 9), visits(new, 9).drop(columns="patient"))
    )
    assert often.ci_low.item() == pytest.approx(once.ci_low.item())
    assert unnamed.ci_low.item() > once.ci_low.item() and often.ci_method.item() == "t over groups"
    assert "may be too narrow" in " ".join(tenfold.Report(tmp_path / "out").manifest["warnings"])


def test_a_regression_with_one_model_gaps_in_the_target_and_labels_from_a_second_file(tmp_path):
    ids = [f"s{i}" for i in range(300)]
    report = run(table_of(*friedman(300), sample=ids), MODELS, {"id": "sample"}, intervals={})
    new = table_of(*friedman(300, seed=1), sample=ids)
    new.loc[:9, "y"] = np.nan
    new[["sample", "y"]][::-1].to_csv(tmp_path / "labels.csv", index=False)
    found = report.evaluate(
        new.drop(columns="y"), tmp_path / "out", "knn", labels=tmp_path / "labels.csv"
    )
    predicted = rows(found, "predictions", model="knn")
    assert set(rows(found, "summary").model) == {"knn", "baseline"}
    assert predicted["sample"].tolist() == ids[10:] and predicted.row_index[0] == 10
    expected = metrics.root_mean_squared_error(
        new.y[10:], report.predict(new[10:], "knn")["prediction"]
    )
    assert estimate(found, "knn", "rmse") == pytest.approx(expected)
    assert 0.8 < rows(found, "coverage").coverage.item() < 0.97


def test_no_column_moves_by_chance_and_a_wider_or_emptier_one_is_named(tmp_path):
    def wide(seed):
        random = np.random.default_rng(seed)
        x = np.c_[random.normal(size=(400, 100)), random.lognormal(size=(400, 100))]
        return table_of(x, x[:, 0] + random.normal(size=400))

    report = run(wide(0), [model("knn", k=9)])
    for seed in (1, 2, 3):
        assert not rows(report.evaluate(wide(seed), tmp_path / "out"), "shift").moved.any()
    changed = wide(4).assign(x5=lambda f: 2.5 * f.x5, x6=lambda f: f.x6.mask(f.index % 4 == 0))
    assert set(rows(report.evaluate(changed, tmp_path / "out"), "shift", moved=True).feature) == {
        "x5",
        "x6",
    }


def test_training_rows_in_the_new_table_are_a_doubt(developed, tmp_path):
    mixed = pd.concat([cohort(600, 0)[:200], cohort(200, 1)])
    [doubt] = developed.evaluate(mixed, tmp_path / "out").manifest["doubts"]
    assert "of the rows that the models were fitted on" in doubt
    coarse = [(cohort(300, seed)[["smoker", "y"]]) for seed in (0, 1)]
    assert not run(coarse[0], MODELS[:1]).evaluate(coarse[1], tmp_path / "out").manifest["doubts"]


def test_a_mistake_is_refused_and_loses_nothing(developed, tmp_path):
    new = cohort(50, 1)
    for table, out, message in (
        (new.drop(columns="y"), tmp_path / "out", "lacks the target, 'y'"),
        (new.drop(columns="age"), tmp_path / "out", "lacks 'age'"),
        (new.assign(y=new.y + 1), tmp_path / "out", "not one of the classes"),
        (new, developed.folder, "would replace the models"),
    ):
        with pytest.raises(tenfold.InputError, match=message):
            developed.evaluate(table, out)
    assert not (tmp_path / "out").exists() and find_damage(developed.folder) is None
    one_class = developed.evaluate(new.assign(y=0), tmp_path / "out")
    assert "the same target" in " ".join(one_class.manifest["warnings"])
    assert "lacks" not in " ".join(one_class.manifest["warnings"])
    with pytest.raises(tenfold.InputError, match="holds no models"):
        one_class.predict(new)


def test_columns_are_compared_with_the_weights_of_the_scores():
    """The cohort oversamples old patients, and its weights undo that."""
    training = cohort(1500, 0).assign(w=1.0)
    population = cohort(12_000, 1)
    inclusion = np.where(population.age > 60, 0.5, 0.1)
    is_sampled = np.random.default_rng(2).random(len(population)) < inclusion
    sample = population.assign(w=1 / inclusion)[is_sampled]
    report = run(training, MODELS[:1], {"weights": "w"})

    shift = report.evaluate(sample).shift.to_pandas()
    assert not shift.moved.any()
    assert shift.query("feature == 'age'").new.item() == pytest.approx(
        np.average(sample.age, weights=sample.w)
    )
    assert shift.query("feature == 'smoker' and level == 'yes'").new.item() == pytest.approx(
        np.average(sample.smoker == "yes", weights=sample.w)
    )
    assert (
        report.evaluate(sample.assign(w=1)).shift.to_pandas().query("feature == 'age'").moved.item()
    )

    summary = rows(run(sample, MODELS[:1], {"weights": "w"}), "feature_summary", feature="age")
    assert summary.sd.item() == pytest.approx(np.sqrt(np.cov(sample.age, aweights=sample.w)))
    assert summary.n.item() == pytest.approx(sample.w.sum() ** 2 / (sample.w**2).sum())


def test_rows_without_a_target_are_counted_in_the_terminal_and_on_the_page(developed, tmp_path):
    new = cohort(100, 1)
    new.assign(y=new.y.mask(new.index < 30)).to_csv(tmp_path / "new.csv", index=False)
    done = command("evaluate", developed.folder, tmp_path / "new.csv", "--out", tmp_path / "out")
    assert "Left out 30 rows without a target." in done.stdout
    assert "Left out 30 rows without a target." in (tmp_path / "out" / "report.html").read_text()
