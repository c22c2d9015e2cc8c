"""A label-permutation test (Ojala and Garriga, 2010) of the whole nested procedure."""

from collections.abc import Sequence

import numpy as np

from tenfold.model_selection.cost import block_size
from tenfold.model_selection.permutation_blocks import rescore_block
from tenfold.model_selection.rescoring import FoldScores, rescore
from tenfold.model_selection.sweep import ModelSpec, Sweep
from tenfold.model_selection.workflow import Workflow, gather
from tenfold_workers.arrays import Floats


def permutation_test(
    sweep: Sweep, specs: Sequence[ModelSpec], observed: FoldScores
) -> Workflow[dict[str, Floats]]:
    """By model: the real labels' mean score, and then each permutation's."""
    if sweep.plan.permutations is None:
        return {}
    every, size = range(sweep.plan.permutations.count), block_size(sweep)
    blocks = [_block(sweep, specs, every[start : start + size]) for start in every[::size]]
    found = [means for block in (yield from gather(blocks)) for means in block]
    return {
        name: np.array([score, *(own.get(name, np.nan) for own in found)])
        for name, score in _means(observed).items()
    }


def _block(
    sweep: Sweep, specs: Sequence[ModelSpec], numbers: range
) -> Workflow[list[dict[str, float]]]:
    if sweep.permutes_in_blocks:
        return list(map(_means, (yield from rescore_block(sweep, specs, numbers))))
    [number] = numbers
    scores, _ = yield from rescore(sweep.permuted(number), specs)
    return [_means(scores)]


def _means(scores: FoldScores) -> dict[str, float]:
    """Over the splits where the metric is defined."""
    counted = {name: values[np.isfinite(values)] for name, values in scores.items()}
    return {name: float(values.mean()) for name, values in counted.items() if len(values)}
