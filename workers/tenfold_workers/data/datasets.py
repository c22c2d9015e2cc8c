"""A job's datasets, one for each target, in the form that is shared with workers."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tenfold_workers.arrays import Array, ArrayGroups, NamedArrays
from tenfold_workers.data.dataset import Dataset, FeatureNames
from tenfold_workers.data.matrix import Matrix
from tenfold_workers.data.serialization import from_batch, to_batch
from tenfold_workers.data.target import Target


def to_arrow(datasets: Sequence[Dataset]) -> pa.RecordBatch:
    """They must all have rows of one matrix, which is held once, and is not copied."""
    first = datasets[0]
    about = [
        (own.classes, own.target.positive, own.x.digest, own.has_other_targets) for own in datasets
    ]
    text = np.frombuffer(json.dumps([first.names, about]).encode(), np.uint8)
    return to_batch(
        {
            "x": first.x.export(),
            "about": {"text": text, "levels": first.levels},
            "y": _end_to_end([own.y for own in datasets]),
            "weights": _end_to_end([own.weights for own in datasets]),
            "rows": _end_to_end([own.x.stored_rows for own in datasets]),
        }
    )


class Datasets:
    """Read-only views of what `to_arrow` gave, by the target's position."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self._groups: ArrayGroups = from_batch(batch)
        names, self._about = json.loads(self._groups["about"]["text"].tobytes())
        self._features = FeatureNames(tuple(names), self._groups["about"]["levels"])
        self._made: dict[int, Dataset] = {}

    def __getitem__(self, target: int) -> Dataset:
        if target not in self._made:
            classes, positive, key, has_other_targets = self._about[target]
            y, weights, rows = (_part(self._groups[n], target) for n in ("y", "weights", "rows"))
            assert y is not None
            self._made[target] = Dataset(
                Matrix.restore(self._groups["x"], key, rows),
                self._features,
                Target.of(y, tuple(classes), positive),
                weights,
                has_other_targets,
            )
        return self._made[target]


def _end_to_end(arrays: Sequence[Array | None]) -> NamedArrays:
    present = [array for array in arrays if array is not None]
    starts = np.cumsum([0, *(0 if array is None else len(array) for array in arrays)])
    return {"values": np.concatenate(present or [np.zeros(0)]), "starts": starts}


def _part(joined: NamedArrays, position: int) -> Array | None:
    start, stop = joined["starts"][position : position + 2]
    return joined["values"][start:stop] if stop > start else None
