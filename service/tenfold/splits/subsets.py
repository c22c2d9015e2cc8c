"""The same outer splits with fewer training rows, for a learning curve. Test sets stay whole."""

import math
from dataclasses import replace

import numpy as np

from tenfold.splits.design import Design
from tenfold_workers.arrays import Ints
from tenfold_workers.data.rows import OUTSIDE, Partition
from tenfold_workers.hashing import generator


def with_fewer_rows(design: Design, fraction: float) -> Design:
    """Each smaller fraction's rows are among a larger one's."""
    rank = _ranks(design)
    partitions = {fold.train.partition for fold in design.outer}
    thinned = {own: _thinned(own, design, rank, fraction) for own in partitions}
    outer = [
        replace(fold, train=replace(fold.train, partition=thinned[fold.train.partition]))
        for fold in design.outer
    ]
    return replace(design, outer=outer)


def _ranks(design: Design) -> Ints:
    """Rows are kept from the lowest: the latest, or else random rows or groups."""
    structure = design.inner_structure
    if design.outer_plan.method == "time" and structure.time is not None:
        return -structure.time
    units = np.arange(len(structure.strata)) if design.units is None else design.units
    return generator(design.seed, "learning curve").permutation(units.max() + 1)[units]


def _thinned(partition: Partition, design: Design, rank: Ints, fraction: float) -> Partition:
    """Each part keeps its share of ranks. Where rows are drawn singly, so does each class."""
    strata = design.inner_structure.strata
    singly = design.units is None and design.outer_plan.method != "time"
    keys = partition.labels.astype(np.int64) * (int(strata.max()) + 1) + strata * singly
    cells = np.unique(keys, return_inverse=True)[1]
    labels = partition.labels.copy()
    for rows in np.split(np.argsort(cells, kind="stable"), np.bincount(cells).cumsum()[:-1]):
        distinct = np.unique(rank[rows])
        last = distinct[math.ceil(fraction * len(distinct) - 1e-9) - 1]
        labels[rows[rank[rows] > last]] = OUTSIDE
    return Partition(labels, partition.copies)
