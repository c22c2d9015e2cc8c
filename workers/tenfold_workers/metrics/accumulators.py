"""Adding up what some metrics need to know, a chunk of rows at a time."""

import math
from collections.abc import Sequence

import numpy as np

from tenfold_workers.arrays import Array, Floats, Ints, most_probable
from tenfold_workers.jit.decorators import kernel
from tenfold_workers.jit.threads import chunks
from tenfold_workers.metrics.registry import Metric
from tenfold_workers.metrics.ties import without_tie_breaks
from tenfold_workers.metrics.totals import Predicted, ScoredRows, Totals, judged_classes

_BLOCK_CELLS = 2**16


class Accumulator:
    def __init__(self, metrics: Sequence[Metric], shape: tuple[int, ...], positive: int) -> None:
        """`shape` is (candidates, rows, outputs)."""
        candidates, _, outputs = shape
        self._metrics = metrics
        self._candidates = candidates
        self._needs = {metric.needs for metric in metrics}
        counted = candidates if "confusion" in self._needs else 0
        self._totals = Totals(
            judged=judged_classes(outputs, positive),
            weight=0.0,
            row_losses={m.row_loss: np.zeros(candidates) for m in metrics if m.row_loss},
            truth_squares=0.0,
            actual=np.zeros(outputs),
            hits=np.zeros((counted, outputs)),
            predicted=np.zeros((counted, outputs)),
        )
        self._weight_exponent = 0
        self._truth_origin = self._truth_mean = 0.0
        self._to_rank: list[ScoredRows] = []
        self._predicted: list[Predicted] = []

    def add(
        self, truth: Floats, outputs: Floats, weights: Floats | None, labels: Ints | None
    ) -> None:
        if weights is not None:
            # A power of two keeps the weights' products in range, and rounds nothing.
            if self._totals.weight == 0:
                self._weight_exponent = math.frexp(weights.max(initial=0))[1]
            weights = np.ldexp(weights, -self._weight_exponent)
        # Rows are cut alike for any number of candidates, so that sums agree to the bit.
        for rows in _blocks(len(truth), outputs.shape[2]):
            y = np.array(truth[rows], np.float64)
            w = np.ones(len(y)) if weights is None else np.array(weights[rows], np.float64)
            with np.errstate(over="ignore", invalid="ignore"):
                self._add_truth(y, w)
                self._add_outputs(
                    y, outputs[:, rows], w, None if labels is None else labels[:, rows]
                )

    def scores(self) -> Floats:
        """(metrics, candidates)"""
        scores = np.full((len(self._metrics), self._candidates), np.nan)
        if self._totals.weight > 0:
            if "ranks" in self._needs:
                self._totals.roc_area, self._totals.precision_recall_area = self._areas()
            if "rows" in self._needs:
                self._totals.rows = ScoredRows(
                    *(np.concatenate(each, -1) for each in zip(*self._to_rank, strict=True))
                )
            if self._predicted:
                self._totals.predictions = Predicted.concatenate(self._predicted)
            for row, metric in zip(scores, self._metrics, strict=True):
                row[:] = metric.of_totals(self._totals)
        return scores

    def _add_truth(self, truth: Floats, weights: Floats) -> None:
        totals = self._totals
        weight = float(weights.sum())
        if self._needs & {"confusion", "ranks"}:
            totals.actual += np.bincount(truth.astype(np.int64), weights, len(totals.actual))
        if "variance" in self._needs and weight > 0:
            # Chan's update. Measured from one of its own values, a constant truth is exactly 0.
            if totals.weight == 0:
                self._truth_origin = truth[weights.argmax()]
            deviations = truth - self._truth_origin
            mean = (deviations * weights).sum() / weight
            shift = mean - self._truth_mean
            share = weight / (totals.weight + weight)
            totals.truth_squares += ((deviations - mean) ** 2 * weights).sum()
            totals.truth_squares += shift**2 * totals.weight * share
            self._truth_mean += shift * share
        totals.weight += weight

    def _add_outputs(
        self, truth: Floats, outputs: Floats, weights: Floats, labels: Ints | None
    ) -> None:
        totals = self._totals
        blocks = _blocks(self._candidates, len(truth) * outputs.shape[2])
        for some in blocks:
            block = np.ascontiguousarray(outputs[some])
            classes = None if labels is None else np.array(labels[some], np.int64, order="C")
            if "confusion" in self._needs:
                classes = most_probable(block) if classes is None else classes
                _count(truth, classes, weights, totals.hits[some], totals.predicted[some])
            for row_loss, total in totals.row_losses.items():
                total[some] += (row_loss(truth, block, classes) * weights).sum(axis=1)
        if "predictions" in self._needs:
            if outputs.shape[2] > 1:
                labels = most_probable(outputs) if labels is None else labels
                outputs = without_tie_breaks(outputs)
            self._predicted.append(Predicted(truth, outputs, labels, weights))
        if self._needs & {"ranks", "rows"}:
            values = np.empty((len(totals.actual[totals.judged]), self._candidates, len(truth)))
            for some in blocks:
                judged = without_tie_breaks(outputs[some])[..., totals.judged]
                values[:, some] = np.moveaxis(judged, 2, 0)
            self._to_rank.append(ScoredRows(truth, values, weights))

    def _areas(self) -> Floats:
        """(2, candidates): each class against the rest, averaged over those that are present."""
        actual = self._totals.actual
        parts = self._to_rank
        truth = np.concatenate([chunk.truth for chunk in parts])
        weights = np.concatenate([chunk.weights for chunk in parts])
        areas = np.zeros((2, self._candidates))
        present = 0
        for position, code in enumerate(range(len(actual))[self._totals.judged]):
            if actual[code] > 0:
                present += 1
                for some in _blocks(self._candidates, len(truth)):
                    values = np.concatenate([chunk.values[position, some] for chunk in parts], 1)
                    areas[:, some] += _curve_areas(values, values.argsort(), truth == code, weights)
        return np.asarray(np.minimum(areas / (present or math.nan), 1))


def _blocks(count: int, cells_each: int) -> list[slice]:
    return chunks(count, _BLOCK_CELLS // cells_each)


@kernel
def _count(truth: Floats, classes: Ints, weights: Floats, hits: Floats, predicted: Floats) -> None:
    for b in range(len(classes)):
        for i in range(len(truth)):
            predicted[b, classes[b, i]] += weights[i]
            hits[b, classes[b, i]] += weights[i] * (classes[b, i] == truth[i])


@kernel
def _curve_areas(values: Floats, order: Ints, is_positive: Array, weights: Floats) -> Floats:
    """(2, candidates): under the ROC curve, and under the precision-recall curve."""
    areas = np.empty((2, len(values)))
    for b in range(len(values)):
        positives = negatives = tied_positives = tied_negatives = concordant = precisions = 0.0
        for place in range(values.shape[1] - 1, -1, -1):
            row = order[b, place]
            tied_positives += weights[row] * is_positive[row]
            tied_negatives += weights[row] * (not is_positive[row])
            if place == 0 or values[b, order[b, place - 1]] != values[b, row]:
                concordant += tied_negatives * (positives + tied_positives / 2)
                positives += tied_positives
                negatives += tied_negatives
                if tied_positives > 0:
                    precisions += tied_positives * positives / (positives + negatives)
                tied_positives = tied_negatives = 0.0
        areas[0, b] = concordant / (positives * negatives)
        areas[1, b] = precisions / positives
    return areas
