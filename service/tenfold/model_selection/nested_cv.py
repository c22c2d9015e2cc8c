"""Nested cross-validation, as workflows: tune, refit and choose in each fold, then inspect."""

from tenfold.errors import InputError, TenfoldError
from tenfold.model_selection.explanations import explain
from tenfold.model_selection.finished_folds import FinishedFolds
from tenfold.model_selection.learning_curve import learning_curve
from tenfold.model_selection.model_run import ModelRun, Position
from tenfold.model_selection.outcome import Outcome
from tenfold.model_selection.outer_fold import outer_fold
from tenfold.model_selection.permutation_test import permutation_test
from tenfold.model_selection.rescoring import fold_scores
from tenfold.model_selection.selection import describe_undefined_metric
from tenfold.model_selection.sweep import Sweep
from tenfold.model_selection.task_factory import TaskFactory
from tenfold.model_selection.tuners.base import Tuner
from tenfold.model_selection.tuners.choice import tuner_for
from tenfold.model_selection.workflow import Workflow, gather


class NoModelError(TenfoldError):
    """No model could be fitted in every fold."""


class UndefinedMetricError(NoModelError, InputError):
    """The inner test sets are too small for the tuning metric."""


def nested_cv(
    sweep: Sweep, tuner: Tuner | None = None, finished: FinishedFolds | None = None
) -> Workflow[Outcome]:
    """Raises NoModelError."""
    runs = [ModelRun(TaskFactory(sweep, spec)) for spec in sweep.with_baseline]
    final, *searches = sweep.design.searches()
    # The first outer folds give early scores, but the longest search must not come last.
    searches.insert((len(searches) + 1) // 2, final)
    folds = [
        outer_fold(runs, positions, tuner or tuner_for(sweep, positions[0]))
        for positions in searches
    ]
    if finished:
        finished.runs = runs
        folds = list(map(finished.watch, folds, searches, strict=True))
    rankings = yield from gather(folds)

    *models, baseline = runs
    fitted = [run for run in models if not run.faults]
    if baseline.faults or not fitted:
        undefined_metric = describe_undefined_metric(sweep.metric)
        if any(set(run.faults.values()) == {undefined_metric} for run in runs):
            raise UndefinedMetricError(
                f"tuning.metric: {undefined_metric} of one search. Tune on "
                f"{sweep.data.dataset.target.default_metric}, or use larger inner folds."
            )
        causes = (f"{run.spec.name} failed: {run.fault()}." for run in runs if run.faults)
        raise NoModelError("No model could be fitted. " + " ".join(causes))
    choices: dict[Position, int] = {}
    for positions, ranking in zip(searches, rankings, strict=True):
        best = next(run for run in ranking if run in fitted)
        choices |= dict.fromkeys(positions, fitted.index(best))
    chosen = fitted[choices[None]]
    yield from gather([explain(run, run is chosen) for run in fitted])
    specs, scores = [run.spec for run in fitted], fold_scores(runs, searches, rankings)
    points, curve_warnings = yield from learning_curve(sweep, specs, scores)
    permutations = yield from permutation_test(sweep, specs, scores)
    outcomes = [run.outcome() for run in fitted]
    return Outcome(
        sweep=sweep,
        models=outcomes,
        baseline=baseline.outcome(),
        auto=[choices[position] for position in range(len(sweep.design.outer))],
        chosen=outcomes[choices[None]],
        warnings=[*(warning for run in runs for warning in run.warnings()), *curve_warnings],
        learning_curve=points,
        permutations=permutations,
    )
