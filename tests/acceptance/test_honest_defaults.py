"""On noise with structure in it, nothing that a report says may look better than chance."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest

import tenfold
from tests.running import command, estimate, friedman, model, rows, run, table_of
from tests.service.leakage.samples import recordings, series

FOREST = {"trees": 60, "mtry": [1, 3]}
OUT_OF_BAG = {"inner": {"method": "oob"}, "importance": {"method": "oob", "repeats": 1}}


def structured_noise(kind):
    """A table whose features say nothing about new rows, a forest's prep, and an outer split."""
    random = np.random.default_rng(0)
    subject, x, y = recordings(subjects=100, each=3, noise=0.05)
    if kind == "subjects":
        return table_of(x, y, name=[f"S{s}_{i}" for i, s in enumerate(subject)]), None, {}
    if kind == "column":
        return table_of(x, y, site=subject % 4), None, {"method": "column", "column": "site"}
    if kind == "unshuffled":
        return table_of(x, y), None, {"shuffle": False}
    if kind == "near copies":
        first = x[::3]
        return table_of(np.vstack([first, first.round(1)]), np.tile(y[::3], 2)), None, {}
    if kind == "time":
        days, x, _ = series(days=600)
        return table_of(x, np.repeat(random.integers(2, size=100), 6), day=days), None, {}
    y = np.arange(100) % 2
    if kind == "categories":
        return table_of(random.choice(list("abcdefgh"), (100, 80)), y), None, {}
    if kind == "top":
        return table_of(random.normal(size=(100, 3000)), y), {"top": 20}, {}
    return table_of(random.normal(size=(100, 6)), y), None, {}


def error_figures(report):
    """Every error rate in the report, by where it stands."""
    summary = rows(report, "summary", model="forest", metric="error")
    figures = {
        "estimate": summary.estimate.item(),
        "pooled": summary.pooled.item(),
        "unnested": summary.unnested.item(),
        "tuning": rows(report, "tuning")["mean"].mean(),
        "trials": rows(report, "trials").value.mean(),
    }
    for table in ("confusion", "oob_confusion"):
        if len(cells := rows(report, table, model="forest")):
            figures[table] = np.average(cells.truth != cells.prediction, weights=cells["count"])
    for table in ("oob_curve", "tree_projection"):
        if len(values := rows(report, table).value):
            figures[table] = values.tail(10).mean()
    if len(strength := rows(report, "tree_strength").strength):
        figures["tree_strength"] = (1 - strength.mean()) / 2
    return figures


@pytest.mark.parametrize(
    "kind",
    ["subjects", "column", "unshuffled", "near copies", "time", "categories", "top", "independent"],
)
def test_every_error_figure_is_at_chance(kind):
    frame, prep, outer = structured_noise(kind)
    sections = OUT_OF_BAG | {"tuning": {"metric": "error"}, "dependence": {"features": []}}
    if outer:
        sections["outer"] = outer
    report = run(frame, [model("forest", prep=prep, **FOREST)], **sections)
    figures = error_figures(report)
    assert all(0.35 < value < 0.67 for value in figures.values()), figures
    valid = kind == "independent"
    assert ("oob_curve" in figures) == valid == report.manifest["splits"]["out_of_bag"]
    assert set(rows(report, "importance").method) == {"oob" if valid else "permutation"}
    assert bool(len(report.oob_importance)) == valid
    again = tenfold.run(report.manifest["plan"], frame, out=f"{report.folder}-2", ray="off")
    assert again.summary.equals(report.summary)


def test_a_forests_intervals_cover_after_feature_selection():
    random = np.random.default_rng(0)
    frame = table_of(random.normal(size=(120, 4000)), random.normal(size=120))
    report = run(frame, [model("forest", prep={"top": 30}, trees=60)], intervals={"level": 0.8})
    assert rows(report, "coverage").coverage.item() > 0.74


