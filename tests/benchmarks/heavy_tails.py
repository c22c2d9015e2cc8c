"""The coverage benchmark's settings in which a few rows hold most of the squared error.

Three features are log-normal, and the target is the sum of the first two times log-normal noise.
So the models that get either of those two are equally good, and the third feature is useless.
"""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from scipy import signal

from tenfold.model_selection.nested_cv import nested_cv
from tenfold.model_selection.resolve import resolve
from tenfold.plan.loading import parse_plan
from tenfold.report.writer import build_tables
from tenfold_workers.hashing import generator
from tests.running import Driver

FEATURES = {"first": ["x0"], "other": ["x1"], "useless": ["x2"], "both": ["x0", "x1"]}
COLUMNS = (
    "Equal, called different",
    "Useless, called better than the baseline",
    "Useless, said to order the rows",
    "Power against the baseline",
    "Power against half the features",
)


@dataclass(frozen=True)
class Setting:
    row_count: int
    group_size: int = 1
    autocorrelation: float = 0
    is_weighted: bool = False
    outer: dict = field(default_factory=dict)


SETTINGS = {
    "heavy, 60 rows": Setting(60),
    "heavy, 300 rows": Setting(300),
    "heavy, 20 groups of 10": Setting(200, group_size=10),
    "heavy, time, 600 rows": Setting(600, autocorrelation=0.8),
    "heavy, weights, 100 rows": Setting(100, is_weighted=True),
    "heavy, one holdout, 400 rows": Setting(400, outer={"method": "holdout"}),
    "heavy, repeated twice, 60 rows": Setting(60, outer={"repeats": 2}),
}


def generate_table(setting, random):
    """Return the columns. A group's rows share half of the variance of each logarithm."""
    index = np.arange(setting.row_count)
    groups, rho = index // setting.group_size, setting.autocorrelation
    normal = random.normal(size=(2, setting.row_count, 4))
    normal = (normal[0] + normal[1][groups]) / np.sqrt(2)
    normal = signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], normal, axis=0)
    x0, x1, x2, noise = np.exp(normal * [1.25, 1.25, 1.25, 0.25]).T
    weights = random.lognormal(0, 0.7, setting.row_count)
    columns = {"x0": x0, "x1": x1, "x2": x2, "y": (x0 + x1) * noise}
    return columns | {"group": groups, "time": index, "weight": weights}


def build_plan(setting, seed):
    data = {"target": "y", "features": ["x0", "x1", "x2"], "copies": "apart"}
    data["groups"] = setting.group_size > 1 and "group"
    data["time"] = setting.autocorrelation > 0 and "time"
    if setting.is_weighted:
        data["weights"] = "weight"
    lasso = {"learner": "lasso", "params": {"penalty_ratio": [0.3, 0.1, 0.01]}}
    models = [lasso | {"name": name, "features": columns} for name, columns in FEATURES.items()]
    plan = {"seed": seed, "data": data, "outer": setting.outer, "models": models}
    return parse_plan(plan | {"importance": {"repeats": 0}, "dependence": {"features": []}})


def run_trial(setting, seed, trial_index):
    """Return a Boolean for each of `COLUMNS`, from one generated table."""
    table = generate_table(setting, generator("heavy tails", repr(setting), seed, trial_index))
    [sweep] = resolve(build_plan(setting, trial_index), pa.table(table)).sweeps
    tables = build_tables(Driver(sweep)(nested_cv(sweep)))
    pairs = {(row["model_a"], row["model_b"]): row for row in tables["comparisons"].to_pylist()}
    summary = {(row["model"], row["metric"]): row for row in tables["summary"].to_pylist()}
    useless = summary["useless", sweep.metric]

    def has_clear_difference(first, second, sign):
        pair = pairs[first, second]
        return pair["p_unadjusted"] < 0.05 and pair["difference"] * sign > 0

    return (
        pairs["first", "other"]["p_unadjusted"] < 0.05,
        has_clear_difference("useless", "baseline", -1),
        (useless["rank_correlation"] or 0) > 0 and useless["p_rank_correlation"] < 0.05,
        has_clear_difference("both", "baseline", -1),
        has_clear_difference("first", "both", 1),
    )
