"""Binding a program's estimators and scorer to its table, and pickling them for the tasks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.model_selection.estimator_columns import describe_columns
from tenfold.model_selection.sweep import ModelSpec
from tenfold.plan.objects import Objects
from tenfold.tables.data import Data
from tenfold_workers.arrays import Array
from tenfold_workers.failures import cause_of
from tenfold_workers.hashing import pick_rows
from tenfold_workers.metrics.scorer import Scorer
from tenfold_workers.metrics.totals import Predicted
from tenfold_workers.pickled import Pickled

_TRIAL_ROWS = 200


def pickled_estimators(objects: Objects, data: Data, table: pa.Table | None) -> dict[str, Pickled]:
    """By the model's name. Each holds the fields of `learners.sklearn.objects._Given`."""
    if not objects.estimators:
        return {}
    from sklearn import get_config

    shared: dict[str, Any] = {"labels": _labels(data), "as_array": objects.is_array}
    # scikit-learn keeps this setting for each thread, so the tasks would not see it.
    shared["transform_output"] = get_config()["transform_output"]
    found = {}
    for name, given in objects.estimators.items():
        columns = describe_columns(given, objects, data, table)
        with _blaming(f"The estimator of {name!r} cannot be pickled"):
            found[name] = Pickled.of(vars(given) | shared | {"columns": columns})
    return found


def bound_scorer(objects: Objects, data: Data) -> Scorer | None:
    if objects.scorer is None:
        return None
    dataset, target = data.dataset, data.dataset.target
    rows = np.union1d(
        pick_rows(dataset.n_rows, _TRIAL_ROWS, 0), np.unique(target.strata(), return_index=True)[1]
    )
    y = dataset.y[rows]
    outputs = (target.ideal(y) + target.baseline(y, None)) / 2
    weights = np.ones(len(y)) if dataset.weights is None else dataset.weights[rows]
    with _blaming("tuning.metric must score predictions alone, as one from make_scorer does"):
        return Scorer.of(objects.scorer, _labels(data), Predicted(y, outputs[None], None, weights))


def check_scorer(scorer: Scorer | None, specs: Sequence[ModelSpec]) -> None:
    for spec in specs if scorer and scorer.method == "predict_proba" else ():
        if spec.calibrate:
            continue
        if not all(spec.learner.gives_probabilities(own.params) for own in spec.candidates):
            raise InputError(
                f"tuning.metric needs probabilities, and {spec.name!r} gives none. Add "
                'calibrate = "sigmoid" to that model.'
            )


@contextmanager
def _blaming(problem: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # It runs the program's own code.
        raise InputError(f"{problem}. It raised {cause_of(error)}") from error


def _labels(data: Data) -> Array | None:
    return None if data.labels is None else np.array(data.labels.to_pylist())
