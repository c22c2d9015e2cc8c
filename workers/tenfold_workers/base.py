"""What a learner, its fitted model and a postprocessor provide."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from tenfold_workers.arrays import Floats, Ints, NamedArrays
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.validation import DamagedModelError, require
from tenfold_workers.data.views import Columns, DataView
from tenfold_workers.jit.threads import chunks
from tenfold_workers.onnx_graph import NotExportableError, Tensor
from tenfold_workers.summaries import (
    CoefficientPath,
    Coefficients,
    OutOfBagDiagnostics,
    OutOfBagImportance,
    TreeStrength,
)


class Params(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        # An estimator's settings may be inf or nan, which as null would share one key.
        ser_json_inf_nan="constants",
    )

    @model_validator(mode="before")
    @classmethod
    def _read_none(cls, given: dict[str, Any]) -> dict[str, Any]:
        """TOML has no null, so an optional parameter takes the word instead."""
        optional = {name for name, field in cls.model_fields.items() if field.default is None}
        return {k: None if k in optional and v == "none" else v for k, v in given.items()}

    @property
    def estimators(self) -> tuple[str, ...]:
        """The classes of other libraries that a fit runs."""
        return ()


Count = Annotated[int, Field(ge=1, le=2**31 - 1, strict=True)]
ClassWeight = Literal["none", "balanced"] | dict[str, Annotated[float, Field(gt=0)]]


@dataclass(frozen=True)
class Shape:
    """The size of a training set, after preprocessing."""

    rows: int
    columns: int
    classes: int
    """0 for regression."""
    byte_share: float = 0.0
    """Of the columns, those that are held in a byte a value."""


@dataclass(frozen=True)
class Cost:
    """An estimate, on one core."""

    fit_seconds: float
    row_seconds: float
    """To predict one row for all the candidates."""
    swap_seconds: float
    """To predict one row with one group of columns swapped."""
    memory: float
    """Bytes, beside the shared dataset."""
    shared_seconds: float = 0
    """The part of the fit that training sets made of the same folds do only once."""


@dataclass(frozen=True, eq=False)
class Swap:
    """Variants of some rows, in which one group of columns at a time takes other values."""

    donors: Floats
    """(donors, columns): where the values come from."""
    picks: Ints
    """(variants, rows): each row's donor in each variant."""
    groups: Sequence[Ints]
    """Sets of columns. None is empty, and no two overlap."""


@dataclass(frozen=True, eq=False)
class Paths:
    """Ways to go from background rows to any row, by taking its values a few columns at a time."""

    starts: Floats
    """(paths, columns): each path's background row."""
    switches: Ints
    """(paths, columns): the step, from 1, at which a column takes the row's own value."""
    steps: int
    only_mean: bool = False
    """Only each path's changes will be averaged, so a model may give each an unbiased estimate."""


type UnseenLabels = Mapping[int, Sequence[str]]
"""By feature index, the labels of new rows that training lacked. Label `k` has code `-1 - k`."""


