"""One forest, fitted on four fifths of a table and predicting the rest, on one core."""

import math
import shutil
import time

import numpy as np
from threadpoolctl import threadpool_limits

from tests.benchmarks.harness import ROOT, heading, job, ratio, row, seconds, timed
from tests.benchmarks.tables import categories, clusters, fingerprints, in_classes, linear
from tests.running import friedman, model
from tests.workers.fits import dataset_of, fit

# Each has its table, its number of trees, and how many of its first columns are categories.
SHAPES = {
    "Regression, 500 x 10": (lambda: friedman(500), 500, 0),
    "Regression, 50,000 x 20": (lambda: friedman(50_000, features=20), 30, 0),
    "2 classes, 20,000 x 50": (lambda: in_classes(*linear(20_000, 50)), 60, 0),
    "26 classes, 20,000 x 16": (lambda: clusters(20_000, 16, 26), 100, 0),
    "Categories, 40,000 x 12": (lambda: categories(40_000), 50, 6),
    "Fingerprints, 5,000 x 2,048": (lambda: fingerprints(5000, 2048), 100, 0),
    "Wide, 300 x 20,000": (lambda: in_classes(*linear(300, 20_000, active=8)), 500, 0),
    "A million rows x 20": (lambda: friedman(1_250_000, features=20), 6, 0),
}


def ours(x, y, trees, mtry, leading):
    classes = y.max() + 1 if y.dtype.kind == "i" else 0
    levels = np.where(np.arange(x.shape[1]) < leading, x.max(axis=0) + 1, 0)
    dataset = dataset_of(x, y, classes, levels=levels)

    def predict(new):
        outputs = fit("forest", dataset, {"trees": trees, "mtry": mtry}).predict(new)[0]
        return outputs.argmax(axis=1) if classes else outputs[:, 0]

    return predict


def theirs(library, x, y, trees, mtry):
    if y.dtype.kind == "i":
        forest = library.RandomForestClassifier(trees, max_features=mtry, n_jobs=1)
    else:  # a node of five draws holds about three distinct rows
        forest = library.RandomForestRegressor(
            trees, max_features=mtry, min_samples_split=4, n_jobs=1
        )
    return lambda new: forest.fit(x, y).predict(new)


def measure(predict, x, y):
    """The best of up to three runs, and the error rate or RMSE."""
    times = []
    while len(times) < 3 and sum(times) < 6:
        start = time.perf_counter()
        predicted = predict(x)
        times.append(time.perf_counter() - start)
    error = (
        np.mean(predicted != y) if y.dtype.kind == "i" else np.sqrt(np.mean((predicted - y) ** 2))
    )
    return min(times), error


def main():
    from sklearn import ensemble
    from sklearnex import ensemble as intelex

    heading("One forest", "Table", "Trees", "tenfold", "intelex", "scikit-learn", "ranger", "Ratio")
    ratios = []
    for title, (make, trees, leading) in SHAPES.items():
        x, y = make()
        classes, train = y.dtype.kind == "i", np.random.default_rng(0).permutation(len(y)) % 5 > 0
        mtry = math.isqrt(x.shape[1]) if classes else x.shape[1] // 3
        settings = x[train], y[train], trees, mtry
        with threadpool_limits(1):
            libraries = [theirs(library, *settings) for library in (intelex, ensemble)]
            each = [ours(*settings, leading), *libraries]
            results = [measure(predict, x[~train], y[~train]) for predict in each]
        if shutil.which("Rscript"):
            with job(x, y, [model("forest")]) as work:
                script = ROOT / "tests/benchmarks/peers/one_ranger.R"
                output = timed("Rscript", script, work.folder, trees, mtry, int(classes), leading)
                results.append(tuple(map(float, output.output.split())))
        ratios.append(min(time for time, _ in results[1:]) / results[0][0])
        cells = [f"{seconds(time)} ({error:.3g})" for time, error in results]
        row(title, trees, *[*cells, "-"][:4], ratio(ratios[-1], 2))
    row("Geometric mean", *[""] * 5, ratio(np.exp(np.log(ratios).mean()), 3))
