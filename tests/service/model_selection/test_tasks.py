"""Which tasks a plan needs, and which of them are computed again."""

from itertools import product

import numpy as np
import pytest

import tenfold
from tenfold.model_selection.cost import estimate_cost
from tenfold.model_selection.outcome import Winner
from tenfold.model_selection.task_factory import TaskFactory
from tests.running import friedman, model, rows, run, sweep_of, table_of

FRAME = table_of(*friedman(120, features=5))
FOREST = model("forest", trees=[4, 8], mtry=[1, 2, 3], node_size=[3, 9])


def test_a_final_lasso_from_the_folds_moments_equals_one_from_all_rows():
    frame = table_of(*friedman(1500), w=np.linspace(0.5, 2, 1500))
    lasso, predicted = model("lasso", penalty=0.05), []
    for method, parts in ("kfold", 5), ("holdout", 1):
        sweep = sweep_of(frame, [lasso], outer={"method": method})
        final = TaskFactory(sweep, sweep.models[0]).final_fit(Winner(0))
        assert (len(final.train.each_part()), final.train.size) == (parts, 1500)
        report = run(frame, [lasso], {"weights": "w"}, outer={"method": method})
        predicted.append(report.predict(frame)["prediction"].to_numpy())
    np.testing.assert_allclose(*predicted, rtol=1e-11)


def test_fits_are_shared_along_paths_and_across_pairs_of_folds():
    sweep = sweep_of(FRAME, [FOREST])
    [spec], digests = sweep.models, set()
    assert sorted(c for group in spec.fit_groups for c in group) == list(range(12))
    for position, fold in enumerate(sweep.design.outer):
        outer = set(fold.test.indices())
        for split, group in product(
            TaskFactory(sweep, spec).tuning_splits(position), spec.fit_groups
        ):
            task = split.task_for(group)
            digests.add(task.digest)
            assert outer.isdisjoint(task.train.indices())
            assert outer.isdisjoint(task.tests[split.test].indices())
    assert len(digests) == 10 * 3


def test_one_candidate_needs_no_inner_loop():
    report = run(FRAME, [model("knn")])
    assert set(rows(report, "tasks").kind) == {"assess", "finalize"}


@pytest.mark.parametrize(
    "sections",
    [
        {},
        {"outer": {"folds": 3, "repeats": 2}},
        {"inner": {"folds": 2}},
        {"inner": {"method": "oob"}},
    ],
)
def test_the_estimate_counts_the_tasks_that_run(sections):
    models, sections = [FOREST, model("knn")], sections | {"importance": {"repeats": 1}}
    expected = estimate_cost(sweep_of(FRAME, models, **sections)).tasks
    counts = {"total": expected, "computed": expected, "reused": 0}
    assert run(FRAME, models, **sections).manifest["tasks"] == counts


def test_a_second_run_reuses_everything_and_a_wider_grid_what_it_shares():
    first, again = run(FRAME, [FOREST]), run(FRAME, [FOREST | {"name": "renamed"}])
    assert again.manifest["tasks"]["computed"] == 0
    assert rows(again, "scores").value.equals(rows(first, "scores").value)
    wider = run(FRAME, [model("forest", trees=[4, 8], mtry=[5, 1, 2, 3], node_size=[3, 9])])
    assert rows(wider, "tasks", kind="score").reused.value_counts().to_dict() == {
        True: 45,
        False: 15,
    }


def test_other_data_or_another_seed_reuses_no_fit():
    run(FRAME, [FOREST])
    changed = FRAME.copy()
    changed.loc[7, "x2"] += 1e-9
    for report in (run(changed, [FOREST]), run(FRAME, [FOREST], seed=1)):
        assert not rows(report, "tasks", model="forest").reused.any()


def test_the_manifest_s_plan_gives_the_same_report():
    first = run(FRAME, [{"learner": "knn"}, {"learner": "lasso"}], importance={"repeats": 2})
    again = tenfold.run(first.manifest["plan"], FRAME)
    assert again.manifest["tasks"]["computed"] == 0
    assert again.summary.equals(first.summary)


def test_the_default_plan_says_what_it_scaled_down():
    small = sweep_of(FRAME, [])
    assert [spec.name for spec in small.models] == ["forest", "boost", "knn", "lasso", "ensemble"]
    assert "To save time" not in " ".join(small.notes)
    large = sweep_of(table_of(*friedman(400_000, features=20)), [])
    assert "forest uses trees = 100" in " ".join(large.notes)
    assert "boost uses one grid, learning_rate = 0.2" in " ".join(large.notes)
    assert estimate_cost(large).seconds < 1000


def test_a_long_leave_one_out_shares_searches_that_never_see_the_row_left_out():
    frame, loo = table_of(*friedman(510, features=5)), {"outer": {"method": "loo"}}
    design = sweep_of(frame, [model("knn", k=[1, 9])], **loo).design
    for position, fold in enumerate(design.outer):
        seen = (rows.indices() for s in design.inner(position) for rows in (s.train, s.test))
        assert all(fold.test.indices()[0] not in indices for indices in seen)
    report = run(frame, [model("knn", k=[1, 9])], **loo)
    assert len(rows(report, "tasks", kind="score")) == 21 * 5
    assert len(rows(report, "tuning", selected=True)) == 511
