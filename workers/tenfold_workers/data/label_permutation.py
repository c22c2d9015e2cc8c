"""Shuffling the target, for a permutation test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tenfold_workers.arrays import Ints
from tenfold_workers.cache import LruCache
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.target import Target
from tenfold_workers.hashing import digest, generator

_recent = LruCache[Ints](most_bytes=2**24)


@dataclass(frozen=True, eq=False)
class Exchangeable:
    """Units swap their labels with others of the same block."""

    units: Ints
    """Each row's, from 0. A unit's rows have one label."""
    blocks: Ints
    """Each unit's."""

    @cached_property
    def digest(self) -> str:
        return digest(self.units, self.blocks)


@dataclass(frozen=True, eq=False)
class LabelPermutation:
    exchangeable: Exchangeable
    seed: int

    @cached_property
    def digest(self) -> str:
        return digest(self.exchangeable.digest, self.seed)

    def apply(self, dataset: Dataset) -> Dataset:
        rows = _recent.get(self.digest)
        if rows is None:
            rows = _recent.setdefault(self.digest, self._donor_rows(), 8 * dataset.n_rows)
        target = Target.of(dataset.y[rows], dataset.classes, dataset.target.positive)
        if dataset.weights is not None and self.moves_weights(dataset):
            return Dataset(dataset.x, dataset.features, target, dataset.weights[rows])
        return Dataset(dataset.x, dataset.features, target, dataset.weights, has_other_targets=True)

    def moves_weights(self, dataset: Dataset) -> bool:
        """Where single rows swap, a weight goes with its label, on which it may depend."""
        return dataset.weights is not None and len(self.exchangeable.blocks) == dataset.n_rows

    def _donor_rows(self) -> Ints:
        units, blocks = self.exchangeable.units, self.exchangeable.blocks
        donors, rows = np.empty((2, len(blocks)), np.int64)
        shuffled = np.lexsort((generator(self.seed).random(len(blocks)), blocks))
        donors[np.argsort(blocks, kind="stable")] = shuffled
        rows[units] = np.arange(len(units))
        return np.asarray(rows[donors[units]])
