"""A task: one training set, one learner, and every candidate that can share the fit."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from tenfold_workers.data.label_permutation import LabelPermutation
from tenfold_workers.data.rows import Rows
from tenfold_workers.hashing import meaning
from tenfold_workers.inspection.contributions import ContributionRequest
from tenfold_workers.inspection.partial_dependence import DependenceRequest
from tenfold_workers.inspection.permutation_importance import ImportanceRequest
from tenfold_workers.metrics.scorer import Scorer
from tenfold_workers.postprocessing.spec import PostprocessorSpec
from tenfold_workers.postprocessing.threshold import ThresholdRule
from tenfold_workers.tasks.results import (
    Explanation,
    FinalResult,
    InnerResult,
    OuterResult,
    PermutedScores,
)
from tenfold_workers.training import SharedFit


@dataclass(frozen=True, eq=False)
class Task[Result]:
    kind: ClassVar[str]
    """As the report's `tasks` table names it."""

    shared_fit: SharedFit
    train: Rows
    scorer: Scorer | None = field(default=None, kw_only=True)
    permutation: LabelPermutation | None = field(default=None, kw_only=True)
    target: int = field(default=0, kw_only=True, compare=False)
    """The position of its dataset among the job's."""
    model: str = field(default="", kw_only=True, compare=False)
    """The name of the plan's model that asks for it."""
    seconds: float = field(default=0.0, kw_only=True, compare=False)
    memory: int = field(default=0, kw_only=True, compare=False)
    """Estimated bytes, beside the shared dataset."""
    timeout: float | None = field(default=None, kw_only=True, compare=False)

    @property
    def digest(self) -> str:
        """Of what the task means, which excludes its model's name, its cost and its timeout."""
        return meaning(self)


@dataclass(frozen=True, eq=False)
class InnerFit(Task[InnerResult]):
    """Scores every candidate on each test set."""

    kind = "score"
    tests: tuple[Rows, ...]
    metric: str
    keep_outputs: bool = False
    tree_strength: bool = False
    threshold: ThresholdRule | None = None
    may_serve_refit: bool = field(default=False, compare=False)
    """Whether an outer fold's winner may be among its models."""

    def serves(self, refit: Task[Any]) -> bool:
        """Whether it fits the very model that this task tests."""
        own, other = self.shared_fit, refit.shared_fit
        return (
            self.may_serve_refit
            and isinstance(refit, OuterFit)
            and (self.target, self.train.digest) == (refit.target, refit.train.digest)
            and self.permutation is refit.permutation
            and other.candidates[0] in own.candidates
            and replace(own, candidates=other.candidates).model_digest == other.model_digest
        )


@dataclass(frozen=True, eq=False)
class PermutedFit(Task[PermutedScores]):
    """The same for each of several permutations of the target, and only for the scores."""

    kind = "score"
    tests: tuple[Rows, ...]
    metric: str
    permutations: tuple[LabelPermutation, ...]


@dataclass(frozen=True, eq=False)
class OutOfBagFit(Task[InnerResult]):
    """Scores every candidate on the rows out of its bags, as if they were one test set."""

    kind = "score"
    metric: str
    tree_strength: bool = False


@dataclass(frozen=True, eq=False)
class OuterFit(Task[OuterResult]):
    """Fits an outer fold's winner, and tests it."""

    kind = "assess"
    test: Rows
    metrics: tuple[str, ...]
    importance: ImportanceRequest | None = None
    dependence: DependenceRequest | None = None
    postprocessors: tuple[PostprocessorSpec, ...] = ()


@dataclass(frozen=True, eq=False)
class ExplanationFit(Task[Explanation]):
    """Fits an outer fold's winner again, once all folds have shown which features matter and which
    model is chosen.
    """

    kind = "assess"
    test: Rows
    dependence: DependenceRequest | None
    contributions: ContributionRequest | None


@dataclass(frozen=True, eq=False)
class FinalFit(Task[FinalResult]):
    """Fits the winner to keep."""

    kind = "finalize"
    path: SharedFit
    """The candidates that share the winner's fit."""
    postprocessors: tuple[PostprocessorSpec, ...] = ()
    diagnostics: bool = False
    importance: ImportanceRequest | None = None
    """Both of these are out of bag."""
