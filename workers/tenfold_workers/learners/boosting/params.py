"""What a plan may say of a booster."""

from typing import Annotated, Literal

from pydantic import Field

from tenfold_workers.base import ClassWeight, Count, Params, check_class_weight
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.text import did_you_mean

MOST_BINS = 255
"""With the one for missing values."""
MOST_LEAVES = 4096
MOST_ROUNDS = 100_000

Fraction = Annotated[float, Field(gt=0, le=1)]


class BoostParams(Params):
    learning_rate: Annotated[float, Field(ge=1e-4, le=1)] = 0.05
    rounds: Annotated[Count, Field(le=MOST_ROUNDS)] = 2000
    early_stopping: bool = True
    leaves: Annotated[Count, Field(ge=2, le=MOST_LEAVES)] = 31
    max_depth: Count | None = None
    min_leaf: Count = 5
    l2: Annotated[float, Field(ge=0, le=1e9)] = 1
    column_fraction: Fraction = 1
    row_fraction: Fraction = 1
    random_cuts: bool = False
    symmetric: bool = False
    bins: Annotated[Count, Field(ge=3, le=MOST_BINS)] | None = None
    monotone: dict[str, Literal[-1, 0, 1]] = {}
    loss: Literal["squared_error", "absolute_error", "poisson", "log_loss"] | None = None
    class_weight: ClassWeight = "none"

    def bins_for(self, rows: int) -> int:
        """With few rows the time goes to scanning the bins, unless the cuts are random."""
        return self.bins or (64 if rows < 20_000 and not self.random_cuts else MOST_BINS)

    def leaves_for(self, rows: int) -> int:
        return max(2, min(self.leaves, rows, 2 ** min(self.max_depth or 30, 30)))

    def check(self, dataset: Dataset) -> None:
        check_class_weight(self.class_weight, dataset)
        if self.loss is not None and (self.loss == "log_loss") != bool(dataset.classes):
            options = "log_loss" if dataset.classes else "squared_error, absolute_error or poisson"
            raise ValueError(f"loss {self.loss!r} does not suit this target: use {options}")
        if self.loss == "poisson" and dataset.y.min() < 0:
            raise ValueError("loss 'poisson' is for counts, and the target has negative values")
        if self.monotone and dataset.n_classes > 2:
            raise ValueError("monotone needs a number or two classes as the target: remove it")
        for name in self.monotone:
            if name not in dataset.positions:
                hint = did_you_mean(name, dataset.names)
                raise ValueError(f"monotone names {name!r}, which is not a feature.{hint}")
            if dataset.levels[dataset.positions[name]]:
                raise ValueError(f"monotone names {name!r}, a category, whose levels have no order")
