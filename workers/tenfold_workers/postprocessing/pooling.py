"""Distinct scores, where those that differ only by a rounding error count as one.

A step or a threshold between two such scores would make predictions depend on the order of
summation, which differs in ONNX.
"""

import numpy as np

from tenfold_workers.arrays import Floats, Ints

_RELATIVE_TOLERANCE = 1e-12


def pool_scores(scores: Floats) -> tuple[Floats, Ints]:
    """Return the lowest score of each pool in ascending order, and each score's pool index."""
    values, value_indices = np.unique(scores, return_inverse=True)
    starts_pool = np.append(True, np.diff(values) > _RELATIVE_TOLERANCE * np.abs(values[1:]))
    return values[starts_pool], (starts_pool.cumsum() - 1)[value_indices]
