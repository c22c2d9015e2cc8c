"""LightGBM, XGBoost and CatBoost, whose parameters go beyond their `get_params()`."""

import inspect
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tenfold_workers.arrays import Ints
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.views import DataView
from tenfold_workers.learners.checkpoints import checkpoint_rounds
from tenfold_workers.text import did_you_mean

EARLY_STOPPING = "early_stopping_rounds"
MONOTONE_PARAMETERS = ("monotone_constraints", "monotonic_cst")

_KEYWORDS = {
    "lightgbm": """alpha bagging_fraction bagging_freq boost_from_average cegb_penalty_split
        cegb_tradeoff data_sample_strategy drop_rate extra_trees fair_c feature_fraction
        feature_fraction_bynode colsample_bynode is_unbalance lambda_l1 lambda_l2 max_bin
        max_delta_step max_drop min_data_in_bin min_data_in_leaf min_gain_to_split
        min_sum_hessian_in_leaf monotone_constraints monotone_constraints_method monotone_penalty
        neg_bagging_fraction other_rate path_smooth poisson_max_delta_step pos_bagging_fraction
        reg_sqrt scale_pos_weight skip_drop top_rate tweedie_variance_power uniform_drop
        xgboost_dart_mode""",
    "xgboost": """alpha eta huber_slope lambda min_split_loss normalize_type one_drop quantile_alpha
        rate_drop sample_type skip_drop tweedie_variance_power""",
}
"""Listed, as the others include files, addresses and the number of threads."""
_FIXED: dict[str, dict[str, Any]] = {
    # Left to itself, LightGBM picks a way to sum by timing both.
    "lightgbm": {"verbose": -1, "deterministic": True, "force_col_wise": True},
    "catboost": {"verbose": False, "thread_count": 1, "allow_writing_files": False},
}


@dataclass(eq=False)
class RoundLog:
    """A LightGBM callback that records the model's iteration count after each round.

    LightGBM discards a round that finds no split, so the count can be less than the round number.
    """

    iteration_counts: list[int] = field(default_factory=list)

    def __call__(self, environment: Any) -> None:
        self.iteration_counts.append(environment.model.current_iteration())


def parameter_names(estimator: Any, package: str) -> list[str]:
    if package == "catboost":  # Its `get_params()` has only those that were set.
        return list(inspect.signature(type(estimator)).parameters)
    own = list(estimator.get_params(deep=False))
    return [*own, *_KEYWORDS[package].split(), EARLY_STOPPING] if package in _KEYWORDS else own


def adapted(settings: Mapping[str, Any], package: str) -> dict[str, Any]:
    """As the library should get them. It never stops a fit itself, as tuning has done that."""
    return {k: v for k, v in settings.items() if k != EARLY_STOPPING} | _FIXED.get(package, {})


def expand_monotone_constraints(
    settings: Mapping[str, Any], package: str, train: DataView
) -> dict[str, Any]:
    """Return the monotone constraints in `settings`, with one direction for each encoded column."""
    changes: dict[str, Any] = {}
    for key in MONOTONE_PARAMETERS:
        if settings.get(key) is not None:
            by_feature = directions(key, settings[key], train.dataset)
            by_column = np.where(train.columns.numeric, by_feature[train.columns.feature], 0)
            changes[key] = tuple(by_column.tolist()) if package == "xgboost" else by_column.tolist()
    return changes


def directions(key: str, given: Any, dataset: Dataset) -> Ints:
    """By feature, from a table by name or from a list. One-hot coding would shift a list."""
    if not isinstance(given, Mapping):
        listed = re.findall(r"-?\d+", str(given))
        if len(listed) != len(dataset.names):
            raise ValueError(
                f"{key} has {len(listed)} values for {len(dataset.names)} features: give them "
                "by name, as { age = 1 }"
            )
        given = dict(zip(dataset.names, map(int, listed), strict=True))
    found = np.zeros(len(dataset.names), np.int64)
    for name, direction in given.items():
        if name not in dataset.positions:
            hint = did_you_mean(name, dataset.names)
            raise ValueError(f"{key} names {name!r}, which is not a feature.{hint}")
        if direction not in ((0,) if dataset.levels[dataset.positions[name]] else (-1, 0, 1)):
            raise ValueError(f"{key} for {name!r} must be -1, 0 or 1, and 0 for a category")
        found[dataset.positions[name]] = direction
    return found


def stopping_points(most: int, patience: int) -> list[int]:
    """Tuning stops after three that do not improve, which span at least `patience` rounds."""
    return checkpoint_rounds(math.ceil(patience / 3), most)
