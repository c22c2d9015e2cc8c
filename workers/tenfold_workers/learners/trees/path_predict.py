"""A tree's votes at every step of a path from a background row to a row, in one descent.

Where the two rows part at a split, the steps before that column's switch go the background's way
and the rest go the row's. So each leaf that is reached holds a run of steps.
"""

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints
from tenfold_workers.jit.decorators import kernel, signed, step, unsigned
from tenfold_workers.learners.trees.nodes import Limit, Trees
from tenfold_workers.learners.trees.predictor import add_vote, child_for, goes_on


@kernel
def add_path_votes(
    trees: Trees,
    choice: tuple[int, Limit],
    x: Floats,
    starts: Floats,
    switches: Ints,
    each: int,
    out: Floats,
) -> None:
    """Adds the changes from step to step to out: (rows, paths, steps + 2, outputs).

    Each tree takes `each` of the paths, carrying on from where the last tree left off.
    """
    count, limit = choice
    end = out.shape[2] - 1
    waiting = np.empty((end + 1, 3), np.int64)
    for tree in range(count):
        nodes = trees.nodes[trees.first_node[tree] :]
        votes = trees.votes[trees.first_vote[tree] :]
        for turn in range(tree * each, (tree + 1) * each):
            path = unsigned(turn % len(starts))
            for row in range(len(x)):
                _add_runs(
                    nodes,
                    votes,
                    limit,
                    x[row],
                    starts[path],
                    switches[path],
                    waiting,
                    out[row, path],
                )


@step
def _add_runs(
    nodes: Array,
    votes: Array,
    limit: Limit,
    own: Floats,
    start: Floats,
    switches: Ints,
    waiting: Ints,
    out: Floats,
) -> None:
    at, first, stop = 0, 0, len(out) - 1
    pending = unsigned(0)
    while True:
        while goes_on(nodes[unsigned(at)], limit):
            node = nodes[unsigned(at)]
            switch = switches[node.column]
            after, before = child_for(node, own[node.column]), child_for(node, start[node.column])
            parts = (after != before) & (first < switch) & (switch < stop)
            waiting[pending, 0], waiting[pending, 1], waiting[pending, 2] = after, switch, stop
            pending += unsigned(parts)
            at = signed(after if switch <= first else before)
            stop = switch if parts else stop
        add_vote(nodes[unsigned(at)], votes, 1.0, out[unsigned(first)])
        add_vote(nodes[unsigned(at)], votes, -1.0, out[unsigned(stop)])
        if not pending:
            return
        pending -= unsigned(1)
        at, first, stop = waiting[pending, 0], waiting[pending, 1], waiting[pending, 2]
