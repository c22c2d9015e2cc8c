"""Racing against the whole grid, and learning curves against sweeps on fewer rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor

import tenfold
from tenfold.model_selection import inner_loop
from tenfold.model_selection.cost import estimate_cost
from tenfold.model_selection.tuners.race import Race
from tenfold.splits.subsets import with_fewer_rows
from tests.running import (
    classes_of,
    command,
    estimate,
    friedman,
    model,
    rows,
    run,
    sweep_of,
    table_of,
)

RACE = {"search": "race"}
MANY = [
    model(
        "forest", trees=8, mtry=[1, 2, 4, 7], min_leaf=[1, 3, 10, 30, 100, 300], node_size=[2, 50]
    )
]


def raced(losses, stages, borrowed=None):
    """How many of its own splits each group was tried on, from losses by (group, split)."""
    race = Race(stages, () if borrowed is None else range(borrowed.shape[1]))
    rounds, tried = race.search(*losses.shape), []
    fits = next(rounds)
    while True:
        tried += [fit for fit in fits if not fit.borrowed]
        try:
            found = [(borrowed if f.borrowed else losses)[f.group, f.split, None] for f in fits]
            fits = rounds.send(found)
        except StopIteration:
            assert len(set(tried)) == len(tried)
            return np.bincount([fit.group for fit in tried], minlength=len(losses))


@given(st.integers(1, 80), st.integers(2, 6), st.integers(0, 1000))
def test_a_group_that_leads_on_every_split_finishes(groups, splits, seed):
    losses = np.random.default_rng(seed).random((groups, splits))
    losses[seed % groups] = -1
    counts = raced(losses, [[split] for split in range(splits)])
    assert counts[seed % groups] == splits
    assert counts.min() >= 1
    assert (counts > 1).sum() == min(groups, max(2, -(-groups // 15)))
    share = Race([[split] for split in range(splits)]).share_tried(groups)
    assert share == pytest.approx(counts.mean() / splits)


def test_the_others_are_tried_when_the_leaders_fail():
    losses = np.arange(20.0)[:, None].repeat(3, axis=1)
    losses[:2, 2] = np.nan
    assert raced(losses, [[0], [1], [2]]).tolist() == [3] * 20


def test_borrowed_losses_choose_who_starts_unless_they_are_all_unknown():
    losses, stages = np.arange(20.0)[:, None].repeat(3, axis=1), [[0], [1], [2]]
    assert raced(losses, stages, borrowed=-losses[:, :2]).tolist() == [0] * 18 + [3, 3]
    assert raced(losses, stages, borrowed=losses * np.nan).tolist() == [3, 3] + [1] * 18


def test_a_race_does_less_for_as_good_a_score_and_sees_no_outer_test_row():
    x, y = friedman(2600)
    frame, by_part = (
        table_of(x, y, part=np.arange(2600) % 5),
        {"method": "column", "column": "part"},
    )
    race, grid = (run(frame, MANY, outer=by_part, tuning=own) for own in (RACE, {}))
    assert race.manifest["tasks"]["total"] < grid.manifest["tasks"]["total"] / 2
    expected = estimate_cost(sweep_of(frame, MANY, outer=by_part, tuning=RACE)).tasks
    assert expected == pytest.approx(race.manifest["tasks"]["total"], rel=0.35)
    assert estimate(race, "forest", "mse") < 1.02 * estimate(grid, "forest", "mse")
    first, final = rows(race, "trials", fold=0), rows(race, "trials").query("fold.isna()")
    assert set(final.candidate) == set(first.candidate[first.candidate.duplicated()])
    keys = ["fold", "candidate"]
    both = rows(race, "tuning").dropna(subset="mean").merge(rows(grid, "tuning"), on=keys)
    np.testing.assert_array_equal(both.mean_x, both.mean_y)

    changed = run(
        frame.assign(y=frame.y.where(frame.part > 0, -frame.y)), MANY, outer=by_part, tuning=RACE
    )
    before, after = (rows(own, "tuning", fold=0)["mean"] for own in (race, changed))
    np.testing.assert_array_equal(before, after)


def test_a_small_table_tries_everything():
    assert rows(run(table_of(*friedman(400)), MANY, tuning=RACE), "tuning")["mean"].notna().all()


def test_each_point_is_a_nested_search_on_its_own_rows():
    x, y = friedman(300)
    models, curve = [model("knn", prep={"scale": False}, k=[1, 4, 12, 30])], {"fractions": [0.3, 1]}
    report = run(table_of(x, y), models, learning_curve=curve)
    design = with_fewer_rows(sweep_of(table_of(x, y), models).design, 0.3)
    expected = []
    for fold in design.outer:
        train, test = fold.train.indices(), fold.test.indices()
        parts = fold.train.partition.labels[train]
        cv = [(np.flatnonzero(parts != k), np.flatnonzero(parts == k)) for k in np.unique(parts)]
        search = GridSearchCV(
            KNeighborsRegressor(),
            {"n_neighbors": [1, 4, 12, 30]},
            cv=cv,
            scoring="neg_mean_squared_error",
        )
        expected.append(-search.fit(x[train], y[train]).score(x[test], y[test]))
    points = rows(report, "learning_curve", model="knn", fraction=0.3)
    assert points.n_train.tolist() == [72] * 5
    np.testing.assert_allclose(points.value, expected)
    whole = rows(report, "learning_curve", model="knn", fraction=1).value
    np.testing.assert_array_equal(whole, rows(report, "scores", model="knn", metric="mse").value)


@pytest.mark.parametrize(
    "sections",
    [
        {},
        {"data": {"target": "y", "groups": "g"}},
        {"data": {"target": "y", "time": "g"}},
        {"outer": {"method": "holdout", "repeats": 2}},
        {"outer": {"method": "bootstrap", "repeats": 2}},
    ],
)
def test_smaller_training_sets_are_nested_and_keep_the_structure(sections):
    x, y = friedman(400)
    groups = np.arange(400) // 4
    sweep = sweep_of(table_of(x, classes_of(y, 3), g=groups), [{"learner": "lasso"}], **sections)
    half, quarter = (with_fewer_rows(sweep.design, own) for own in (0.5, 0.25))
    for position, folds in enumerate(
        zip(sweep.design.outer, half.outer, quarter.outer, strict=True)
    ):
        whole, some, few = (set(fold.train.indices()) for fold in folds)
        assert few < some < whole
        assert len(some) / len(whole) == pytest.approx(0.5, abs=0.06)
        assert np.array_equal(folds[0].test.indices(), folds[2].test.indices())
        for split in quarter.inner(position):
            assert {*split.train.indices(), *split.test.indices()} <= few
        if "data" in sections:
            assert set(np.bincount(groups[list(few)])) <= {0, 4}
        if "time" in sections.get("data", {}):
            assert max(few) == max(whole)


def test_auto_has_a_curve_and_a_model_that_needs_more_rows_has_a_gap():
    x, y = friedman(400)
    models = [
        model("boost", rounds=40, learning_rate=0.2, leaves=4),
        model("knn", k=60),
        {"learner": "ensemble"},
    ]
    report = run(table_of(x, y), models, learning_curve={"fractions": [0.1, 0.5, 1]})
    means = rows(report, "learning_curve").groupby(["model", "fraction"]).value.mean()
    assert means["auto"].is_monotonic_decreasing
    assert means["knn"].index.tolist() == [0.5, 1]
    assert any("knn has no learning curve at 0.1" in own for own in report.manifest["warnings"])
    assert "from 160" in command("show", report.folder).stdout
    assert b"Learning curves" in (report.folder / "report.html").read_bytes()


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"tuning": RACE | {"rule": "one_se"}}, "one_se"),
        ({"learning_curve": {}, "outer": {"method": "loo"}}, "kfold"),
        ({"learning_curve": {"fractions": [0.01]}, "inner": {"folds": 10}}, "too few rows"),
        ({"learning_curve": {"fractions": [2]}}, "fractions"),
    ],
)
def test_refusals(sections, message):
    with pytest.raises(tenfold.InputError, match=message):
        run(table_of(*friedman(100)), [{"learner": "lasso"}], **sections)


@pytest.mark.parametrize("search", ["grid", "race"])
def test_a_round_in_several_workflows_gives_the_same_tables(search, monkeypatch):
    frame = table_of(*friedman(2500))
    models = [model("forest", trees=3, mtry=[2, 4, 6], min_leaf=[5, 20], node_size=[20, 60])]
    whole = run(frame, models, tuning={"search": search})
    monkeypatch.setattr(inner_loop, "_FITS_AT_ONCE", 4)
    in_parts = run(frame, models, tuning={"search": search})
    for table in ("trials", "tuning", "tree_strength", "scores"):
        assert in_parts[table].num_rows
        assert in_parts[table].equals(whole[table])
