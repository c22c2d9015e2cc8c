"""Array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]
type Nullable = np.ma.MaskedArray[Any, Any]
"""Masked where there is no value."""
type NamedArrays = dict[str, Array]
"""Numbers, booleans or text: the form in which a part of a model is saved."""
type ArrayGroups = dict[str, NamedArrays]

EPSILON = float(np.finfo(np.float64).eps)
SMALLEST_UNIT = 1e-307
"""A column is scaled by no less than this, whose reciprocal is still finite."""


def most_probable(probabilities: Floats) -> Ints:
    """The position of the largest along the last axis."""
    if probabilities.shape[-1] == 2:  # argmax is slow along so short an axis
        return (probabilities[..., 1] > probabilities[..., 0]).astype(np.int64, order="C")
    return np.ascontiguousarray(probabilities.argmax(axis=-1))
