"""Scores for many permutations of the target, on one training set."""

from collections.abc import Iterator

import numpy as np

from tenfold_workers.arrays import Floats
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.views import DataView
from tenfold_workers.learners.registry import learner_named
from tenfold_workers.metrics.scoring import score
from tenfold_workers.pipeline import CHUNK_CELLS
from tenfold_workers.tasks.inner_fit import run_inner_fit
from tenfold_workers.tasks.results import PermutedScores
from tenfold_workers.tasks.specs import InnerFit, PermutedFit
from tenfold_workers.training import SharedFit, Training


def run_permuted_fit(task: PermutedFit, dataset: Dataset) -> PermutedScores:
    tested = sum(test.size for test in task.tests)
    moves_weights = task.permutations[0].moves_weights(dataset)
    if fits_once(task.shared_fit, dataset, tested) and not moves_weights:
        scores = np.array(list(_from_one_fit(task, dataset)))
        return PermutedScores(scores, np.isinf(scores))
    fit = InnerFit(task.shared_fit, task.train, task.tests, task.metric)
    results = [run_inner_fit(fit, own.apply(dataset)) for own in task.permutations]
    scores = np.array([result.scores for result in results])
    failed = np.zeros(scores.shape, bool)
    for place, result in enumerate(results):
        for failure in result.failures:
            failed[place, failure.test, failure.candidate] = True
    return PermutedScores(scores, failed)


def fits_once(fit: SharedFit, dataset: Dataset, tested: int) -> bool:
    """Whether the target enters nothing before the predictions, and those all fit in memory."""
    selects = fit.max_train_rows or any(fit.by_top)
    cells = tested * max(len(dataset.names), len(fit.candidates) * dataset.target.outputs)
    return learner_named(fit.learner).is_lazy and not selects and cells <= CHUNK_CELLS


def _from_one_fit(task: PermutedFit, dataset: Dataset) -> Iterator[list[Floats]]:
    every = range(len(task.shared_fit.candidates))
    pipeline, train = Training(task.shared_fit, dataset, task.train).fit(every)
    tests = [pipeline.encoder.apply(DataView.of(dataset, rows)) for rows in task.tests]
    predictors = [pipeline.model.with_other_targets(test.by_row()) for test in tests]
    positive = dataset.target.positive
    for permutation in task.permutations:
        y = permutation.apply(dataset).y
        yield [
            score(task.metric, y[test.rows], predict(y[train.rows]), test.weights, positive)
            for test, predict in zip(tests, predictors, strict=True)
        ]
