"""The tables that say what each model learned."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tenfold.inference.estimates import importance_spread
from tenfold.inference.held_out import Splits
from tenfold.inference.intervals import Spread, deviation, mean
from tenfold.model_selection.outcome import ModelOutcome, Outcome
from tenfold.model_selection.sweep import Sweep
from tenfold.report.optional import optional_output
from tenfold.report.tables.classes import confusion_part
from tenfold.report.tables.columns import Part, coded, labelled
from tenfold.tables.cells import from_strings
from tenfold.tables.columns.row_columns import MISSING_LABEL
from tenfold.tables.data import Data
from tenfold.tables.layout import Feature
from tenfold_workers.arrays import Bools, Floats, Ints, Nullable
from tenfold_workers.inspection.partial_dependence import DependenceGrid
from tenfold_workers.inspection.permutation_importance import PermutationImportance
from tenfold_workers.summaries import Coefficients, OutOfBagImportance

type Parts = Iterator[tuple[str, Part]]


def inspection_tables(outcome: Outcome, splits: Splits) -> dict[str, list[Part]]:
    sweep = outcome.sweep
    tables = defaultdict(list)
    names = from_strings(sweep.data.dataset.names)
    for model in outcome.models:
        for title, parts in {
            "importance": _importance(sweep, model, splits),
            "dependence": _dependence(sweep.data, model),
            "contributions": _contributions(sweep.data, model, splits),
            "coefficients": _coefficients(sweep.data, names, model, splits),
            "selection": _selection(names, model),
            "forest diagnostics": _out_of_bag(sweep, model),
        }.items():
            with optional_output(f"the {title} of {model.spec.name}", outcome.warnings):
                for table, part in parts:
                    tables[table].append(part | {"model": model.spec.name})
    return tables


def _importance(sweep: Sweep, model: ModelOutcome, splits: Splits) -> Parts:
    found = [fold.result.importance for fold in model.folds]
    names = from_strings(list(sweep.importance_groups))
    if held_out := [each for each in found if isinstance(each, PermutationImportance)]:
        method = "permutation"
        metric = sweep.plan.importance.metric or sweep.metric
        rises = np.array([each.rises for each in held_out])
        by_fold = mean(rises).T
        sd = deviation(mean(rises, axis=0))
        se_within = np.column_stack([each.se for each in held_out])
        concentration = np.array([each.concentration for each in held_out])
        spread = importance_spread(splits, by_fold, se_within, concentration)
        ci_method = splits.method
        fold, feature, shuffle = np.indices(rises.shape).reshape(3, -1)
        shuffles = {"feature": coded(names, feature), "shuffle": shuffle, "value": rises.ravel()}
        yield "shuffles", splits.names(fold) | shuffles
    elif out_of_bag := [each for each in found if isinstance(each, OutOfBagImportance)]:
        method = "oob"
        metric = sweep.data.dataset.target.error_metric
        by_fold = np.column_stack([each.mean for each in out_of_bag])
        sd = np.sqrt(mean(np.column_stack([each.se for each in out_of_bag]) ** 2))
        # These come from the training sets, which share most of their rows.
        se = deviation(by_fold) * np.sqrt(splits.n_train.sum() / splits.n_test.sum())
        spread = Spread(se if splits.inflation else se * np.nan, max(len(splits) - 1, 1))
        ci_method = "jackknife over folds"
    else:
        return
    centre = mean(by_fold)
    with np.errstate(divide="ignore", invalid="ignore"):
        z = centre / sd
    part = {
        "feature": coded(names, np.arange(len(names))),
        "method": method,
        "metric": metric,
        "mean": centre,
        "sd": sd,
        "z": z,
        "folds_counted": np.isfinite(by_fold).sum(axis=1),
    }
    half_width = spread.half_width
    part["ci_low"], part["ci_high"] = centre - half_width, centre + half_width
    which = np.ma.MaskedArray(np.zeros(len(names), np.int32), ~np.isfinite(half_width))
    part["ci_method"] = coded([ci_method], which)
    yield "importance", part


def _dependence(data: Data, model: ModelOutcome) -> Parts:
    by_fold = [fold.result.dependence for fold in model.folds if fold.result.dependence]
    for grid, folds in zip(model.grids, zip(*by_fold, strict=True), strict=False):
        together = np.zeros(len(folds), np.int64)
        weights = np.array([f.weight for f in folds])
        averaged = _mean_by(together, np.array([f.partial_dependence for f in folds]), weights)
        yield "dependence", _curves(data, grid, "pdp", averaged)
        if len(grid.features) > 1:
            continue
        # With repeats, a row can have a curve from several folds.
        rows, row = np.unique(np.concatenate([f.ice_rows for f in folds]), return_inverse=True)
        ice = _mean_by(row, np.concatenate([f.ice for f in folds]), np.ones(len(row)))
        yield "dependence", _curves(data, grid, "ice", ice, data.row_index[rows])
        ale = _mean_by(together, np.array([f.ale for f in folds]), weights)
        yield "dependence", _curves(data, grid, "ale", ale)


def _mean_by(keys: Ints, curves: Floats, weights: Floats) -> Floats:
    """(keys, points, outputs): the weighted mean of each key's curves, where they are defined."""
    defined = np.isfinite(curves)
    weights = np.where(defined, weights[:, None, None], 0)
    totals, sizes = np.zeros((2, keys.max(initial=-1) + 1, *curves.shape[1:]))
    np.add.at(totals, keys, weights * np.where(defined, curves, 0))
    np.add.at(sizes, keys, weights)
    with np.errstate(invalid="ignore"):
        return np.asarray(totals / sizes)


