"""What can be asked only after every fold: dependence on the top features, and the chosen model's
contributions.
"""

import math
from dataclasses import replace

import numpy as np

from tenfold.model_selection.model_run import ModelRun
from tenfold.model_selection.task_factory import TOP_FEATURES
from tenfold.model_selection.workflow import Workflow, run_tasks
from tenfold.plan.schema import Contributions
from tenfold_workers.inspection.contributions import BACKGROUND_ROWS, ContributionRequest
from tenfold_workers.inspection.partial_dependence import DependenceGrid
from tenfold_workers.tasks.results import Failure

_SECONDS_FOR_CONTRIBUTIONS = 0.3
_SHARE_FOR_CONTRIBUTIONS = 0.1
"""Of the time of the model's outer fits. Unless the plan asks, contributions get the larger."""
_FEWEST_BACKGROUND_ROWS = 8
_MOST_OVERRUN = 10


def explain(run: ModelRun, is_chosen: bool) -> Workflow[None]:
    grids = _grids_of_top_features(run)
    run.grids = grids or run.tasks.named_grids
    rows, request = _contributions(run) if is_chosen else (0, None)
    tasks = {}
    for position, fit in sorted(run.folds.items()):
        own = request if request and position * request.rows < rows else None
        if grids or own:
            tasks[position] = run.tasks.explanation_fit(position, fit.winner, grids, own)
    results = yield from run_tasks(list(tasks.values()))
    for position, result in zip(tasks, results, strict=True):
        if isinstance(result, Failure):
            what = "dependence" if grids else "the table of contributions"
            run.remarks[f"{what} failed, and is left out: {result.cause}"] += 1
            continue
        fit = run.folds[position]
        dependence = result.dependence or fit.result.dependence
        explained = replace(fit.result, dependence=dependence, contributions=result.contributions)
        run.folds[position] = replace(fit, result=explained)


def _grids_of_top_features(run: ModelRun) -> tuple[DependenceGrid, ...]:
    importances = [fit.result.importance for _, fit in sorted(run.folds.items())]
    if not run.tasks.inspects_top_features or not all(importances):
        return ()
    total = np.sum([np.nan_to_num(each.mean) for each in importances if each], axis=0)
    single = run.tasks.single_features
    top = sorted(single, key=lambda place: -total[place])[:TOP_FEATURES]
    return run.tasks.grids([(single[place],) for place in top])


def _contributions(run: ModelRun) -> tuple[int, ContributionRequest | None]:
    """How many held-out rows to explain in all, and what to ask of each fold."""
    sweep = run.tasks.sweep
    asked = sweep.plan.contributions
    if asked is None and (not sweep.importance_groups or sweep.plan.dependence.features == []):
        return 0, None
    rows, folds = (asked or Contributions()).rows, len(run.folds)
    background = BACKGROUND_ROWS
    if asked is None:
        winner = run.folds[0].winner
        fitting = run.tasks.outer_fit(0, winner).seconds * folds
        budget = max(_SECONDS_FOR_CONTRIBUTIONS, _SHARE_FOR_CONTRIBUTIONS * fitting)
        affordable = budget / (2 * rows * run.tasks.path_seconds(winner))
        if affordable * _MOST_OVERRUN < _FEWEST_BACKGROUND_ROWS:
            return 0, None
        background = int(np.clip(affordable, _FEWEST_BACKGROUND_ROWS, BACKGROUND_ROWS))
    columns = sweep.data.layout.column_positions()
    return rows, ContributionRequest(math.ceil(rows / folds), background, columns)
