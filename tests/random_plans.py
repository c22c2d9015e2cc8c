"""A seeded generator of small tables and valid plans that cross the product's features."""

import random
from dataclasses import dataclass

import numpy as np
import pandas as pd

LABEL_SETS = {
    2: [
        ["Control", "case"],
        ["control", "case"],
        ["T10", "T2"],
        ["no", "yes"],
        [10, 2],
        [True, False],
    ],
    3: [["T2", "T10", "t1"], ["low", "High", "mid"], [10, 2, -1]],
}
REGRESSORS = [
    ("sklearn.linear_model.Ridge", {"alpha": [0.1, 10.0]}),
    ("sklearn.ensemble.HistGradientBoostingRegressor", {"max_iter": [5, 10]}),
    ("xgboost.XGBRegressor", {"n_estimators": [3, 8], "max_depth": 2}),
]
CLASSIFIERS = [
    ("sklearn.linear_model.LogisticRegression", {"C": [0.1, 1.0]}),
    ("sklearn.svm.SVC", {"C": [0.5, 2.0]}),
    ("xgboost.XGBClassifier", {"n_estimators": [3, 8], "max_depth": 2}),
    ("lightgbm.LGBMClassifier", {"n_estimators": [3, 8], "min_child_samples": 5}),
]
GRIDS = {
    "forest": {"trees": 15, "node_size": [3, 12]},
    "boost": {"rounds": 20, "learning_rate": 0.3, "leaves": 4},
    "cart": {"cp": [0.005, 0.05]},
    "knn": {"k": [3, 8], "weights": ["uniform", "distance"]},
    "lasso": {"penalty_ratio": [0.01, 0.2]},
}
OUTER_SPLITS = [
    {"folds": 3},
    {"folds": 3, "repeats": 2},
    {"folds": 2, "stratify": False},
    {"method": "holdout", "test_fraction": 0.3},
    {"method": "bootstrap", "repeats": 2},
    {"method": "column", "column": "site"},
    {"method": "column", "column": "site", "test": "south"},
    {"method": "time", "folds": 2},
]
THRESHOLDS = [0.3, "youden", {"sensitivity": 0.9}, {"cost_ratio": 3}]
FEATURES = ["dose", "count", "colour", "flag", "born"]


@dataclass
class Case:
    plan: dict
    training_rows: pd.DataFrame
    new_rows: pd.DataFrame
    targets: list
    labels: list
    """Empty for a regression."""


def generate_case(seed):
    rng = random.Random(seed)
    class_count = rng.choice([0, 0, 2, 2, 2, 3])
    labels = rng.choice(LABEL_SETS[class_count]) if class_count else []
    targets = ["y", "z"] if rng.random() < 0.3 else ["y"]
    plan = _generate_plan(rng, labels, targets) | {"seed": seed}
    training_rows = _generate_table([seed, 0], rng.choice([150, 240]), labels, targets)
    if rng.random() < 0.4:
        training_rows = training_rows.astype(dict.fromkeys(targets, object) if labels else {})
        training_rows.loc[rng.sample(range(len(training_rows)), 10), targets[-1]] = None
    new_rows = _generate_table([seed, 1], 60, labels, targets)
    new_rows.loc[::13, "colour"] = "unseen"
    return Case(plan, training_rows, new_rows, targets, labels)


