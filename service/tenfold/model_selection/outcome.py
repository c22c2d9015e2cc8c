"""What a finished sweep hands to the report."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from tenfold.model_selection.selection import SearchResult
from tenfold.model_selection.sweep import ModelSpec, Sweep
from tenfold_workers.arrays import Floats
from tenfold_workers.inspection.partial_dependence import DependenceGrid
from tenfold_workers.postprocessing.calibration import Calibration
from tenfold_workers.postprocessing.threshold import Threshold
from tenfold_workers.summaries import TreeStrength
from tenfold_workers.tasks.results import FinalResult, OuterResult, Refit


class Winner(NamedTuple):
    """All that a search settled about the model to refit."""

    candidate: int
    smearing: float = 1.0
    members: tuple[Member, ...] = ()
    calibration: Calibration | None = None
    threshold: Threshold | None = None


class Member(NamedTuple):
    """Of an ensemble."""

    spec: ModelSpec
    winner: Winner
    weight: float


@dataclass(frozen=True, eq=False)
class Fitted[Result: Refit]:
    search: SearchResult | None
    """None where there was nothing to choose."""
    winner: Winner
    result: Result


@dataclass(frozen=True, eq=False)
class ModelOutcome:
    spec: ModelSpec
    folds: list[Fitted[OuterResult]]
    """One for each of `design.outer`. Importance is in all or in none, and so is dependence."""
    final: Fitted[FinalResult]
    grids: tuple[DependenceGrid, ...] = ()
    """What the folds' dependence refers to."""
    tree_strength: list[tuple[list[int], TreeStrength]] = field(default_factory=list)
    """From the final search: each fit group's candidates, and their figures."""

    @property
    def fits(self) -> list[Fitted[Refit]]:
        return [*self.folds, self.final]


class TaskRecord(NamedTuple):
    model: str
    kind: str
    """score, assess or finalize."""
    key: str
    n_train: int
    candidates: int
    seconds: float
    memory_bytes: int
    model_bytes: int
    reused: bool


class CurvePoint(NamedTuple):
    """One outer split's score on the tuning metric, from a fraction of its training rows."""

    model: str
    fraction: float
    n_train: int
    repeat: int
    fold: int
    value: float


@dataclass(frozen=True, eq=False)
class Outcome:
    sweep: Sweep
    models: list[ModelOutcome]
    """Those that could be fitted in every fold."""
    baseline: ModelOutcome
    auto: list[int]
    """For each outer split, the position of the model that its inner scores chose."""
    chosen: ModelOutcome
    """The same for the final fit."""
    warnings: list[str]
    """From the fits: failed candidates and models, and lack of convergence."""
    tasks: Iterable[list[TaskRecord]] = ()
    """In chunks, which can be read once."""
    versions: dict[str, str] = field(default_factory=dict)
    """The fingerprint of the code. The coordinator adds these two."""
    learning_curve: list[CurvePoint] = field(default_factory=list)
    permutations: dict[str, Floats] = field(default_factory=dict)
    """By model: its mean score on the real labels, and then on each permutation. NaN if it failed.
    """

    @property
    def with_baseline(self) -> list[ModelOutcome]:
        return [*self.models, self.baseline]