def _curves(
    data: Data, grid: DependenceGrid, kind: str, curves: Floats, rows: Ints | None = None
) -> Part:
    values = curves.transpose(2, 0, 1)
    output, row, point = np.indices(values.shape).reshape(3, -1)
    part = {
        "value": values.ravel(),
        "kind": kind,
        "class": labelled(data.labels, output),
        "row_index": None if rows is None else rows[row],
    }
    for feature, points, suffix in zip(grid.features, grid.points.T, ("", "_2"), strict=False):
        axis = _axis(data.layout.features[feature], points, point)
        part |= {name + suffix: column for name, column in axis.items()}
    return part


def _axis(feature: Feature, points: Floats, point: Ints) -> Part:
    part: Part = {"feature": feature.name}
    if feature.kind == "category":
        return part | {"x_label": coded(feature.levels, points[point])}
    if feature.kind == "date":
        seconds = np.round(points * 86400).astype("datetime64[s]")
        labels = [text.removesuffix("T00:00:00") for text in np.datetime_as_string(seconds)]
        part["x_label"] = coded(labels, point)
    return part | {"x": points[point]}


def _contributions(data: Data, model: ModelOutcome, splits: Splits) -> Parts:
    columns = data.layout.columns
    # The time column is no feature, so it has no value here.
    features = np.array([data.dataset.positions.get(column.name, -1) for column in columns])
    for position, fold in enumerate(model.folds):
        if not (found := fold.result.contributions):
            continue
        output, base, values = found.output, found.base, found.values
        row, column = np.nonzero(np.broadcast_to(values.any(axis=0), values.shape))
        x = np.where(features < 0, np.nan, data.dataset.x[found.rows, features])[row, column]
        labels = [
            columns[j].levels[int(code)] if columns[j].levels and code == code else None
            for j, code in zip(column.tolist(), x.tolist(), strict=True)
        ]
        is_category = np.array([bool(column.levels) for column in columns])
        yield (
            "contributions",
            splits.names(np.full(len(row), position))
            | {
                "row_index": data.row_index[found.rows[row]],
                "class": labelled(data.labels, output[row]),
                "feature": coded([column.name for column in columns], column),
                "x": np.where(is_category[column], np.nan, x),
                "x_label": labels,
                "value": values[row, column],
                "base": base[row],
            },
        )


