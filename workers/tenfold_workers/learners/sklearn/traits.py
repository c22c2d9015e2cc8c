"""What is known of common estimators: their stages, their simplicity and their cost."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tenfold_workers.base import Cost, Shape
from tenfold_workers.learners.sklearn.allowlist import PACKAGES, package_of

_STAGES = {
    "AdaBoostClassifier": "n_estimators",
    "GradientBoostingClassifier": "n_estimators",
    "GradientBoostingRegressor": "n_estimators",
    "HistGradientBoostingClassifier": "max_iter",
    "HistGradientBoostingRegressor": "max_iter",
    "LGBMClassifier": "n_estimators",
    "LGBMRegressor": "n_estimators",
    "XGBClassifier": "n_estimators",
    "XGBRegressor": "n_estimators",
}
_CATBOOST_STAGES = ("iterations", "n_estimators", "num_boost_round", "num_trees")
_CATBOOST_SHORT_FIT = 200
"""Below this many iterations, CatBoost can lower its default `leaf_estimation_iterations` to 1."""
_UNSTAGED_SETTINGS = {
    "xgboost": ("rate_drop", "one_drop"),
    "catboost": (
        "eval_fraction",
        "langevin",
        "diffusion_temperature",
        "model_shrink_rate",
        "monotone_constraints",
        "posterior_sampling",
    ),
}
"""With one of these, later rounds rescale earlier trees or decide how many are kept."""
_MORE_IS_COMPLEX = (
    "depth",
    "max_depth",
    "max_leaf_nodes",
    "max_leaves",
    "num_leaves",
    "hidden_layer_sizes",
    "n_components",
    "degree",
    "C",
    "n_estimators",
    "max_iter",
    "iterations",
    "learning_rate",
)
_MORE_IS_SIMPLE = (
    "alpha",
    "ccp_alpha",
    "l2_regularization",
    "reg_alpha",
    "reg_lambda",
    "n_neighbors",
    "min_samples_leaf",
    "min_samples_split",
    "min_child_samples",
    "min_child_weight",
)


def stage_parameter(estimator: str, settings: Mapping[str, Any]) -> str | None:
    """The count of iterations, where a shorter fit is exactly the start of a longer one."""
    package = package_of(estimator)
    if package not in PACKAGES or find_unstaged_cause(estimator, settings):
        return None
    if package == "catboost":
        return next((key for key in _CATBOOST_STAGES if key in settings), "iterations")
    return _STAGES.get(estimator.rpartition(".")[2])


def find_unstaged_cause(estimator: str, settings: Mapping[str, Any]) -> str | None:
    """Return the setting that makes a booster's first rounds depend on its total rounds, if any."""
    package = package_of(estimator)
    if package == "catboost" and not (settings.get("learning_rate") or settings.get("eta")):
        return "CatBoost without a learning_rate"  # It derives one from the iteration count.
    kind = settings.get("booster", settings.get("boosting_type"))
    if package != "catboost" and kind not in (None, "gbtree", "gbdt"):
        return str(kind)
    return next((key for key in _UNSTAGED_SETTINGS.get(package, ()) if settings.get(key)), None)


def has_short_fit_defaults(estimator: str, settings: Mapping[str, Any]) -> bool:
    """Return whether the fit is so short that its library changes the default of a parameter.

    Such a fit is a prefix only of other such fits.
    """
    if package_of(estimator) != "catboost" or settings.get("leaf_estimation_iterations"):
        return False
    return _first(settings, _CATBOOST_STAGES, default_stages(estimator)) < _CATBOOST_SHORT_FIT


def default_stages(estimator: str) -> int:
    return 1000 if "CatBoost" in estimator else 100


def complexity(settings: Mapping[str, Any]) -> tuple[float, ...]:
    return (
        *(_amount(settings.get(name), math.inf) for name in _MORE_IS_COMPLEX),
        *(-_amount(settings.get(name), 0) for name in _MORE_IS_SIMPLE),
    )


@dataclass(frozen=True)
class Rates:
    """Seconds, by family of estimator."""

    start: float = 3e-3
    hist_tree: float = 5e-5
    hist_leaf: float = 1e-5
    hist_leaf_bin: float = 1e-8
    hist_tree_cell: float = 8e-9
    hist_tree_row: float = 5e-8
    hist_predict: float = 5e-8
    tree: float = 1e-3
    boosted_split_cell: float = 1.5e-8
    boosted_predict: float = 2e-8
    split_cell: float = 2e-8
    descend: float = 1e-8
    epoch: float = 5e-4
    epoch_row: float = 2e-6
    train_weight: float = 4e-10
    predict_weight: float = 2e-10
    factorize: float = 3e-11
    kernel_pair: float = 2e-8
    kernel_cell: float = 1e-9
    svm_pair: float = 1e-8
    svm_cell: float = 5e-10
    index_cell: float = 1e-7
    query: float = 5e-6
    compare_row: float = 2e-9
    compare_cell: float = 1e-10
    linear_cell: float = 2e-7
    linear_predict: float = 2e-9


