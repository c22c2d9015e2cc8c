"""Estimator parameters that refer to classes: by label, by position, or as the positive class.

Each function takes flat settings, such as `get_params(deep=True)` returns.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tenfold_workers.arrays import Array
from tenfold_workers.data.class_order import ClassOrder

CLASS_WEIGHTS = ("class_weight", "class_weights")
_PRIORS = ("priors", "class_prior")
_BY_CLASS = (*CLASS_WEIGHTS, *_PRIORS, "sampling_strategy")
"""These take a dict by label, or a list in the order of `np.unique`."""
_ONE_LABEL = ("constant", "outlier_label", "pos_label")
_OF_POSITIVE_CLASS = {
    "base_score",
    "monotone_constraints",
    "monotonic_cst",
    "neg_bagging_fraction",
    "pos_bagging_fraction",
    "scale_pos_weight",
    # LightGBM's aliases
    "mc",
    "monotone_constraint",
    "neg_bagging",
    "neg_sub_row",
    "neg_subsample",
    "pos_bagging",
    "pos_sub_row",
    "pos_subsample",
}


def refers_to_positive_class(settings: Mapping[str, Any]) -> bool:
    """Return whether a setting acts on the class that its library takes to be positive."""
    names = {key.rpartition("__")[2] for key, value in settings.items() if value is not None}
    # CatBoost's class_names states the order itself.
    return bool(names & _OF_POSITIVE_CLASS) and "class_names" not in names


def translate_class_parameters(
    settings: Mapping[str, Any], user_order: ClassOrder, fit_order: ClassOrder, fit_labels: Array
) -> dict[str, Any]:
    """Return the settings that refer to classes, rewritten for one fit.

    `settings` uses the labels and positions of `user_order`. The estimator is fitted to the classes
    in `fit_order`, and receives class index `k` as `fit_labels[k]`.
    """
    labels = user_order.labels.tolist()
    translation = dict(zip(labels, fit_labels.tolist(), strict=True))
    present = fit_order.classes.tolist()
    changes: dict[str, Any] = {}
    for key, value in settings.items():
        name = key.rpartition("__")[2]
        if name in _ONE_LABEL and np.isscalar(value):
            # A plan's labels are strings, as in `Target.classes`.
            label = value if value in translation else str(value).lower()
            changes[key] = translation.get(label, value)
        elif name in _BY_CLASS and isinstance(value, Mapping) and value.keys() <= set(labels):
            weights = dict.fromkeys(labels, 1) if name in CLASS_WEIGHTS else {}
            by_label = weights | dict(value)
            changes[key] = {translation[k]: by_label[k] for k in present if k in by_label}
        elif name in _BY_CLASS and np.shape(value) == (len(labels),):
            by_code = np.asarray(value, np.float64)[user_order.codes[fit_order.indices]]
            if name in _PRIORS and len(present) < len(labels):
                by_code /= by_code.sum()
            changes[key] = by_code.tolist()
    return changes
