"""KNN as ONNX operators. A tied vote goes to the first class, not to the nearest neighbour's."""

import numpy as np

from tenfold_workers.learners.neighbours.search import NeighbourSearch
from tenfold_workers.learners.neighbours.vote import Voters
from tenfold_workers.nearest import onnx_shares
from tenfold_workers.onnx_graph import Tensor, side_by_side


def vote_for_row(
    search: NeighbourSearch, voters: Voters, k: int, by_distance: bool, row: Tensor
) -> Tensor:
    point = _on_sphere(row) if search.distance == "cosine" else row * search.factor
    difference = point - search.train
    distances = (difference * difference if search.squared else difference.op("Abs")).sum(
        keepdims=False
    )
    weights = onnx_shares(distances, k) * voters.weight
    if by_distance:
        closeness = (distances > 0.0).where(distances.op("ReduceMin") / distances, 1.0)
        weights *= closeness.op("Sqrt") if search.distance == "euclidean" else closeness
    votes = np.eye(voters.outputs)[voters.output] * voters.value[:, None]
    return (weights @ votes) / weights.sum()


def _on_sphere(row: Tensor) -> Tensor:
    """As `NeighbourSearch.place` puts a query."""
    is_zero = 1.0 - (row.op("Abs").sum() > 0.0).cast(np.float64)
    point = side_by_side([row, is_zero * np.array([1.0, 0.0])])
    return point / (point * point).sum().op("Sqrt")
