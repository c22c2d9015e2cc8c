"""Work that does not depend on the target, which a process does once for all of a job's targets
and label permutations.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold_workers.cache import LruCache
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.hashing import digest

MEMO_BYTES = 2**28

_kept = LruCache[Any](MEMO_BYTES)


@dataclass(frozen=True)
class Memo:
    key: str | None = None
    """None keeps nothing."""

    @classmethod
    def of(cls, dataset: Dataset) -> Memo:
        """For work on its features and weights."""
        return cls(dataset.x_digest) if dataset.has_other_targets else NO_MEMO

    def get[Value](self, compute: Callable[[], Value], *what: Any) -> Value:
        """`what` names the work and all else that it depends on: text, numbers, arrays, and things
        with a `digest`. The value must not be changed.
        """
        if self.key is None:
            return compute()
        key = digest(self.key, *(getattr(part, "digest", part) for part in what))
        value: Value | None = _kept.get(key)
        if value is None:
            value = compute()
            _kept.setdefault(key, value, _bytes_in(value))
        return value

    def each[Value](self, compute: Callable[[], Iterable[Value]], *what: Any) -> Iterable[Value]:
        """For values that need not all be in memory, unless they are kept."""
        return compute() if self.key is None else self.get(lambda: list(compute()), *what)


NO_MEMO = Memo()


def _bytes_in(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes + 128
    if isinstance(value, list | tuple):
        return sum(map(_bytes_in, value))
    return sum(map(_bytes_in, getattr(value, "__dict__", {}).values())) + 64
