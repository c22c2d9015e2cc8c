"""How much each row moves the areas under the ROC and precision-recall curves.

Each function is for one class against the rest, with weights that add up to 1.
"""

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints


def auc_influence(event: Bools, scores: Floats, weights: Floats) -> Floats:
    """DeLong's (1988) placement values, scaled so that their squares add up to his variance."""
    rank, events, others = _by_score(event, scores, weights)
    outranked = (others.cumsum() - others / 2) / others.sum()
    outranking = 1 - (events.cumsum() - events / 2) / events.sum()
    area = events @ outranked / events.sum()
    counts = np.bincount(event, minlength=2)
    scales = np.sqrt(counts / np.maximum(counts - 1, 1)) / [others.sum(), events.sum()]
    influence: Floats = np.where(
        event, (outranked[rank] - area) * scales[1], (outranking[rank] - area) * scales[0]
    )
    return influence


def average_precision_influence(event: Bools, scores: Floats, weights: Floats) -> Floats:
    rank, events, others = _by_score(event, scores, weights)
    called = (events + others)[::-1].cumsum()[::-1].clip(1e-300)
    precision = events[::-1].cumsum()[::-1] / called
    area = events @ precision / events.sum()
    # A row also changes the precision at every event that it outranks.
    pull, drag = (events / called).cumsum(), (events * precision / called).cumsum()
    return np.asarray((event * (precision - area + pull)[rank] - drag[rank]) / events.sum())


def _by_score(event: Bools, scores: Floats, weights: Floats) -> tuple[Ints, Floats, Floats]:
    """Each row's place among the distinct scores, and the weight of events and others at each."""
    rank = np.unique(scores, return_inverse=True)[1]
    events, others = (np.bincount(rank, weights * side).astype(float) for side in (event, ~event))
    return rank, events, others
