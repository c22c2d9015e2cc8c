"""What there is to beat: the training rows' mean, or each class's share of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold_workers.arrays import Floats, Ints, NamedArrays
from tenfold_workers.base import Cost, Learner, Model, Params, Shape
from tenfold_workers.data.validation import finite
from tenfold_workers.data.views import Columns, DataView
from tenfold_workers.onnx_graph import Tensor

_ROW_BYTES = 24


@dataclass(frozen=True)
class Constant(Model):
    value: Floats

    def predict(self, x: Floats) -> Floats:
        return np.tile(self.value, (1, len(x), 1))

    def to_onnx(self, x: Tensor) -> Tensor:
        return x.for_each_row(self.value)

    def export(self) -> NamedArrays:
        return {"value": self.value}

    def used_columns(self) -> Ints:
        return np.zeros(0, np.int64)

    def validate(self, columns: Columns) -> int:
        return len(self.value)


@dataclass(frozen=True)
class _Rates:
    row: float = 1e-8


class Baseline(Learner[Params]):
    params = Params
    title = "a baseline that ignores the features"
    native = True
    rates: _Rates = _Rates()

    def path(self, params: Params) -> set[str]:
        return set()

    def default_grid(self, shape: Shape) -> dict[str, list[Any]]:
        return {}

    def complexity(self, params: Params, shape: Shape) -> tuple[float, ...]:
        return ()

    def cost(self, candidates: Sequence[Params], shape: Shape) -> Cost:
        return Cost(self.rates.row * shape.rows, self.rates.row, 0, _ROW_BYTES * shape.rows)

    def fit(self, train: DataView, candidates: Sequence[Params], seed: int, scale: bool) -> Model:
        return Constant(train.target.baseline(train.y, train.weights))

    def restore(self, arrays: NamedArrays, packages: Sequence[str] = ()) -> Model:
        return Constant(finite(arrays, "value", None))


LEARNER = Baseline()
