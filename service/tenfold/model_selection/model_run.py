"""What has come of one model so far, over all outer folds, and what to tell the user of it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from tenfold.model_selection.outcome import Fitted, ModelOutcome
from tenfold.model_selection.sweep import ModelSpec
from tenfold.model_selection.task_factory import TaskFactory
from tenfold.text import counted
from tenfold_workers.failures import NO_PROBABILITIES
from tenfold_workers.inspection.partial_dependence import DependenceGrid
from tenfold_workers.summaries import TreeStrength
from tenfold_workers.tasks.results import FinalResult, OuterResult

type Position = int | None
"""An outer split's, or None for the final fit."""

_MOST_WARNINGS = 5


@dataclass(eq=False)
class ModelRun:
    tasks: TaskFactory
    folds: dict[int, Fitted[OuterResult]] = field(default_factory=dict)
    final: Fitted[FinalResult] | None = None
    grids: tuple[DependenceGrid, ...] = ()
    tree_strength: list[tuple[list[int], TreeStrength]] = field(default_factory=list)
    faults: dict[Position, str] = field(default_factory=dict)
    """With any, the model is left out whole, for no fold is dropped from a mean."""
    remarks: Counter[str] = field(default_factory=Counter)

    @property
    def spec(self) -> ModelSpec:
        return self.tasks.spec

    def outcome(self) -> ModelOutcome:
        assert self.final is not None
        folds = [self.folds[position] for position in sorted(self.folds)]
        for output in ("importance", "dependence"):
            if len({getattr(fold.result, output) is None for fold in folds}) > 1:
                without: dict[str, Any] = {output: None}
                folds = [replace(fold, result=replace(fold.result, **without)) for fold in folds]
        tree_strength = sorted(self.tree_strength, key=lambda own: own[0])
        return ModelOutcome(self.spec, folds, self.final, self.grids, tree_strength)

    def fault(self) -> str:
        """The same one, in whatever order the tasks ended."""
        first = None if None in self.faults else min(p for p in self.faults if p is not None)
        return self.faults[first].rstrip(".")

    def warnings(self) -> list[str]:
        name = self.spec.name
        if self.faults:
            return [f"{name} failed, and is left out of the report: {self.fault()}."]
        failed: dict[str, set[int]] = defaultdict(set)
        for fit in [*self.folds.values(), self.final]:
            for failure in fit.search.trials.failures if fit and fit.search else ():
                failed[failure.cause].add(failure.candidate)
        failures = [
            f"{name}: {self._naming(candidates)} failed, and could not win there: "
            f"{cause.rstrip('.')}."
            for cause, candidates in sorted(failed.items())
        ]
        remarks = [
            f"{name}, in {counted(count, 'fit')}: {text.rstrip('.')}."
            for text, count in sorted(self.remarks.items(), key=lambda item: (-item[1], item[0]))
            if not (self.spec.calibrate and text.startswith(NO_PROBABILITIES))
        ]
        return failures[:_MOST_WARNINGS] + remarks[:_MOST_WARNINGS]

    def _naming(self, candidates: set[int]) -> str:
        first = self.spec.settings[min(candidates)]
        example = ", ".join(f"{name} = {value}" for name, value in first.items())
        if len(candidates) == 1:
            return f"candidate {min(candidates)} ({example})"
        return f"{len(candidates)} candidates (such as {example})"