def cost(estimator: str, settings: Mapping[str, Any], shape: Shape, rates: Rates) -> Cost:
    """Rough, by family."""
    name = estimator.rpartition(".")[2]
    rows, columns = shape.rows, shape.columns
    cells = rows * columns
    depth = math.log2(rows + 2)
    outputs = shape.classes if shape.classes > 2 else 1
    count = _first(settings, ("max_iter", *_CATBOOST_STAGES), default_stages(name))
    stages = outputs * count
    memory = 32.0 * cells
    if name.startswith(("Hist", "XGB", "LGBM", "CatBoost")):
        bins = min(_first(settings, ("max_bin", "max_bins", "border_count"), 255), rows / 3)
        per_leaf = rates.hist_leaf + rates.hist_leaf_bin * bins * columns
        # scikit-learn's grower runs in Python.
        per_leaf += 5 * rates.hist_leaf * name.startswith("Hist")
        per_tree = rates.hist_tree + per_leaf * _leaves(name, settings, rows)
        fit = stages * (per_tree + rates.hist_tree_cell * cells + rates.hist_tree_row * rows)
        row = stages * rates.hist_predict
    elif "Boost" in name:
        fit = stages * (rates.tree + rates.boosted_split_cell * cells * depth)
        row = stages * rates.boosted_predict
    elif name.startswith(("RandomForest", "Extra", "Bagging", "DecisionTree")):
        trees = 1 if name.startswith("DecisionTree") else _amount(settings.get("n_estimators"), 100)
        tried = math.sqrt(columns) if shape.classes and trees > 1 else columns
        fit = trees * (rates.tree + rates.split_cell * rows * tried * depth)
        row = trees * rates.descend * depth
        memory += trees * rows * (80 + 10 * shape.classes)
    elif name.startswith("MLP"):
        weights = (columns + outputs + 20) * _amount(settings.get("hidden_layer_sizes"), 100)
        epochs = _amount(settings.get("max_iter"), 200)
        fit = epochs * (rates.epoch + rows * (rates.epoch_row + rates.train_weight * weights))
        row = rates.predict_weight * weights
    elif name.startswith(("GaussianProcess", "KernelRidge")):
        fit = rates.factorize * rows**3 + rates.kernel_cell * rows * cells
        row = rows * (rates.kernel_pair + rates.kernel_cell * columns)
        memory += 32.0 * rows**2
    elif name.startswith(("SV", "NuSV")):
        row = rows * (rates.svm_pair + rates.svm_cell * columns)
        fit = rows * row * (5 if settings.get("probability") else 1)
        memory += min(4.0 * rows**2, 2e8)
    elif "Neighbors" in name:
        fit = rates.index_cell * cells
        row = rates.query + rows * (rates.compare_row + rates.compare_cell * columns)
    else:
        fit = rates.linear_cell * cells * outputs
        row = rates.linear_predict * columns * outputs
    return Cost(rates.start + fit, row, row, memory)


def _leaves(name: str, settings: Mapping[str, Any], rows: int) -> float:
    by_depth = name.startswith(("XGB", "CatBoost"))
    depth = _first(settings, ("max_depth", "depth"), 6 if by_depth else 30)
    most = _first(
        settings, ("num_leaves", "max_leaves", "max_leaf_nodes"), rows if by_depth else 31
    )
    smallest = _first(
        settings,
        ("min_child_samples", "min_samples_leaf", "min_data_in_leaf"),
        5 if by_depth else 20,
    )
    return min(most, 2.0 ** min(depth, 30), 1 + rows / (1.5 * smallest))


def _first(settings: Mapping[str, Any], names: Sequence[str], otherwise: float) -> float:
    """The first of these that is set to a positive number."""
    return next(filter(None, (_amount(settings.get(name), 0) for name in names)), otherwise)


def _amount(value: Any, otherwise: float) -> float:
    if isinstance(value, list | tuple):
        return sum(_amount(item, 0) for item in value)
    return float(value) if isinstance(value, int | float) and value >= 0 else otherwise
