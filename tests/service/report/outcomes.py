"""Outcomes with real splits and invented fits, so that any shape of sweep is quick to make."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from tenfold.model_selection.outcome import Fitted, ModelOutcome, Outcome, TaskRecord, Winner
from tenfold.model_selection.selection import SearchResult, TrialFailure, Trials, rank_models
from tenfold.model_selection.sweep import InnerSizes, ModelSpec, Sweep
from tenfold.plan.schema import Plan
from tenfold.runtime.fingerprint import fingerprint
from tenfold.splits.design import design_splits
from tenfold.tables.data import Data
from tenfold.tables.layout import Feature, Layout, Role
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.inspection.partial_dependence import Curves, DependenceGrid
from tenfold_workers.inspection.permutation_importance import PermutationImportance
from tenfold_workers.metrics.registry import METRICS, metrics_for
from tenfold_workers.metrics.scoring import score_all
from tenfold_workers.summaries import (
    CoefficientPath,
    Coefficients,
    Confusion,
    ErrorCurve,
    OutOfBagDiagnostics,
    OutOfBagImportance,
    TreeProjection,
    TreeStrength,
)
from tenfold_workers.tasks.results import FinalResult, OuterResult
from tenfold_workers.training import Candidate

GRID = [{"k": k, "weights": w} for k in (3, 5, 9) for w in ("uniform", "distance")]


def invented_data(x, y, labels=None, names=(), groups=None, weights=None):
    """The second feature is a category if the features are named."""
    levels = np.zeros(x.shape[1], int)
    levels[1] = 2 * bool(names)
    classes = tuple(map(str, labels or ()))
    dataset = Dataset.of(x, y, names=names, levels=levels, classes=classes, weights=weights)
    features = [
        Feature(name=name, kind="category", levels=("<b>low", "high"))
        if level
        else Feature(name=name, kind="number")
        for name, level in zip(dataset.names, levels, strict=True)
    ]
    task = "classification" if labels else "regression"
    return Data(
        dataset=dataset,
        layout=Layout(target="y", task=task, id=None, features=features),
        labels=labels and pa.array(labels),
        row_index=2 * np.arange(len(y)),
        ids=None,
        groups=groups,
        copies=None,
        time=None,
        split_columns={},
        roles=[Role("y", "target", "")],
        notes=[],
        warnings=[],
        carried={} if weights is None else {"w": pa.array(weights)},
    )


def invented(
    rows=60,
    labels=None,
    outer=None,
    noise=None,
    features=("age", "dose", "height"),
    grid=GRID,
    metric=None,
    groups=None,
    weights=None,
    explained=True,
    learner="knn",
):
    """`noise` says, for each model, how far its predictions are from the truth."""
    noise = noise or {"good": 0.5, "poor": 1.5}
    rng = np.random.default_rng(0)
    y = np.arange(rows) % len(labels) if labels else rng.normal(size=rows)
    data = invented_data(np.zeros((rows, len(features))), y, labels, features, groups, weights)
    plan = Plan.model_validate(
        {
            "data": {"target": "y"} | ({} if weights is None else {"weights": "w"}),
            "outer": outer or {},
            "models": [{"learner": "knn", "name": name} for name in noise],
        }
        | ({} if labels else {"intervals": {"level": 0.9}})
    )
    if (outer or {}).get("method") == "time":
        data.time = np.arange(rows)
    *specs, baseline = [
        ModelSpec(
            name,
            learner,
            [Candidate(None, None)] * len(settings),
            settings,
            [],
            {},
            shapes=[],
            fit_groups=[],
        )
        for name, settings in (dict.fromkeys(noise, grid) | {"baseline": [{}]}).items()
    ]
    sweep = Sweep(
        plan=plan,
        data=data,
        design=design_splits(plan, data),
        models=specs,
        baseline=baseline,
        metric=metric or ("brier" if labels else "mse"),
        metrics=tuple(
            m for m in metrics_for(data.layout.task) if METRICS[m].suits(y, len(labels or ()))
        ),
        importance_groups={name: (j,) for j, name in enumerate(features)},
        notes=["A note."],
        doubts=[],
        warnings=["A <i>warning</i>."],
        run_id="0123456789abcdef",
        inner_sizes=InnerSizes(),
    )
    everyone = sweep.with_baseline
    *models, floor = [_model(sweep, s, noise.get(s.name), explained, rng) for s in everyone]
    tasks = [[TaskRecord(s.name, "finalize", "k", rows, 1, 0.5, 10, 20, False) for s in everyone]]
    by_fit = zip(*(model.fits for model in models), strict=True)
    *auto, final = (rank_models([fit.search for fit in fits], sweep.metric)[0] for fits in by_fit)
    return Outcome(sweep, models, floor, auto, models[final], [], tasks, fingerprint([]))


def _model(sweep, spec, noise, explained, rng):
    dataset, folds = sweep.data.dataset, []
    explained = explained and noise is not None
    grids = (
        DependenceGrid((0,), np.array([[0.0], [1.0]])),
        DependenceGrid((1,), np.array([[0.0], [1.0]])),
        DependenceGrid((0, 2), np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])),
    )
    for fold in sweep.design.outer:
        rows = fold.test.indices()
        result = _assessed(sweep, dataset.y[rows], rows, noise, rng)
        if explained:
            result = _explained(result, dataset, rows, grids, rng)
        folds.append(_fitted(spec, noise, result, rng))
    final = FinalResult(saved=spec.name.encode())
    if explained:
        final = _described(final, dataset, rng)
    return ModelOutcome(spec, folds, _fitted(spec, noise, final, rng), grids if explained else ())


def _fitted(spec, noise, result, rng):
    if noise is None:
        return Fitted(None, Winner(0), result)
    scores = noise + rng.random((4, len(spec.candidates)))
    winner = int(scores.mean(0).argmin())
    search = SearchResult(trials_of(scores), scores.mean(0), scores.std(0, ddof=1) / 2, winner)
    return Fitted(search, Winner(winner), result)


def trials_of(scores, failures=()):
    """From (splits, candidates)."""
    scores = np.array(scores, float)
    split, candidate = np.indices(scores.shape).reshape(2, -1)
    return Trials(split, candidate, scores.ravel(), [TrialFailure(*each) for each in failures])


def _assessed(sweep, truth, rows, noise, rng):
    dataset = sweep.data.dataset
    ideal = np.eye(dataset.n_classes)[truth.astype(int)] if dataset.classes else truth[:, None]
    predicted = ideal * 0 if noise is None else ideal + noise * rng.normal(size=ideal.shape)
    if dataset.classes:
        predicted = np.exp(2 * predicted) / np.exp(2 * predicted).sum(axis=1, keepdims=True)
        prediction = Prediction(predicted.argmax(axis=1), predicted)
    else:
        centre = predicted[:, 0]
        prediction = Prediction(centre, lower=centre - 1, upper=centre + 1)
    weights = None if dataset.weights is None else dataset.weights[rows]
    scores = score_all(sweep.metrics, truth, predicted[None], weights, 1)[:, 0]
    return OuterResult(prediction=prediction, scores=scores)


def _explained(result, dataset, rows, grids, rng):
    def curves(grid):
        shape = len(grid.points), dataset.target.outputs
        if len(grid.features) == 2:
            return Curves(len(rows), rng.random(shape))
        return Curves(len(rows), *rng.random((2, *shape)), rng.random((1, *shape)), rows[:1])

    return replace(
        result,
        importance=PermutationImportance(
            rng.random((len(dataset.names), 3)), rng.random(len(dataset.names)) / 9, 1 / len(rows)
        ),
        dependence=tuple(map(curves, grids)),
        selected=np.array([0, 1 + rows[0] % 2]),
        coefficients=_coefficients(dataset, rng),
    )


def _coefficients(dataset, rng):
    return Coefficients(
        feature=np.ma.masked_less([-1, 0, 1, 1], 0),
        level=np.ma.masked_less([-1, -1, 0, 2], 0),
        reference=np.ma.masked_less([-1, -1, 1, 1], 0),
        against_other_levels=np.zeros(4, bool),
        output=np.ma.MaskedArray(np.ones(4, int), not dataset.classes),
        value=rng.normal(size=4),
        standardized=rng.normal(size=4),
    )


def _described(result, dataset, rng):
    terms, three = _coefficients(dataset, rng), np.arange(3)
    twice = Coefficients.concatenate([terms, terms])
    return replace(
        result,
        coefficients=terms,
        coefficient_path=CoefficientPath(
            np.repeat([0.1, 0.01], 4), np.ones(8), np.arange(8) < 4, twice
        ),
        selected=np.array([0]),
        importance=OutOfBagImportance(*rng.random((2, len(dataset.names)))),
        diagnostics=OutOfBagDiagnostics(
            strength=TreeStrength(*rng.random((3, 1))),
            curve=ErrorCurve(three + 1, rng.random(3)),
            confusion=Confusion(three % 2, three // 2, three) if dataset.classes else None,
            projection=TreeProjection(*rng.random((3, 3))),
        ),
    )


def rows_of(table, **wanted):
    return [row for row in table.to_pylist() if all(row[k] == v for k, v in wanted.items())]


def one(table, **wanted):
    [row] = rows_of(table, **wanted)
    return row


def column(table, name, **wanted):
    return np.array([row[name] for row in rows_of(table, **wanted)])
