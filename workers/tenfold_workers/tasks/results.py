"""What each kind of task gives. Candidates and test sets are given by position in the task."""

from dataclasses import dataclass

from tenfold_workers.arrays import Bools, Floats, Ints
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.records import Record, loads
from tenfold_workers.inspection.contributions import Contributions
from tenfold_workers.inspection.partial_dependence import Curves
from tenfold_workers.inspection.permutation_importance import PermutationImportance
from tenfold_workers.summaries import (
    CoefficientPath,
    Coefficients,
    OutOfBagDiagnostics,
    OutOfBagImportance,
    TreeStrength,
)

Importance = PermutationImportance | OutOfBagImportance


@dataclass(frozen=True, eq=False)
class Failure(Record):
    """In place of the result of a task in which nothing worked."""

    cause: str


@dataclass(frozen=True, order=True)
class CandidateFailure(Record):
    test: int
    candidate: int
    cause: str


@dataclass(frozen=True, eq=False)
class InnerResult(Record):
    scores: Floats
    """(tests, candidates). NaN where the metric is undefined, or the candidate failed."""
    failures: tuple[CandidateFailure, ...] = ()
    warnings: tuple[str, ...] = ()
    outputs: tuple[Floats, ...] | None = None
    """For each test set: (candidates, rows, outputs)."""
    decisions: tuple[Floats, ...] | None = None
    """The same, for a classifier without probabilities."""
    tree_strength: TreeStrength | None = None
    smearing: Floats | None = None
    """(tests, candidates), where the target is transformed."""


@dataclass(frozen=True, eq=False)
class PermutedScores(Record):
    scores: Floats
    failed: Bools
    """Both (permutations, tests, candidates)"""


@dataclass(frozen=True, eq=False, kw_only=True)
class Refit(Record):
    """Of a search's winner. What was not asked for, or failed with a warning, is None."""

    warnings: tuple[str, ...] = ()
    selected: Ints | None = None
    """The features that `prep.top` kept."""
    coefficients: Coefficients | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class OuterResult(Refit):
    prediction: Prediction
    """In the order of `test.indices()`."""
    scores: Floats
    """In the order of the task's metrics."""
    importance: Importance | None = None
    dependence: tuple[Curves, ...] | None = None
    contributions: Contributions | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class FinalResult(Refit):
    saved: bytes
    """For `load_pipeline`."""
    coefficient_path: CoefficientPath | None = None
    diagnostics: OutOfBagDiagnostics | None = None
    importance: OutOfBagImportance | None = None


@dataclass(frozen=True, eq=False)
class Explanation(Record):
    dependence: tuple[Curves, ...] | None
    contributions: Contributions | None


@dataclass(frozen=True, eq=False)
class Completion(Record):
    """What `execute` gives, and the result store keeps."""

    result: InnerResult | PermutedScores | OuterResult | FinalResult | Explanation | Failure
    seconds: float
    memory_bytes: int

    @staticmethod
    def of(packed: bytes) -> Completion:
        completion = loads(packed)
        assert isinstance(completion, Completion)
        return completion

    @property
    def has_failures(self) -> bool:
        if isinstance(self.result, InnerResult):
            return bool(self.result.failures)
        if isinstance(self.result, PermutedScores):
            return bool(self.result.failed.any())
        return isinstance(self.result, Failure)
