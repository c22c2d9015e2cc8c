"""Fitted estimators as bytes, without pickle: a library's own format, or else skops'."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tenfold_workers.arrays import NamedArrays
from tenfold_workers.data.validation import DamagedModelError, checked, require
from tenfold_workers.failures import cause_of
from tenfold_workers.learners.sklearn.allowlist import (
    check_allowed,
    class_named,
    estimator_class,
    is_within,
    package_of,
)
from tenfold_workers.learners.sklearn.booster_validation import check_xgboost, checked_lightgbm
from tenfold_workers.learners.sklearn.migration import (
    current_name,
    fill_new_attributes,
    migrate_file,
)
from tenfold_workers.learners.sklearn.validation import check_parts, parts_of

_TRUSTED = [
    f"sklearn.{name}"
    for name in (
        "_loss.loss.HalfTweedieLoss",
        "_loss.loss.HalfTweedieLossIdentity",
        "calibration._CalibratedClassifier",
        "calibration._SigmoidCalibration",
        "calibration._TemperatureScaling",
        "ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
        "gaussian_process.kernels.ConstantKernel",
        "gaussian_process.kernels.Product",
        "gaussian_process.kernels.RBF",
        "neighbors._ball_tree.BallTree",
        "neighbors._kd_tree.KDTree",
        "neural_network._stochastic_optimizers.AdamOptimizer",
        "neural_network._stochastic_optimizers.SGDOptimizer",
        "tree._tree.Tree",
    )
] + [
    f"sklearn.metrics._dist_metrics.{name}Distance64"
    for name in (
        "BrayCurtis",
        "Canberra",
        "Chebyshev",
        "Euclidean",
        "Hamming",
        "Jaccard",
        "Manhattan",
        "Minkowski",
    )
]
"""Parts of fitted estimators that run no code of a file's choosing, besides skops' own list."""


def save(estimator: Any, name: str) -> NamedArrays:
    arrays = {"estimator": np.array([name])}
    if package_of(name) == "xgboost":
        raw = estimator.get_booster().save_raw("ubj")
        arrays["missing"] = np.array([estimator.missing], np.float64)
    elif package_of(name) == "lightgbm":
        booster = getattr(estimator, "booster_", estimator)  # `load` returns a bare Booster.
        raw = booster.model_to_string().encode()
    elif package_of(name) == "catboost":
        with tempfile.NamedTemporaryFile() as file:
            estimator.save_model(file.name)
            raw = Path(file.name).read_bytes()
    else:
        import skops.io

        raw = skops.io.dumps(estimator)
    return arrays | {"file": np.frombuffer(raw, np.uint8)}


def load(name: str, arrays: NamedArrays, packages: Sequence[str]) -> Any:
    check_allowed(name, packages)
    kind = estimator_class(current_name(name))
    raw = checked(arrays, "file", np.uint8, None).tobytes()
    if package_of(name) == "xgboost":
        estimator = kind(n_jobs=1, missing=float(checked(arrays, "missing", np.float64, 1)[0]))
        with reading():
            check_xgboost(raw)
            estimator.load_model(bytearray(raw))
        return estimator
    if package_of(name) == "lightgbm":
        with reading():
            return class_named("lightgbm.Booster")(model_str=checked_lightgbm(raw.decode()))
    if package_of(name) == "catboost":
        if "catboost" not in packages:
            raise ValueError(
                "CatBoost's files cannot be checked before its own code reads them. If you trust "
                'the report, add --allow-package catboost, or allowed_packages=["catboost"]'
            )
        with reading():
            return kind().load_model(blob=raw)
    import skops.io

    with reading():
        raw = migrate_file(raw)
        others = set(skops.io.get_untrusted_types(data=raw)) - set(_TRUSTED)
    for other in sorted(others):
        if not is_within(other, packages):
            raise ValueError(f"the saved model holds a {other}, which is not known to be safe")
        class_named(other)
    with reading():
        estimator = skops.io.loads(raw, trusted=[*_TRUSTED, *others])
        require(type(estimator) is kind, "it holds another estimator than it names")
        parts = list(parts_of(estimator))
        for part in parts:
            fill_new_attributes(part)
        check_parts(parts)
    return estimator


def feature_count(estimator: Any) -> Any:
    """None for an estimator that does not record it."""
    if hasattr(estimator, "num_feature"):  # LightGBM's Booster
        return estimator.num_feature()
    return getattr(estimator, "n_features_in_", None) or None  # CatBoost loads it as 0


@contextmanager
def reading() -> Iterator[None]:
    """Libraries raise all kinds of error at bytes that they did not write."""
    try:
        yield
    except DamagedModelError:
        raise
    except Exception as error:
        raise DamagedModelError(f"the estimator cannot be read: {cause_of(error)}") from error
