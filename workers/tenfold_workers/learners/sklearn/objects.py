"""An estimator or Pipeline that a program passes as an object. It does its own preprocessing.

Candidates that differ only in a Pipeline's last step share the fit of the steps before it.
"""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from pydantic import ConfigDict, InstanceOf, field_serializer
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline as SklearnPipeline

from tenfold_workers.arrays import Array, Floats, Ints, NamedArrays
from tenfold_workers.base import Cost, Learner, Model, Params, Shape, UnseenLabels, fitting_weights
from tenfold_workers.data.class_order import ClassOrder
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.validation import checked, require
from tenfold_workers.data.views import Columns, DataView
from tenfold_workers.failures import NO_PROBABILITIES
from tenfold_workers.learners.sklearn import persistence, traits
from tenfold_workers.learners.sklearn.allowlist import BOOSTERS, package_of
from tenfold_workers.learners.sklearn.capture_warnings import capture_warnings
from tenfold_workers.learners.sklearn.class_parameters import (
    refers_to_positive_class,
    translate_class_parameters,
)
from tenfold_workers.learners.sklearn.fitting import check_suits, random_state_of
from tenfold_workers.learners.sklearn.frames import OriginalColumn, add_unseen_labels, as_given
from tenfold_workers.learners.sklearn.model import DecisionModel, EstimatorModel, predicting
from tenfold_workers.learners.sklearn.row_weights import fit_estimator
from tenfold_workers.pickled import PICKLE, Pickled

_STEP_SECONDS = 0.01


class _Given(NamedTuple):
    """What `ObjectParams.pickled` holds."""

    estimator: Any
    values: dict[str, Any]
    """Of parameters, by the text that stands for each in the plan."""
    columns: list[OriginalColumn]
    as_array: bool
    labels: Array | None
    transform_output: str


class ObjectParams(Params):
    model_config = ConfigDict(extra="allow")

    estimator: str
    pickled: InstanceOf[Pickled]

    @field_serializer("pickled")
    def _as_digest(self, pickled: Pickled) -> str:
        return pickled.digest

    @property
    def given(self) -> _Given:
        return _Given(**self.pickled.value)

    def configured(self, seed: int = 0) -> Any:
        values = self.given.values
        settings = {
            name: clone(values.get(value, value), safe=False)
            for name, value in (self.model_extra or {}).items()
        }
        estimator = clone(self.given.estimator).set_params(**settings)
        return estimator.set_params(**_seeded_on_one_thread(estimator, seed))


@dataclass(eq=False)
class ObjectModel(Model):
    name: str
    features: Ints
    columns: list[OriginalColumn]
    as_array: bool
    labels: Array | None
    """The value of y that the estimator was fitted to, by class index."""
    transform_output: str
    transformers: Any
    """The steps before the last, without samplers, or None."""
    last_steps: Sequence[Any]
    """One for each candidate."""
    gives_decisions: bool = False
    warnings: dict[int, str] = field(default_factory=dict)

    def predict(self, x: Floats) -> Floats:
        with predicting(self.name), config_context(transform_output=self.transform_output):
            rows = as_given(x, self.features, self.columns, self.as_array)
            rows = rows if self.transformers is None else self.transformers.transform(rows)
            models = (self._model_of(step) for step in self.last_steps)
            return np.concatenate([model.predict(rows) for model in models])

    def with_unseen_labels(self, labels: UnseenLabels) -> Model:
        return replace(self, columns=[add_unseen_labels(column, labels) for column in self.columns])

    def decision_model(self) -> Model | None:
        ranks = not self.gives_decisions and self._model_of(self.last_steps[0]).decision_model()
        return replace(self, gives_decisions=True) if ranks else None

    def export(self) -> NamedArrays:
        parts = {k: v for k, v in vars(self).items() if k not in ("gives_decisions", "warnings")}
        return {"pickle": np.frombuffer(Pickled.of(parts).content, np.uint8)}

    def validate(self, columns: Columns) -> int:
        require(len(self.features) == len(columns), "the estimator has other columns")
        return 1 if self.labels is None else len(self.labels)

    def _model_of(self, step: Any) -> Model:
        if self.labels is None:
            return EstimatorModel(self.name, step, np.zeros(0, np.int64), 0)
        codes = {label: code for code, label in enumerate(self.labels.tolist())}
        present = np.array([codes[label] for label in np.asarray(step.classes_).tolist()])
        model = EstimatorModel(self.name, step, present, len(codes), labels=step.classes_)
        return DecisionModel(model) if self.gives_decisions else model


