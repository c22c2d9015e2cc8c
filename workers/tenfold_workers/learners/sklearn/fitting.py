"""What estimators need before a fit, whether a plan names their class or a program passes them."""

import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from tenfold_workers.data.dataset import Dataset
from tenfold_workers.learners.sklearn.row_weights import check_accepts_weights

_shared_random_state = threading.Lock()


def random_state_of(name: str, settings: Mapping[str, Any]) -> AbstractContextManager[Any]:
    """liblinear and libsvm draw from one generator for the whole process, so their fits queue."""
    seeded = settings.get("solver") == "liblinear" or settings.get("probability") is True
    shares = seeded or name.endswith(("LinearSVC", "LinearSVR", "CalibratedClassifierCV"))
    return _shared_random_state if shares else nullcontext()


def check_suits(estimator: Any, name: str, dataset: Dataset) -> None:
    from sklearn.utils import get_tags

    tags = None
    with suppress(AttributeError):  # it is of an older style, or wraps an estimator that it lacks
        tags = get_tags(estimator)
    kind = tags.estimator_type if tags else getattr(estimator, "_estimator_type", None)
    wanted = "classifier" if dataset.classes else "regressor"
    if kind != wanted or (tags and not tags.target_tags.single_output):
        task = "classification" if dataset.classes else "regression"
        raise ValueError(f"{name} does not suit this {task}: choose a {wanted} of one target")
    if dataset.weights is not None:
        check_accepts_weights(estimator)
