"""Shapley contributions: what each feature adds to one row's prediction, beyond a background's.

A path starts at a background row, and takes the explained row's values in a random order. A
feature's contribution is the mean change at its step (Strumbelj and Kononenko, 2014). Each order is
also taken in reverse, which makes the result exact where features interact only in pairs.
"""

from dataclasses import dataclass, replace

import numpy as np

from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.base import Paths, fitting_weights, predict_each_step
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.records import Record
from tenfold_workers.data.views import DataView
from tenfold_workers.hashing import generator, pick_rows
from tenfold_workers.jit.threads import chunks, spread
from tenfold_workers.pipeline import Pipeline

BACKGROUND_ROWS = 100
_CHUNK_CELLS = 2**19


@dataclass(frozen=True, eq=False)
class ContributionRequest:
    rows: int
    background_rows: int
    columns: Ints
    """For each feature: the table's column that it comes from, and whose contribution it shares."""


@dataclass(frozen=True, eq=False)
class Contributions(Record):
    rows: Ints
    """Positions in the dataset."""
    output: Ints
    base: Floats
    values: Floats
    """(rows, columns)"""


def choose_background(train: DataView, count: int) -> Ints:
    """Positions in the view, spread evenly over the target's weighted distribution."""
    if len(train) <= count and train.weights is None:
        return np.arange(len(train))
    order = generator("background").permutation(len(train))
    order = order[np.argsort(train.y[order], kind="stable")]
    totals = fitting_weights(train)[order].cumsum()
    chosen: Ints = order[totals.searchsorted((np.arange(count) + 0.5) / count * totals[-1])]
    return np.sort(chosen)


def held_out_contributions(
    pipeline: Pipeline, train: DataView, test: DataView, request: ContributionRequest, seed: int
) -> Contributions:
    test = test.take(pick_rows(len(test), request.rows, seed, "contributions"))
    background = train.take(choose_background(train, request.background_rows)).by_row()
    explainer = Explainer(pipeline, background, request.columns)
    x = test.by_row()
    output = explained_output(pipeline.prediction(x, test.target), test.target.positive)
    return Contributions(test.rows, output, *explainer.explain(x, output))


def explained_output(prediction: Prediction, positive: int) -> Ints:
    """For each row: its number, the positive one of two classes, or else its predicted class."""
    if prediction.probabilities is None:
        return np.zeros(len(prediction.value), np.int64)
    two = prediction.probabilities.shape[1] == 2
    return np.full(len(prediction.value), positive) if two else prediction.value


class Explainer:
    """Every row is explained on the same paths, so its result does not depend on the others."""

    def __init__(self, pipeline: Pipeline, background: Floats, columns: Ints) -> None:
        self._pipeline = pipeline.for_outputs()
        self._n_columns = int(columns.max()) + 1
        self._used = np.unique(columns[pipeline.used_features()])
        self._outputs = pipeline.predict(background[:1]).shape[-1]
        steps = len(self._used)
        forward = generator("paths").permuted(
            np.tile(np.arange(steps), (len(background), 1)), axis=1
        )
        self._steps = np.stack([forward, steps - 1 - forward], axis=1).reshape(
            2 * len(background), steps
        )
        switches = np.zeros((len(self._steps), self._n_columns), np.int64)
        switches[:, self._used] = self._steps + 1
        starts = background.repeat(2, axis=0)
        self._paths = Paths(starts, switches[:, columns], steps, only_mean=True)

    def explain(self, x: Floats, output: Ints) -> tuple[Floats, Floats]:
        """Each row's base, and (rows, columns) of contributions, for one output of each."""
        base, values = np.empty(len(x)), np.zeros((len(x), self._n_columns))
        path = np.arange(len(self._steps))[:, None]

        def fill(part: slice) -> None:
            predicted = along_paths(self._pipeline, x[part], self._paths)
            predicted = predicted[np.arange(len(predicted)), :, :, output[part]]
            base[part] = predicted[:, :, 0].mean(axis=1)
            values[part, self._used] = np.diff(predicted, axis=2)[:, path, self._steps].mean(axis=1)

        cells = len(self._steps) * (self._paths.steps + 1) * self._outputs
        spread(fill, chunks(len(x), min(64, _CHUNK_CELLS // cells)))
        return base, values


def along_paths(pipeline: Pipeline, x: Floats, paths: Paths) -> Floats:
    """(rows, paths, steps + 1, outputs), for paths through the dataset's features."""
    encoder = pipeline.encoder
    if not encoder.columnwise:
        return predict_each_step(pipeline.predict, x, paths)
    encoded = replace(
        paths,
        starts=encoder.transform(paths.starts),
        switches=np.ascontiguousarray(paths.switches[:, encoder.columns.feature]),
        only_mean=paths.only_mean and not any(s.changes_outputs for s in pipeline.postprocessors),
    )
    return pipeline.postprocess(pipeline.model.predict_paths(encoder.transform(x), encoded))
