"""Any scikit-learn-style estimator from an allowed package."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import ConfigDict

from tenfold_workers.arrays import Array, Floats, NamedArrays
from tenfold_workers.base import (
    Cost,
    Learner,
    Model,
    Params,
    Shape,
    check_class_weight,
    fitting_weights,
)
from tenfold_workers.data.class_order import ClassOrder
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.rows import all_rows
from tenfold_workers.data.validation import checked, integers, require
from tenfold_workers.data.views import DataView
from tenfold_workers.failures import NO_PROBABILITIES
from tenfold_workers.learners.sklearn import boosters, persistence, traits
from tenfold_workers.learners.sklearn.allowlist import (
    BOOSTERS,
    check_allowed,
    check_setting,
    estimator_class,
    package_of,
)
from tenfold_workers.learners.sklearn.capture_warnings import capture_warnings
from tenfold_workers.learners.sklearn.class_parameters import (
    CLASS_WEIGHTS,
    refers_to_positive_class,
    translate_class_parameters,
)
from tenfold_workers.learners.sklearn.fitting import check_suits, random_state_of
from tenfold_workers.learners.sklearn.model import CombinedModel, EstimatorModel
from tenfold_workers.learners.sklearn.row_weights import fit_estimator
from tenfold_workers.text import did_you_mean

_ONE_QUIET_THREAD = {"n_jobs": 1, "verbose": 0, "verbosity": 0}
_FIRST_ROUNDS, _GROWTH = 200, 2.5
"""Of the fits that look for a stopping point."""
_NO_RANKS = "It has no decision_function either, so auc and average_precision see only its labels."


class EstimatorParams(Params):
    model_config = ConfigDict(extra="allow")

    estimator: str

    @property
    def settings(self) -> dict[str, Any]:
        return {name: _as_argument(value) for name, value in (self.model_extra or {}).items()}

    @property
    def estimators(self) -> tuple[str, ...]:
        return (self.estimator,)


class EstimatorLearner(Learner[EstimatorParams]):
    params = EstimatorParams
    title = "an estimator"
    wraps_estimator = True
    column_lists = boosters.MONOTONE_PARAMETERS
    rates: traits.Rates = traits.Rates()

    def example_grid(self, n_classes: int) -> dict[str, list[Any]]:
        kind = "Classifier" if n_classes else "Regressor"
        return {
            "estimator": [f"sklearn.ensemble.GradientBoosting{kind}"],
            "n_estimators": [2, 5, 9],
        }

    def param_bounds(self, n_features: int) -> dict[str, tuple[float, float]]:
        return {"max_depth": (1, math.inf)}

    def describe(self, candidates: Sequence[EstimatorParams]) -> str:
        return candidates[0].estimator

    def check_estimator(self, estimator: str, packages: Sequence[str]) -> None:
        check_allowed(estimator, packages)

    def path(self, params: EstimatorParams) -> set[str]:
        counted = traits.stage_parameter(params.estimator, params.settings)
        return {counted} & params.settings.keys() if counted else set()

    def default_grid(self, shape: Shape) -> dict[str, list[Any]]:
        return {}

    def fits_log_odds(self, params: EstimatorParams) -> bool:
        return hasattr(estimator_class(params.estimator), "decision_function")

    def gives_probabilities(self, params: EstimatorParams) -> bool:
        return hasattr(
            _at_defaults(params.estimator).set_params(**params.settings), "predict_proba"
        )

    def checkpoints(self, params: EstimatorParams) -> list[dict[str, Any]]:
        settings = params.settings
        counted = traits.stage_parameter(params.estimator, settings)
        if not (counted and (patience := settings.get(boosters.EARLY_STOPPING))):
            return []
        most = settings.get(counted, traits.default_stages(params.estimator))
        return [{counted: rounds} for rounds in boosters.stopping_points(most, patience)]

    def stages(
        self,
        train: DataView,
        candidates: Sequence[EstimatorParams],
        seed: int,
        watched: Sequence[DataView],
    ) -> Iterator[Floats]:
        """A fit that is continued differs from one long fit, so each starts afresh."""
        [counted], done = self.path(candidates[0]), 0
        x = np.concatenate([view.by_row() for view in watched])
        while done < len(candidates):
            most = max(_FIRST_ROUNDS, _GROWTH * candidates[done].settings[counted])
            some = [own for own in candidates[done:] if own.settings[counted] <= most]
            yield from self.fit(train, some, seed, scale=False).predict(x)
            done += len(some)

    def complexity(self, params: EstimatorParams, shape: Shape) -> tuple[float, ...]:
        return traits.complexity(params.settings)

    def cost(self, candidates: Sequence[EstimatorParams], shape: Shape) -> Cost:
        longest = self._longest(candidates)
        settings = longest.settings
        if settings.get(boosters.EARLY_STOPPING) and len(candidates) > 1:
            settings |= {key: min(settings[key], 2 * _FIRST_ROUNDS) for key in self.path(longest)}
        return traits.cost(longest.estimator, settings, shape, self.rates)

    def obstacle(self, params: EstimatorParams, shape: Shape) -> str | None:
        k = params.settings.get("n_neighbors")
        if isinstance(k, int) and k > shape.rows:
            return f"n_neighbors = {k} is more than the {shape.rows} training rows"
        return None

    def check(self, params: EstimatorParams, dataset: Dataset) -> None:
        name, settings = params.estimator, params.settings
        with capture_warnings():
            plain = _at_defaults(name)
            check_suits(plain, name, dataset)
        known = boosters.parameter_names(plain, package_of(name))
        for key, value in settings.items():
            if key not in known:
                raise ValueError(f"{name} has no parameter {key!r}.{did_you_mean(key, known)}")
            if key in CLASS_WEIGHTS and isinstance(value, dict):
                check_class_weight(value, dataset)
            elif key in boosters.MONOTONE_PARAMETERS and value is not None:
                boosters.directions(key, value, dataset)
            else:
                check_setting(key, value)
        if settings.get("callbacks"):
            raise ValueError("callbacks are objects, which a plan cannot give: remove them")
        stops = [boosters.EARLY_STOPPING] if settings.get(boosters.EARLY_STOPPING) else []
        if stops and not traits.stage_parameter(name, settings):
            raise ValueError(
                f"{boosters.EARLY_STOPPING} needs a shorter fit to be the start of a longer one. "
                f"That rules out {traits.find_unstaged_cause(name, settings) or name}"
            )
        for key in (*self.path(params), *stops):
            if type(settings[key]) is not int or settings[key] < 1:
                raise ValueError(f"{key} = {settings[key]!r} must be a whole number, 1 or more")
        if hasattr(plain, "_parameter_constraints"):
            with capture_warnings():
                everything = DataView.of(dataset, all_rows(dataset.n_rows))
                _configured(params, 0, everything)._validate_params()

    def fit(
        self, train: DataView, candidates: Sequence[EstimatorParams], seed: int, scale: bool
    ) -> Model:
        is_short = np.array(
            [traits.has_short_fit_defaults(one.estimator, one.settings) for one in candidates]
        )
        if is_short.any() and not is_short.all():
            groups = [np.flatnonzero(is_short), np.flatnonzero(~is_short)]
            models = [
                self._fit_longest(train, [candidates[index] for index in group.tolist()], seed)
                for group in groups
            ]
            return CombinedModel(models, groups)
        return self._fit_longest(train, candidates, seed)

    def _fit_longest(
        self, train: DataView, candidates: Sequence[EstimatorParams], seed: int
    ) -> EstimatorModel:
        """Fit the candidate with the most rounds. The others predict with a prefix of its trees."""
        if train.weights is not None and train.weights.any():
            train = train.take(np.flatnonzero(train.weights))
        params = self._longest(candidates)
        present = np.zeros(0, np.int64)
        name = params.estimator
        target: Array = train.y
        if train.n_classes:
            order = _get_fit_order(params, train)
            present, target = order.indices, order.codes[train.y.astype(np.int64)]
        if len(present) == 1:
            return EstimatorModel(name, None, present, train.n_classes, [None] * len(candidates))
        weights = None if train.weights is None else fitting_weights(train)
        round_log = boosters.RoundLog()
        fit_params = {"callbacks": [round_log]} if package_of(name) == "lightgbm" else {}
        with capture_warnings() as heard, random_state_of(name, params.settings):
            estimator = _configured(params, seed, train)
            fit_estimator(estimator, train.by_row(), target, weights, **fit_params)
        if train.n_classes and not hasattr(estimator, "predict_proba"):
            ranks = hasattr(estimator, "decision_function")
            heard.append(NO_PROBABILITIES if ranks else f"{NO_PROBABILITIES} {_NO_RANKS}")
        stages: list[int | None] = [None] * len(candidates)
        for key in self.path(params) if len(candidates) > 1 else ():
            rounds = [candidate.settings[key] for candidate in candidates]
            stages = [round_log.iteration_counts[n - 1] if fit_params else n for n in rounds]
        warnings = dict.fromkeys(range(len(candidates)), " ".join(heard[:3])) if heard else {}
        return EstimatorModel(name, estimator, present, train.n_classes, stages, warnings)

    def restore(self, arrays: NamedArrays, packages: Sequence[str] = ()) -> Model:
        n_classes = int(integers(arrays, "n_classes", 1)[0])
        present = integers(arrays, "present", None, stop=n_classes)
        require(len(np.unique(present)) == len(present), "present is not a set of classes")
        if len(present) == 1:
            return EstimatorModel("", None, present, n_classes)
        name = str(checked(arrays, "estimator", str, 1)[0])
        return EstimatorModel(name, persistence.load(name, arrays, packages), present, n_classes)

    def _longest(self, candidates: Sequence[EstimatorParams]) -> EstimatorParams:
        path = self.path(candidates[0])
        return max(candidates, key=lambda candidate: [candidate.settings[key] for key in path])


def _as_argument(value: Any) -> Any:
    """TOML has neither tuples nor None."""
    if isinstance(value, list):
        return tuple(map(_as_argument, value))
    return None if value in ("none", "None") else value


def _at_defaults(name: str) -> Any:
    try:
        return estimator_class(name)()
    except TypeError:
        raise ValueError(
            f"{name} is built from objects that a plan cannot give: choose another estimator"
        ) from None


def _get_fit_order(params: EstimatorParams, train: DataView) -> ClassOrder:
    """Return the classes of `train`, in the order of the codes that the estimator is fitted to."""
    order = ClassOrder.from_names(train.dataset.classes)
    if refers_to_positive_class(params.settings):
        order = order.move_positive_last(train.target.positive)
    return order.drop_absent_classes(train.y)


def _configured(params: EstimatorParams, seed: int, train: DataView) -> Any:
    estimator = _at_defaults(params.estimator)
    settings = params.settings
    package = package_of(params.estimator)
    known = boosters.parameter_names(estimator, package)
    if (
        "random_state" in known
        and settings.get("random_state", settings.get("random_seed")) is None
    ):
        settings["random_state"] = seed % 2**31
    if train.n_classes:
        user_order, fit_order = (
            ClassOrder.from_names(train.dataset.classes),
            _get_fit_order(params, train),
        )
        settings |= translate_class_parameters(settings, user_order, fit_order, fit_order.codes)
    settings |= boosters.expand_monotone_constraints(settings, package, train)
    settings |= {key: value for key, value in _ONE_QUIET_THREAD.items() if key in known}
    if package in BOOSTERS:
        settings = boosters.adapted(settings, package)
    elif package == "sklearn":
        settings.pop("n_jobs", None)  # its default is one thread, and some warn if it is set
    return estimator.set_params(**settings)


LEARNER = EstimatorLearner()
