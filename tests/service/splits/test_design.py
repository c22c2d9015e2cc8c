from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

from tenfold.errors import InputError
from tenfold.plan.schema import Plan
from tenfold.splits.design import design_splits
from tenfold.splits.groups import join
from tenfold_workers.data.dataset import Dataset


def design(rows, outer=None, inner=None, *, y=None, column=None, seed=0, **keys):
    classes = () if y is None else tuple(map(str, range(max(y) + 1)))
    data = SimpleNamespace(
        dataset=Dataset.of(
            np.zeros((rows, 1)), np.zeros(rows) if y is None else y, classes=classes
        ),
        split_columns={} if column is None else {"c": pa.array(column)},
        **{key: keys.get(key) for key in ("groups", "copies", "time")},
    )
    sections = {"data": {"target": "y", "groups": "g"}, "outer": outer, "inner": inner}
    return design_splits(Plan.model_validate(sections | {"seed": seed}), data)


def sides(splits):
    return [(split.train.indices().tolist(), split.test.indices().tolist()) for split in splits]


def oracle_sides(splits):
    return [(train.tolist(), test.tolist()) for train, test in splits]


def by_column(**keys):
    return {"method": "column", "column": "c"} | keys


METHODS = [
    None,
    {"method": "kfold", "folds": 2},
    {"folds": 3, "repeats": 2},
    {"folds": 3, "shuffle": False},
    {"method": "holdout", "test_fraction": 0.1, "repeats": 2},
    {"method": "loo"},
    {"method": "bootstrap", "repeats": 2},
    {"method": "time", "folds": 2},
    {"method": "time", "gap": 1},
    by_column(),
    by_column(test=1),
]


def check_level(splits, plan, pool, keys):
    assert splits
    random = plan.method not in ("time", "column") and plan.shuffle
    for split in splits:
        train, test = split.train.indices(), split.test.indices()
        assert (split.train.size, split.test.size) == (len(train), len(test))
        assert len(train) and len(test)
        assert not set(train) & set(test)
        assert set(train) | set(test) <= set(pool)
        if plan.method == "time":
            assert keys["time"][train].max() + plan.gap < keys["time"][test].min()
        else:
            assert set(train) | set(test) == set(pool)
        for key in {"groups", "copies" if random else "groups"} & set(keys):
            assert not set(keys[key][train]) & set(keys[key][test])
    if plan.method in ("kfold", "loo") or (plan.method == "column" and plan.test is None):
        tested = np.concatenate([split.test.indices() for split in splits])
        assert np.array_equal(np.sort(tested), np.repeat(pool, plan.repeats))


@settings(max_examples=300)
@given(
    st.integers(0, 10**6),
    st.integers(2, 60),
    st.sampled_from(METHODS),
    st.sampled_from(METHODS),
    st.sets(st.sampled_from(["groups", "copies", "time"])),
)
def test_splits_are_sound_at_both_levels_or_refused(seed, rows, outer, inner, present):
    rng = np.random.default_rng(seed)
    keys = {
        "groups": np.sort(rng.integers(rows // 2 + 1, size=rows)),
        "copies": rng.integers(rows * 5, size=rows),
        "time": np.sort(rng.integers(rows, size=rows)),
    }
    column = keys["groups"] % rng.integers(2, 13)
    if any(plan and plan.get("method") == "time" for plan in (outer, inner)):
        present = present | {"time"}
    keys = {key: keys[key] for key in present}
    try:
        made = design(rows, outer, inner, y=rng.integers(3, size=rows), column=column, **keys)
        check_level(made.outer, made.outer_plan, np.arange(rows), keys)
        assert np.array_equal(made.final_rows_by_fold.indices(), made.final_rows.indices())
        if inner is None and made.outer_plan.method == "column":
            keys.pop("copies", None)
        for position in (None, len(made.outer) - 1, 0):
            pool = made.final_rows if position is None else made.outer[position].train
            plan = made.inner_plan or made.outer_plan
            if made.inner_plan is None and position is not None:
                plan = plan.model_copy(update={"repeats": 1})
            check_level(made.inner(position), plan, pool.indices(), keys)
            assert sides(made.inner(position)) == sides(made.inner(position))
    except InputError as error:
        assert "outer" in str(error) or "inner" in str(error)


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), min_size=1, max_size=30))
def test_joined_units_are_connected_components(pairs):
    a, b = np.array(pairs).T.copy()
    _, expected = connected_components((a[:, None] == a) | (b[:, None] == b))
    assert np.array_equal(join([a, b]), expected)


