"""The grower, against a tree that tries every threshold, and against scikit-learn."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tenfold_workers.learners.trees import builder
from tenfold_workers.learners.trees.bagging import Bagging, draw_bag
from tenfold_workers.learners.trees.small_node_split import MOST_ROWS
from tests.running import friedman
from tests.workers.fits import dataset_of, fit, messy

ONE_TREE = {"trees": 1, "mtry": 1.0, "replace": False, "sample_fraction": 1.0}


def impurity(outputs, weights, logarithmic):
    mean = np.average(outputs, axis=0, weights=weights)
    if not logarithmic:
        return (weights @ (outputs - mean) ** 2).sum()
    return (weights @ (outputs * np.log(np.where(outputs > 0, outputs / (mean + 1e-300), 1)))).sum()


def least_impurity(x, outputs, weights, logarithmic, min_leaf):
    best = np.inf
    for column in x.T:
        for threshold in (-np.inf, *np.unique(column[~np.isnan(column)])):
            for missing_left in (False, True):
                left = np.where(np.isnan(column), missing_left, column <= threshold)
                if min(left.sum(), (~left).sum()) >= min_leaf:
                    sides = (impurity(outputs[s], weights[s], logarithmic) for s in (left, ~left))
                    best = min(best, sum(sides))
    return best


@pytest.mark.parametrize(
    ("learner", "n", "depth"), [("cart", 40, 40), ("forest", 40, 40), ("forest", 300, 3)]
)
@given(st.integers(0, 10**6), st.sampled_from([0, 2, 4]), st.booleans(), st.sampled_from([1, 3]))
def test_every_split_is_the_best_there_is(learner, n, depth, seed, classes, logarithmic, min_leaf):
    random = np.random.default_rng(seed)
    x = np.column_stack([random.integers(levels, size=n) for levels in (2, 6, 50)]) * 1.0
    x[:, 2] = np.where(random.random(n) < 0.2, np.nan, x[:, 2] / 7)
    y, weights = random.integers(classes or 9, size=n), random.uniform(0.5, 2, n)
    outputs = np.eye(classes)[y] if classes else y[:, None] * 1.0
    criterion = [["squared_error", "poisson"], ["gini", "entropy"]][classes > 0][logarithmic]
    params = {"criterion": criterion, "min_leaf": min_leaf, "node_size": 1, "max_depth": depth}
    params |= ONE_TREE if learner == "forest" else {"cp": 0}
    nodes = fit(learner, dataset_of(x, y, classes, weights=weights), params).model.trees.nodes

    def check(node, rows):
        best = least_impurity(x[rows], outputs[rows], weights[rows], logarithmic, min_leaf)
        if not node["left"]:
            assert best == np.inf or node["depth"] == depth or len(set(y[rows])) == 1
            return
        column = x[rows, node["column"]]
        right = np.where(np.isnan(column), node["gaps_right"], column > node["threshold"]) > 0
        sides = rows[~right], rows[right]
        found = sum(impurity(outputs[side], weights[side], logarithmic) for side in sides)
        assert found == pytest.approx(best, abs=1e-9)
        for child, side in enumerate(sides):
            check(nodes[node["left"] + child], side)

    check(nodes[0], np.arange(n))


@pytest.mark.parametrize("weighting", ["none", "mild", "extreme"])
@given(st.integers(0, 10**6), st.sampled_from([0, 2, 5]), st.integers(4, 150))
def test_a_small_bag_is_cut_where_exact_sums_would_cut_it(weighting, seed, classes, n):
    random = np.random.default_rng(seed)
    x = np.where(random.random((n, 4)) < 0.1, np.nan, random.normal(size=(n, 4)).round(1))
    y = random.integers(classes, size=n) if classes else 1e6 + random.standard_t(2, n)
    spread = {"none": 0, "mild": 1, "extreme": 3}[weighting]
    weights = np.exp(spread * random.normal(size=n))
    dataset = dataset_of(x, y, classes, weights=weights if spread else None)
    params = {"trees": 1, "mtry": 1.0, "node_size": 1, "max_depth": 1}
    model = fit("forest", dataset, params).model
    draws, root = draw_bag(model.bagging, 0), model.trees.nodes[0]
    bag = draws > 0
    assume(root["left"] and bag.sum() <= MOST_ROWS)
    x, weights = x[bag], (weights * draws)[bag]
    outputs = np.eye(classes)[y[bag]] if classes else y[bag, None] - 1e6
    column = x[:, root["column"]]
    right = np.where(np.isnan(column), root["gaps_right"], column > root["threshold"]) > 0
    found = sum(impurity(outputs[side], weights[side], False) for side in (right, ~right))
    best = least_impurity(x, outputs, weights, False, 1)
    assert found - best <= 1e-4 * impurity(outputs, weights, False)


@given(st.integers(0, 10**6), st.sampled_from([0, 2, 5]), st.sampled_from([10, 40]))
def test_weights_of_any_size_leave_no_leaf_empty(seed, classes, spread):
    random = np.random.default_rng(seed)
    x, y = random.normal(size=(60, 3)), random.integers(classes or 3, size=60)
    dataset = dataset_of(x, y, classes, weights=np.exp(spread * random.normal(size=60)))
    model = fit("forest", dataset, {"trees": 10, "node_size": 1}).model
    leaves = np.flatnonzero(model.trees.nodes["left"] == 0)
    np.testing.assert_array_equal(np.unique(model.leaves(x, model.choices[0])), leaves)
    assert np.isfinite(model.trees.votes["value"]).all()


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gini", "entropy"])
def test_pruning_equals_scikit_learn(criterion):
    x, y = friedman(1500)
    x, y, numbers = (
        x.astype(np.float32).astype(float),
        y + 5,
        criterion in ("squared_error", "poisson"),
    )
    y = y if numbers else np.digitize(y, [17, 22] if criterion == "entropy" else [20])
    weights, cps = np.random.default_rng(0).uniform(1, 2, len(y)), [0.003, 0.01, 0.05]
    dataset = dataset_of(x, y, 0 if numbers else y.max() + 1, weights=weights)
    ours = fit("cart", dataset, *({"cp": cp, "criterion": criterion} for cp in cps)).predict(x)
    theirs = (DecisionTreeRegressor if numbers else DecisionTreeClassifier)(criterion=criterion)
    root = theirs.fit(x, y, weights).tree_.impurity[0]
    for cp, predicted in zip(cps, ours, strict=True):
        theirs.set_params(ccp_alpha=cp * root).fit(x, y, weights)
        expected = theirs.predict(x)[:, None] if numbers else theirs.predict_proba(x)
        np.testing.assert_allclose(predicted, expected, atol=1e-9)


@given(st.integers(0, 10**6), st.sampled_from([100, 3000, 70_000]))
def test_zooming_finds_a_step_exactly_among_many_distinct_values(seed, n):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 1))
    y = 1.0 * (x[:, 0] > np.sort(x[:, 0])[random.integers(n - 1)])
    pipeline = fit("forest", dataset_of(x, y), ONE_TREE | {"max_depth": 1})
    np.testing.assert_allclose(pipeline.predict(x)[0, :, 0], y, atol=1e-12)


@given(st.integers(0, 10**6), st.sampled_from([400, 3000]), st.booleans())
def test_zooming_counts_weights_and_missing_values_on_either_side(seed, n, missing_are_high):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 1))
    y = 1.0 * (x[:, 0] > random.uniform(-1, 1))
    x[(y == missing_are_high) & (random.random(n) < 0.2)] = np.nan
    dataset = dataset_of(x, y, weights=random.uniform(0.2, 5, n))
    pipeline = fit("forest", dataset, ONE_TREE | {"max_depth": 1})
    np.testing.assert_allclose(pipeline.predict(x)[0, :, 0], y, atol=1e-12)


def test_a_step_in_the_far_tail_is_found_as_well_as_by_scikit_learn():
    random = np.random.default_rng(0)
    x = random.lognormal(size=(60_000, 4))
    signal = 20.0 * (x[:, 0] > np.quantile(x[:, 0], 0.998)) + np.log(x[:, 1])
    y = signal + random.normal(size=len(x)) / 10
    train, test = slice(40_000), slice(40_000, None)
    params = {"trees": 12, "mtry": 4, "node_size": 5}
    ours = fit("forest", dataset_of(x[train], y[train]), params).predict(x[test])[0, :, 0]
    theirs = RandomForestRegressor(12, min_samples_split=6, random_state=0).fit(x[train], y[train])
    errors = [np.sqrt(np.mean((p - y[test]) ** 2)) for p in (ours, theirs.predict(x[test]))]
    assert errors[0] < 1.3 * errors[1]


@pytest.mark.parametrize("learner", ["cart", "forest"])
@pytest.mark.parametrize(("shift", "scale"), [(1.7e9, 1), (1, 1e-9), (0, 1e300), (-5, 0.5)])
def test_shifting_or_rescaling_a_column_keeps_the_partition(learner, shift, scale):
    x, y = np.arange(20.0)[:, None], np.arange(20) // 5 % 2
    params = ONE_TREE if learner == "forest" else {}
    pipeline = fit(learner, dataset_of(shift + scale * x, y, 2), params)
    assert pipeline.predict(shift + scale * x)[0, :, 1].tolist() == y.tolist()


def test_node_size_counts_draws_and_limits_splitting_only():
    nodes = fit("forest", messy(400, 0), {"trees": 5, "node_size": 10}).model.trees.nodes
    assert nodes["reach"][0] == 400
    assert nodes["reach"][nodes["left"] > 0].min() == 11


@pytest.mark.parametrize("replace", [False, True])
def test_bags_draw_every_row_equally_often(replace):
    counts = np.array([draw_bag(Bagging(50, 20, replace, 7), tree) for tree in range(4000)])
    assert (counts.sum(axis=1) == 20).all()
    assert (counts.max() > 1) == replace
    np.testing.assert_allclose(counts.mean(axis=0), 0.4, atol=0.04)


def test_ranking_each_bag_alone_grows_the_same_trees(monkeypatch):
    dataset, params = messy(60, 3), {"trees": 8, "mtry": 1.0, "max_depth": 1}
    x = np.ascontiguousarray(dataset.x)
    shared = fit("forest", dataset, params).predict(x)
    monkeypatch.setattr(builder, "has_small_bags", lambda rows, draws: True)
    np.testing.assert_allclose(fit("forest", dataset, params).predict(x), shared)


def test_gaps_that_carry_the_signal_are_used():
    x = np.random.default_rng(0).normal(size=(200, 1))
    y = np.arange(200) % 2
    x[y == 1] = np.nan
    shares = fit("forest", dataset_of(x, y, 2), {"trees": 9}).predict(np.array([[np.nan], [99.0]]))
    assert shares[0, :, 1].tolist() == [1, 0]


def test_class_weights_move_the_shares():
    dataset = dataset_of(np.zeros((100, 1)), np.arange(100) < 10, 2)
    for weight, share in (("none", 0.1), ("balanced", 0.5), ({"1": 3}, 0.25)):
        pipeline = fit("cart", dataset, {"class_weight": weight})
        assert pipeline.predict(np.zeros((1, 1)))[0, 0, 1] == pytest.approx(share)


@pytest.mark.parametrize("effect", [0, 1])
def test_thousands_of_levels_neither_dominate_nor_go_unused(effect):
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=(16_000, 2)), random.integers(2000, size=16_000)])
    y = x[:, 0] + effect * 2 * random.normal(size=2000)[x[:, 2].astype(int)]
    y += random.normal(size=len(x))

    def error(columns):
        levels = np.array([0, 0, 2000])[:columns]
        dataset = dataset_of(x[:12_000, :columns], y[:12_000], levels=levels)
        pipeline = fit("forest", dataset, {"trees": 25, "mtry": 2, "node_size": 40})
        return np.mean((pipeline.predict(x[12_000:, :columns].copy())[0, :, 0] - y[12_000:]) ** 2)

    assert error(3) < (0.4 if effect else 1.02) * error(2)


def test_one_split_separates_scattered_categories():
    x = np.arange(120.0)[:, None] % 6
    y = np.isin(x[:, 0], [0, 3, 4])
    pipeline = fit("cart", dataset_of(x, y, 2, levels=np.array([7])), {"max_depth": 1})
    assert pipeline.predict(x)[0, :, 1].tolist() == y.tolist()
    assert pipeline.predict(np.array([[6.0]])).sum() == 1
