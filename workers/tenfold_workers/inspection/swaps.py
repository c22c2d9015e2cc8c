"""Predictions with some features swapped for other values, which importance and dependence need."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.base import Swap, predict_each_variant
from tenfold_workers.pipeline import CHUNK_CELLS, Pipeline


class Probe:
    """A pipeline of one candidate, and the rows to ask it about."""

    def __init__(self, pipeline: Pipeline, x: Floats, outputs: int) -> None:
        self._outputs = outputs
        self._pipeline = pipeline
        self._x = x
        self._encoded = pipeline.encoder.transform(x)
        features = pipeline.encoder.columns.feature
        self._starts = np.searchsorted(features, np.arange(x.shape[1] + 1)).tolist()
        self._matters = set(pipeline.used_features().tolist())

    @cached_property
    def prediction(self) -> Floats:
        return np.asarray(
            self._pipeline.postprocess(self._pipeline.model.predict(self._encoded))[0]
        )

    def swapped(
        self, donors: Floats, picks: Ints, groups: Sequence[Sequence[int]]
    ) -> Iterator[tuple[list[int], Floats]]:
        """A few groups at a time: their positions, and (groups, variants, rows, outputs).

        Groups that cannot change any prediction are left out.
        """
        encoder, model = self._pipeline.encoder, self._pipeline.model
        if not encoder.columnwise:
            for position, group in enumerate(groups):
                swap = Swap(donors, picks, [np.array(group)])
                yield [position], predict_each_variant(self._pipeline.predict, self._x, swap)
            return
        donors = encoder.transform(donors)
        most = max(1, CHUNK_CELLS // (picks.size * self._outputs))
        for positions in self._disjoint_batches(groups, most):
            swap = Swap(donors, picks, [self._columns(groups[position]) for position in positions])
            yield positions, self._pipeline.postprocess(model.predict_swapped(self._encoded, swap))

    def _columns(self, features: Sequence[int]) -> Ints:
        starts = self._starts
        return np.array([column for f in features for column in range(starts[f], starts[f + 1])])

    def _disjoint_batches(self, groups: Sequence[Sequence[int]], most: int) -> Iterator[list[int]]:
        batch: list[int] = []
        taken: set[int] = set()
        for position, group in enumerate(groups):
            if self._matters.isdisjoint(group):
                continue
            if len(batch) == most or not taken.isdisjoint(group):
                yield batch
                batch = []
                taken = set()
            batch.append(position)
            taken.update(group)
        if batch:
            yield batch