def _generate_table(seed, row_count, labels, targets):
    rng = np.random.default_rng(seed)
    subjects = np.arange(row_count) // 3
    features = pd.DataFrame(
        {
            "dose": rng.normal(size=row_count),
            "count": rng.integers(5, size=row_count).astype(float),
            "colour": rng.choice(["red", "Green", "blue"], row_count),
            "flag": rng.integers(2, size=row_count).astype(float),
            "born": np.datetime64("1990-01-01") + rng.integers(9000, size=row_count),
        }
    )
    signal = 2 * features.dose + (features["count"] - 2) / 2 + (features.colour == "red")
    table = features.mask(rng.random(features.shape) < 0.07).assign(
        key=[f"row {seed[1]}-{index}" for index in range(row_count)],
        subject=[f"s{subject}" for subject in subjects],
        site=np.array(["north", "south", "west"])[subjects % 3],
        visit=np.datetime64("2020-01-01") + subjects,
        weight=rng.choice([0.5, 1, 3], row_count),
        cases=rng.choice([1, 1, 2], row_count),
    )
    for target in targets:
        latent = signal + rng.normal(size=row_count)
        if labels:
            edges = np.quantile(latent, [0.6] if len(labels) == 2 else [0.35, 0.7])
            table[target] = np.array(labels)[np.digitize(latent, edges)]
        else:
            table[target] = np.exp(latent / 3)
    return table


def _choose_options(rng, probability, **options):
    """Return each of `options` with the given probability."""
    return {key: value for key, value in options.items() if rng.random() < probability}


def _generate_plan(rng, labels, targets):
    outer = rng.choice(OUTER_SPLITS)
    is_time_split = outer.get("method") == "time"
    data = {
        "target": targets if len(targets) > 1 else targets[0],
        "task": "classification" if labels else "regression",
        "features": FEATURES,
        "time": "visit" if is_time_split else False,
    }
    data |= _choose_options(
        rng, 0.4, weights="weight", groups="subject", id="key", subgroups=["colour"]
    )
    data |= _choose_options(rng, 0.1, frequency="cases")
    metrics = ["auc", "log_loss", "f1", "balanced_accuracy"] if labels else ["mae", "r2", "rmsle"]
    tuning = _choose_options(rng, 0.4, metric=rng.choice(metrics))
    tuning |= rng.choice([{}, {}, {"rule": "one_se"}, {"search": "race"}])
    plan = {
        "data": data,
        "outer": outer,
        "tuning": tuning,
        "models": _generate_models(rng, labels),
        "importance": {"repeats": rng.choice([0, 1, 2])},
        "dependence": {"points": 3, "max_rows": 5},
        "contributions": {"rows": rng.choice([0, 3])},
    }
    plan |= _choose_options(rng, 0.15, learning_curve={"fractions": [0.6, 1]})
    if not is_time_split:
        plan |= _choose_options(rng, 0.15, inner=rng.choice([{"folds": 2}, {"method": "oob"}]))
    if "groups" in data and "inner" in plan:
        plan["inner"] = {"folds": 2}  # Out-of-bag tuning is refused with groups.
    if outer == {"folds": 3}:
        plan |= _choose_options(rng, 0.5, permutations={"count": 2})
    if len(labels) == 2:
        data |= _choose_options(rng, 0.6, positive=rng.choice(labels))
        plan |= _choose_options(rng, 0.5, decision={"threshold": rng.choice(THRESHOLDS)})
    elif not labels:
        plan |= _choose_options(rng, 0.5, intervals={"level": 0.8})
    return plan


def _generate_models(rng, labels):
    models = []
    for learner in rng.sample([*GRIDS, "sklearn"], rng.choice([1, 2, 3])):
        model = {"learner": learner, "params": GRIDS.get(learner)}
        if learner == "sklearn":
            model["estimator"], model["params"] = rng.choice(CLASSIFIERS if labels else REGRESSORS)
        model["prep"] = _choose_options(rng, 0.3, impute=rng.choice(["mean", "knn"]), top=[2, 3])
        model |= _choose_options(rng, 0.2, features=["dose", "count", "colour"])
        if labels:
            model |= _choose_options(rng, 0.3, calibrate=rng.choice(["sigmoid", "isotonic"]))
        else:
            model |= _choose_options(rng, 0.3, transform=rng.choice(["log", ["none", "log1p"]]))
        models.append(model)
    if len(models) > 1 and rng.random() < 0.6:
        calibration = _choose_options(rng, 0.3 if labels else 0, calibrate="sigmoid")
        models.append({"learner": "ensemble"} | calibration)
    return models
