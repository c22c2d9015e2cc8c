"""Fitted linear models: one set of coefficients for each candidate."""

from dataclasses import dataclass, fields

import numpy as np

from tenfold_workers.arrays import Floats, Ints, NamedArrays
from tenfold_workers.base import Model, Paths, Swap
from tenfold_workers.data.validation import checked, finite, integers, positive, require, within
from tenfold_workers.data.views import Columns, DataView
from tenfold_workers.jit.decorators import summing_kernel
from tenfold_workers.learners.linear.blas import four_dots
from tenfold_workers.learners.linear.gram import has_shared_folds, moments_of
from tenfold_workers.learners.linear.problem import Path, Problem
from tenfold_workers.onnx_graph import Tensor

FARTHEST = 1e150
"""In standard deviations. An infinity would make NaN of a coefficient of 0."""


@dataclass(eq=False)
class LinearModel(Model):
    columns: Ints
    """Those with a coefficient that is not 0, ascending."""
    mean: Floats
    spread: Floats
    slopes: Floats
    """(candidates, outputs, columns), per standard deviation."""
    intercepts: Floats
    """(candidates, outputs), at the columns' means."""
    outputs: Ints
    """The classes that have coefficients, or -1 for a number."""
    absences: Floats
    """For each of the dataset's classes: 0, or minus infinity if no training row had it."""

    @staticmethod
    def arrays_of(problem: Problem, path: Path, n_classes: int) -> NamedArrays:
        columns = path.columns[1:]
        unit = problem.spread[0]
        absences = np.full(n_classes, -np.inf)
        absences[problem.classes] = 0
        return {
            "columns": columns - 1,
            "mean": problem.mean[columns],
            "spread": problem.spread[columns],
            "slopes": path.coefficients[:, :, 1:] * unit,
            "intercepts": path.coefficients[:, :, 0] * unit + problem.mean[0],
            "outputs": problem.outputs,
            "absences": absences,
        }

    def export(self) -> NamedArrays:
        return {field.name: getattr(self, field.name) for field in fields(LinearModel)}

    @staticmethod
    def restore(arrays: NamedArrays) -> LinearModel:
        columns = integers(arrays, "columns", None)
        absences = checked(arrays, "absences", np.float64, None)
        require(np.isin(absences, (0, -np.inf)).all(), "absences is out of range")
        if len(absences):
            outputs = integers(arrays, "outputs", None, stop=len(absences))
            require(0 < len(outputs) == len(np.unique(outputs)), "outputs is not a set of classes")
        else:
            outputs = integers(arrays, "outputs", 1, start=-1, stop=0)
        return LinearModel(
            columns=columns,
            mean=finite(arrays, "mean", len(columns)),
            spread=positive(arrays, "spread", len(columns)),
            slopes=finite(arrays, "slopes", 1, len(outputs), len(columns)),
            intercepts=finite(arrays, "intercepts", 1, len(outputs)),
            outputs=outputs,
            absences=absences,
        )

    def validate(self, columns: Columns) -> int:
        require(within(self.columns, 0, len(columns)), "a coefficient is for no column")
        return len(self.absences) or 1

    def used_columns(self) -> Ints:
        return self.columns

    def predict(self, x: Floats) -> Floats:
        return self._response(self._linear(self._standardized(x)))

    def predict_view(self, view: DataView) -> Floats:
        return self._response(self._linear(self._in_units(view.by_column(self.columns).T)))

    def predict_swapped(self, x: Floats, swap: Swap) -> Floats:
        own, donors = self._standardized(x), self._standardized(swap.donors)
        linear = np.tile(self._linear(own), (len(swap.groups), len(swap.picks), 1, 1))
        for group, columns in zip(linear, swap.groups, strict=True):
            used = np.flatnonzero(np.isin(self.columns, columns))
            if used.size:
                change = donors[:, used][swap.picks] - own[:, used]
                group += self.slopes[0][:, used] @ change.swapaxes(1, 2)
        return self._response(linear)

    def predict_paths(self, x: Floats, paths: Paths) -> Floats:
        own, starts = self._standardized(x), self._standardized(paths.starts)
        changes = np.zeros((len(starts), paths.steps + 1, len(x), len(self.outputs)))
        changes[:, 0] = self._linear(starts)[0].T[:, None]
        path = np.arange(len(starts))
        for place, column in enumerate(self.columns):
            moved = own[:, place] - starts[:, place, None]
            changes[path, paths.switches[:, column]] += moved[..., None] * self.slopes[0, :, place]
        return self._response(changes.cumsum(axis=1).transpose(2, 0, 3, 1).copy())

    def to_onnx(self, x: Tensor) -> Tensor:
        linear = x.for_each_row(self.intercepts[0])
        if len(self.columns):
            values = ((x.columns(self.columns) - self.mean) / self.spread).clip(-FARTHEST, FARTHEST)
            linear += values @ self.slopes[0].T
        if not self.absences.size:
            return linear
        placement = np.eye(len(self.absences))[self.outputs]
        return (linear @ placement + self.absences).op("Softmax")

    def squared_error(self, test: DataView) -> Floats | None:
        if test.n_classes or not has_shared_folds(test) or not (moments := moments_of(test)):
            return None
        model = self.columns, self.mean, self.spread, self.slopes, self.intercepts
        errors, accurate = _squared_errors(*model, moments.mean, moments.unit, moments.covariance)
        return errors if accurate else None

    def _standardized(self, x: Floats) -> Floats:
        return self._in_units(x.take(self.columns, axis=1))

    def _in_units(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            values -= self.mean
            values /= self.spread
        return values.clip(-FARTHEST, FARTHEST, out=values)

    def _linear(self, values: Floats) -> Floats:
        """(candidates, outputs, rows)"""
        linear = self.slopes.reshape(self.intercepts.size, len(self.columns)) @ values.T
        linear += self.intercepts.reshape(-1, 1)
        return linear.reshape(*self.intercepts.shape, len(values))

    def _response(self, linear: Floats) -> Floats:
        """(..., outputs, rows) -> (..., rows, 1 or classes)"""
        if not self.absences.size:
            return linear.swapaxes(-1, -2)
        if len(self.outputs) < len(self.absences):
            given = linear
            linear = np.empty((*given.shape[:-2], len(self.absences), given.shape[-1]))
            linear[:] = self.absences[:, None]
            linear[..., self.outputs, :] = given
        linear -= linear.max(axis=-2, keepdims=True)
        np.exp(linear, out=linear)
        linear /= linear.sum(axis=-2, keepdims=True)
        return np.ascontiguousarray(linear.swapaxes(-1, -2))


@summing_kernel
def _squared_errors(
    columns: Ints,
    mean: Floats,
    spread: Floats,
    slopes: Floats,
    intercepts: Floats,
    test_mean: Floats,
    test_unit: Floats,
    covariance: Floats,
) -> tuple[Floats, bool]:
    """Each candidate's squared bias plus its residuals' variance, from the test set's moments.
    Also whether all are accurate: a near-perfect fit's error is lost in the rounding of these sums.
    """
    count, width = len(slopes), 1 + len(columns)
    lower, scale, offset = np.empty((width, width)), np.empty(width), np.zeros(width)
    lower[0, 0] = covariance[0, 0]
    for a in range(1, width):
        j = 1 + columns[a - 1]
        scale[a] = test_unit[j] / spread[a - 1]
        offset[a] = max(min((test_mean[j] - mean[a - 1]) / spread[a - 1], FARTHEST), -FARTHEST)
        lower[a, 0] = covariance[j, 0]
        for b in range(1, a + 1):
            lower[a, b] = covariance[j, 1 + columns[b - 1]]

    # The residual is a sum of terms: the target's, and then each column's.
    terms, variances = np.zeros((count + 3, width)), np.zeros(count + 3)
    errors, sizes = np.empty(count), np.empty(count)
    for c in range(count):
        terms[c, 0] = -test_unit[0]
        bias, size = intercepts[c, 0] - test_mean[0], test_unit[0] * test_unit[0]
        for a in range(1, width):
            terms[c, a] = slopes[c, 0, a - 1] * scale[a]
            bias += slopes[c, 0, a - 1] * offset[a]
            size += terms[c, a] * terms[c, a]
        errors[c], sizes[c] = bias * bias, size
    for c in range(0, count, 4):
        four = terms[c], terms[c + 1], terms[c + 2], terms[c + 3]
        for a in range(width):
            own = terms[c, a], terms[c + 1, a], terms[c + 2, a], terms[c + 3, a]
            if own != (0.0, 0.0, 0.0, 0.0):
                before = four_dots(four, lower[a, :a], 0)
                for k in range(4):
                    variances[c + k] += own[k] * (2 * before[k] + own[k] * lower[a, a])
    accurate = True
    for c in range(count):
        errors[c] += variances[c]
        accurate &= variances[c] >= 1e-8 * sizes[c]
    return errors, accurate
