"""Tiny tasks that get a learner's kernels compiled, so that one process can do it for all."""

import numpy as np

from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.datasets import Datasets, to_arrow
from tenfold_workers.data.rows import Partition, Rows
from tenfold_workers.inspection.contributions import ContributionRequest
from tenfold_workers.inspection.permutation_importance import ImportanceRequest
from tenfold_workers.learners.registry import learner_named
from tenfold_workers.metrics.registry import metrics_for
from tenfold_workers.preprocessing.params import PrepParams
from tenfold_workers.tasks.execute import execute
from tenfold_workers.tasks.specs import ExplanationFit, InnerFit, OuterFit
from tenfold_workers.training import Candidate, SharedFit

_ROWS, _FOLDS = 48, 4


def warm_up(name: str, n_classes: int) -> None:
    learner = learner_named(name)
    if learner.wraps_estimator or learner.blends:
        return
    x = np.random.default_rng(0).random((_ROWS, 3))
    y = np.arange(_ROWS) % (n_classes or 7)
    dataset = Datasets(to_arrow([Dataset.of(x, y, classes=tuple("abc"[:n_classes]))]))[0]
    partition = Partition((np.arange(_ROWS) // (_ROWS // _FOLDS)).astype(np.int8))
    train, test = Rows(partition, (0,), others=True), Rows(partition, (0,))
    grid = learner.example_grid(n_classes)
    params = learner.params(**{key: values[-1] for key, values in grid.items()})
    shared_fit = SharedFit(name, (Candidate(params, PrepParams(scale=learner.scaled)),), None, 0)
    metrics = metrics_for(dataset.target.task)
    importance = ImportanceRequest(None, 1, metrics[0], None)
    execute(InnerFit(shared_fit, train, (test,), metrics[0], tree_strength=learner.bagged), dataset)
    execute(OuterFit(shared_fit, train, test, metrics, importance), dataset)
    contributions = ContributionRequest(rows=2, background_rows=2, columns=np.arange(3))
    execute(ExplanationFit(shared_fit, train, test, None, contributions), dataset)
