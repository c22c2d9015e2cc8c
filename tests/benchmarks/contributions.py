"""A forest's Shapley contributions on one core, beside shap's TreeExplainer on the same trees."""

import time
from functools import partial

import numpy as np
import shap
from threadpoolctl import threadpool_limits

from tenfold_workers.data.rows import all_rows
from tenfold_workers.data.views import DataView
from tenfold_workers.inspection.contributions import BACKGROUND_ROWS, Explainer, choose_background
from tests.benchmarks.harness import heading, ratio, row
from tests.running import classes_of, friedman
from tests.workers.fits import dataset_of, fit

CASES = [(500, 10, 0, 500), (5000, 20, 0, 150), (5000, 20, 2, 150), (20_000, 50, 2, 100)]
"""Rows, columns, classes and trees."""
EXPLAINED = 20


def for_shap(model):
    """The trees' last output."""
    trees = []
    for position in range(model.choices[0].trees):
        tree = model.tree(position).trees
        nodes, values = tree.nodes, np.zeros((len(tree.nodes), 1))
        inner = nodes["reach"] > model.choices[0].limit.reach
        for leaf in np.flatnonzero(~inner):
            votes = tree.votes[nodes["first_vote"][leaf] :][: nodes["votes"][leaf]]
            values[leaf] = votes["value"][votes["output"] == model.outputs - 1].sum()
        left = np.where(inner, nodes["left"].astype(int), -1)
        trees.append(
            {
                "children_left": left,
                "children_right": np.where(inner, left + 1, -1),
                "children_default": left,
                "features": np.where(inner, nodes["column"].astype(int), -2),
                "thresholds": nodes["threshold"].copy(),
                "values": values / model.choices[0].trees,
                "node_sample_weight": np.maximum(nodes["reach"], 1.0),
            }
        )
    return {"trees": trees}


def milliseconds(work, x):
    work(x[:1])
    start = time.process_time()
    result = work(x)
    return 1000 * (time.process_time() - start) / len(x), result


def compare(rows, columns, classes, trees):
    x, y = friedman(rows + 10 * EXPLAINED, seed=rows, features=columns)
    x, y = x.astype(np.float32).astype(float), (classes_of(y, 2) == "c1") if classes else y
    dataset = dataset_of(x[:rows], y[:rows], classes)
    pipeline = fit("forest", dataset, {"trees": trees})
    background = x[choose_background(DataView.of(dataset, all_rows(rows)), BACKGROUND_ROWS)]
    explainer, theirs = (
        Explainer(pipeline, background, np.arange(columns)),
        for_shap(pipeline.model),
    )
    own, (_, found) = milliseconds(
        lambda new: explainer.explain(new, np.full(len(new), classes // 2)), x[rows:]
    )
    few = x[rows : rows + EXPLAINED]
    by_path = partial(shap.TreeExplainer(theirs).shap_values, check_additivity=False)
    default, _ = milliseconds(by_path, few)
    same, exact = milliseconds(shap.TreeExplainer(theirs, background).shap_values, few)
    error = np.sqrt(((found[:EXPLAINED] - exact) ** 2).mean() / (exact**2).mean())
    name = f"{rows:,} x {columns}, {'2 classes, ' if classes else ''}{trees} trees"
    times = (f"{value:.3g} ms" for value in (own, default, same))
    row(name, *times, ratio(min(default, same) / own, 10), f"{error:.1%}")


def main():
    columns = (
        "Forest",
        "tenfold",
        "shap, path-dependent",
        "shap, same background",
        "Speed-up",
        "Error",
    )
    heading("Contributions for one row", *columns)
    with threadpool_limits(1):
        for case in CASES:
            compare(*case)
