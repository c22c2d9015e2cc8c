"""A second table with the target, read as the training table was."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan, Labels
from tenfold.tables.cells import Column
from tenfold.tables.columns.exact_classes import remove_class_markers
from tenfold.tables.columns.row_columns import RowColumns
from tenfold.tables.columns.special_columns import refuse_missing
from tenfold.tables.columns.target import class_names, refuse_target_sentinels
from tenfold.tables.data import Data
from tenfold.tables.decoding import decode_new_rows
from tenfold.tables.drift import DriftCheck
from tenfold.tables.layout import Feature, Layout, Spelling
from tenfold.tables.loading import with_labels
from tenfold.tables.new_rows import NewRows, batches_of, open_new_rows, take_new_rows
from tenfold.tables.parsing.conversion import match_classes, read_numbers
from tenfold.tables.parsing.levels import Levels
from tenfold.tables.readers.files import reading_errors
from tenfold.tables.readers.reshape import gathered
from tenfold.tables.readers.source import Source
from tenfold.text import named, quoted
from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.target import Target
from tenfold_workers.text import did_you_mean


@dataclass(frozen=True)
class Development:
    """What was settled when the models were fitted."""

    plan: DataPlan
    layout: Layout
    labels: pa.Array | None
    positive: int


def load_cohort(
    source: str | pa.Table,
    labels_path: str | None,
    known: Development,
    drift: DriftCheck,
    force: bool,
    optional: Collection[str],
) -> tuple[Data, NewRows]:
    """Return the table's data, and the same rows as the models take them. Raise InputError.

    Its groups, time, weights, frequencies and subgroups are used where it has them.
    """
    plan, layout = known.plan, known.layout
    with reading_errors(source if isinstance(source, str) else None):
        table = gathered(open_new_rows(source, layout))
        if not table.n_rows:
            raise InputError("The table to evaluate on has no rows of data.")
        if labels_path is not None:
            on = plan.labels.on if plan.labels else layout.id or "sample"
            table = with_labels(table, Labels(path=labels_path, on=on), plan)
        classes = () if known.labels is None else class_names(known.labels)
        target_feature = Feature(
            name=layout.target, kind="category" if classes else "number", levels=classes
        )
        numeric_names = [name for name in (plan.time, plan.weights, plan.frequency) if name]
        table = decode_new_rows(table, layout, target_feature, numeric_names)
        target, special, warnings = _special_columns(table, known)
        decimal = table.decimal or layout.spelling.decimal
        spelling = layout.spelling.model_copy(update={"decimal": decimal})
        target_spelling = remove_class_markers(spelling, classes)
        own = RowColumns(plan, table, [target], special, spelling, {target: target_spelling})
        target_column, _, case_rows = own.target(target)
        y = _target(target_column, layout.target, case_rows, target_spelling, known.labels)
        subgroups = own.subgroups(
            [name for name in plan.subgroups if table.position(name) is not None]
        )
        batches = list(batches_of(table, layout, drift, force, optional))
        if not force:
            drift.refuse_faults()
        dataset = Dataset.of(
            take_new_rows(batches, own.rows).x,
            np.zeros(len(own.rows)),
            weights=own.weights,
            names=tuple(feature.name for feature in layout.features),
            levels=np.array([len(feature.levels) for feature in layout.features]),
        )
        if np.ptp(y) == 0:
            warnings.append("Every row has the same target, so most metrics are undefined.")
        data = Data(
            dataset=dataset,
            layout=layout.model_copy(update={"id": own.names.get("id")}),
            labels=known.labels,
            row_index=own.rows,
            ids=own.ids(),
            groups=own.groups(),
            copies=None,
            time=own.time(),
            split_columns={},
            roles=[],
            notes=own.notes(target),
            warnings=warnings + drift.warnings(),
            carried=own.carried(),
            subgroups=subgroups,
        ).repeat_rows(own.case_indices)
        data.dataset = data.dataset.with_target(Target.of(y, classes, known.positive))
        return data, take_new_rows(batches, case_rows)


def _special_columns(table: Source, known: Development) -> tuple[int, dict[str, int], list[str]]:
    plan, layout = known.plan, known.layout
    if (target := table.position(layout.target)) is None:
        raise InputError(
            f"The table lacks the target, {quoted(layout.target)}."
            f"{did_you_mean(layout.target, table.names[:50_000])} If another file has it, "
            "name that with --labels. Without outcomes, use `tenfold predict`."
        )
    special, warnings = {}, []
    independent = "its rows are taken to be independent, and the intervals may be too narrow"
    for key, name, consequence in (
        ("id", layout.id, None),
        ("groups", plan.groups_column, independent),
        ("time", plan.time, independent),
        ("weights", plan.weights, "its rows count alike"),
        ("frequency", plan.frequency, "each row is one case"),
        *(("subgroup", name, "it has no scores by that") for name in plan.subgroups),
    ):
        position = table.position(name) if name else None
        if position is not None and key != "subgroup":
            special[key] = position
        elif name and consequence and position is None:
            warnings.append(f"The table lacks the {key} column {quoted(name)}, so {consequence}.")
    return target, special, warnings


def _target(
    column: Column, name: str, rows: Ints, spelling: Spelling, labels: pa.Array | None
) -> Floats:
    if labels is None:
        y = read_numbers(name, column, rows, spelling)
        refuse_missing(name, np.isnan(y), rows, "target")
        refuse_target_sentinels(name, y, rows, spelling)
        return y
    classes = labels.cast(pa.string()).to_pylist()
    levels = Levels.from_exact_values(name, column, rows)
    codes = match_classes(levels.values, classes, spelling)
    if np.isnan(codes).any():
        raise InputError(
            f"{levels.first(np.isnan(codes))[1]}, which is not one of the classes that the "
            f"models know: {named(classes, 10)}. Recode or remove those rows."
        )
    return levels.spread(codes)
