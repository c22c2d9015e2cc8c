"""Early stopping, with a stopping point for each test set.

Two outer folds can share an inner fit, each being the other's inner test set. Neither may decide
how long the fit that serves it runs, so each test set is judged as if it were the only one.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Floats
from tenfold_workers.base import Shape
from tenfold_workers.data.views import DataView
from tenfold_workers.metrics.registry import METRICS
from tenfold_workers.postprocessing.threshold import ThresholdRule, tuning_score
from tenfold_workers.training import Training

PATIENCE = 3
"""Checkpoints in a row that do not improve on the best."""


class Stage(NamedTuple):
    """A checkpoint on one test set."""

    outputs: Floats
    """(rows, outputs)"""
    score: Floats
    smearing: float


def staged_outputs(
    training: Training,
    candidates: Sequence[int],
    tests: Sequence[DataView],
    metric: str,
    threshold: ThresholdRule | None,
) -> Iterator[tuple[int, list[int], Stage]]:
    """Yields a test set's position, some candidates, and how they do on it.
    Candidates past a test set's stopping point are given those at that point.
    """
    learner, every = training.learner, training.shared_fit.candidates
    encoder, train = training.preprocess(every[candidates[0]].prep)
    shape = Shape(len(train), len(train.columns), train.n_classes)
    ordered = sorted(candidates, key=lambda c: learner.complexity(every[c].params, shape))
    watched = [encoder.apply(test) for test in tests]
    ends = np.cumsum([len(test) for test in tests])
    watches = {position: _Watch(test, metric, threshold) for position, test in enumerate(tests)}
    stages = learner.stages(train, [every[c].params for c in ordered], training.seed, watched)
    for stage, outputs in enumerate(stages):
        for position, watch in list(watches.items()):
            own = outputs[ends[position] - len(watch.test) : ends[position]]
            smearing = np.ones(1)
            if training.back_transform:
                [own], smearing = training.back_transform.on_test_set(own[None], watch.test)
            found = Stage(own, watch.observe(own), smearing.item())
            if watch.has_stopped:
                del watches[position]
            served = ordered[stage:] if watch.has_stopped else [ordered[stage]]
            yield position, served, found
        if not watches:
            return


class _Watch:
    def __init__(self, test: DataView, metric: str, threshold: ThresholdRule | None) -> None:
        self.test = test
        self._threshold = threshold
        # A count of errors or a ranking moves in steps, and would stop a fit by chance.
        is_smooth = METRICS[metric].defined_on_one_row and not METRICS[metric].proportion_of
        self._tuning_metric = metric
        self._stopping_metric = metric if is_smooth else test.target.default_metric
        self._best = math.inf
        self._since_best = 0

    @property
    def has_stopped(self) -> bool:
        return self._since_best >= PATIENCE

    def observe(self, outputs: Floats) -> Floats:
        """Takes a checkpoint's outputs, and gives their tuning score."""
        scores = {
            name: tuning_score(name, outputs[None], self.test, self._threshold)
            for name in {self._tuning_metric, self._stopping_metric}
        }
        loss = METRICS[self._stopping_metric].as_loss(scores[self._stopping_metric]).item()
        self._since_best = 0 if loss < self._best else self._since_best + 1
        self._best = min(self._best, loss)
        return scores[self._tuning_metric]