@pytest.mark.parametrize("inner", [{"folds": 4}, {"method": "holdout"}, {"method": "bootstrap"}])
@pytest.mark.parametrize("copied", [0, 10])
def test_inner_splits_ignore_the_test_rows(inner, copied):
    y, column, copies = np.arange(60) % 3, np.arange(60) < 20, np.arange(60)
    copies[60 - copied :] = copies[20 : 20 + copied]
    before = design(60, by_column(test=True), inner, y=y, column=column, copies=copies)
    y, copies = np.where(column, 2, y), np.where(column, 30, 70 - copies)
    after = design(60, by_column(test=True), inner, y=y, column=column, copies=copies)
    assert sides(before.inner(0)) == sides(after.inner(0))


def test_the_outer_folds_serve_as_inner_folds():
    made = design(50, {"folds": 4, "repeats": 2})
    assert made.inner_plan is None
    assert made.inner(None) == made.outer
    assert [(fold.repeat, fold.fold) for fold in made.outer[3:5]] == [(0, 3), (1, 0)]
    trained = {split.train.digest for position in range(8) for split in made.inner(position)}
    assert len(trained) == 2 * 6
    assert [len(design(50, {"folds": folds}).inner(0)) for folds in (2, 10, 11)] == [5, 9, 5]


def test_seeds_and_repeats_differ_even_with_uneven_groups():
    groups = np.repeat(np.arange(12), np.arange(5, 17))
    for keys in ({}, {"groups": groups}):
        made = [design(len(groups), {"repeats": 2}, seed=seed, **keys).outer for seed in (0, 1)]
        assert len({tuple(fold.test.indices()) for outer in made for fold in outer}) > 15


def test_unshuffled_folds_equal_scikit_learns():
    x, y = np.zeros(47), np.random.default_rng(0).integers(3, size=47)
    plain = design(47, {"shuffle": False}, y=y)
    assert sides(plain.outer) == oracle_sides(KFold(5).split(x))
    assert sides(design(47, plain.outer_plan.resolved(), y=y).outer) == sides(plain.outer)
    stratified = design(47, {"shuffle": False, "stratify": True}, y=y)
    assert sides(stratified.outer) == oracle_sides(StratifiedKFold(5).split(x, y))


@pytest.mark.parametrize("gap", [0, 3])
def test_time_splits_equal_scikit_learns(gap):
    made = design(47, {"method": "time", "folds": 4, "gap": gap}, time=np.arange(47))
    assert sides(made.outer) == oracle_sides(TimeSeriesSplit(4, gap=gap).split(np.zeros(47)))


def test_time_is_the_default_and_equal_times_stay_together():
    time = np.repeat(np.arange(4), 3)
    made = design(12, {"folds": 3}, time=time)
    assert [time[fold.test.indices()].tolist() for fold in made.outer] == [
        [1] * 3,
        [2] * 3,
        [3] * 3,
    ]
    made = design(12, time=time)
    assert (made.outer_plan.method, made.outer_plan.folds) == ("time", 2)
    assert sides(made.inner(0)) == [([0, 1, 2], [3, 4, 5])]
    assert "future" in design(12, {"method": "kfold"}, time=time).doubts[0]


@pytest.mark.parametrize("size", [1, 2, 20])
def test_folds_are_even_in_size_and_in_a_rare_class(size):
    groups = np.arange(100 * size) // size
    y = (groups % 10 == 0).astype(int)
    for fold in design(len(y), y=y, groups=groups).outer:
        assert (fold.test.size, y[fold.test.indices()].sum()) == (20 * size, 2 * size)
    (fold,) = design(len(y), {"method": "holdout", "test_fraction": 0.3}, y=y, groups=groups).outer
    assert (fold.test.size, y[fold.test.indices()].sum()) == (30 * size, 3 * size)


def test_uneven_groups_leave_no_fold_empty():
    groups = np.repeat(np.arange(4), [1, 2, 3, 30])
    for outer in ({"folds": 4}, {"folds": 4, "shuffle": False}, None):
        made = design(36, outer, y=(groups == 3).astype(int), groups=groups)
        assert sorted(fold.test.size for fold in made.outer) == [1, 2, 3, 30]
    assert "only 4 outer folds" in made.notes[0]


