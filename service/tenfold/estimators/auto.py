"""A whole sweep as an estimator, which predicts with the model that `auto` chose."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np

from tenfold.api import run
from tenfold.errors import InputError, InputWarning
from tenfold.plan.loading import as_dict
from tenfold.plan.objects import is_array
from tenfold.report.estimator import FinalClassifier, FinalEstimator, FinalRegressor
from tenfold.tables.readers.arrays import features_table


class _Auto(FinalEstimator):
    """`plan` is as for `tenfold.run`, by default the default plan. The report goes to `out`, or
    else to a temporary folder, and is kept as `report_`.
    """

    _task: ClassVar[str]

    def __init__(
        self,
        plan: Any = None,
        *,
        out: str | None = None,
        ray: str = "auto",
        n_jobs: int | None = -1,
        random_state: int | None = None,
    ) -> None:
        self.plan = plan
        self.out = out
        self.ray = ray
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed.")
        if np.ndim(y) != 1:
            raise InputError("y must be one column. For many targets, use tenfold.run.")
        plan = as_dict(self.plan or {})
        plan["data"] = {**plan.get("data", {}), "task": self._task}
        if self.random_state is not None:
            plan["seed"] = self.random_state
        self.report_ = run(
            plan, X, y, groups=groups, out=self.out, ray=self.ray, workers=self._threads
        )
        for doubt in self.report_.manifest["doubts"]:
            warnings.warn(doubt, InputWarning, stacklevel=2)
        self.take_from(self.report_, None, ())
        if self._task == "classification":
            self._set_labels(self._labels.astype(np.asarray(y).dtype))
        given = features_table(X).column_names
        self._table_names = given
        self.feature_names_in_, self.n_features_in_ = np.array(given, object), len(given)
        if is_array(X):
            del self.feature_names_in_
        return self

    def __getstate__(self) -> dict[str, Any]:
        """The report stays in its folder."""
        return {key: value for key, value in super().__getstate__().items() if key != "report_"}


class AutoClassifier(_Auto, FinalClassifier):
    __doc__ = _Auto.__doc__
    _task = "classification"


class AutoRegressor(_Auto, FinalRegressor):
    __doc__ = _Auto.__doc__
    _task = "regression"
