"""The forest and the booster as estimators. Their parameters are those of a plan."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tenfold.estimators.columns import (
    TimeKinds,
    check_time_kinds,
    encode_columns,
    find_categories,
    find_time_kinds,
)
from tenfold.plan.loading import validate
from tenfold.report.estimator import PipelineEstimator
from tenfold.splits.split_source import each_part
from tenfold.splits.stratify import shuffled_folds
from tenfold.tables.columns.target import find_likely_positive
from tenfold_workers.arrays import Array, Floats, most_probable
from tenfold_workers.base import Params, Shape
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.rows import Partition, all_rows
from tenfold_workers.hashing import generator
from tenfold_workers.jit.threads import using_threads
from tenfold_workers.learners.registry import learner_named
from tenfold_workers.preprocessing.params import PrepParams
from tenfold_workers.tasks.inner_fit import run_inner_fit
from tenfold_workers.tasks.specs import InnerFit
from tenfold_workers.training import Candidate, SharedFit, Training

_STOPPING_FOLDS = 5
_ROUNDS_FOR_FEW_ROWS = 100


class _LearnerEstimator(PipelineEstimator):
    _learner: ClassVar[str]
    _time_kinds: TimeKinds | None = None
    """None in a pickle from a release that read temporal columns as ticks, as it still must."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._categories = find_categories(X)
        self._time_kinds = find_time_kinds(X, self._categories)
        x = self._matrix(X, reset=True)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        dataset = self._dataset(x, column_or_1d(y, warn=True), sample_weight)
        seed = int(check_random_state(self.random_state).randint(2**31))
        with using_threads(self._threads), np.errstate(all="ignore"):
            candidate = self._tuned(self._checked_params(dataset), dataset, seed)
            shared_fit = SharedFit(self._learner, (Candidate(candidate, PrepParams()),), None, seed)
            rows = all_rows(dataset.n_rows)
            pipeline, _ = Training(shared_fit, dataset, rows).fit([0], for_new_data=True)
        self._pipeline = replace(
            pipeline, model=pipeline.model.without_training_rows() or pipeline.model
        )
        return self

    def _outputs(self, X: Any) -> Floats:
        check_is_fitted(self, "_pipeline")
        x = np.ascontiguousarray(self._matrix(X, reset=False))
        with using_threads(self._threads):
            return np.asarray(self._pipeline.predict(x)[0])

    def _matrix(self, X: Any, reset: bool) -> Floats:
        options = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
        time_kinds = self._time_kinds or {}
        if not reset and self._time_kinds is not None:
            time_kinds = find_time_kinds(X, self._categories)
        if not (self._categories or self._time_kinds or time_kinds):
            return np.asarray(validate_data(self, X, reset=reset, **options))
        validate_data(self, X, reset=reset, skip_check_array=True)
        check_time_kinds(X, time_kinds, self._time_kinds or {})
        return np.asarray(check_array(encode_columns(X, self._categories), **options))

    def _dataset(self, x: Floats, y: Array, weights: Any) -> Dataset:
        check_consistent_length(x, y, weights)
        y = check_array(
            y, ensure_2d=False, dtype=None if is_classifier(self) else np.float64, input_name="y"
        )
        classes: tuple[str, ...] = ()
        positive = 1
        if is_classifier(self):
            check_classification_targets(y)
            self.classes_, y = np.unique(y, return_inverse=True)
            if len(classes := tuple(map(str, self.classes_))) < 2:
                raise ValueError("y has only one class.")
            if len(classes) == 2:
                # Equal counts: by rarity, the direction of `monotone` could differ between folds.
                positive, _ = find_likely_positive(classes, np.ones(2, np.int64))
        if weights is not None:
            weights = check_array(
                weights, ensure_2d=False, dtype=np.float64, ensure_non_negative=True
            )
            if weights.ndim != 1 or not weights.any():
                raise ValueError("sample_weight needs one weight for each row, and not all zero.")
            if not weights.all():
                x, y, weights = (own[weights > 0] for own in (x, y, weights))
        levels = np.array([len(self._categories.get(j, ())) for j in range(x.shape[1])])
        names = tuple(getattr(self, "feature_names_in_", ()))
        return Dataset.of(
            x, y, weights=weights, names=names, levels=levels, classes=classes, positive=positive
        )

    def _checked_params(self, dataset: Dataset) -> Params:
        learner = learner_named(self._learner)
        given = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
            if name in learner.params.model_fields and value is not None
        }
        if isinstance(weights := given.get("class_weight"), dict):
            # By value, so that the key 1 names the class 1.0 or True.
            names = dict(zip(self.classes_, dataset.classes, strict=True))
            given["class_weight"] = {names.get(k, str(k)): weight for k, weight in weights.items()}
        params: Params = validate(learner.params, given, "")
        learner.check(params, dataset)
        if obstacle := learner.obstacle(
            params, Shape(dataset.n_rows, len(dataset.names), dataset.n_classes)
        ):
            raise ValueError(obstacle)
        return params

    def _tuned(self, params: Params, dataset: Dataset, seed: int) -> Params:
        return params


