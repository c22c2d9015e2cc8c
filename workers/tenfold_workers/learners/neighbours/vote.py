"""Predictions for every k and weighting from one list of neighbours.

Rows that tie for the last places share those places equally, so row order never matters.
"""

from typing import NamedTuple

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints
from tenfold_workers.jit.decorators import kernel, step, unsigned
from tenfold_workers.jit.rng import derive
from tenfold_workers.nearest import TIE, Neighbours


class Voters(NamedTuple):
    """Each training row adds `weight * value` to one output."""

    output: Ints
    value: Floats
    weight: Floats
    outputs: int
    seed: int

    @classmethod
    def of(cls, y: Floats, weight: Floats, outputs: int, seed: int) -> Voters:
        if outputs > 1:
            return cls(y.astype(np.int64), np.ones(len(y)), weight, outputs, seed)
        return cls(np.zeros(len(y), np.int64), y, weight, outputs, seed)


class KnnCandidates(NamedTuple):
    """The candidates, ordered by weighting and then by k."""

    k: Ints
    by_distance: Bools
    position: Ints


@kernel
def vote(found: Neighbours, voters: Voters, ordered: KnnCandidates, take_root: bool) -> Floats:
    """(candidates, queries, outputs)"""
    out = np.empty((len(ordered.k), len(found.starts) - 1, voters.outputs))
    sums = np.empty((2, voters.outputs))
    for query in range(out.shape[1]):
        own = slice(found.starts[query], found.starts[query + 1])
        neighbours = found.rows[own], found.distances[own]
        _vote_for_query(neighbours, voters, ordered, take_root, sums, out[:, query])
    return out


@step
def _vote_for_query(
    neighbours: tuple[Ints, Floats],
    voters: Voters,
    ordered: KnnCandidates,
    take_root: bool,
    sums: Floats,
    out: Floats,
) -> None:
    """`counted` has the rows before `first`, and `tied` those from there to `end`."""
    rows, distances = neighbours
    counted, tied = sums[0], sums[1]
    first = end = 0
    counted_weight = tied_weight = 0.0
    for c in range(len(ordered.k)):
        k, by_distance = ordered.k[c], ordered.by_distance[c]
        if c == 0 or by_distance != ordered.by_distance[c - 1]:
            first = end = 0
            counted_weight = tied_weight = 0.0
            for j in range(len(tied)):
                counted[j] = tied[j] = 0
        while end < k:
            counted_weight, tied_weight = counted_weight + tied_weight, 0.0
            for j in range(len(tied)):
                counted[j] += tied[j]
                tied[j] = 0
            first, end = end, _end_of_tie(distances, end)
            closeness = _closeness(distances, first, take_root) if by_distance else 1.0
            for i in range(unsigned(first), unsigned(end)):
                row = unsigned(rows[i])
                weight = closeness * voters.weight[row]
                tied[unsigned(voters.output[row])] += weight * voters.value[row]
                tied_weight += weight
        share = (k - first) / (end - first)
        total = counted_weight + share * tied_weight
        probabilities = out[unsigned(ordered.position[c])]
        for j in range(len(tied)):
            probabilities[j] = (counted[j] + share * tied[j]) / total
        if len(tied) > 1:
            _settle_tied_vote(probabilities, rows[:end], distances, voters)


@step
def _end_of_tie(distances: Floats, first: int) -> int:
    end = first + 1
    while end < len(distances) and distances[end] <= distances[first] * (1 + TIE):
        end += 1
    return end


@step
def _closeness(distances: Floats, place: int, take_root: bool) -> float:
    """Proportional to 1 / distance. If any neighbour equals the query, only those count."""
    if distances[place] == 0:
        return 1.0
    ratio = distances[0] / distances[place]
    return float(np.sqrt(ratio) if take_root else ratio)


@step
def _settle_tied_vote(probabilities: Floats, rows: Ints, distances: Floats, voters: Voters) -> None:
    """Breaks a tied vote for the class with the nearest neighbour, by raising its probability one
    ulp.
    """
    top = 0.0
    for j in range(len(probabilities)):
        top = max(top, probabilities[j])
    level = top * (1 - 1e-12)
    leaders = 0
    for j in range(len(probabilities)):
        leaders += probabilities[j] >= level
    if leaders < 2:
        return
    winner = -1
    best_lot = unsigned(0)
    reach = np.inf
    for i in range(len(rows)):
        if distances[i] > reach:
            break
        lot = derive(unsigned(voters.seed), rows[i])  # settles a tie in distance too
        if probabilities[voters.output[rows[i]]] >= level and lot >= best_lot:
            winner = voters.output[rows[i]]
            best_lot = lot
            reach = min(reach, distances[i] * (1 + TIE))
    for j in range(len(probabilities)):
        if probabilities[j] >= level:
            probabilities[j] = top
    probabilities[winner] = np.nextafter(top, 2.0)
