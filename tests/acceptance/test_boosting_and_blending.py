"""Early stopping and the ensemble, through whole runs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tenfold
from tenfold.model_selection.blending import greedy_weights
from tenfold.report.terminal import summary_text
from tests.running import classes_of, estimate, friedman, model, rows, run, table_of

BOOST = model("boost", leaves=[3, 12], learning_rate=0.2, rounds=300, row_fraction=0.8)
MODELS = [BOOST, model("knn", k=[3, 15]), model("lasso"), {"learner": "ensemble"}]
BY_FOLD = {"method": "column", "column": "fold"}


def test_an_outer_test_fold_changes_neither_its_rounds_nor_its_weights():
    x, y = friedman(300, features=5)
    fold = np.arange(300) % 5
    noise = np.random.default_rng(1).normal(15, 5, 300)
    first, second = (
        run(table_of(x, target, fold=fold), MODELS, outer=BY_FOLD)
        for target in (y, np.where(fold == 2, noise, y))
    )
    for table in ("trials", "tuning", "ensemble"):
        same, other = (
            [rows(report, table, fold=number).drop(columns="run_id") for report in (first, second)]
            for number in (2, 3)
        )
        assert same[0].equals(same[1]) and not other[0].equals(other[1])
    held_out = (rows(report, "predictions", fold=2).prediction for report in (first, second))
    assert next(held_out).equals(next(held_out))


def test_a_fit_stops_early_and_scores_as_one_that_was_told_its_rounds():
    frame = table_of(*friedman(200, features=5))
    report = run(frame, [model("boost", learning_rate=0.5, rounds=100_000)])
    trials = rows(report, "trials", fold=0, inner_fold=0).merge(
        rows(report, "candidates", model="boost"), on="candidate"
    )
    curve = trials.set_index("rounds").value
    stop = curve.index[curve.ne(curve.iloc[-1]).to_numpy().nonzero()[0][-1] + 1]
    tried = curve[curve.index <= stop]
    assert stop < 300 and tried.idxmin() == tried.index[-4]
    exact = model(
        "boost", learning_rate=0.5, rounds=tried.index.astype(int).tolist(), early_stopping=False
    )
    told = rows(run(frame, [exact]), "trials", fold=0, inner_fold=0).value
    np.testing.assert_allclose(tried, told, rtol=1e-9)


@pytest.mark.parametrize("classes", [0, 3])
def test_the_ensemble_is_its_members_average_and_is_explained_like_any_model(classes):
    x, y = friedman(400, features=6)
    frame = table_of(x, classes_of(y, classes) if classes else y)
    boosting = "sklearn.ensemble.GradientBoosting" + ("Classifier" if classes else "Regressor")
    other = model("sklearn", n_estimators=30) | {"estimator": boosting, "max_train_rows": 200}
    models = [model("boost", leaves=4, learning_rate=0.2), other, *MODELS[1:]]
    sections = {} if classes else {"intervals": {"level": 0.8}}
    report = run(frame, models, importance={"repeats": 2}, **sections)
    columns = [f"p_c{k}" for k in range(classes)] or ["prediction"]

    def average(weights, predicted):
        assert len(weights) > 1 and weights.weight.sum() == pytest.approx(1)
        return sum(m.weight * predicted(m.member)[columns].to_numpy() for m in weights.itertuples())

    for fold, predicted in (
        (1, lambda name: rows(report, "predictions", model=name, fold=1)),
        (None, lambda name: report.predict(frame, name).to_pandas()),
    ):
        expected = average(rows(report, "ensemble", fold=fold), predicted)
        np.testing.assert_allclose(predicted("ensemble")[columns], expected, atol=1e-9)
    importance = rows(report, "importance", model="ensemble").set_index("feature")["mean"]
    assert importance.idxmax() == "x4" and importance.idxmin() == "x6"
    assert len(rows(report, "dependence", model="ensemble"))
    assert classes or 0.72 < rows(report, "coverage", model="ensemble").coverage.mean() < 0.92
    assert "The best single model in tuning was" in " ".join(summary_text(report).split())
    assert "The ensemble" in (report.folder / "report.html").read_text()


def test_on_noise_the_ensemble_is_at_chance_and_its_inner_score_has_paid_for_its_weights():
    models = [model("knn", f"knn {n}", prep={"top": n}, k=3) for n in range(1, 13)]
    errors, optimism = [], []
    for seed in range(6):
        random = np.random.default_rng(seed)
        frame = table_of(random.normal(size=(100, 30)), np.array(["a", "b"])[np.arange(100) % 2])
        report = run(frame, [*models, MODELS[-1]])
        brier = rows(report, "summary", model="ensemble", metric="brier")
        errors.append(estimate(report, "ensemble", "error"))
        optimism.append(brier.estimate.item() - brier.unnested.item())
    assert np.mean(errors) == pytest.approx(0.5, abs=0.05)
    assert np.mean(optimism) < 0.01


@given(st.integers(0, 999), st.integers(1, 6))
def test_greedy_weights_equal_caruana_s_selection_on_the_rows(seed, members):
    random = np.random.default_rng(seed)
    residuals = random.normal(size=(members, 40)) * random.uniform(0.2, 2, (members, 1))
    residuals += random.normal(size=40)
    chosen, losses = [], []
    for _ in range(25):
        each = [(residuals[[*chosen, m]].mean(axis=0) ** 2).sum() for m in range(members)]
        chosen.append(np.argmin(each))
        losses.append(min(each))
    size = 1 + np.argmax(np.array(losses) <= 1.001 * min(losses))
    expected = np.bincount(chosen[:size], minlength=members) / size
    np.testing.assert_allclose(greedy_weights(residuals @ residuals.T), expected)


@pytest.mark.parametrize(
    "sections",
    [
        {"outer": {"method": "loo"}},
        {"outer": {"method": "holdout"}, "inner": {"method": "holdout"}},
        {"outer": {"method": "bootstrap", "repeats": 2}},
        {"outer": {"repeats": 2}, "tuning": {"metric": "r2", "rule": "one_se"}},
        {"inner": {"method": "oob"}},
    ],
)
def test_an_ensemble_suits_every_kind_of_split(sections):
    models = [BOOST, model("forest", trees=10), MODELS[-1]]
    report = run(table_of(*friedman(60, features=5)), models, **sections)
    assert estimate(report, "ensemble", "mse") < estimate(report, "baseline", "mse")
    assert "failed" not in " ".join(report.manifest["warnings"])


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ([{"learner": "ensemble"}], "it has none"),
        ([BOOST, model("ensemble", weights=[1])], "takes no params"),
        ([{"learner": "logistic"}], 'use learner = "lasso", with penalty = 0'),
        ([{"learner": "boosting"}], 'use learner = "boost"'),
        ([model("boost", monotone={"x11": 1})], "Did you mean 'x1'"),
        ([model("boost", loss="log_loss")], "does not suit this target"),
    ],
)
def test_a_mistake_is_refused_with_the_way_out(models, message):
    with pytest.raises(tenfold.InputError, match=message):
        run(table_of(*friedman(60, features=5)), models)
