"""What a tuner provides."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import NamedTuple

from tenfold_workers.arrays import Floats


class Fit(NamedTuple):
    group: int
    """The candidates that share a fit can only be tried together."""
    split: int
    borrowed: bool = False
    """The split is then one of the first outer fold's, whose fits are made anyway. The final search
    may take their losses as a guide, in a round of their own, but they are none of its trials.
    """


type Rounds = Generator[Sequence[Fit], list[Floats]]


class Tuner(ABC):
    @abstractmethod
    def search(self, groups: int, splits: int) -> Rounds:
        """Yields a round of fits at a time, and is sent each one's losses: one for each candidate
        of its group, where lower is better and NaN is unknown.

        Only a candidate that was tried on every split that any was can win.
        """

    def share_tried(self, groups: int) -> float:
        """Of all fits, for the estimate of cost."""
        return 1.0