class Model(ABC):
    """One training set's fit for several candidates."""

    warnings: Mapping[int, str] = {}
    """By candidate: what the user should know, such as that it did not converge."""

    breaks_ties: ClassVar[bool] = False
    """It settles a tied vote by a rule that its ONNX form lacks."""

    @property
    def stores_training_rows(self) -> bool:
        """Whether training rows can be read back from its saved or exported form."""
        return False

    @abstractmethod
    def predict(self, x: Floats) -> Floats:
        """(rows, columns), C order -> (candidates, rows, outputs): a number, or probabilities."""

    def with_unseen_labels(self, labels: UnseenLabels) -> Model | None:
        """Return a model that decodes these labels, or None if they are missing values to it."""
        return None

    def predict_view(self, view: DataView) -> Floats:
        """The same, for a model that need not read every column."""
        return self.predict(view.by_row())

    @abstractmethod
    def export(self) -> NamedArrays:
        """All that `Learner.restore` needs to predict again. For a model of one candidate."""

    def validate(self, columns: Columns) -> int:
        """Of a restored model: raises ValueError unless it can safely predict from these columns.
        Gives its number of outputs.
        """
        raise NotImplementedError

    def to_onnx(self, x: Tensor) -> Tensor:
        """(rows, columns) -> (rows, outputs), for a model of one candidate."""
        raise NotExportableError(
            "it is, or blends, another library's estimator. Name one of tenfold's own learners "
            "with --model, or pickle report.model()"
        )

    def predict_swapped(self, x: Floats, swap: Swap) -> Floats:
        """(groups, variants, rows, outputs), for a model of one candidate."""
        return predict_each_variant(self.predict, x, swap)

    def predict_paths(self, x: Floats, paths: Paths) -> Floats:
        """(rows, paths, steps + 1, outputs), for a model of one candidate."""
        return predict_each_step(self.predict, x, paths)

    def with_other_targets(self, x: Floats) -> Callable[[Floats], Floats]:
        """Where its learner `is_lazy`: from any target of its training rows, `predict(x)` as a fit
        to that target would give it.
        """
        raise NotImplementedError

    def of_candidate(self, position: int) -> Model:
        """Where its learner `reuses_search_fit`: what that candidate's own fit would do."""
        raise NotImplementedError

    def without_training_rows(self) -> Model | None:
        """For a model that is slow to fit: one that only predicts, to keep for later tasks."""
        return None

    def decision_model(self) -> Model | None:
        """For a classifier without probabilities: a model whose outputs rank the rows."""
        return None

    def used_columns(self) -> Ints | None:
        """The only columns that can change a prediction, where that is known."""
        return None

    def squared_error(self, test: DataView) -> Floats | None:
        """Each candidate's weighted mean squared error, if it can be had without predicting."""
        return None

    def coefficients(self, train: DataView) -> Coefficients | None:
        """For a model of one candidate, and the rows that it was fitted on."""
        return None

    def coefficient_path(self, train: DataView, path: Sequence[Any]) -> CoefficientPath | None:
        """`path` has the parameters of the candidates that share this one's fit."""
        return None

    def out_of_bag(self) -> OutOfBag:
        """Asked only where its learner's `has_out_of_bag_rows` holds."""
        raise NotImplementedError


class Postprocessor(ABC):
    """A step after the model. It is part of the pipeline, so inspection and `predict` see it."""

    name: ClassVar[str]
    """Of its arrays in a saved model."""
    changes_outputs: ClassVar[bool] = False
    """Whether it has a `transform`."""

    @property
    def takes_decision(self) -> bool:
        """Whether the model should give it decision values, in place of labels."""
        return False

    def transform(self, outputs: Floats) -> Floats:
        """(..., rows, outputs), for a step that changes the numbers or the probabilities."""
        return outputs

    def to_onnx(self, outputs: Tensor) -> Tensor:
        """The same as `transform`."""
        assert not self.changes_outputs
        return outputs

    def apply(self, prediction: Prediction, x: Floats, encoded: Floats) -> Prediction:
        """`x` has the dataset's features, and `encoded` the columns that the model saw."""
        return prediction.with_outputs(self.transform(prediction.outputs))

    def used_features(self) -> Ints:
        """Those that it reads from `x`."""
        return np.zeros(0, np.int64)

    def validate(self, levels: Ints, outputs: int) -> None:
        """Of a restored one: raises ValueError unless it suits these features and outputs."""
        require(outputs == 1, f"its {self.name} is for another target")

    @abstractmethod
    def export(self) -> NamedArrays: ...


class OutOfBag(ABC):
    """What a bagged model can tell from the training rows that each member did not draw."""

    @abstractmethod
    def scores(self, metric: str) -> Floats:
        """(candidates,)"""

    @abstractmethod
    def importance(
        self, groups: Sequence[Sequence[int]], max_rows: int | None, seed: int
    ) -> OutOfBagImportance: ...

    @abstractmethod
    def tree_strength(self) -> TreeStrength: ...

    @abstractmethod
    def diagnostics(self) -> OutOfBagDiagnostics: ...

    @abstractmethod
    def prediction_interval(self, level: float) -> Postprocessor: ...


