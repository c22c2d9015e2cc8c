"""Learning curves: the whole nested procedure again, on a part of each outer training set."""

from collections.abc import Sequence
from dataclasses import replace

from tenfold.errors import InputError
from tenfold.model_selection.outcome import CurvePoint
from tenfold.model_selection.rescoring import FoldScores, rescore
from tenfold.model_selection.sweep import ModelSpec, Sweep
from tenfold.model_selection.workflow import Workflow, gather
from tenfold.splits.subsets import with_fewer_rows


def smaller_sweeps(sweep: Sweep) -> dict[float, Sweep]:
    """By fraction, below 1."""
    curve = sweep.plan.learning_curve
    return {
        fraction: replace(sweep.for_scores_only(), design=with_fewer_rows(sweep.design, fraction))
        for fraction in sorted(set(curve.fractions if curve else ()) - {1})
    }


def check_curve(sweep: Sweep) -> None:
    """Makes every inner split once, so that one that cannot be made is refused before any fit."""
    for fraction, smaller in smaller_sweeps(sweep).items():
        for position in range(len(sweep.design.outer) if sweep.inner_sizes.fits else 0):
            try:
                smaller.design.inner(position)
            except InputError as error:
                raise InputError(
                    f"learning_curve.fractions has {fraction:g}, which leaves too few rows. {error}"
                ) from error


def learning_curve(
    sweep: Sweep, specs: Sequence[ModelSpec], whole: FoldScores
) -> Workflow[tuple[list[CurvePoint], list[str]]]:
    """Also gives a warning for each model that could not be fitted on so few rows."""
    if (curve := sweep.plan.learning_curve) is None:
        return [], []
    smaller = smaller_sweeps(sweep)
    found = yield from gather([rescore(own, specs) for own in smaller.values()])
    points, warnings = [], []
    for (fraction, own), (scores, faults) in zip(smaller.items(), found, strict=True):
        points += _points(own, fraction, scores)
        warnings += [
            f"{name} has no learning curve at {fraction:g} of the rows: {cause}."
            for name, cause in faults.items()
        ]
    return points + (_points(sweep, 1, whole) if 1 in curve.fractions else []), warnings


def _points(sweep: Sweep, fraction: float, scores: FoldScores) -> list[CurvePoint]:
    return [
        CurvePoint(name, fraction, fold.train.size, fold.repeat, fold.fold, value)
        for name, values in scores.items()
        for fold, value in zip(sweep.design.outer, values.tolist(), strict=True)
    ]
