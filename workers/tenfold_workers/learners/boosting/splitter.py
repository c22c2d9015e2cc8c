"""A leaf's best split, from its histogram, for sixteen columns at a time.

With G the sum of negative gradients and H that of Hessians plus the L2 penalty, a split's gain is
GL^2 / HL + GR^2 / HR, less its parent's. Up to constants of the leaf, that is
(GR HL - GL HR)^2 / (HL HR), which loses less to rounding.
"""

from typing import Any

import numpy as np

from tenfold_workers.arrays import Array
from tenfold_workers.jit.decorators import step
from tenfold_workers.jit.simd import WIDTH, Vector, fill, largest, load, load_pairs, store, where
from tenfold_workers.learners.boosting.histograms import BIN_SIZE, Layout

_LEAST_HESSIAN = 1e-3
MISSING_RIGHT = 256
"""Added to a cut that sends missing values right."""


@step
def find_split(leaf: Any, histogram: Array, layout: Layout, growth: Any, work: Array) -> None:
    """Sets the leaf's best split. `work` holds a vector."""
    best = np.float32(0)
    place = cut = 0
    for block in range(len(layout.has_missing)):
        cells = histogram[layout.starts[block] : layout.starts[block + 1]]
        limits = limits_of(leaf, layout, growth, block * WIDTH)
        scores, cuts = _scan(cells, limits, fill(growth.l2), layout.has_missing[block])
        if largest(scores) > best:
            best = largest(scores)
            lane = lane_of_largest(scores, work)
            store(work, 0, cuts)
            place, cut = block * WIDTH + lane, int(work[lane])
    set_split(leaf, layout, growth, place, cut, best)


@step
def lane_of_largest(vector: Vector, work: Array) -> int:
    store(work, 0, vector)
    lane = 0
    while lane < WIDTH - 1 and work[lane] != largest(vector):
        lane += 1
    return lane


@step
def set_split(leaf: Any, layout: Layout, growth: Any, place: int, cut: int, score: Any) -> None:
    leaf.place, leaf.cut, leaf.last_bin = place, cut, cut % MISSING_RIGHT
    if growth.random_cuts and leaf.last_bin:
        leaf.last_bin = layout.cuts[place]
    leaf.gain = (score - least_score(leaf, growth)) / (leaf.hessian + 2 * growth.l2)


@step
def limits_of(leaf: Any, layout: Layout, growth: Any, first: int) -> Any:
    # A histogram has no counts, so rows are taken to weigh their leaf's mean, as in LightGBM.
    least = (growth.min_leaf - 0.5) * leaf.hessian / (leaf.stop - leaf.start)
    least = max(least, _LEAST_HESSIAN) + growth.l2
    total = leaf.hessian + 2 * growth.l2
    least_each = fill(least) + load(layout.padding, first)
    return fill(leaf.gradient), fill(total), least_each, load(layout.monotone, first)


@step
def least_score(leaf: Any, growth: Any) -> Any:
    """Below it, a split gains nothing, as each child pays the L2 penalty."""
    return leaf.gradient * leaf.gradient * growth.l2 / max(leaf.hessian + growth.l2, 1e-30)


@step
def left_sums(leaf: Any, histogram: Array, layout: Layout) -> tuple[bool, float, float]:
    """Whether missing values go right, and the left's G and H."""
    cut = leaf.cut % MISSING_RIGHT
    missing_right = leaf.cut >= MISSING_RIGHT
    cells = histogram[layout.starts[leaf.place // WIDTH] + 2 * (leaf.place % WIDTH) :]
    gradient = hessian = 0.0
    for code in range(int(missing_right), cut + 1):
        gradient += cells[BIN_SIZE * code]
        hessian += cells[BIN_SIZE * code + 1]
    # If no training row here has a missing value, such rows go to the heavier child.
    if cut > 0 and cells[1] <= 1e-6 * leaf.hessian:
        missing_right = 2 * hessian < leaf.hessian
    return missing_right, gradient, hessian


@step
def score_cut(gradient: Vector, hessian: Vector, limits: Any) -> Vector:
    """From the sums on the left. 0 where a child is too small, or a constraint is broken."""
    total_gradient, total_hessian, least, monotone = limits
    right = total_hessian - hessian
    rise = total_gradient * hessian - gradient * total_hessian
    zero = fill(0)
    score = where(rise * monotone >= zero, rise * rise / (hessian * right), zero)
    return where(hessian >= least, where(right >= least, score, zero), zero)


@step
def _scan(cells: Array, limits: Any, l2: Vector, has_missing: bool) -> tuple[Vector, Vector]:
    """Each column's best score, and its cut."""
    best = best_cut = fill(0)
    for missing_right in range(1 + has_missing):
        gradient, hessian = fill(0), l2
        cut = fill(missing_right * (MISSING_RIGHT + 1))
        for start in range(missing_right * BIN_SIZE, len(cells) - BIN_SIZE, BIN_SIZE):
            gradients, hessians = load_pairs(cells, start)
            gradient, hessian = gradient + gradients, hessian + hessians
            score = score_cut(gradient, hessian, limits)
            best_cut = where(score > best, cut, best_cut)
            best = where(score > best, score, best)
            cut = cut + fill(1)
    return best, best_cut
