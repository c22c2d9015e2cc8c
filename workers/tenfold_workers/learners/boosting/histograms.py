"""A leaf's sums of gradients and Hessians, by column and bin.

Columns go in blocks of sixteen, each laid out as (bins, columns, 2). So one addition serves a row's
gradient and Hessian, and one SIMD scan serves a whole block.
"""

from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Bools, Ints
from tenfold_workers.data.packed_codes import code_at, column_of
from tenfold_workers.jit.decorators import step, unsigned
from tenfold_workers.jit.rng import draw_below
from tenfold_workers.jit.simd import WIDTH, add_to_pair, prefetch
from tenfold_workers.learners.boosting.binning import Bins

BIN_SIZE = 2 * WIDTH
TILE_ROWS = 512
"""So many rows stay in cache from one block to the next."""
_PREFETCH_ROWS = 12
_TRANSPOSED_ROWS = 256


class Layout(NamedTuple):
    """The columns that one tree may split, and their places in its histograms."""

    columns: Array
    starts: Ints
    """By block, with one more entry for the end."""
    has_missing: Bools
    """By block."""
    monotone: Array
    cuts: Array
    padding: Array
    """These three are by column, in whole blocks. `cuts` is for random cuts. `padding` is infinite
    where there is no column, and else 0.
    """
    bin_counts: Ints
    """In a histogram, for each of all the columns."""


def empty_layout(bins: Bins, columns: int, random_cuts: bool) -> Layout:
    blocks = -(-columns // WIDTH)
    return Layout(
        columns=np.zeros(columns, np.uint32),
        starts=np.zeros(blocks + 1, np.int64),
        has_missing=np.zeros(blocks, bool),
        monotone=np.zeros(blocks * WIDTH, np.float32),
        cuts=np.zeros(blocks * WIDTH, np.float32),
        padding=np.where(np.arange(blocks * WIDTH) < columns, 0, np.inf).astype(np.float32),
        bin_counts=np.full_like(bins.counts, 3) if random_cuts else bins.counts,
    )


def largest_size(bins: Bins, layout: Layout) -> int:
    """Of a histogram, whichever columns are drawn."""
    widest = np.sort(layout.bin_counts[bins.varied])[::-1]
    return BIN_SIZE * int(widest[: len(layout.has_missing)].sum())


@step
def draw_columns(bins: Bins, monotone: Array, key: int, layout: Layout) -> None:
    """Selection sampling (Knuth's algorithm S), which keeps the order of `bins.varied`."""
    chosen = 0
    for i in range(len(bins.varied)):
        if draw_below(key, i, len(bins.varied) - i) >= len(layout.columns) - chosen:
            continue
        column, block = bins.varied[i], chosen // WIDTH
        if chosen % WIDTH == 0:
            layout.starts[block + 1] = 0
            layout.has_missing[block] = False
        end = layout.starts[block] + BIN_SIZE * layout.bin_counts[column]
        layout.starts[block + 1] = max(layout.starts[block + 1], end)
        layout.has_missing[block] |= bins.has_missing[column]
        layout.columns[chosen] = column
        layout.monotone[chosen] = monotone[column]
        chosen += 1


@step
def build(codes: Array, layout: Layout, rows: Array, pairs: Array, histogram: Array) -> None:
    for i in range(layout.starts[-1]):
        histogram[i] = 0
    last = unsigned(len(rows) - 1)
    for tile in range(0, len(rows), TILE_ROWS):
        for block in range(len(layout.has_missing)):
            first = unsigned(block * WIDTH)
            width = unsigned(min(WIDTH, len(layout.columns) - block * WIDTH))
            cells = histogram[layout.starts[block] :]
            for i in range(unsigned(tile), unsigned(min(tile + TILE_ROWS, len(rows)))):
                ahead = unsigned(rows[min(i + unsigned(_PREFETCH_ROWS), last)])
                prefetch(codes, ahead * unsigned(codes.shape[1]) + first)
                row = unsigned(rows[i])
                gradient = pairs[unsigned(2) * row]
                hessian = pairs[unsigned(2) * row + unsigned(1)]
                if width > 12:  # A loop of fixed length is unrolled.
                    for j in range(unsigned(WIDTH)):
                        at = unsigned(BIN_SIZE) * codes[row, first + j] + unsigned(2) * j
                        add_to_pair(cells, at, gradient, hessian)
                else:
                    for j in range(width):
                        at = unsigned(BIN_SIZE) * codes[row, first + j] + unsigned(2) * j
                        add_to_pair(cells, at, gradient, hessian)


@step
def subtract(layout: Layout, child: Array, parent: Array) -> None:
    """Turns the parent's histogram into that of its other child."""
    for i in range(layout.starts[-1]):
        parent[i] -= child[i]


@step
def gather_codes(bins: Bins, layout: Layout, out: Array) -> None:
    """The tree's columns by row, as histograms read them."""
    for top in range(0, len(out), _TRANSPOSED_ROWS):
        tile = out[top : top + _TRANSPOSED_ROWS]
        for j in range(unsigned(len(layout.columns))):
            codes = column_of(bins.codes, layout.columns[j])
            for i in range(unsigned(len(tile))):
                tile[i, j] = code_at(codes, unsigned(top) + i)
