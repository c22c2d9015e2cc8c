"""The lasso and the elastic net, for squared, logistic and multinomial loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from tenfold_workers.arrays import Floats, Ints, NamedArrays
from tenfold_workers.base import (
    Budget,
    ClassWeight,
    Cost,
    Learner,
    Model,
    Params,
    Shape,
    check_class_weight,
)
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.views import DataView
from tenfold_workers.learners.linear.coefficients import coefficient_table
from tenfold_workers.learners.linear.columns import COMPACT_CELLS
from tenfold_workers.learners.linear.gram import CACHE_BYTES, CHUNK_ROWS
from tenfold_workers.learners.linear.model import LinearModel
from tenfold_workers.learners.linear.newton import LARGEST_GRAM
from tenfold_workers.learners.linear.problem import problem_of, uses_moments
from tenfold_workers.summaries import CoefficientPath, Coefficients
from tenfold_workers.text import did_you_mean

DEFAULT_RATIO = 0.01
GRID_SIZE = 50
_USUAL_WAYPOINTS = 8
"""Penalties that are solved on the way to those asked for."""
NOT_CONVERGED = (
    "the lasso did not converge: the classes may be separable, or the columns nearly collinear; "
    "use a larger penalty"
)


class LassoParams(Params):
    penalty: Annotated[float, Field(ge=0)] | None = None
    """The alpha of scikit-learn's ElasticNet. It is glmnet's lambda for classes, and for the plain
    lasso: docs/methods.md has the conversions.
    """
    penalty_ratio: Annotated[float, Field(ge=0, le=1)] | None = None
    """The penalty, as a share of the training set's largest useful one."""
    mixture: Annotated[float, Field(ge=0, le=1)] = 1.0
    """1 is the lasso and 0 is ridge."""
    unpenalized: tuple[str, ...] = ()
    class_weight: ClassWeight = "none"

    @model_validator(mode="after")
    def _one_penalty(self) -> Self:
        if self.penalty is not None and self.penalty_ratio is not None:
            raise ValueError("penalty and penalty_ratio both set the penalty: remove one")
        return self

    @property
    def strength(self) -> float:
        """The penalty or the ratio, whichever applies."""
        if self.penalty is not None:
            return self.penalty
        return DEFAULT_RATIO if self.penalty_ratio is None else self.penalty_ratio


@dataclass(eq=False)
class LassoModel(LinearModel):
    candidates: Sequence[LassoParams]
    penalties: Floats
    scale: bool
    column_moments: tuple[Floats, Floats]
    """The mean and the standard deviation of every column, used or not."""

    def coefficients(self, train: DataView) -> Coefficients:
        return self._table(train)[1]

    def coefficient_path(self, train: DataView, path: Sequence[LassoParams]) -> CoefficientPath:
        if len({params.strength for params in path}) < 2:
            ratios = _default_ratios(Shape(len(train), len(train.columns), train.n_classes))
            changes = [{"penalty": None, "penalty_ratio": ratio} for ratio in ratios]
            path = [self.candidates[0].model_copy(update=change) for change in changes]
        # Candidates that differ only in their preprocessing have one place on the path.
        winner = self.candidates[0]
        path = list({(p.penalty, p.penalty_ratio, p.mixture): p for p in [*path, winner]}.values())
        model = _fit(train, path, self.scale)
        candidate, coefficients = model._table(train)
        mixtures = np.array([params.mixture for params in path])
        final = candidate == next(i for i, params in enumerate(path) if params is winner)
        return CoefficientPath(model.penalties[candidate], mixtures[candidate], final, coefficients)

    def _table(self, train: DataView) -> tuple[Ints, Coefficients]:
        return coefficient_table(self, train.columns, *self.column_moments)


@dataclass(frozen=True)
class _Rates:
    start: float = 5e-4
    gram_cell: float = 4e-9
    gram_product: float = 2e-11
    active_set_entry: float = 1e-9
    """These three are for squared loss on tall data, and the next six for all else."""
    standardize_cell: float = 6e-9
    penalty: float = 1e-4
    row_coefficient: float = 2e-9
    row_output: float = 5e-8
    hessian_product: float = 4e-12
    screen_cell: float = 1e-10
    predict_cell: float = 2e-9
    predict_product: float = 5e-11
    predict_output: float = 5e-9
    swap_output: float = 1e-8


