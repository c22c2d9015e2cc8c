"""A node's split: the best cut among some random columns."""

from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.data.packed_codes import column_of
from tenfold_workers.jit.decorators import outline, signed, step, summing_step, unsigned
from tenfold_workers.jit.rng import draw_below
from tenfold_workers.jit.sorting import sort_together
from tenfold_workers.learners.trees.binning import Ranks, gather
from tenfold_workers.learners.trees.criteria import QUADRATIC
from tenfold_workers.learners.trees.histogram import (
    FEW_BUCKETS,
    MANY_BUCKETS,
    NO_CUT,
    Cut,
    Histogram,
    Node,
    best_cut,
    binary_cut,
    is_plain,
    window_over,
)
from tenfold_workers.learners.trees.small_node_split import MOST_ROWS, SmallNode, small_cut

_LAST_KEY = 2**32 - 1
_EVERY_RANK = 2**33
_LARGE_NODE = 1024


class SplitSearch(NamedTuple):
    """The columns, and the workspace to search them in."""

    ranks: Ranks
    mtry: int
    exact: bool
    """Compare columns at every threshold, at the price of sorting in small nodes."""
    undrawn: Ints
    drawn: Ints
    """(2, columns): those drawn for a node, and where in `undrawn` they were."""
    keys: Array
    """(2, rows): the best column's ranks so far, and those of the one being tried."""
    order: Array
    around: Floats
    """(2, rows): the weights and values of the rows around a cut."""
    histogram: Histogram
    small: SmallNode


@outline
def find_split(node: Node, rows: Array, key: int, search: SplitSearch) -> tuple[Cut, int, int]:
    """The cut, its column, and which of `search.keys` has the rows' keys in that column."""
    ranks = search.ranks
    n = len(rows)
    columns = search.drawn[0, : _draw_columns(key, search)]
    best = Cut(NO_CUT, 0, 0, 0, True)
    best_column = 0
    side = 0
    gathered = False
    buckets = _EVERY_RANK if search.exact else MANY_BUCKETS if n > _LARGE_NODE else FEW_BUCKETS
    if _suits_small_search(node, n, search):
        best, best_column = small_cut(node, rows, search.small, ranks, columns)
    else:
        for column in columns:
            binary = ranks.top[column] == 2 and is_plain(node) and not ranks.has_missing[column]
            if binary:
                cut = binary_cut(node, column_of(ranks.narrow, column), rows)
            else:
                cut = _histogram_cut(node, rows, column, search.keys[1 - side, :n], buckets, search)
            if cut.purity > best.purity:
                best = cut
                best_column = column
                side = 1 - side
                gathered = not binary
    keys = search.keys[side, :n]
    if best.purity == NO_CUT:
        return best, best_column, side
    if not gathered:
        gather(ranks, best_column, rows, keys)
    for i in range(0 if best.missing_left else n):
        keys[i] = keys[i] if keys[i] else _LAST_KEY
    if is_plain(node) and best.high > best.boundary:
        node, keys = _around_cut(node, keys, best, search.keys[1 - side], search.around)
    return _zoom(node, keys, best, buckets, search.histogram), best_column, side


@step
def _draw_columns(key: int, search: SplitSearch) -> int:
    undrawn = search.undrawn
    columns = search.drawn[0]
    places = search.drawn[1]
    count = min(search.mtry, len(undrawn))
    for i in range(count):
        place = unsigned(i + draw_below(key, i, len(undrawn) - i))
        columns[i] = undrawn[place]
        places[i] = place
        undrawn[place] = undrawn[i]
    for i in range(count):  # undoes the partial Fisher-Yates shuffle for the next node
        undrawn[unsigned(places[i])] = search.ranks.varied[unsigned(places[i])]
    return count


@step
def _suits_small_search(node: Node, n: int, search: SplitSearch) -> bool:
    plain = node.criterion == QUADRATIC and node.min_leaf == 1 and not search.exact
    return n <= MOST_ROWS and plain