@dataclass(frozen=True)
class Budget:
    """A learner's place in the default plan, which is scaled down to fit."""

    seconds: float
    """Of one core."""
    fewest_rows: int
    """A training set is sampled down to no fewer."""
    give_up_at: float = math.inf
    """If it still costs this many budgets, it is left out."""


class Learner[P: Params](ABC):
    params: type[P]
    title: ClassVar[str]
    """As a paper would name it, with its article."""
    native: ClassVar[bool] = False
    """Takes categories and missing values as they are, not one-hot coded and imputed."""
    scaled: ClassVar[bool] = False
    """The default for `prep.scale`."""
    scales_itself: ClassVar[bool] = False
    """Gets unscaled columns, and honours the `scale` argument of `fit`."""
    bagged: ClassVar[bool] = False
    """Its models may have `out_of_bag`."""
    is_lazy: ClassVar[bool] = False
    """It looks at the target only as it predicts, so one fit can serve any number of targets."""
    wraps_estimator: ClassVar[bool] = False
    """A plan names another library's class for it, as `estimator`."""
    blends: ClassVar[bool] = False
    """It is not tuned, but made of the other models. Its parameters are `members` and `weights`."""
    blend_each_fit: ClassVar[bool] = False
    """Its fit groups differ enough for a blend to be offered the best of each, not only of all."""
    tries_log_target: ClassVar[bool] = False
    """In the default plan, it is also fitted to the logarithm of a skewed target."""
    exact_path: ClassVar[bool] = True
    """A shared fit predicts just what a candidate's own would, not only to a solver's tolerance."""
    reuses_search_fit: ClassVar[bool] = False
    """A winner's model can be taken from a tuning fit on the same rows."""
    column_lists: ClassVar[tuple[str, ...]] = ()
    """Parameters that are lists of columns, and so are not axes of a grid."""
    more_is_better: ClassVar[tuple[str, ...]] = ()
    """Parameters whose largest value tends to win, so that a wider grid is not worth advising."""
    budget: ClassVar[Budget | None] = None
    rates: Any = None
    """A dataclass of the seconds that `cost` multiplies its counts by."""

    @abstractmethod
    def path(self, params: P) -> set[str]:
        """The parameters whose values can all share one fit."""

    @abstractmethod
    def default_grid(self, shape: Shape) -> dict[str, list[Any]]: ...

    @abstractmethod
    def complexity(self, params: P, shape: Shape) -> tuple[float, ...]:
        """Orders candidates, simplest first."""

    @abstractmethod
    def cost(self, candidates: Sequence[P], shape: Shape) -> Cost: ...

    @abstractmethod
    def fit(self, train: DataView, candidates: Sequence[P], seed: int, scale: bool) -> Model:
        """One fit for candidates that differ only along the path. `seed` has 63 bits."""

    @abstractmethod
    def restore(self, arrays: NamedArrays, packages: Sequence[str] = ()) -> Model:
        """Trusts nothing in the arrays: see `data.validation`. `packages` are those, beyond the
        usual, from which an estimator may be loaded.
        """

    def example_grid(self, n_classes: int) -> dict[str, list[Any]]:
        """A few quick candidates that share a fit, for compiling kernels and for tests."""
        return self.default_grid(Shape(rows=40, columns=3, classes=n_classes))

    def portfolio(self, shape: Shape) -> list[dict[str, list[Any]]]:
        """Its grids in the default plan. If that costs too much, only the first is kept."""
        return [self.default_grid(shape)]

    def cheaper_grids(self, grid: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        """Parameters to fix in the default grid, one after another, while it is over budget."""
        return iter(())

    def param_bounds(self, n_features: int) -> dict[str, tuple[float, float]]:
        """Values past which a grid cannot usefully go. 0 always is one."""
        return {}

    def checkpoints(self, params: P) -> list[dict[str, Any]]:
        """For early stopping: the changes that make a candidate of each point where it may stop."""
        return []

    def stages(
        self, train: DataView, candidates: Sequence[P], seed: int, watched: Sequence[DataView]
    ) -> Iterator[Floats]:
        """For candidates with checkpoints, simplest first: the outputs of each for the watched
        rows, one view after another, as it is reached in one fit.
        """
        raise NotImplementedError

    def fits_log_odds(self, params: P) -> bool:
        """If so, those are calibrated in place of its probabilities."""
        return False

    def gives_probabilities(self, params: P) -> bool:
        return True

    def describe(self, candidates: Sequence[P]) -> str:
        return self.title

    def check(self, params: P, dataset: Dataset) -> None:
        """Raises ValueError, with the reason and the fix, if this makes no sense for the data."""

    def check_estimator(self, estimator: str, packages: Sequence[str]) -> None:
        """Raises ValueError, before anything is imported, unless a plan may name this class."""

    def obstacle(self, params: P, shape: Shape) -> str | None:
        """Why a candidate cannot be fitted on so small a training set, if it cannot."""
        return None

    def has_out_of_bag_rows(self, params: P, rows: int) -> bool:
        return False

    def out_of_bag_leak(self, dataset: Dataset, rows: int) -> str | None:
        """How its own fit would see the target of a row out of bag, if it would."""
        return None

    def calibration_rows(self, params: P, rows: int) -> int:
        """How many out-of-bag rows it can calibrate a prediction interval on."""
        return 0

    def restore_interval(self, arrays: NamedArrays, model: Model) -> Postprocessor:
        """One that `OutOfBag.prediction_interval` made."""
        raise DamagedModelError("its learner has no interval of its own")


def predict_each_variant(predict: Callable[[Floats], Floats], x: Floats, swap: Swap) -> Floats:
    """The way that suits any model. Variants are stacked, as a call can cost more than its rows."""
    out = []
    for columns in swap.groups:
        for some in chunks(len(swap.picks), 2**22 // x.size):
            picks = swap.picks[some]
            variants = np.tile(x, (len(picks), 1))
            variants[:, columns] = swap.donors[np.ix_(picks.ravel(), columns)]
            out.append(predict(variants)[0])
    return np.concatenate(out).reshape(len(swap.groups), len(swap.picks), len(x), -1)


def predict_each_step(predict: Callable[[Floats], Floats], x: Floats, paths: Paths) -> Floats:
    """The way that suits any model."""
    shape = len(x), len(paths.starts), paths.steps + 1
    out = []
    for part in chunks(math.prod(shape), 2**22 // x.shape[1]):
        row, path, step = np.unravel_index(np.arange(part.start, part.stop), shape)
        own = paths.switches[path] <= step[:, None]
        out.append(predict(np.where(own, x[row], paths.starts[path]))[0])
    return np.concatenate(out).reshape(*shape, -1)


def fitting_weights(train: DataView, class_weight: ClassWeight = "none") -> Floats:
    """Row weights times class weights, with a mean of 1."""
    weights = np.ones(len(train)) if train.weights is None else train.weights
    if class_weight != "none":
        codes = train.y.astype(np.int64)
        if class_weight == "balanced":
            totals = np.bincount(codes, weights, train.n_classes)
            factors = 1 / np.where(totals > 0, totals, 1)
        else:
            factors = np.array([class_weight.get(label, 1) for label in train.dataset.classes])
        weights = weights * factors[codes]
    return np.asarray(weights / weights.mean())


def check_class_weight(class_weight: ClassWeight, dataset: Dataset) -> None:
    if class_weight != "none" and not dataset.classes:
        raise ValueError("class_weight needs classes, and this is a regression: remove it")
    if isinstance(class_weight, dict) and (unknown := class_weight.keys() - set(dataset.classes)):
        known = ", ".join(dataset.classes)
        raise ValueError(f"class_weight names {min(unknown)!r}; the classes are {known}")
