"""Symmetric trees, in which all of a level's leaves take the same cut, as in CatBoost
(Prokhorenkova et al., 2018). A leaf that the cut would not improve stays whole.
"""

from typing import Any

import numpy as np

from tenfold_workers.arrays import Array
from tenfold_workers.jit.decorators import outline, step
from tenfold_workers.jit.rng import derive
from tenfold_workers.jit.simd import WIDTH, fill, largest, load, load_pairs, store, where
from tenfold_workers.learners.boosting.binning import Bins
from tenfold_workers.learners.boosting.histograms import BIN_SIZE, Layout, build, subtract
from tenfold_workers.learners.boosting.leaves import Growth, Workspace, can_split, split_leaf
from tenfold_workers.learners.boosting.random_cuts import build_at_cuts, draw_cuts
from tenfold_workers.learners.boosting.splitter import (
    MISSING_RIGHT,
    lane_of_largest,
    least_score,
    limits_of,
    score_cut,
    set_split,
)


@outline
def grow_symmetric(
    pairs: Array,
    bins: Bins,
    growth: Growth,
    layout: Layout,
    work: Workspace,
    key: int,
    nodes: Array,
) -> int:
    """Gives the number of leaves."""
    leaves, histograms = work.leaves, work.histograms
    if not growth.random_cuts:
        build(work.codes, layout, work.rows[: leaves[0].stop], pairs, histograms[0])
    count = level = 1
    while 1 << level <= len(leaves) and len(layout.columns):
        if growth.random_cuts:
            draw_cuts(bins, derive(key, level), layout)
        for i in range(len(work.gains)):
            work.gains[i] = 0
        for position in range(count):
            leaf = leaves[position]
            if can_split(leaf, growth, nodes):
                if growth.random_cuts:
                    rows = work.rows[leaf.start : leaf.stop]
                    build_at_cuts(work.codes, layout, rows, pairs, histograms[position])
                _add_gains(leaf, histograms[position], layout, growth, work.gains)
        place, cut = _best_cut(work.gains, layout, work.vectors)
        level += 1
        for position in range(count):
            leaf = leaves[position]
            if not can_split(leaf, growth, nodes):
                continue
            _try_cut(leaf, histograms[position], layout, growth, place, cut, work.vectors)
            if leaf.gain > 0 and split_leaf(position, count, bins, growth, layout, work, nodes):
                if not growth.random_cuts and 1 << level <= len(leaves):
                    rows = work.rows[leaves[count].start : leaves[count].stop]
                    build(work.codes, layout, rows, pairs, histograms[count])
                    subtract(layout, histograms[count], histograms[position])
                count += 1
    return count


@step
def _add_gains(leaf: Any, histogram: Array, layout: Layout, growth: Growth, gains: Array) -> None:
    """Adds what each cut would gain in this leaf, if anything, to `gains`: (bins, columns)."""
    zero, least = fill(0), fill(least_score(leaf, growth))
    scale = fill(1 / (leaf.hessian + 2 * growth.l2))
    for block in range(len(layout.has_missing)):
        limits = limits_of(leaf, layout, growth, block * WIDTH)
        missing_gradient, missing_hessian = load_pairs(histogram, layout.starts[block])
        gradient, hessian = zero, fill(growth.l2)
        for start in range(layout.starts[block], layout.starts[block + 1] - BIN_SIZE, BIN_SIZE):
            gradients, hessians = load_pairs(histogram, start)
            gradient, hessian = gradient + gradients, hessian + hessians
            score = score_cut(gradient, hessian, limits)
            if layout.has_missing[block]:
                right = score_cut(gradient - missing_gradient, hessian - missing_hessian, limits)
                score = where(right > score, right, score)
            gain = where(score > least, (score - least) * scale, zero)
            store(gains, start // 2, load(gains, start // 2) + gain)


@step
def _best_cut(gains: Array, layout: Layout, work: Array) -> tuple[int, int]:
    """The column's place in the layout, and the histogram's last bin on the left."""
    best = np.float32(0)
    place = cut = 0
    for block in range(len(layout.has_missing)):
        first = layout.starts[block] // 2
        for start in range(first, layout.starts[block + 1] // 2, WIDTH):
            if largest(load(gains, start)) > best:
                best = largest(load(gains, start))
                place = block * WIDTH + lane_of_largest(load(gains, start), work)
                cut = (start - first) // WIDTH
    return place, cut


@step
def _try_cut(
    leaf: Any, histogram: Array, layout: Layout, growth: Growth, place: int, cut: int, work: Array
) -> None:
    """Sets the leaf's split. Missing values go the better way for this leaf."""
    block, lane = divmod(place, WIDTH)
    cells = histogram[layout.starts[block] + 2 * lane :]
    gradient, hessian = 0.0, growth.l2
    for code in range(1, cut + 1):
        gradient += cells[BIN_SIZE * code]
        hessian += cells[BIN_SIZE * code + 1]
    limits = limits_of(leaf, layout, growth, block * WIDTH)
    store(work, 0, score_cut(fill(gradient + cells[0]), fill(hessian + cells[1]), limits))
    left = work[lane]
    store(work, 0, score_cut(fill(gradient), fill(hessian), limits))
    right = work[lane]
    set_split(leaf, layout, growth, place, cut + MISSING_RIGHT * (right > left), max(left, right))