@outline
def _histogram_cut(
    node: Node, rows: Array, column: int, keys: Array, buckets: int, search: SplitSearch
) -> Cut:
    gather(search.ranks, column, rows, keys)
    low, high = _range_of(keys)
    has_missing = search.ranks.has_missing[column]
    if low > high or (low == high and not has_missing):
        return Cut(NO_CUT, 0, 0, 0, True)
    if search.exact and high - low > 2 * len(rows) + MANY_BUCKETS - 3:
        low = 1
        high = _renumber(keys, search.order)
    return best_cut(node, keys, window_over(low, high, buckets), has_missing, search.histogram)


@step
def _range_within(keys: Array, first: int, last: int) -> tuple[int, int, int]:
    """Of the keys from `first` to `last`: the lowest, the highest, and how many there are."""
    start, span = np.uint32(first), np.uint32(last - first)
    lowest, highest, count = np.uint32(_LAST_KEY), np.uint32(0), np.uint32(0)
    for i in range(len(keys)):
        offset = np.uint32(keys[i] - start)  # A lower key wraps around.
        lowest = min(lowest, offset)
        highest = max(highest, offset if offset <= span else np.uint32(0))
        count = np.uint32(count + (offset <= span))
    return signed(lowest) + first, signed(highest) + first, signed(count)


@step
def _range_of(keys: Array) -> tuple[int, int]:
    """The lowest and highest that are not missing values. It is leaner than `_range_within`."""
    below_lowest, highest = np.uint32(_LAST_KEY), np.uint32(0)
    for i in range(len(keys)):
        # A missing value wraps around.
        below_lowest = min(below_lowest, np.uint32(keys[i] - np.uint32(1)))
        highest = max(highest, keys[i])
    return signed(below_lowest) + 1, signed(highest)


@step
def _renumber(keys: Array, order: Array) -> int:
    """Replaces keys with their ranks within the node, and gives the highest."""
    in_order, places = order[0, : len(keys)], order[1, : len(keys)]
    for i in range(len(keys)):
        in_order[i] = keys[i]
        places[i] = i
    sort_together(in_order, places)
    rank = 0
    previous = np.uint32(0)
    for i in range(len(keys)):
        rank += in_order[i] != previous
        keys[places[i]] = rank
        previous = in_order[i]
    return rank


@summing_step
def _around_cut(
    node: Node, keys: Array, cut: Cut, new_keys: Array, out: Floats
) -> tuple[Node, Array]:
    """A plain node's rows in the two buckets beside the cut, with one row that sums up all those
    below them, and one for those above. A histogram is slow to add many rows to the same bucket.
    """
    low, high = np.uint32(max(cut.low, 1)), np.uint32(min(cut.high, _LAST_KEY))
    weight, value = out[0], out[1]
    weight_below = value_below = weight_above = 0.0
    for i in range(len(keys)):
        weight_below += node.weight[i] * (keys[i] < low)
        value_below += node.value[i] * (keys[i] < low)
        weight_above += node.weight[i] * (keys[i] > high)
    new_keys[0], weight[0], value[0] = 0, weight_below, value_below
    count = unsigned(weight_below > 0)
    for i in range(len(keys)):
        if np.uint32(keys[i] - low) <= np.uint32(high - low):
            new_keys[count], weight[count], value[count] = keys[i], node.weight[i], node.value[i]
            count += unsigned(1)
    if weight_above > 0:
        # It is never left of a cut, so its value is not read.
        new_keys[count], weight[count], value[count] = high + 1, weight_above, 0.0
        count += unsigned(1)
    totals = node.totals, node.total_weight, node.total_draws
    few = Node(weight, value, node.output, node.draws, *totals, node.criterion, node.min_leaf)
    return few, new_keys[:count]


@outline
def _zoom(node: Node, keys: Array, cut: Cut, buckets: int, histogram: Histogram) -> Cut:
    """Searches the two buckets beside the cut more finely, until there is nothing between."""
    span = _EVERY_RANK
    while cut.high > cut.boundary:
        low, high, inside = _range_within(keys, max(cut.low, 1), min(cut.high, _LAST_KEY))
        if inside <= 2 or high - low >= span:
            break
        span = high - low
        finer = best_cut(node, keys, window_over(low, high, buckets), False, histogram)
        if finer.purity < cut.purity:
            break
        cut = Cut(finer.purity, finer.low, finer.boundary, finer.high, cut.missing_left)
    return cut
