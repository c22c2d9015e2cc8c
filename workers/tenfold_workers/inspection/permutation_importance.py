"""Permutation importance: the rise in held-out loss when a feature is shuffled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.records import Record
from tenfold_workers.data.views import DataView
from tenfold_workers.hashing import generator, pick_rows
from tenfold_workers.inspection.swaps import Probe
from tenfold_workers.metrics.influence import row_influence
from tenfold_workers.metrics.registry import METRICS
from tenfold_workers.metrics.scoring import score
from tenfold_workers.pipeline import Pipeline

_FEWEST_TO_SHUFFLE = 10


@dataclass(frozen=True, eq=False)
class ImportanceRequest:
    groups: tuple[tuple[int, ...], ...] | None
    """Features that are shuffled together. None is every feature alone."""
    repeats: int
    metric: str
    max_rows: int | None
    within_fold: bool = True
    """False where a test set holds too few units to shuffle, so other rows lend their values."""
    out_of_bag: bool = False
    units: Ints | None = None
    """For each test row: equal for rows that are not independent."""

    def groups_of(self, dataset: Dataset) -> Sequence[tuple[int, ...]]:
        return self.groups or [(feature,) for feature in range(len(dataset.names))]


@dataclass(frozen=True, eq=False)
class PermutationImportance(Record):
    rises: Floats
    """(groups, shuffles): in the loss."""
    se: Floats
    """(groups,): of the mean rise, from the differences between the test set's units."""
    concentration: float
    """The sum of those units' squared shares of the weight: 1 for one unit, and 1 / n for n alike.
    """

    @property
    def mean(self) -> Floats:
        return np.asarray(self.rises.mean(axis=1))


def permutation_importance(
    pipeline: Pipeline, train: DataView, test: DataView, request: ImportanceRequest, seed: int
) -> PermutationImportance:
    picked = pick_rows(len(test), request.max_rows, seed, "importance rows")
    test = test.take(picked)
    units = picked if request.units is None else request.units[picked]
    order = np.argsort(units, kind="stable")
    starts = np.unique(units[order], return_index=True)[1]
    x = test.by_row()
    random = generator(seed, "shuffles")
    shape = request.repeats, len(test)
    if request.within_fold and len(test) >= _FEWEST_TO_SHUFFLE:
        donors = x
        picks = random.permuted(np.tile(np.arange(len(test)), (shape[0], 1)), axis=1)
    else:
        lenders, picks = np.unique(random.integers(len(train), size=shape), return_inverse=True)
        donors = train.take(lenders).by_row()
        picks = picks.reshape(shape)

    metric = METRICS[request.metric]

    def loss(predicted: Floats) -> Floats:
        flat = predicted.reshape(-1, *predicted.shape[-2:])
        value = score(request.metric, test.y, flat, test.weights, test.target.positive)
        return metric.as_loss(value).reshape(predicted.shape[:-2])

    def influence_by_unit(predicted: Floats) -> Floats:
        """From (groups, shuffles, rows, outputs) to (groups, units)."""
        if len(starts) == 1:
            return np.zeros((len(predicted), 1))
        flat = predicted.reshape(-1, *predicted.shape[-2:])
        parts = row_influence(metric, test.y, flat, test.weights, test.target.positive)
        by_row = parts.reshape(predicted.shape[:-1]).mean(axis=1)
        return np.asarray(np.add.reduceat(by_row[:, order], starts, axis=1))

    probe = Probe(pipeline.for_metric(request.metric), x, test.target.outputs)
    groups = request.groups_of(test.dataset)
    before = loss(probe.prediction)
    after = np.full((len(groups), request.repeats), before)
    own, se = influence_by_unit(probe.prediction[None, None]), np.zeros(len(groups))
    for positions, predicted in probe.swapped(donors, picks, groups):
        after[positions] = loss(predicted)
        se[positions] = np.hypot.reduce(influence_by_unit(predicted) - own, axis=1, initial=0)
    weights = np.ones(len(test)) if test.weights is None else test.weights
    shares = np.add.reduceat(weights[order], starts) / weights.sum()
    return PermutationImportance(after - before, se, float(shares @ shares))
