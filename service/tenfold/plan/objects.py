"""The estimators, scorer and splitters in a program's plan. A `Plan` has text in their places."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tenfold.errors import InputError
from tenfold_workers.learners.registry import OBJECT

_LONGEST_DESCRIPTION = 200


@dataclass
class GivenEstimator:
    estimator: Any
    values: dict[str, Any] = field(default_factory=dict)
    """Its grid's objects, by their text in the plan."""

    def as_text(self, value: Any) -> Any:
        value = value.item() if getattr(value, "shape", None) == () else value
        if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        text = _described(value)
        while self.values.setdefault(text, value) is not value:
            text += "'"
        return text


@dataclass
class Objects:
    estimators: dict[str, GivenEstimator] = field(default_factory=dict)
    """By the model's name."""
    scorer: Any = None
    splitters: dict[str, Any] = field(default_factory=dict)
    """By section: outer or inner."""
    frame: Any = None
    """The table or X, as it was passed."""

    @property
    def is_array(self) -> bool:
        return is_array(self.frame)

    def __bool__(self) -> bool:
        return bool(self.estimators or self.scorer or self.splitters)


def is_array(data: Any) -> bool:
    """Whether its columns have no names."""
    return isinstance(data, list) or (hasattr(data, "ndim") and not hasattr(data, "columns"))


def take_objects(given: Mapping[str, Any]) -> tuple[dict[str, Any], Objects]:
    raw, objects = dict(given), Objects()
    for section in ("outer", "inner"):
        if hasattr(raw.get(section), "get_n_splits"):
            objects.splitters[section] = raw[section]
            raw[section] = {"method": "splitter", "splitter": _described(raw[section])}
    if isinstance(tuning := raw.get("tuning"), Mapping) and callable(tuning.get("metric")):
        objects.scorer = tuning["metric"]
        raw["tuning"] = {**tuning, "metric": "scorer"}
    if isinstance(raw.get("models"), list | tuple):
        raw["models"] = [_take_estimator(model, objects) for model in raw["models"]]
    return raw, objects


def _take_estimator(model: Any, objects: Objects) -> Any:
    if not (isinstance(model, Mapping) and hasattr(estimator := model.get("estimator"), "fit")):
        return model
    if isinstance(estimator, type):
        raise InputError(f"estimator is a class. Pass an instance, {estimator.__name__}().")
    if model.get("learner", "sklearn") != "sklearn":
        raise InputError(f'learner "{model["learner"]}" takes no estimator: use "sklearn".')
    name = model.get("name") or "sklearn"
    given = objects.estimators[name] = GivenEstimator(estimator)
    plain = {**model, "learner": OBJECT, "name": name, "estimator": _title(estimator)}
    if isinstance(params := model.get("params"), Mapping):
        plain["params"] = _grid(params, given)
    elif isinstance(params, list):
        plain["params"] = [_grid(g, given) if isinstance(g, Mapping) else g for g in params]
    return plain


def _grid(grid: Mapping[str, Any], given: GivenEstimator) -> dict[str, Any]:
    def axis(values: Any) -> Any:
        if isinstance(values, Mapping) and {"from", "to"} & values.keys():
            return values
        is_axis = isinstance(values, list | tuple | range) or bool(getattr(values, "ndim", 0))
        return [given.as_text(value) for value in (values if is_axis else [values])]

    return {name: axis(values) for name, values in grid.items()}


def _title(estimator: Any) -> str:
    steps = [type(step).__name__ for _, step in getattr(estimator, "steps", ())]
    return type(estimator).__name__ + (f"({', '.join(steps)})" if steps else "")


def _described(value: Any) -> str:
    return " ".join(re.sub(r" at 0x[0-9a-f]+", "", repr(value)).split())[:_LONGEST_DESCRIPTION]
