"""Rows that go down trees together, beside one row at a time."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tenfold_workers.learners.trees.model import Choice
from tenfold_workers.learners.trees.nodes import UNLIMITED_DEPTH, Limit
from tests.workers.fits import dataset_of, fit

CHOICES = [Choice(3, Limit(reach, depth)) for reach in (1, 20) for depth in (2, UNLIMITED_DEPTH)]


def leaf_of(trees, tree, row, limit):
    nodes, at = trees.nodes[trees.first_node[tree] :], 0
    while (node := nodes[at])["reach"] > limit.reach and node["depth"] < limit.depth:
        value = row[node["column"]]
        at = node["left"] + (node["gaps_right"] if np.isnan(value) else value > node["threshold"])
    return trees.first_node[tree] + at


@given(st.integers(0, 10**6), st.integers(0, 35), st.sampled_from([0, 0.3]))
def test_any_number_of_rows_with_some_skipped(seed, count, missing):
    random = np.random.default_rng(seed)
    x = random.normal(size=(60 + count, 3))
    y = x[:60].sum(axis=1)
    x[random.random(x.shape) < missing] = np.nan
    # A second node size makes inner nodes keep their votes.
    grid = [{"trees": 3, "node_size": size} for size in (1, 20)]
    model, new = fit("forest", dataset_of(x[:60], y), *grid).model, x[60:]
    trees, skip = model.trees, random.random((3, count)) < 0.3
    for choice, totals in zip(CHOICES, model.total_votes(new, CHOICES, skip), strict=True):
        each = [[leaf_of(trees, tree, row, choice.limit) for row in new] for tree in range(3)]
        leaves = np.array(each, np.int64)
        assert np.array_equal(model.leaves(new, choice), leaves)
        votes = trees.votes["value"][trees.first_vote[:3, None] + trees.nodes["first_vote"][leaves]]
        np.testing.assert_allclose(totals[:, 0], (votes * ~skip).sum(axis=0), atol=1e-12)