@pytest.mark.parametrize("key", ["groups", "time"])
@pytest.mark.parametrize("section", ["inner", "importance"])
def test_out_of_bag_is_refused_beside_named_groups_or_time(key, section):
    frame = table_of(*friedman(40), unit=np.arange(40) // 2)
    with pytest.raises(tenfold.InputError, match=f"{section}.method.*data.{key}"):
        run(frame, [model("forest")], {key: "unit"}, **{section: {"method": "oob"}})


def test_the_headline_and_init_name_the_subjects(tmp_path):
    structured_noise("subjects")[0].to_csv(tmp_path / "voices.csv", index=False)
    command("init", "voices.csv", "--target", "y", cwd=tmp_path)
    plan = tomllib.loads((tmp_path / "plan.toml").read_text())
    assert plan["data"]["groups"] == {"column": "name", "pattern": r"^(.*)_\d+$"}
    found, named = (
        json.loads(command("run", *source, "--ray", "off", "--json", cwd=tmp_path).stdout)
        for source in (["voices.csv", "--target", "y"], ["plan.toml"])
    )
    assert "rows with a new stem of name" in found["answer"] and "100 subjects" in found["answer"]
    assert named["run_id"] == found["run_id"] and named["tasks"]["computed"] == 0
    assert found["models"][0]["second"]["estimate"] < 0.65


def test_a_doubt_leads_in_the_terminal_the_page_and_the_json():
    x, y = friedman(100)
    report = run(table_of(x, y, total=2 * y), [model("lasso")])
    opening = "Caution: these scores may flatter. 'total' alone predicts"
    assert command("show", report.folder).stdout.startswith(opening)
    summary = json.loads(command("show", report.folder, "--json").stdout)
    assert summary["answer"].startswith(opening) and "expect" not in summary["answer"]
    assert summary["doubts"] == summary["warnings"][:1]
    assert 'answer doubtful">Caution' in (report.folder / "report.html").read_text()


def test_the_answer_is_tested_against_the_baseline_alone():
    x, y = friedman(100, seed=3)
    rivals = [model("lasso", f"lasso {i}", penalty=0.3 + i / 100) for i in range(12)]
    report = run(table_of(x, y), rivals)
    adjusted = rows(report, "comparisons", model_b="baseline").p_value.min()
    assert rows(report, "summary", model="auto", metric="mse").p_baseline.item() < adjusted / 10
    assert "better than the baseline" in " ".join(command("show", report.folder).stdout.split())
    alone = rows(report, "summary", model="lasso 0", metric="mse").p_baseline.item()
    assert alone == rows(report, "comparisons", model_a="lasso 0").p_unadjusted.iloc[-1]


def test_the_model_that_a_cohort_tested_is_the_one_saved():
    x, y = friedman(150)
    x[::9, 0] = np.nan
    frame = table_of(x, y, cohort=np.where(np.arange(150) < 100, "own", "external"))
    models = [model("forest", **FOREST), model("knn", k=[1, 5]), model("lasso", penalty=[0.01, 1])]
    outer = {"method": "column", "column": "cohort", "test": "external"}
    report = run(frame, models, outer=outer, intervals={"level": 0.8})
    for name in ("forest", "knn", "lasso", "auto"):
        saved, tested = report.predict(frame[100:], name), rows(report, "predictions", model=name)
        for column in ("prediction", "lower", "upper"):
            np.testing.assert_allclose(saved[column], tested[column])
    assert "those that were tested" in (report.folder / "report.html").read_text()


def test_a_failed_importance_leaves_the_model():
    t = np.random.default_rng(0).normal(size=(300, 1)).clip(-1.5, 1.5)
    frame = table_of(t + np.random.default_rng(1).normal(size=(300, 3)) / 50, t[:, 0] > 0)
    radius = model("sklearn", "radius", radius=0.4)
    radius["estimator"] = "sklearn.neighbors.RadiusNeighborsClassifier"
    report = run(frame, [radius, model("knn", k=5)], importance={"repeats": 2})
    assert estimate(report, "radius", "accuracy") > 0.9
    assert set(rows(report, "importance").model) == {"knn"}
    assert any("radius" in w and "importance failed" in w for w in report.manifest["warnings"])


def test_a_level_that_the_residuals_cannot_reach_is_refused():
    frame = table_of(*friedman(30))
    with pytest.raises(tenfold.InputError, match=r"needs 99 .* give 24\. Lower it to 0\.96,"):
        run(frame, [model("lasso")], intervals={"level": 0.99})
    assert len(run(frame, [model("forest", trees=50)], intervals={"level": 0.96}).coverage) == 1
    assert not len(run(table_of(*friedman(10)), []).coverage)


def test_repeats_do_not_shrink_the_final_searchs_standard_error():
    sections = {"outer": {"repeats": 4}, "tuning": {"rule": "one_se"}}
    report = run(table_of(*friedman(80)), [model("knn", k=[1, 5])], **sections)
    scores = rows(report, "trials", fold=None, candidate=0).value
    final = rows(report, "tuning", fold=None, candidate=0)
    assert len(scores) == 20 and final.se.item() == pytest.approx(scores.std() / np.sqrt(5))


def test_infinite_parameters_are_candidates_of_their_own():
    ransac = model("sklearn", stop_score=[float("-inf"), float("inf")], residual_threshold=2.0)
    ransac["estimator"] = "sklearn.linear_model.RANSACRegressor"
    report = run(table_of(*friedman(60)), [ransac])
    assert rows(report, "tuning", fold=None)["mean"].nunique() == 2


@pytest.mark.parametrize(
    ("models", "sections", "said", "unsaid"),
    [
        ([model("lasso", penalty=0)], {}, "an unpenalized linear", "a penalized"),
        ([model("lasso", penalty=[0, 1])], {"inner": {"method": "oob"}}, "a penalized", "of-bag"),
        ([model("knn", k=3) | {"max_train_rows": 20}], {}, "at most 20 rows", "all rows"),
        ([model("knn", prep={"impute": "mean"})], {}, "imputed with the mean", "median"),
        ([model("forest", trees=5)], {}, "better branch", "imputed"),
    ],
)
def test_the_methods_paragraph_says_what_ran(models, sections, said, unsaid):
    frame = table_of(*friedman(50)).assign(x1=lambda f: f.x1.mask(pd.Series(range(50)) < 6))
    page = (run(frame, models, **sections).folder / "report.html").read_text()
    paragraph = page.partition('class="prose">')[2].partition("</p>")[0]
    assert said in paragraph and unsaid not in paragraph