class ObjectLearner(Learner[ObjectParams]):
    params = ObjectParams
    title = "an estimator"
    native = True
    wraps_estimator = True

    def describe(self, candidates: Sequence[ObjectParams]) -> str:
        return candidates[0].estimator

    def path(self, params: ObjectParams) -> set[str]:
        """An ensemble takes too much memory to keep many, and far longer than its preprocessing."""
        estimator, names = params.given.estimator, (params.model_extra or {}).keys()
        if not isinstance(estimator, SklearnPipeline) or len(estimator) < 2:
            return set()
        name, last = estimator.steps[-1]
        if {name, "steps"} & names or hasattr(last, "n_estimators"):
            return set()
        return {key for key in names if key.startswith(f"{name}__")}

    def default_grid(self, shape: Shape) -> dict[str, list[Any]]:
        return {}

    def fits_log_odds(self, params: ObjectParams) -> bool:
        return hasattr(params.configured(), "decision_function")

    def gives_probabilities(self, params: ObjectParams) -> bool:
        return hasattr(params.configured(), "predict_proba")

    def complexity(self, params: ObjectParams, shape: Shape) -> tuple[float, ...]:
        """Unknown, so equal scores go to the first candidate, as in `GridSearchCV`."""
        return ()

    def cost(self, candidates: Sequence[ObjectParams], shape: Shape) -> Cost:
        estimator = candidates[0].configured()
        last = _last_step(estimator)
        one = traits.cost(type(last).__name__, last.get_params(), shape, traits.Rates())
        count, parts = len(candidates), estimator.get_params().values()
        preprocessing = _STEP_SECONDS * sum(hasattr(part, "transform") for part in parts)
        fit = preprocessing + count * one.fit_seconds
        return Cost(fit, count * one.row_seconds, one.swap_seconds, one.memory)

    def check(self, params: ObjectParams, dataset: Dataset) -> None:
        try:
            estimator = params.configured()
            last = _last_step(estimator)
        except (AttributeError, RuntimeError, TypeError) as error:
            raise ValueError(f"it cannot be copied with these parameters: {error}") from error
        check_suits(last, type(last).__name__, dataset)
        if dataset.weights is not None and (samplers := _find_samplers(estimator)):
            raise ValueError(
                f"{type(samplers[0]).__name__} resamples the rows and not their weights: remove "
                "the sampler, or data.weights"
            )

    def fit(
        self, train: DataView, candidates: Sequence[ObjectParams], seed: int, scale: bool
    ) -> Model:
        name, given = candidates[0].estimator, candidates[0].given
        features = np.where(train.columns.level < 0, train.columns.feature, -1)
        weights = None if train.weights is None else fitting_weights(train)
        estimators = [candidate.configured(seed) for candidate in candidates]
        y: Array = train.y
        labels = given.labels
        if labels is not None and np.ptp(y) == 0:  # Most estimators refuse a single class.
            estimators = [DummyClassifier() for _ in candidates]
        if labels is not None:
            labels = _translate_classes(estimators, labels, train)
            y = labels[y.astype(np.int64)]
        transformers, last_steps = None, list(map(_last_step, estimators))
        with capture_warnings() as heard, config_context(transform_output=given.transform_output):
            x = as_given(train.by_row(), features, given.columns, given.as_array)
            if isinstance(estimators[0], SklearnPipeline) and len(estimators[0]) > 1:
                transformers, x, y = _fit_preprocessing(estimators[0][:-1], x, y)
            for step in last_steps:
                with random_state_of(type(step).__name__, step.get_params()):
                    # A step may change its input, which the next candidate needs too.
                    fit_estimator(step, x.copy() if len(last_steps) > 1 else x, y, weights)
        if given.labels is not None and not hasattr(last_steps[0], "predict_proba"):
            heard.append(NO_PROBABILITIES)
        model = ObjectModel(
            name,
            features,
            given.columns,
            given.as_array,
            labels,
            given.transform_output,
            transformers,
            last_steps,
        )
        model.warnings = dict.fromkeys(range(len(candidates)), " ".join(heard[:3])) if heard else {}
        return model

    def restore(self, arrays: NamedArrays, packages: Sequence[str] = ()) -> Model:
        if PICKLE not in packages:
            raise ValueError(
                "it holds a pickled estimator, which can run any code. If you trust the report, "
                f'add --allow-package {PICKLE}, or allowed_packages=["{PICKLE}"] in Python'
            )
        with persistence.reading():
            return ObjectModel(**pickle.loads(checked(arrays, "pickle", np.uint8, None).tobytes()))


