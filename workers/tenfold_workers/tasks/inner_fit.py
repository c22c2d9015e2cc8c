"""A tuning task: every candidate's score on each test set. A candidate that fails, fails alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from tenfold_workers.arrays import Bools, Floats
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.views import DataView
from tenfold_workers.failures import NOT_FINITE, logged
from tenfold_workers.metrics.registry import METRICS
from tenfold_workers.metrics.regression import squared_error
from tenfold_workers.metrics.scoring import score_chunks
from tenfold_workers.pipeline import Pipeline, in_chunks
from tenfold_workers.summaries import TreeStrength
from tenfold_workers.tasks.early_stopping import staged_outputs
from tenfold_workers.tasks.handover import Handover
from tenfold_workers.tasks.results import CandidateFailure, InnerResult
from tenfold_workers.tasks.specs import InnerFit, OutOfBagFit
from tenfold_workers.training import Training


def run_inner_fit(
    task: InnerFit | OutOfBagFit, dataset: Dataset, handover: Handover | None = None
) -> InnerResult:
    tuning = _Tuning(task, dataset, handover)
    for candidates in task.shared_fit.by_top.values():
        tuning.attempt(candidates, range(len(tuning.scores)))
    return InnerResult(
        scores=tuning.scores,
        failures=tuple(sorted(tuning.failures)),
        warnings=tuple(tuning.warnings.values()),
        outputs=tuning.outputs,
        decisions=tuning.decisions,
        tree_strength=TreeStrength(*tuning.strength) if task.tree_strength else None,
        smearing=tuning.smearing if tuning.training.back_transform else None,
    )


class _Tuning:
    def __init__(
        self, task: InnerFit | OutOfBagFit, dataset: Dataset, handover: Handover | None
    ) -> None:
        self.task = task
        self.handover = handover
        self.training = Training(task.shared_fit, dataset, task.train)
        count = len(task.shared_fit.candidates)
        self.scores = np.full((len(task.tests) if isinstance(task, InnerFit) else 1, count), np.nan)
        self.smearing = np.zeros(self.scores.shape)
        self.failures: set[CandidateFailure] = set()
        self.warnings: dict[int, str] = {}
        self.strength = np.full((3, count), np.nan)
        self.outputs: tuple[Floats, ...] | None = None
        self.decisions: tuple[Floats, ...] | None = None
        self.threshold = task.threshold if isinstance(task, InnerFit) else None
        if isinstance(task, InnerFit) and task.keep_outputs:
            width = dataset.target.outputs
            self.outputs = tuple(np.zeros((count, test.size, width)) for test in task.tests)

    @cached_property
    def _tests(self) -> list[DataView]:
        assert isinstance(self.task, InnerFit)
        return [DataView.of(self.training.dataset, rows) for rows in self.task.tests]

    def attempt(self, candidates: list[int], tests: Sequence[int]) -> None:
        """If a shared fit raises, it is tried in smaller pieces, to find what is at fault."""
        try:
            if self._stops_early(candidates):
                self._score_stages(candidates, tests)
            else:
                self._fit_and_score(candidates, tests)
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            if len(tests) > 1:
                for test in tests:
                    self.attempt(candidates, [test])
            elif len(candidates) > 1:
                for candidate in candidates:
                    self.attempt([candidate], tests)
            else:
                self.failures.add(CandidateFailure(tests[0], candidates[0], logged(error)))

    def _fit_and_score(self, candidates: list[int], tests: Sequence[int]) -> None:
        pipeline, train = self.training.fit(candidates)
        if self.handover:
            fitted = [self.task.shared_fit.candidates[position] for position in candidates]
            if (wanted := self.handover.candidate) in fitted:
                self.handover.model = pipeline.model.of_candidate(fitted.index(wanted))
        for test in tests:
            if isinstance(self.task, OutOfBagFit):
                scores = pipeline.model.out_of_bag().scores(self.task.metric)
                finite = np.ones(len(candidates), bool)
            else:
                scores, finite = self._held_out(pipeline, train, test, candidates)
            self._record(test, candidates, scores, finite)
        self.warnings |= {candidates[i]: text for i, text in pipeline.model.warnings.items()}
        if self.task.tree_strength and tests[0] == 0:
            found = pipeline.model.out_of_bag().tree_strength()
            self.strength[:, candidates] = found.strength, found.correlation, found.tree_rmse

    def _stops_early(self, candidates: list[int]) -> bool:
        params = self.task.shared_fit.candidates[candidates[0]].params
        return bool(self.training.learner.checkpoints(params))

    def _score_stages(self, candidates: list[int], tests: Sequence[int]) -> None:
        views = [self._tests[test] for test in tests]
        stages = staged_outputs(self.training, candidates, views, self.task.metric, self.threshold)
        for position, some, (outputs, found, smearing) in stages:
            test = tests[position]
            self.smearing[test, some] = smearing
            finite = np.full(len(some), np.isfinite(outputs).all())
            self._record(test, some, found.repeat(len(some)), finite)
            if self.outputs is not None:
                self.outputs[test][some] = outputs

    def _record(self, test: int, candidates: list[int], scores: Floats, finite: Bools) -> None:
        sound = finite & ~np.isinf(scores)
        self.scores[test].put(candidates, np.where(sound, scores, np.nan))
        for broken in (~sound).nonzero()[0]:
            self.failures.add(CandidateFailure(test, candidates[broken], NOT_FINITE))

    def _held_out(
        self, pipeline: Pipeline, train: DataView, position: int, candidates: list[int]
    ) -> tuple[Floats, Bools]:
        """The scores, and which candidates' predictions were all finite."""
        metric = METRICS[self.task.metric]
        test = self._tests[position]
        from_squares = metric.row_loss is squared_error and metric.defined_on_one_row
        back_transform = self.training.back_transform
        if from_squares and train.source is not None and not (self.outputs or back_transform):
            mean_square = pipeline.model.squared_error(test)
            if mean_square is not None:
                return metric.of_mean(mean_square), np.isfinite(mean_square)
        pipeline = replace(pipeline, postprocessors=())
        judged, ranker = pipeline.for_metric(metric.name), pipeline.ranker()
        self.smearing[position, candidates] = 0
        finite = np.ones(len(candidates), bool)

        def predictions() -> Iterator[tuple[Floats, Floats, Floats | None]]:
            start = 0
            for part in in_chunks(test, len(candidates)):
                outputs = judged.predict_rows(part)
                if back_transform:
                    outputs, smearing = back_transform.on_test_set(outputs, part)
                    self.smearing[position, candidates] += smearing * len(part) / len(test)
                finite[:] &= np.isfinite(outputs.sum(axis=(1, 2)))
                if self.outputs is not None:
                    place = candidates, slice(start, start + len(part))
                    kept = outputs if judged is pipeline else pipeline.predict_rows(part)
                    self.outputs[position][place] = kept
                    if ranker is not pipeline:
                        self.decisions = self.decisions or tuple(map(np.zeros_like, self.outputs))
                        self.decisions[position][place] = ranker.predict_rows(part)
                if self.threshold:
                    outputs = self.threshold.for_metric(metric.name, outputs, part)
                start += len(part)
                yield part.y, outputs, part.weights

        return score_chunks(metric.name, predictions(), test.target.positive), finite
