"""Racing: every fit group starts on the same inner rows, and only the leaders go on to the rest."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from tenfold.model_selection.tuners.base import Fit, Rounds, Tuner
from tenfold.splits.design import Design
from tenfold_workers.arrays import Floats

_STAGE_ROWS = 500
"""No group is dropped on fewer held-out rows, where chance would decide."""
_FIRST_SHARE, _LATER_SHARE = 1 / 15, 1 / 2
"""Of the groups, that go on after a stage."""
_FEWEST_GROUPS = 2


@dataclass(frozen=True)
class Race(Tuner):
    stages: Sequence[Sequence[int]]
    """The inner splits, in the order in which they are tried."""
    borrowed: Sequence[int] = ()
    """The first outer fold's first stage, if it stands in for the final search's."""

    @classmethod
    def of(cls, design: Design, position: int | None) -> Race:
        splits = design.inner(position)
        # Of splits by time, the last is most like the outer one.
        order = list(reversed(range(len(splits))))
        if design.inner_plan is None and position is not None:
            # As in a round-robin tournament, two outer folds meet in the same stage, and share a
            # fit.
            own = design.outer[position].fold
            order.sort(key=lambda i: (own + splits[i].test.parts[0]) % (len(splits) + 1))
        stages: list[list[int]] = []
        rows = _STAGE_ROWS
        for i in order:
            if rows >= _STAGE_ROWS:
                stages.append([])
                rows = 0
            stages[-1].append(i)
            rows += splits[i].test.size
        if design.inner_plan is None and position is None:
            first, *later = cls.of(design, 0).stages
            return cls(stages, first if later else ())
        return cls(stages)

    def search(self, groups: int, splits: int) -> Rounds:
        # Out of bag there is one split, whatever the design has.
        stages = self.stages if splits > 1 else [[0]]
        losses: dict[Fit, Floats] = {}
        leaders, tried, counts = list(range(groups)), [], _leader_counts(groups)
        if self.borrowed and splits > 1:
            fits = [Fit(g, split, borrowed=True) for g in leaders for split in self.borrowed]
            losses |= zip(fits, (yield fits), strict=True)
            best = {
                g: _best([losses[Fit(g, split, borrowed=True)] for split in self.borrowed])
                for g in leaders
            }
            if min(best.values()) < math.inf:
                leaders = _leading(best, next(counts))
        for stage in stages:
            fits = [Fit(group, split) for split in stage for group in leaders]
            losses |= zip(fits, (yield fits), strict=True)
            # A split on which the metric is undefined counts for nobody.
            tried += [
                s for s in stage if any(np.isfinite(losses[Fit(g, s)]).any() for g in leaders)
            ]
            if tried:
                best = {g: _best([losses[Fit(g, split)] for split in tried]) for g in leaders}
                leaders = _leading(best, next(counts))
        finished = (_best([losses[Fit(g, split)] for split in range(splits)]) for g in leaders)
        if math.isinf(min(finished)):  # The leaders may have failed where others would not.
            every = (Fit(group, split) for split in range(splits) for group in range(groups))
            if rest := [fit for fit in every if fit not in losses]:
                yield rest

    def share_tried(self, groups: int) -> float:
        counts = chain([groups], _leader_counts(groups))
        fits = sum(len(stage) * count for stage, count in zip(self.stages, counts, strict=False))
        return fits / (groups * sum(map(len, self.stages)))


def _leader_counts(groups: int) -> Iterator[int]:
    """How many go on after each stage."""
    for share in chain([_FIRST_SHARE], repeat(_LATER_SHARE)):
        groups = min(groups, max(_FEWEST_GROUPS, math.ceil(share * groups)))
        yield groups


def _leading(loss_by_group: dict[int, float], count: int) -> list[int]:
    return sorted(sorted(loss_by_group, key=loss_by_group.__getitem__)[:count])


def _best(losses: Sequence[Floats]) -> float:
    """The lowest mean of a group's candidates that have not failed."""
    return float(np.nan_to_num(np.mean(losses, axis=0), nan=np.inf, posinf=np.inf).min())
