"""Do the report's intervals cover the true score, and does it call equal models different?

    python -m tests.benchmarks.coverage [--data-sets 300] [--seed 1] [SETTING ...]

The target depends alike on two sets of features. A learner that is given each in turn makes two
equally good models, and so does one that is given the first set with either of two useless
features. A fourth model also gets a weak feature, and is better. A model's true score, and a
feature's true importance, are the final fit's on fresh rows. The reference is release 0.1.0's
method: Nadeau and Bengio's corrected t over the outer splits, with its widenings.

A second table has the settings of `heavy_tails`, whose names all start with "heavy".
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import signal, stats
from threadpoolctl import threadpool_limits

from tenfold.model_selection.nested_cv import nested_cv
from tenfold.model_selection.resolve import resolve
from tenfold.plan.loading import parse_plan
from tenfold.report.writer import build_tables
from tenfold_workers.hashing import generator
from tenfold_workers.metrics.scoring import score_prediction
from tenfold_workers.pipeline import load_pipeline
from tests.benchmarks import heavy_tails
from tests.benchmarks.harness import heading, row
from tests.running import Driver

FRESH_ROWS = 20_000
GRIDS = {
    "lasso": {"penalty_ratio": [0.3, 0.1, 0.01]},
    "knn": {"k": [5, 15, 35]},
    "forest": {"trees": 20, "node_size": [40, 20, 10]},
    "boost": {"leaves": 4, "learning_rate": 0.25, "rounds": 150},
}
WEAK, USELESS = 8, 9
"""Columns. Those before them are the two sets of four."""


@dataclass(frozen=True)
class Setting:
    rows: int
    learner: str = "lasso"
    cuts: tuple[float, ...] = ()
    """Between classes."""
    group_size: int = 1
    autocorrelation: float = 0
    useless: int = 1
    smooth: bool = False
    """With little noise and an interaction, so that more rows go on helping."""
    ensemble: bool = False
    outer: dict = field(default_factory=dict)


SETTINGS = {
    "numbers, 100 rows": Setting(100),
    "numbers, 1,000 rows": Setting(1000),
    "numbers, forest, 300 rows": Setting(300, "forest"),
    "2 classes, 100 rows": Setting(100, cuts=(1,)),
    "2 classes, boosting, 300 rows": Setting(300, "boost", cuts=(1,)),
    "12% events, 1,000 rows": Setting(1000, cuts=(3.4,)),
    "4 classes, KNN, 300 rows": Setting(300, "knn", cuts=(-0.6, 0.8, 2.2)),
    "numbers, 20 groups of 5": Setting(100, group_size=5),
    "2 classes, 50 groups of 20": Setting(1000, cuts=(1,), group_size=20),
    "numbers, 80 x 300": Setting(80, useless=300),
    "ensemble, 300 rows": Setting(300, "knn", ensemble=True),
    "time, 600 rows": Setting(600, autocorrelation=0.8),
    "rising curve, KNN, 10,000 rows": Setting(10_000, "knn", smooth=True),
    "one holdout, 400 rows": Setting(400, outer={"method": "holdout"}),
    "3 repeats, 100 rows": Setting(100, outer={"repeats": 3}),
}


def draw(setting, rows, random):
    """The noise has Laplace's heavy tails. Groups share 30% of every column's variance."""

    def related(distribution, *shape):
        values = distribution(size=(rows, *shape))
        if rho := setting.autocorrelation:
            return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], values, axis=0)
        shared = distribution(size=values.shape)[np.arange(rows) // setting.group_size]
        return values if setting.group_size == 1 else 0.3**0.5 * shared + 0.7**0.5 * values

    x = related(random.normal, USELESS + 2 * setting.useless)
    if setting.smooth:
        x[:, 4:8] = x[:, :4]
        x[:, USELESS:] /= 1000
    a, b, c, d = x[:, :8].reshape(rows, 2, 4).T
    weak = 14 / np.sqrt(setting.rows) * x[:, WEAK]
    y = (a + b / 2 + np.abs(c) / 2 + setting.smooth * a * d).sum(axis=0) + weak
    y += related(random.laplace) / (10 if setting.smooth else 1)
    return x, np.digitize(y, setting.cuts) if setting.cuts else y


def plan_of(setting, seed):
    useless = np.arange(USELESS, USELESS + 2 * setting.useless).reshape(2, -1)
    columns = {
        "first": [0, 1, 2, 3, *useless[0]],
        "other": [4, 5, 6, 7, *useless[1]],
        "similar": [0, 1, 2, 3, *useless[1]],
        "better": [0, 1, 2, 3, WEAK, *useless[0]],
    }
    learner = {"learner": setting.learner, "params": GRIDS[setting.learner]}
    learner["prep"] = {"scale": not setting.smooth}
    models = [learner | {"name": n, "features": [f"x{j}" for j in c]} for n, c in columns.items()]
    data = {"target": "y", "task": "classification" if setting.cuts else "regression"}
    data |= {"groups": setting.group_size > 1 and "group", "copies": "apart"}
    data |= {"time": setting.autocorrelation > 0 and "time"}
    data["features"] = [f"x{j}" for j in range(useless.max() + 1)]
    plan = {"seed": seed, "data": data, "outer": setting.outer, "dependence": {"features": []}}
    plan["importance"] = {"repeats": 2, "features": ["x0", f"x{USELESS}"], "max_rows": 2000}
    return parse_plan(plan | {"models": models + [{"learner": "ensemble"}] * setting.ensemble})


def reference(by_fold, scores):
    """The half-width, and the p value of their mean."""
    if len(by_fold) < 2:
        return np.nan, np.nan
    passes = scores.repeat.max() + 1
    factor = passes / len(by_fold) + scores.n_test.sum() / scores.n_train.sum()
    se, t = np.std(by_fold, ddof=1) * np.sqrt(factor), stats.t(len(by_fold) - 1)
    return t.ppf(0.975) * se, 2 * t.sf(abs(np.mean(by_fold)) / se) if se else 1


def reference_interval(setting, by_fold, scores, held_out):
    value, half, unseen = by_fold.mean(), reference(by_fold, scores)[0], 0
    if setting.cuts:
        probabilities = held_out.filter(regex="^p_").to_numpy()
        errors = probabilities - np.eye(probabilities.shape[1])[held_out.truth]
        losses = pd.Series((errors**2).sum(axis=1) / (2 if len(setting.cuts) == 1 else 1))
        by_group = losses.groupby(held_out.row_index.to_numpy() // setting.group_size).mean()
        half = max(half, stats.t.ppf(0.975, len(by_group) - 1) * by_group.sem())
        unseen = 2 * (1 - probabilities.min()) ** 2 / setting.rows
    return max(value - half, 0), max(value * (1 + half / (3 * value)) ** 3, value + unseen)


def trial(setting, seed, number):
    random = generator("coverage", repr(setting), seed, number)
    (x, y), (fresh_x, fresh_y) = (
        draw(setting, n, random) for n in (setting.rows, max(FRESH_ROWS, 5 * setting.rows))
    )
    place = np.arange(len(y))
    table = {f"x{j}": column for j, column in enumerate(x.T)} | {"y": y, "time": place}
    experiment = resolve(
        plan_of(setting, number), pa.table(table | {"group": place // setting.group_size})
    )
    [sweep] = experiment.sweeps
    outcome = Driver(sweep)(nested_cv(sweep))
    tables = {name: own.to_pandas() for name, own in build_tables(outcome).items() if len(own)}
    summary, metric = tables["summary"].set_index(["model", "metric"]), sweep.metric
    scores = tables["scores"].query("metric == @metric")
    by_fold = {name: own.value.to_numpy() for name, own in scores.groupby("model", observed=True)}
    name = "ensemble" if setting.ensemble else "first"
    judged = next(m for m in outcome.models if m.spec.name == name)

    def true_scores(model, rows):
        target = sweep.data.dataset.target
        prediction = load_pipeline(model.final.result.saved).prediction(rows, target)
        values = score_prediction(sweep.metrics, fresh_y * 1.0, prediction, None, target.positive)
        return dict(zip(sweep.metrics, values, strict=True))

    def covers(interval, truth):
        return np.nan if np.isnan(interval.ci_low) else interval.ci_low <= truth <= interval.ci_high

    truth = true_scores(judged, fresh_x)
    own = summary.loc[name, metric]
    found = {f"covered {m}": covers(summary.loc[name, m], truth[m]) for m in sweep.metrics}
    found |= {
        "covered": found[f"covered {metric}"],
        "auto": covers(summary.loc["auto", metric], true_scores(outcome.chosen, fresh_x)[metric]),
        "width": own.ci_high - own.ci_low,
    }
    held_out = tables["predictions"].query("model == @name")
    low, high = reference_interval(setting, by_fold[name], scores, held_out)
    found |= {"reference width": high - low, "reference covered": low <= truth[metric] <= high}
    pairs = tables["comparisons"].set_index(["model_a", "model_b"]).p_unadjusted
    for rival in ("other", "similar", "better"):
        found[rival] = pairs["first", rival] < 0.05
        found[f"reference {rival}"] = reference(by_fold["first"] - by_fold[rival], scores)[1] < 0.05
    importance = tables["importance"].set_index(["model", "feature"])
    for column, key in ((0, "importance"), (USELESS, "useless importance")):
        shuffled = fresh_x.copy()
        shuffled[:, column] = random.permutation(shuffled[:, column])
        rise = true_scores(judged, shuffled)[metric] - truth[metric]
        found[key] = covers(importance.loc[name, f"x{column}"], rise)
    found["useless matters"] = importance.loc[name, f"x{USELESS}"].ci_low > 0
    return found


COLUMNS = (
    *("Setting", "Covered (reference)", "Width", "`auto`", "Least covered metric"),
    *(
        "Equal, called different",
        "Similar",
        "Power (reference)",
        "Importance",
        "Useless, called useful",
    ),
)


def cells(name, trials):
    means = pd.DataFrame(trials).astype(float).mean()
    by_metric = means.filter(regex="^covered ")
    compared = not np.isnan(means["reference width"])

    def share(key, with_reference=False):
        beside = f" ({means[f'reference {key}']:.0%})" if with_reference and compared else ""
        return f"{means[key]:.1%}{beside}"

    return (
        name,
        share("covered", True),
        f"{means['width'] / means['reference width']:.2f}" if compared else "",
        share("auto"),
        f"{by_metric.min():.1%} ({by_metric.idxmin().removeprefix('covered ')})",
        *(share("other"), share("similar"), share("better", True)),
        *(share("importance"), share("useless matters")),
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("settings", nargs="*", help="parts of their names; by default all")
    parser.add_argument("--data-sets", type=int, default=300, help="for each setting")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args(arguments)

    def select_settings(settings):
        parts = options.settings or [""]
        return {name: settings[name] for name in settings if any(part in name for part in parts)}

    context = get_context("spawn")
    with ProcessPoolExecutor(options.processes, context, threadpool_limits, [1]) as pool:
        heading("Intervals and tests", *COLUMNS)
        for name, setting in select_settings(SETTINGS).items():
            count = options.data_sets // (3 if setting.rows > 1000 else 1)
            trials = pool.map(partial(trial, setting, options.seed), range(count), chunksize=5)
            row(*cells(name, list(trials)))
        heading("Tests under heavy tails", "Setting", *heavy_tails.COLUMNS)
        for name, setting in select_settings(heavy_tails.SETTINGS).items():
            run_trial = partial(heavy_tails.run_trial, setting, options.seed)
            rates = np.mean(list(pool.map(run_trial, range(options.data_sets), chunksize=5)), 0)
            row(name, *(f"{rate:.1%}" for rate in rates))


if __name__ == "__main__":
    main()