def _coefficients(data: Data, names: pa.Array, model: ModelOutcome, splits: Splits) -> Parts:
    found = {i: c for i, fit in enumerate(model.fits) if (c := fit.result.coefficients)}
    if found:
        positions = np.repeat(list(found), [len(each.value) for each in found.values()])
        terms = _terms(data, names, Coefficients.concatenate(list(found.values())))
        yield "coefficients", splits.names(positions) | terms
    if path := model.final.result.coefficient_path:
        penalties = {"penalty": path.penalty, "mixture": path.mixture, "final": path.final}
        yield "paths", penalties | _terms(data, names, path.coefficients)


def _terms(data: Data, names: pa.Array, terms: Coefficients) -> Part:
    return {
        "feature": coded(names, terms.feature),
        "level": _level_names(data, terms.feature.data, terms.level),
        "reference": _level_names(
            data, terms.feature.data, terms.reference, terms.against_other_levels
        ),
        "class": labelled(data.labels, terms.output),
        "value": terms.value,
        "standardized": terms.standardized,
    }


def _level_names(
    data: Data, features: Ints, levels: Nullable, others: Bools | None = None
) -> pa.Array | None:
    named = ~np.ma.getmaskarray(levels)
    if not named.any() and (others is None or not others.any()):
        return None
    stride = int(levels.data.max(initial=0)) + 1
    pairs, pair = np.unique((features * stride + levels.data)[named], return_inverse=True)
    labels: dict[str, int] = {}
    codes = []
    for feature, level in zip(*np.divmod(pairs, stride), strict=True):
        known = data.layout.features[feature].levels
        label = known[level] if level < len(known) else MISSING_LABEL
        codes.append(labels.setdefault(label, len(labels)))
    positions = np.ma.MaskedArray(np.zeros(len(features), np.int64), mask=True)
    positions[named] = np.array(codes, np.int64)[pair]
    if others is not None and others.any():
        positions[others] = labels.setdefault("(other)", len(labels))
    return coded(list(labels), positions)


def _selection(names: pa.Array, model: ModelOutcome) -> Parts:
    results = [fit.result for fit in model.fits]
    steps: dict[str, list[Ints | None]] = {
        "top": [result.selected for result in results],
        "penalty": [
            r.coefficients.feature.compressed() if r.coefficients else None for r in results
        ],
    }
    for step, by_fit in steps.items():
        if all(features is None for features in by_fit):
            continue
        count, final = np.zeros(len(names), np.int64), np.zeros(len(names), bool)
        # Indexing counts a feature once in a fit, however many levels and classes it has.
        for features in by_fit[:-1]:
            if features is not None:
                count[features] += 1
        if by_fit[-1] is not None:
            final[by_fit[-1]] = True
        kept = np.flatnonzero((count > 0) | final)
        part = {"step": step, "feature": coded(names, kept), "final": final[kept]}
        part |= {"count": count[kept], "frequency": count[kept] / len(model.folds)}
        yield "selection", part


def _out_of_bag(sweep: Sweep, model: ModelOutcome) -> Parts:
    for candidates, strength in model.tree_strength:
        yield "tree_strength", vars(strength) | {"candidate": np.array(candidates)}
    if found := model.final.result.diagnostics:
        if not model.tree_strength:
            yield (
                "tree_strength",
                vars(found.strength) | {"candidate": model.final.winner.candidate},
            )
        yield "oob_curve", {"trees": found.curve.trees, "value": found.curve.error}
        x, y, error = found.projection.x, found.projection.y, found.projection.error
        yield "tree_projection", {"tree": np.arange(len(x)), "x": x, "y": y, "value": error}
        if found.confusion:
            yield "oob_confusion", confusion_part(found.confusion, sweep.data.labels)
    if importance := model.final.result.importance:
        raw, se = importance.mean, importance.se
        features = coded(list(sweep.importance_groups), np.arange(len(raw)))
        scaled = np.divide(raw, se, out=np.full(len(raw), np.nan), where=se > 0)
        yield "oob_importance", {"feature": features, "raw": raw, "se": se, "scaled": scaled}