@dataclass(eq=False, repr=False, kw_only=True)
class _Forest(_LearnerEstimator):
    _learner = "forest"

    trees: int = 500
    mtry: int | float | None = None
    node_size: int | None = None
    min_leaf: int = 1
    max_depth: int | None = None
    replace: bool = True
    sample_fraction: float | None = None
    criterion: str | None = None
    n_jobs: int | None = None
    random_state: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class _Boost(_LearnerEstimator):
    _learner = "boost"

    learning_rate: float = 0.05
    rounds: int = 2000
    early_stopping: bool = True
    leaves: int = 31
    max_depth: int | None = None
    min_leaf: int = 5
    l2: float = 1
    column_fraction: float = 1
    row_fraction: float = 1
    random_cuts: bool = False
    symmetric: bool = False
    bins: int | None = None
    monotone: dict[str, int] | None = None
    loss: str | None = None
    n_jobs: int | None = None
    random_state: Any = None

    def _tuned(self, params: Params, dataset: Dataset, seed: int) -> Params:
        """Stops early on a fifth of the rows, so that the fit on all of them knows its rounds."""
        rounds = self.rounds
        if self.early_stopping and dataset.n_rows < 4 * _STOPPING_FOLDS:
            rounds = min(rounds, _ROUNDS_FOR_FEW_ROWS)
        elif self.early_stopping:
            changes = learner_named(self._learner).checkpoints(params)
            candidates = tuple(
                Candidate(params.model_copy(update=own), PrepParams()) for own in changes
            )
            rows, strata = np.arange(dataset.n_rows), dataset.target.strata()
            folds = Partition(
                shuffled_folds(rows, strata, _STOPPING_FOLDS, generator(seed)).astype(np.int8)
            )
            split = each_part(folds, _STOPPING_FOLDS)[0]
            task = InnerFit(
                SharedFit(self._learner, candidates, None, seed),
                split.train,
                (split.test,),
                dataset.target.default_metric,
            )
            rounds = changes[np.nanargmin(run_inner_fit(task, dataset).scores[0])]["rounds"]
        self.rounds_ = int(rounds)
        return params.model_copy(update={"rounds": self.rounds_})


class _Classifier(ClassifierMixin, _LearnerEstimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Array:
        codes = most_probable(self._outputs(X))
        return np.asarray(self.classes_[codes])

    def predict_proba(self, X: Any) -> Floats:
        return self._outputs(X)


class _Regressor(RegressorMixin, _LearnerEstimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        return self._outputs(X)[:, 0]


@dataclass(eq=False, repr=False, kw_only=True)
class ForestClassifier(_Classifier, _Forest):
    """A random forest. A frame's text and categorical columns, and NaN, need no preprocessing."""

    class_weight: Any = None


class ForestRegressor(_Regressor, _Forest):
    """A random forest. A frame's text and categorical columns, and NaN, need no preprocessing."""


@dataclass(eq=False, repr=False, kw_only=True)
class BoostClassifier(_Classifier, _Boost):
    """Gradient-boosted trees. `rounds_` has the number of rounds that early stopping chose."""

    class_weight: Any = None


class BoostRegressor(_Regressor, _Boost):
    """Gradient-boosted trees. `rounds_` has the number of rounds that early stopping chose."""