class Lasso(Learner[LassoParams]):
    params = LassoParams
    title = "a penalized linear model"
    scaled = True
    scales_itself = True
    exact_path = False
    column_lists = ("unpenalized",)
    budget = Budget(seconds=80, fewest_rows=50_000)
    rates: _Rates = _Rates()

    def path(self, params: LassoParams) -> set[str]:
        return {"penalty", "penalty_ratio", "mixture"}

    def default_grid(self, shape: Shape) -> dict[str, list[Any]]:
        return {"penalty_ratio": _default_ratios(shape)}

    def example_grid(self, n_classes: int) -> dict[str, list[Any]]:
        return {"penalty_ratio": [1, 0.3, 0.05, 0.005]}

    def param_bounds(self, n_features: int) -> dict[str, tuple[float, float]]:
        return {"penalty_ratio": (0, 1), "mixture": (0, 1)}

    def describe(self, candidates: Sequence[LassoParams]) -> str:
        penalized = any(params.strength for params in candidates)
        return self.title if penalized else "an unpenalized linear model"

    def fits_log_odds(self, params: LassoParams) -> bool:
        return True

    def complexity(self, params: LassoParams, shape: Shape) -> tuple[float, ...]:
        return -params.strength, -params.mixture, len(params.unpenalized)

    def check(self, params: LassoParams, dataset: Dataset) -> None:
        check_class_weight(params.class_weight, dataset)
        if params.unpenalized and (unknown := set(params.unpenalized) - set(dataset.names)):
            name = min(unknown)
            hint = did_you_mean(name, dataset.names)
            raise ValueError(f"unpenalized names {name!r}, which is not a feature.{hint}")

    def cost(self, candidates: Sequence[LassoParams], shape: Shape) -> Cost:
        rates = self.rates
        rows = shape.rows
        columns = shape.columns + 1
        outputs = shape.classes if shape.classes > 2 else 1
        count = len(candidates)
        cells = rows * columns
        sparse = all(params.mixture > 0 for params in candidates)
        support = min(columns, rows // 2 + 1 if sparse else rows) * outputs
        shared = 0.0
        if uses_moments(shape):
            shared = cells * (rates.gram_cell + rates.gram_product * columns)
            seconds = shared + rates.active_set_entry * (count + columns / 10) * columns**2
            kept = min(CACHE_BYTES, 80 * columns**2)
            memory: float = kept + 48 * columns**2 + 16 * CHUNK_ROWS * columns + 24 * rows
        else:
            gram = min(support, LARGEST_GRAM)
            per_coefficient = rates.row_coefficient + rates.hessian_product * gram
            per_row = per_coefficient * support + rates.row_output * outputs
            per_penalty = rates.penalty + rows * per_row + rates.screen_cell * cells * outputs
            seconds = rates.standardize_cell * cells + (count + _USUAL_WAYPOINTS) * per_penalty
            cell_bytes = 8 - 7 * shape.byte_share * (cells > COMPACT_CELLS) if sparse else 16
            memory = cell_bytes * cells + 48 * rows * outputs + 32 * gram**2
        used = min(columns, rows) if sparse else columns
        per_candidate = rates.predict_product * used * outputs
        per_candidate += rates.predict_output * (shape.classes + 1)
        return Cost(
            fit_seconds=rates.start + seconds,
            row_seconds=rates.predict_cell * used + count * per_candidate,
            swap_seconds=rates.swap_output * (shape.classes + 1),
            memory=memory + 32 * count * outputs * used,
            shared_seconds=shared,
        )

    def fit(
        self, train: DataView, candidates: Sequence[LassoParams], seed: int, scale: bool
    ) -> Model:
        return _fit(train, candidates, scale)

    def restore(self, arrays: NamedArrays, packages: Sequence[str] = ()) -> Model:
        return LinearModel.restore(arrays)


def _default_ratios(shape: Shape) -> list[float]:
    smallest = 1e-2 if shape.columns > shape.rows else 1e-3 if shape.classes else 1e-4
    return [float(f"{ratio:.3g}") for ratio in np.geomspace(1, smallest, GRID_SIZE)]


def _fit(train: DataView, candidates: Sequence[LassoParams], scale: bool) -> LassoModel:
    shared = candidates[0]
    free = np.zeros(len(train.dataset.names), bool)
    for name in shared.unpenalized:
        free[train.dataset.positions[name]] = True
    problem = problem_of(train, shared.class_weight, free[train.columns.feature], scale)
    mixtures = [params.mixture for params in candidates]
    largest = {mixture: problem.largest_penalty(mixture) for mixture in set(mixtures)}
    penalties = np.array(
        [p.strength * largest[p.mixture] if p.penalty is None else p.penalty for p in candidates]
    )
    path = problem.solve(penalties, np.array(mixtures))
    arrays = LinearModel.arrays_of(problem, path, train.n_classes)
    moments = problem.mean[1:], problem.spread[1:]
    model = LassoModel(
        **arrays, candidates=candidates, penalties=penalties, scale=scale, column_moments=moments
    )
    model.warnings = dict.fromkeys(np.flatnonzero(~path.converged).tolist(), NOT_CONVERGED)
    return model


LEARNER = Lasso()
