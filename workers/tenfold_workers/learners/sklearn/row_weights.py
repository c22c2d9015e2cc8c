"""Passing row weights to an estimator, or through a meta-estimator to its members."""

import inspect
from typing import Any

from tenfold_workers.arrays import Array, Floats

_SAMPLE_WEIGHT = "sample_weight"
_NEED_ROUTING = {
    "FixedThresholdClassifier",
    "OneVsOneClassifier",
    "OneVsRestClassifier",
    "OutputCodeClassifier",
    "RFECV",
    "SelfTrainingClassifier",
    "TunedThresholdClassifierCV",
}
"""scikit-learn's meta-estimators that take fit parameters only with metadata routing."""


def check_accepts_weights(estimator: Any) -> None:
    """Raise ValueError unless row weights reach every predictor in `estimator`."""
    needs_routing = _find_weight_keyword(estimator) is None
    for predictor in _find_predictors(estimator):
        can_be_routed = hasattr(predictor, "set_fit_request")
        if not _has_weight_parameter(predictor) or (needs_routing and not can_be_routed):
            raise ValueError(
                f"{type(predictor).__name__} cannot use row weights"
                + ("" if predictor is estimator else f" inside {type(estimator).__name__}")
                + ": choose another, or remove data.weights"
            )


def fit_estimator(
    estimator: Any, x: Any, y: Array, weights: Floats | None, **fit_params: Any
) -> None:
    """Fit `estimator` in place. `weights` go to its predictors, and not to scalers or encoders.

    Metadata routing is used only where no keyword reaches them, as CatBoost does not support it.
    """
    from sklearn import config_context

    if weights is None:
        estimator.fit(x, y, **fit_params)
    elif keyword := _find_weight_keyword(estimator):
        estimator.fit(x, y, **{keyword: weights}, **fit_params)
    else:
        with config_context(enable_metadata_routing=True):
            _request_weights(estimator)
            estimator.fit(x, y, sample_weight=weights, **fit_params)


def _has_weight_parameter(estimator: Any) -> bool:
    return _SAMPLE_WEIGHT in inspect.signature(estimator.fit).parameters


def _get_members(estimator: Any) -> list[Any]:
    """Return the predictors to which `estimator.fit` forwards its keyword arguments."""
    if hasattr(estimator, "steps"):
        return [estimator.steps[-1][1]]
    if _has_weight_parameter(estimator) or not inspect.getfullargspec(estimator.fit).varkw:
        return []
    parts = (part for key, part in estimator.get_params().items() if "__" not in key)
    return [part for part in parts if hasattr(part, "fit") and hasattr(part, "predict")]


def _find_predictors(estimator: Any) -> list[Any]:
    """Return the innermost members of `estimator`, or itself if it has none."""
    members = _get_members(estimator)
    return [inner for member in members for inner in _find_predictors(member)] or [estimator]


def _find_weight_keyword(estimator: Any) -> str | None:
    """Return the keyword of `fit` that reaches every predictor without metadata routing."""
    if _has_weight_parameter(estimator):
        return _SAMPLE_WEIGHT
    keywords = {_find_weight_keyword(member) for member in _get_members(estimator)}
    if len(keywords) != 1 or None in keywords or type(estimator).__name__ in _NEED_ROUTING:
        return None
    [keyword] = keywords
    if hasattr(estimator, "steps"):
        return f"{estimator.steps[-1][0]}__{keyword}"
    # Voting and stacking accept no other keyword.
    return None if hasattr(estimator, "estimators") and keyword != _SAMPLE_WEIGHT else keyword


def _request_weights(estimator: Any) -> None:
    for part in estimator.get_params().values():
        if hasattr(part, "set_fit_request") and _has_weight_parameter(part):
            part.set_fit_request(sample_weight=hasattr(part, "predict"))
