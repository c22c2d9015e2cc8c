"""The tasks that fit a search's winner: to test it on an outer fold, or to keep it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.base import Model
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.views import DataView
from tenfold_workers.failures import NOT_FINITE, logged
from tenfold_workers.inspection.contributions import held_out_contributions
from tenfold_workers.inspection.partial_dependence import dependence
from tenfold_workers.inspection.permutation_importance import (
    ImportanceRequest,
    permutation_importance,
)
from tenfold_workers.metrics.scoring import score_prediction
from tenfold_workers.pipeline import in_chunks
from tenfold_workers.postprocessing.spec import PostprocessorSpec
from tenfold_workers.summaries import Coefficients, OutOfBagImportance
from tenfold_workers.tasks.handover import Handover
from tenfold_workers.tasks.results import Explanation, FinalResult, Importance, OuterResult
from tenfold_workers.tasks.specs import ExplanationFit, FinalFit, OuterFit, Task
from tenfold_workers.training import Training


def run_outer_fit(
    task: OuterFit, dataset: Dataset, handover: Handover | None = None
) -> OuterResult:
    winner = _Winner(task, dataset, handover.model if handover else None)
    test = DataView.of(dataset, task.test)
    winner.add_postprocessors(task.postprocessors)
    pipeline = winner.pipeline
    needed = pipeline.needed_features()
    prediction = Prediction.concatenate(
        [pipeline.prediction(_rows_with(part, needed), test.target) for part in in_chunks(test)]
    )
    scores = score_prediction(task.metrics, test.y, prediction, test.weights, test.target.positive)
    if not np.isfinite(prediction.outputs).all() or np.isinf(scores).any():
        raise ValueError(NOT_FINITE)
    importance: Importance | None = None
    if task.importance and task.importance.out_of_bag:
        importance = winner.out_of_bag_importance(task.importance)
    elif task.importance:
        arguments = (
            pipeline,
            DataView.of(dataset, task.train),
            test,
            task.importance,
            winner.training.seed,
        )
        importance = winner.optional("importance", partial(permutation_importance, *arguments))
    curves = None
    if task.dependence:
        compute = partial(dependence, pipeline, test, task.dependence, winner.training.seed)
        curves = winner.optional("dependence", compute)
    return OuterResult(
        prediction=prediction,
        scores=scores,
        importance=importance,
        dependence=curves,
        selected=winner.selected(),
        coefficients=winner.coefficients(),
        warnings=tuple(winner.warnings),
    )


def run_explanation_fit(task: ExplanationFit, dataset: Dataset) -> Explanation:
    training = Training(task.shared_fit, dataset, task.train)
    test = DataView.of(dataset, task.test)
    pipeline, seed = training.refit(), training.seed
    curves = contributions = None
    if task.dependence:
        curves = dependence(pipeline, test, task.dependence, seed)
    if task.contributions:
        train = DataView.of(dataset, task.train)
        contributions = held_out_contributions(pipeline, train, test, task.contributions, seed)
    return Explanation(curves, contributions)


def run_final_fit(task: FinalFit, dataset: Dataset) -> FinalResult:
    winner = _Winner(task, dataset)
    winner.add_postprocessors(task.postprocessors)
    model = winner.pipeline.model
    path = [candidate.params for candidate in task.path.candidates if candidate.prep == winner.prep]
    diagnostics = None
    if task.diagnostics:
        diagnostics = winner.optional("out-of-bag diagnostics", model.out_of_bag().diagnostics)
    return FinalResult(
        saved=winner.pipeline.save(),
        coefficient_path=winner.optional(
            "the coefficient path", partial(model.coefficient_path, winner.train, path)
        ),
        diagnostics=diagnostics,
        importance=winner.out_of_bag_importance(task.importance) if task.importance else None,
        selected=winner.selected(),
        coefficients=winner.coefficients(),
        warnings=tuple(winner.warnings),
    )


def _rows_with(view: DataView, needed: Ints) -> Floats:
    """(rows, features), in which those that are not needed may be 0."""
    if 4 * len(needed) > len(view.columns):
        return view.by_row()
    x = np.zeros((len(view), len(view.columns)))
    x[:, needed] = view.by_column(needed).T
    return x


class _Winner:
    """A task's one candidate, fitted."""

    def __init__(self, task: Task[Any], dataset: Dataset, model: Model | None = None) -> None:
        self.training = Training(task.shared_fit, dataset, task.train)
        self.prep = task.shared_fit.candidates[0].prep
        self.pipeline, self.train = self.training.fit_winner(model, isinstance(task, FinalFit))
        self.training.keep(self.pipeline.model)
        self.warnings = list(self.pipeline.model.warnings.values())

    def optional[Output](self, name: str, compute: Callable[[], Output]) -> Output | None:
        """An output that a model can do without fails alone."""
        try:
            return compute()
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            self.warnings.append(f"{name} failed, and is left out: {logged(error)}")
            return None

    def add_postprocessors(self, specs: Sequence[PostprocessorSpec]) -> None:
        model = self.pipeline.model
        dataset = self.training.dataset
        fitted = [self.optional(spec.title, partial(spec.fit, model, dataset)) for spec in specs]
        steps = (*self.pipeline.postprocessors, *filter(None, fitted))
        self.pipeline = replace(self.pipeline, postprocessors=steps)

    def selected(self) -> Ints | None:
        return np.unique(self.pipeline.encoder.columns.feature) if self.prep.top else None

    def coefficients(self) -> Coefficients | None:
        compute = partial(self.pipeline.model.coefficients, self.train)
        return self.optional("the table of coefficients", compute)

    def out_of_bag_importance(self, request: ImportanceRequest) -> OutOfBagImportance | None:
        arguments = request.groups_of(self.train.dataset), request.max_rows, self.training.seed
        compute = partial(self.pipeline.model.out_of_bag().importance, *arguments)
        return self.optional("importance", compute)
