"""A report's final model as a fitted scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from tenfold.errors import InputError, InputWarning
from tenfold.machine import usable_cores
from tenfold.plan.objects import is_array
from tenfold.report.final_models import FinalModels, predict_rows
from tenfold.report.reader import ReportReader
from tenfold.tables.drift import DriftCheck
from tenfold.tables.layout import Layout
from tenfold.tables.new_rows import read_new_rows
from tenfold.tables.readers.arrays import features_table
from tenfold.tables.readers.frames import as_arrow
from tenfold_workers.arrays import Array, Floats
from tenfold_workers.data.class_order import ClassOrder
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.target import Target
from tenfold_workers.jit.threads import using_threads
from tenfold_workers.learners.registry import learner_named
from tenfold_workers.pipeline import Pipeline, load_pipeline


class AllowedPackages(tuple[str, ...]):
    """A type of its own, so that a loader that vets types, as skops does, must be told of it."""


class PipelineEstimator(BaseEstimator):  # type: ignore[misc]
    """Pickles its pipeline as a saved model, which later versions can read."""

    _pipeline: Pipeline
    _packages: Sequence[str] = ()

    @property
    def _threads(self) -> int:
        """As in scikit-learn: None is one, and -1 is all."""
        count = getattr(self, "n_jobs", -1) or 1
        return count if count > 0 else max(1, usable_cores() + 1 + count)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_pipeline" in state:
            state["_pipeline"] = self._pipeline.save()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_pipeline" in state:
            packages = self._packages if isinstance(self._packages, AllowedPackages) else ()
            self._pipeline = load_pipeline(state["_pipeline"], packages)


class FinalEstimator(PipelineEstimator):
    """Takes a frame with the original columns, or an array of `feature_names_in_`."""

    def fit(self, X: Any, y: Any = None) -> FinalEstimator:
        raise InputError(
            "A report's model cannot be fitted again, as its parameters were tuned on its rows. "
            "Use tenfold.AutoClassifier or AutoRegressor."
        )

    def take_from(self, report: ReportReader, name: str | None, packages: Sequence[str]) -> None:
        models = FinalModels(report, [name], packages)
        [(self.name_, self._pipeline)] = models.pipelines.items()
        if any(learner_named(own["learner"]).wraps_estimator for own in report.manifest["models"]):
            self._packages = AllowedPackages(models.packages)
        self._layout_json = models.layout.model_dump_json()
        self._used, self._optional = models.drift.used, sorted(models.optional)
        self._positive = models.target.positive
        names = [own["column"] for own in report.manifest["roles"] if own["role"] != "target"]
        self._table_names = names
        self.feature_names_in_ = np.array([own.name for own in models.layout.columns], object)
        self.n_features_in_ = len(self.feature_names_in_)
        if (labels := report.classes) is not None:
            self._set_labels(np.array(labels.to_pylist()))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "classes_" in state and "_labels" not in state:
            # An earlier release stored classes_ in the report's order.
            self._set_labels(state["classes_"])

    def _set_labels(self, labels: Array) -> None:
        """Store `labels`, which are in the report's order, and set `classes_` to them sorted."""
        self._labels = labels
        self.classes_ = ClassOrder.from_labels(labels).classes

    def _predict(self, X: Any) -> Prediction:
        check_is_fitted(self)
        layout = _layout(self._layout_json)
        names = [column.name for column in layout.columns]
        if is_array(X) and np.shape(X)[1:] == (len(self._table_names),):
            names = self._table_names
        classes = tuple(map(str, getattr(self, "_labels", ())))
        target, drift = (
            Target.of(np.zeros(0), classes, self._positive),
            DriftCheck(layout.columns, self._used, self._pipeline.reads_unseen_labels),
        )
        table = features_table(X, names) if is_array(X) else as_arrow(X)
        batches = read_new_rows(table, layout, drift, optional=self._optional)
        with using_threads(self._threads):
            parts = [predict_rows(self._pipeline, target, rows) for rows in batches]
        # Tools such as shap pass odd rows on purpose, so nothing is refused.
        for message in drift.warnings():
            warnings.warn(message, InputWarning, stacklevel=3)
        return Prediction.concatenate(parts)


class FinalClassifier(ClassifierMixin, FinalEstimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Array:
        """At the plan's threshold, if it has one."""
        codes = self._predict(X).value
        return np.asarray(self._labels[codes])

    def predict_proba(self, X: Any) -> Floats:
        """Return one column for each label in `classes_`."""
        outputs = self._predict(X).outputs
        return ClassOrder.from_labels(self._labels).reorder_columns(outputs)


class FinalRegressor(RegressorMixin, FinalEstimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        return self._predict(X).value


def final_estimator(
    report: ReportReader, name: str | None, packages: Sequence[str]
) -> FinalEstimator:
    report.require_one_target("use as an estimator")
    estimator = FinalClassifier() if report.manifest["classes"] else FinalRegressor()
    estimator.take_from(report, name, packages)
    return estimator


@lru_cache(maxsize=8)
def _layout(text: str) -> Layout:
    return Layout.model_validate_json(text)
