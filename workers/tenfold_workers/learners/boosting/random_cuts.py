"""One cut of each column, drawn at random, as in extra trees (Geurts et al., 2006).

A histogram then needs only three bins: missing, left of the cut and right of it. Those are summed
in registers for sixteen columns at once, which is several times quicker than filling every bin.
"""

from tenfold_workers.arrays import Array
from tenfold_workers.jit.decorators import signed, step, unsigned
from tenfold_workers.jit.rng import draw_below
from tenfold_workers.jit.simd import WIDTH, Vector, fill, load, load_bytes, store_pairs, where
from tenfold_workers.learners.boosting.binning import Bins
from tenfold_workers.learners.boosting.histograms import BIN_SIZE, TILE_ROWS, Layout


@step
def draw_cuts(bins: Bins, key: int, layout: Layout) -> None:
    for place in range(len(layout.columns)):
        layout.cuts[place] = 1 + draw_below(key, place, bins.counts[layout.columns[place]] - 2)


@step
def build_at_cuts(
    codes: Array, layout: Layout, rows: Array, pairs: Array, histogram: Array
) -> None:
    """Leaves the last bin unset, as no scan reads it."""
    for block in range(len(layout.has_missing)):
        first, start = block * WIDTH, layout.starts[block]
        gradient, hessian = _sums_up_to(load(layout.cuts, first), codes, first, rows, pairs)
        missing = fill(0), fill(0)
        if layout.has_missing[block]:
            missing = _sums_up_to(fill(0), codes, first, rows, pairs)
        store_pairs(histogram, start, missing[0], missing[1])
        store_pairs(histogram, start + BIN_SIZE, gradient - missing[0], hessian - missing[1])


@step
def _sums_up_to(
    cuts: Vector, codes: Array, first: int, rows: Array, pairs: Array
) -> tuple[Vector, Vector]:
    gradient = hessian = zero = fill(0)
    for tile in range(0, len(rows), TILE_ROWS):  # Short sums lose less to rounding.
        gradients = hessians = zero
        for i in range(unsigned(tile), unsigned(min(tile + TILE_ROWS, len(rows)))):
            row = unsigned(rows[i])
            left = cuts >= load_bytes(codes, signed(row) * codes.shape[1] + first)
            gradients = gradients + where(left, fill(pairs[unsigned(2) * row]), zero)
            hessians = hessians + where(left, fill(pairs[unsigned(2) * row + unsigned(1)]), zero)
        gradient, hessian = gradient + gradients, hessian + hessians
    return gradient, hessian
