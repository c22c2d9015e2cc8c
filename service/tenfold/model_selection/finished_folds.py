"""The outer folds that a running sweep has finished, for whoever is watching it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tenfold.model_selection.model_run import ModelRun, Position
from tenfold.model_selection.workflow import Workflow
from tenfold_workers.arrays import Floats


@dataclass
class FinishedFolds:
    runs: Sequence[ModelRun] = ()
    """The baseline's is the last."""
    _rankings: dict[int, list[ModelRun]] = field(default_factory=dict)

    def watch(
        self, fold: Workflow[list[ModelRun]], positions: Sequence[Position]
    ) -> Workflow[list[ModelRun]]:
        ranking = yield from fold
        self._rankings |= {position: ranking for position in positions if position is not None}
        return ranking

    def of_each_model(self) -> dict[str, list[Floats]]:
        """Each fold's scores, in the order of the sweep's metrics. A failed model is left out."""
        return {
            run.spec.name: [fold.result.scores for fold in run.folds.values()]
            for run in self.runs
            if not run.faults
        }

    def of_auto(self) -> list[Floats]:
        """The same, for the model that each fold's inner scores chose."""
        models = [run for run in self.runs[:-1] if not run.faults]
        return [
            next(run for run in ranking if run in models).folds[position].result.scores
            for position, ranking in (self._rankings.items() if models else ())
        ]
