"""The outer splits' held-out rows and predictions, laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tenfold.inference.intervals import mean
from tenfold.splits.design import Design
from tenfold_workers.arrays import Floats, Ints, Nullable
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.rows import Rows
from tenfold_workers.metrics.influence import row_influence
from tenfold_workers.metrics.registry import Metric
from tenfold_workers.metrics.scoring import score_prediction
from tenfold_workers.metrics.totals import RowLoss
from tenfold_workers.tasks.results import OuterResult

_MOST_SPLITS = 50


class Weighting(NamedTuple):
    """Of the held-out rows, in a mean of some test sets' scores."""

    tests: list[slice]
    has_many_units: list[bool]
    shares: Floats
    """Each row's, of its test set's weight."""
    concentration: float


class LossTotals(NamedTuple):
    """A model's weighted row losses, summed by independent unit and by test set."""

    by_unit: Floats
    by_split: Floats


@dataclass(frozen=True, eq=False)
class Splits:
    """What all models share. The first four arrays have an entry for each outer split, and the
    others for each held-out row.
    """

    repeat: Ints
    fold: Ints
    n_train: Ints
    n_test: Ints
    rows: Ints
    truth: Floats
    weights: Floats | None
    units: Ints
    """Equal for rows that are not independent."""
    groups: Ints
    """The same, where a fold or a block of time does not count as one."""
    unit_name: str
    inflation: float | None
    """The factor on the variance of a fixed model's score, for training sets that overlap. None
    where no interval is known to hold.
    """
    by_row: bool
    """Whether each fold is one row, or the copies of one."""
    dataset: Dataset
    _weightings: dict[object, Weighting] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, design: Design, dataset: Dataset, grouped: bool) -> Splits:
        tests = _indices([fold.test for fold in design.outer])
        rows = np.concatenate(tests)
        method, units = design.outer_plan.method, design.independent_units
        n_train = np.array([fold.train.size for fold in design.outer])
        unit_name = "rows" if units is None else "groups" if units is design.units else "folds"
        if unit_name == "folds" and (method == "time" or design.has_test_cohort):
            unit_name = "blocks of time"
        # Nadeau and Bengio's correction. Repeats test no new rows, and so do not count.
        inflation = 1 + np.count_nonzero(np.bincount(rows)) / n_train.mean()
        return cls(
            repeat=np.array([fold.repeat for fold in design.outer]),
            fold=np.array([fold.fold for fold in design.outer]),
            n_train=n_train,
            n_test=np.array([len(test) for test in tests]),
            rows=rows,
            truth=dataset.y[rows],
            weights=None if dataset.relative_weights is None else dataset.relative_weights[rows],
            units=rows if units is None else units[rows],
            groups=rows if design.units is None else design.units[rows],
            unit_name=unit_name,
            inflation=None if method == "bootstrap" else float(inflation),
            by_row=len(rows) == len(tests) or (method == "loo" and not grouped),
            dataset=dataset,
        )

    @classmethod
    def of_cohort(
        cls, dataset: Dataset, units: Ints | None, unit_name: str, n_train: int
    ) -> Splits:
        """For models that were fitted before, to other rows."""
        rows, first = np.arange(dataset.n_rows), np.zeros(1, np.int64)
        return cls(
            repeat=first,
            fold=first,
            n_train=np.array([n_train]),
            n_test=np.array([len(rows)]),
            rows=rows,
            truth=dataset.y,
            weights=dataset.relative_weights,
            units=rows if units is None else units,
            groups=rows if units is None else units,
            unit_name=unit_name,
            inflation=1.0,
            by_row=False,
            dataset=dataset,
        )

    def within(self, rows: Ints) -> Splits:
        """The score at one site is that of its rows, and no longer one draw among sites."""
        units, unit_name = self.units[rows], self.unit_name
        if unit_name == "folds" and np.ptp(units) == 0:
            units = self.groups[rows]
            unit_name = "rows" if np.array_equal(units, self.rows[rows]) else "groups"
        return replace(
            self,
            repeat=self.repeat[:1],
            fold=self.fold[:1],
            n_train=self.n_train[:1],
            n_test=np.array([len(rows)]),
            rows=self.rows[rows],
            truth=self.truth[rows],
            weights=None if self.weights is None else self.weights[rows],
            units=np.unique(units, return_inverse=True)[1],
            groups=self.groups[rows],
            unit_name=unit_name,
        )

    def with_folds_as_units(self) -> Splits:
        inflation = None if self.by_row or self.inflation is None else self.inflation * self.passes
        units = np.arange(len(self)).repeat(self.n_test)
        return replace(self, units=units, unit_name="folds", inflation=inflation)

    def __len__(self) -> int:
        return len(self.fold)

    @cached_property
    def starts(self) -> Ints:
        """Of each split's rows, with one more entry for the end."""
        return np.append(0, self.n_test.cumsum())

    @property
    def method(self) -> str:
        """Of the intervals."""
        correction = "" if self.inflation == 1 else "corrected "
        return f"{correction}t over {self.unit_name}"

    @property
    def passes(self) -> float:
        """How often a held-out row is tested, on average."""
        return len(self.rows) / self.n_tested

    @cached_property
    def n_tested(self) -> int:
        return int(np.count_nonzero(np.bincount(self.rows)))

    @cached_property
    def n_units(self) -> int:
        return int(np.count_nonzero(np.bincount(self.units)))

    @cached_property
    def class_sizes(self) -> Ints:
        """Distinct rows held out."""
        seen = np.bincount(self.rows, minlength=self.dataset.n_rows) > 0
        return np.bincount(self.dataset.y[seen].astype(np.int64), minlength=self.dataset.n_classes)

    def weighting(self, bounds: tuple[tuple[int, int], ...]) -> Weighting:
        """From where each test set starts and stops. Most models and metrics ask for the same."""
        if bounds not in self._weightings:
            tests, shares = [slice(*ends) for ends in bounds], np.zeros(len(self.rows))
            for test in tests:
                own = None if self.weights is None else self.weights[test]
                shares[test] = 1 / (test.stop - test.start) if own is None else own / own.sum()
            by_unit = np.bincount(self.units, shares) / max(len(tests), 1)
            has_many_units = [bool(np.ptp(self.units[test])) for test in tests]
            weighting = Weighting(tests, has_many_units, shares, float(by_unit @ by_unit))
            self._weightings[bounds] = weighting
        return self._weightings[bounds]

    def names(self, positions: Ints) -> dict[str, Nullable]:
        """The `repeat` and `fold` columns. The final fit comes last, and has neither."""
        final = positions == len(self)
        return {
            "repeat": np.ma.MaskedArray(np.append(self.repeat, 0)[positions], final),
            "fold": np.ma.MaskedArray(np.append(self.fold, 0)[positions], final),
        }


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One model's results."""

    splits: Splits
    prediction: Prediction
    scores: dict[str, Floats]
    """By metric, a value for each split."""

    @classmethod
    def of(cls, splits: Splits, folds: Sequence[OuterResult], metrics: Sequence[str]) -> HeldOut:
        scores = np.array([fold.scores for fold in folds])
        prediction = Prediction.concatenate([fold.prediction for fold in folds])
        return cls(splits, prediction, dict(zip(metrics, scores.T, strict=True)))

    def pool(self, metrics: Sequence[str], rows: slice | Ints = slice(None)) -> Floats:
        """The scores of some predictions taken together."""
        splits = self.splits
        weights = None if splits.weights is None else splits.weights[rows]
        positive = splits.dataset.target.positive
        return score_prediction(
            metrics, splits.truth[rows], self.prediction[rows], weights, positive
        )

    def within(self, rows: Ints) -> HeldOut:
        """Some of the predictions, as if they were one split."""
        splits = self.splits.within(rows)
        scores = self.pool(list(self.scores), rows)
        return HeldOut(
            splits, self.prediction[rows], dict(zip(self.scores, scores[:, None], strict=True))
        )

    def influence(self, metric: Metric) -> tuple[Floats, float]:
        """Each independent unit's part in the estimate's error, and the units' concentration.

        The parts are (2, units): in all, and without what the shares of the classes explain.
        """
        splits, deviations = self.splits, np.zeros(1)
        if not splits.by_row:
            scores = self.scores[metric.name][self._select_splits(metric)]
            deviations = scores - mean(scores)
        tests, has_many_units, shares, concentration = self.get_weighting(metric)
        parts = np.zeros(len(splits.rows))
        for test, deviation, has_many in zip(tests, deviations, has_many_units, strict=True):
            parts[test] = deviation * shares[test]
            # Within one unit they add up to 0.
            if has_many and not metric.is_opaque:
                parts[test] += self._row_influence(metric, test)
        total = within = np.bincount(splits.units, parts)
        if splits.dataset.classes and splits.unit_name != "folds":
            truth = splits.truth.astype(np.int64)
            means = np.bincount(truth, parts) / np.bincount(truth, shares).clip(1e-300)
            within = np.bincount(splits.units, parts - means[truth] * shares)
        return np.array([total, within]) / max(len(tests), 1), concentration

    def get_weighting(self, metric: Metric) -> Weighting:
        """Return the rows' weights in the estimate of `metric`."""
        if self.splits.by_row:
            return self.splits.weighting(((0, len(self.splits.rows)),))
        starts = self.splits.starts.tolist()
        indices = self._select_splits(metric).tolist()
        return self.splits.weighting(tuple((starts[j], starts[j + 1]) for j in indices))

    def sum_losses(self, metric: Metric) -> LossTotals:
        """Sum the row losses of a regression `metric`. Units without weight are left out."""
        assert metric.row_loss
        splits, (tests, _, shares, _) = self.splits, self.get_weighting(metric)
        with np.errstate(all="ignore"):
            losses = shares * metric.row_loss(splits.truth, self.prediction.outputs[None], None)[0]
        has_weight = np.bincount(splits.units, shares) > 0
        return LossTotals(
            np.bincount(splits.units, losses)[has_weight],
            np.array([losses[test].sum() for test in tests]),
        )

    def _select_splits(self, metric: Metric) -> Ints:
        """Return the indices of the splits from which the variance of `metric` is estimated."""
        repeat = self.splits.repeat
        # Further repeats test the same rows again, and add little but time.
        is_early = repeat <= repeat[min(_MOST_SPLITS, len(repeat) - 1)]
        return np.flatnonzero(np.isfinite(self.scores[metric.name]) & is_early)

    def _row_influence(self, metric: Metric, test: slice) -> Floats:
        prediction, positive = self.prediction[test], self.splits.dataset.target.positive
        weights = None if self.splits.weights is None else self.splits.weights[test]
        outputs = prediction.outputs
        if metric.ranks_rows and prediction.decision is not None:
            outputs = prediction.decision
        labels = None if prediction.probabilities is None else prediction.value[None]
        truth = self.splits.truth[test]
        return np.asarray(row_influence(metric, truth, outputs[None], weights, positive, labels)[0])

    def worst_loss(self, row_loss: RowLoss) -> float:
        """What the most confident prediction would have lost, had it been wrong."""
        probabilities = self.prediction.outputs
        row, unlikeliest = np.unravel_index(probabilities.argmin(), probabilities.shape)
        truth = np.array([unlikeliest], float)
        return float(row_loss(truth, probabilities[None, None, row], None)[0, 0])


def _indices(tests: Sequence[Rows]) -> list[Ints]:
    """A partition of many parts is sorted once, so that leave-one-out takes linear time."""
    parts: dict[int, list[Ints]] = {}
    found = []
    for test in tests:
        partition = test.partition
        one_part = len(test.parts) == 1 and not test.others and partition.copies is None
        if not one_part or len(partition.sizes) < 20:
            found.append(test.indices())
            continue
        if id(partition) not in parts:
            inside = np.argsort(partition.labels, kind="stable")[-partition.sizes.sum() :]
            parts[id(partition)] = np.split(inside, np.cumsum(partition.sizes))
        found.append(parts[id(partition)][test.parts[0]])
    return found