def _last_step(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, SklearnPipeline) else estimator


def _translate_classes(estimators: Sequence[Any], labels: Array, train: DataView) -> Array:
    """Return the y value of each class index, and set the estimators' class parameters to match.

    The values are `labels`, unless XGBoost is in use, which takes only codes, or a parameter refers
    to the positive class and that label does not sort last.
    """
    all_settings = [estimator.get_params() for estimator in estimators]
    user_order = fit_order = ClassOrder.from_labels(labels)
    if any(map(refers_to_positive_class, all_settings)):
        fit_order = user_order.move_positive_last(train.target.positive)
    parts = [*estimators, *(part for settings in all_settings for part in settings.values())]
    has_xgboost = any(package_of(type(part).__module__) == "xgboost" for part in parts)
    needs_codes = has_xgboost or not np.array_equal(fit_order.indices, user_order.indices)
    fit_order = fit_order.drop_absent_classes(train.y)
    if not needs_codes and len(fit_order.indices) == len(labels):
        return labels
    fit_labels = fit_order.codes if needs_codes else labels
    for estimator, settings in zip(estimators, all_settings, strict=True):
        changes = translate_class_parameters(settings, user_order, fit_order, fit_labels)
        estimator.set_params(**changes)
    return fit_labels


def _find_samplers(estimator: Any) -> list[Any]:
    """Return the steps of an imbalanced-learn Pipeline that resample the training rows."""
    return [step for _, step in getattr(estimator, "steps", ()) if hasattr(step, "fit_resample")]


def _fit_preprocessing(pipeline: Any, x: Any, y: Array) -> tuple[Any, Any, Array]:
    """Fit the steps of `pipeline`. Return what transforms new rows, and the resulting x and y."""
    if not _find_samplers(pipeline):
        return pipeline, pipeline.fit_transform(x, y), y
    transformers = []
    for name, step in pipeline.steps:
        if hasattr(step, "fit_resample"):
            x, y = step.fit_resample(x, y)
        elif step not in (None, "passthrough"):
            x = SklearnPipeline([(name, step)]).fit_transform(x, y)
            transformers.append((name, step))
    return SklearnPipeline(transformers) if transformers else None, x, y


def _seeded_on_one_thread(estimator: Any, seed: int) -> dict[str, Any]:
    """Changes to an estimator's parameters, at any depth."""
    settings, changes = estimator.get_params(), {}
    for key, value in settings.items():
        path, _, name = key.rpartition("__")
        # To scikit-learn, None is one thread, and to the boosting libraries it is all.
        is_booster = package_of(type(settings.get(path, estimator)).__module__) in BOOSTERS
        if name == "random_state" and value is None:
            changes[key] = seed % 2**31
        elif name == "n_jobs" and (value is not None or is_booster):
            changes[key] = 1
    return changes


LEARNER = ObjectLearner()