def test_bootstrap_draws_whole_groups():
    groups = np.arange(30) // 3
    for fold in design(30, {"method": "bootstrap", "repeats": 5}, groups=groups).outer:
        draws = np.bincount(fold.train.indices(), minlength=30).reshape(10, 3)
        assert draws.sum() == 30
        assert (draws == draws[:, :1]).all()
        assert np.array_equal(fold.test.indices(), np.flatnonzero(draws == 0))
    assert all(f.test.size == 1 for f in design(2, {"method": "bootstrap", "repeats": 9}).outer)


@pytest.mark.parametrize("column", [[True, False], ["TRUE", "FALSE"], ["T", "F"], [1, 0], [1.0, 0]])
@pytest.mark.parametrize("test", [False, "FALSE", "false", 0])
def test_the_test_value_is_matched_as_written(column, test):
    made = design(20, by_column(test=test), column=column * 10)
    assert sides(made.outer) == [(list(range(0, 20, 2)), list(range(1, 20, 2)))]
    assert len(made.inner(0)) == 5


def test_column_values_are_folds_in_order_and_stay_whole_inside():
    column = np.arange(48) % 12
    made = design(48, by_column(), column=column.astype(str).tolist())
    assert [column[fold.test.indices()[0]] for fold in made.outer] == list(range(12))
    for train, test in sides(made.inner(3)):
        assert not set(column[train]) & set(column[test])


def test_the_outer_column_and_time_together():
    time = np.arange(48)
    years = design(48, by_column(), column=time // 4, time=time)
    assert all(max(train) // 4 < min(test) // 4 for train, test in sides(years.inner(5)))
    sites = design(48, by_column(), column=time % 12, time=time // 12)
    assert len(sites.inner(5)) == 5
    assert not any(set(time[a] % 12) & set(time[b] % 12) for a, b in sides(sites.inner(5)))


def test_copies_across_a_given_split_are_called_out():
    copies, column = np.arange(20) // 2, np.arange(20) % 2
    assert "Copies" in design(20, by_column(), column=column, copies=copies).doubts[0]
    assert not design(20, by_column(), column=copies % 2, copies=copies).doubts


@pytest.mark.parametrize("inner", [None, {"method": "time"}])
@pytest.mark.parametrize("gap", [3, 8])
def test_inner_time_splits_keep_the_outer_gap(inner, gap):
    made = design(120, {"method": "time", "folds": 3, "gap": gap}, inner, time=np.arange(120))
    for position in (0, 1, 2, None):
        assert {min(test) - max(train) - 1 for train, test in sides(made.inner(position))} == {gap}
    named = design(
        120, {"method": "time", "gap": 3}, {"method": "time", "gap": 0}, time=np.arange(120)
    )
    assert named.inner_plan.gap == 0


def test_a_test_cohort_takes_no_part_in_the_final_fit():
    made = design(40, by_column(test=1), column=np.arange(40) // 30)
    assert made.final_rows.indices().tolist() == list(range(30))
    assert sides(made.inner(None)) == sides(made.inner(0))


SIX = np.arange(24) % 6


@pytest.mark.parametrize(
    ("rows", "outer", "inner", "keys", "message"),
    [
        (24, {"folds": 7}, None, {"groups": SIX}, "7 groups of 'g'.*outer.folds = 6"),
        (24, {"folds": 7}, None, {"copies": SIX}, "apart"),
        (24, None, {"folds": 6}, {"groups": SIX}, "outer fold 0.*inner.folds"),
        (24, by_column(), None, {"groups": SIX, "column": [0] * 12 + [1] * 12}, "cuts 6"),
        (24, by_column(test="z"), None, {"column": ["a", "b"] * 12}, "'a', 'b'"),
        (24, by_column(), None, {"column": ["a", None] * 12}, "empty in 12 rows"),
        (24, by_column(), None, {"column": ["a"] * 24}, "one side"),
        (24, {"method": "time"}, None, {}, "needs data.time"),
        (24, {"folds": 6}, None, {"time": SIX}, "7 distinct times"),
        (24, {"method": "time", "gap": 9}, None, {"time": SIX}, "gap = 9"),
        (24, None, None, {"time": np.arange(24) // 6, "groups": SIX}, "remove data.groups"),
        (24, {"repeats": 10**9}, None, {}, "5,000,000,000 splits"),
        (100_001, {"method": "loo"}, None, {}, "limit is 100,000"),
        (200_000, {"repeats": 20_000}, None, {}, "memory"),
    ],
)
def test_refusals_give_the_reason(rows, outer, inner, keys, message):
    with pytest.raises(InputError, match=message):
        design(rows, outer, inner, **keys).inner(0)
