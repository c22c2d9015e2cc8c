"""The one place where a table becomes a `Data`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan, Labels
from tenfold.tables.columns import special_columns
from tenfold.tables.columns.exact_classes import find_exact_targets
from tenfold.tables.columns.features import Features, read_features
from tenfold.tables.columns.roles import Assignment, assign, feature_notes, marker_warnings, roles
from tenfold.tables.columns.row_columns import RowColumns
from tenfold.tables.data import Data
from tenfold.tables.decoding import decode_training_table
from tenfold.tables.layout import MISSING_MARKERS, Layout, Spelling
from tenfold.tables.readers.files import open_source, reading_errors
from tenfold.tables.readers.limits import check_shape
from tenfold.tables.readers.reshape import gathered, labelled, transposed
from tenfold.tables.readers.source import Reading, Source, open_table
from tenfold.tables.targets import ByTarget, TargetColumn, read_targets
from tenfold_workers.arrays import Bools
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.target import Target
from tenfold_workers.hashing import digest

_MOST_UNUSED_COLUMNS = 30


class Loaded(NamedTuple):
    shared: Data
    """Every row that has a target. A target of zeros stands in for them."""
    targets: ByTarget[Data]


def load(
    plan: DataPlan, split_columns: Sequence[str] = (), table: pa.Table | None = None
) -> Loaded:
    """The features are read once. With `table`, the plan's path is not read. Raises InputError."""
    with reading_errors(plan.path if table is None else None):
        source = _open(plan, table)
        id = plan.id or (_sample_column(plan) if plan.transpose or plan.labels else None)
        assignment = assign(plan, split_columns, source, id)
        check_shape(source.n_rows, len(assignment.candidates), cell_bytes=1)
        check_shape(source.n_rows, len(assignment.targets))
        return _interpret(plan, source, assignment)


def _unused_columns(
    plan: DataPlan, source: Source, assignment: Assignment, keep: Bools, spelling: Spelling
) -> Iterator[Features]:
    """To drop a subject's id, or the date, does not make the rows independent."""
    if plan.groups is not None and plan.time is not None:
        return
    reserved = [position for key, position in assignment.special.items() if key != "id"]
    used = {*assignment.candidates, *assignment.targets, *assignment.splits.values(), *reserved}
    unused = [position for position in range(len(source.names)) if position not in used]
    for position in unused[:_MOST_UNUSED_COLUMNS]:
        with suppress(InputError):  # it may have been dropped for being unreadable
            yield read_features(source, [position], keep, spelling, (), ())


def _sample_column(plan: DataPlan) -> str:
    return plan.labels.on if plan.labels else plan.id or "sample"


def _open(plan: DataPlan, table: pa.Table | None) -> Source:
    if table is not None:
        source = open_table(table)
    elif plan.path is None:
        raise InputError('The plan names no table: add path = "FILE" under [data].')
    else:
        expected = [] if plan.transpose else [plan.labels.on] if plan.labels else plan.targets
        header = True if plan.transpose and plan.header is None else plan.header
        reading = Reading(
            frozenset(expected), plan.separator, plan.encoding, header, plan.sheet, plan.decimal
        )
        source = gathered(open_source(plan.path, reading))
    if not source.n_rows:
        raise InputError(f"{plan.path if table is None else 'The table'} has no rows of data.")
    if plan.transpose:
        source = transposed(source, _sample_column(plan))
    if plan.labels:
        source = with_labels(source, plan.labels, plan)
    return source


def with_labels(source: Source, file: Labels, plan: DataPlan) -> Source:
    with reading_errors(file.path):
        reading = Reading(frozenset([file.on, *plan.targets]), decimal=plan.decimal)
        labels = gathered(open_source(file.path, reading))
    if not labels.n_rows:
        raise InputError(f"{file.path} has no rows of data.")
    source = labelled(source, labels, file.on, plan.drop)
    in_doubt = labels.decimal == "," and source.decimal != ","
    return replace(source, decimal=None) if in_doubt else source


def _list_missing_words(plan: DataPlan) -> tuple[str, ...]:
    return tuple(str(word).strip() for word in plan.missing or ())


def _spelling(plan: DataPlan, source: Source) -> Spelling:
    words = _list_missing_words(plan)
    complete = plan.missing is not None and (not words or "" in words)
    return Spelling(
        missing=tuple(dict.fromkeys(["", *words] if complete else [*MISSING_MARKERS, *words])),
        not_missing=tuple(plan.not_missing),
        decimal=plan.decimal or source.decimal,
        date_order=plan.date_order,
        letter_case=plan.letter_case,
    )


def _interpret(plan: DataPlan, source: Source, assignment: Assignment) -> Loaded:
    spelling = _spelling(plan, source)
    numeric_keys = assignment.special.keys() & {"time", "weights", "frequency"}
    numeric_positions = [assignment.special[key] for key in numeric_keys]
    if plan.task == "regression":
        numeric_positions += assignment.targets
    numeric_names = {source.names[position] for position in numeric_positions}
    source, value_labels = decode_training_table(source, spelling, numeric_names)
    exact_targets = find_exact_targets(plan, source, assignment.targets, spelling)
    exact_spelling = spelling.model_copy(update={"missing": _list_missing_words(plan)})
    target_spellings = dict.fromkeys(exact_targets, exact_spelling)
    own = RowColumns(
        plan, source, assignment.targets, assignment.special, spelling, target_spellings
    )
    targets = read_targets(plan, source, assignment, own, spelling, target_spellings.keys())
    shared = _without_target(plan, source, assignment, own, spelling).repeat_rows(own.case_indices)
    used_names = {role.column for role in shared.roles if role.role != "left out"}
    value_labels = {name: labels for name, labels in value_labels.items() if name in used_names}
    shared.layout = shared.layout.model_copy(update={"value_labels": value_labels})
    uses = Counter(digest(column.rows) for column in targets.values.values())

    def with_target(name: str, column: TargetColumn) -> Data:
        data, parsed = shared.take(column.rows), column.parsed
        target = Target.of(parsed.y, parsed.classes, parsed.positive)
        has_others = uses[digest(column.rows)] > 1
        return replace(
            data,
            dataset=replace(data.dataset, target=target, has_other_targets=has_others),
            layout=data.layout.model_copy(update={"target": name, "task": target.task}),
            labels=parsed.labels,
            notes=source.notes + column.notes + data.notes,
            warnings=parsed.warnings + data.warnings,
        )

    return Loaded(shared, targets.map(with_target))


def _without_target(
    plan: DataPlan, source: Source, assignment: Assignment, own: RowColumns, spelling: Spelling
) -> Data:
    keep, rows, names = own.keep, own.rows, own.names
    ids, groups, time = own.ids(), own.groups(), own.time()
    subgroups = own.subgroups(plan.subgroups)
    splits = {
        name: special_columns.read_split(name, own.column(position, "split"), rows, spelling)
        for name, position in assignment.splits.items()
    }
    features = read_features(
        source, assignment.candidates, keep, spelling, assignment.categorical, assignment.forced
    )
    if not features.kept:
        raise InputError(" ".join(["No column is left to predict from.", *feature_notes(features)]))
    dataset = Dataset.of(
        features.x,
        np.zeros(len(rows)),
        weights=own.weights,
        names=tuple(feature.name for feature in features.kept),
        levels=np.array([len(feature.levels) for feature in features.kept]),
    )
    dated = None
    if names.get("time") in (plan.date_parts or ()):
        position = assignment.special["time"]
        found = read_features(source, [position], keep, spelling, (), [names["time"]])
        dated = found if found.kept and found.kept[0].kind == "date" else None
    layout = Layout(
        target="",
        task="regression",
        id=names.get("id"),
        features=tuple(features.kept),
        time=dated.kept[0] if dated else None,
        spelling=spelling,
        separator=plan.separator,
        encoding=plan.encoding,
        sheet=plan.sheet,
        transposed=plan.transpose,
        headless_width=len(source.names) if source.headless else None,
    )
    return Data(
        dataset=dataset,
        layout=layout,
        labels=None,
        row_index=rows,
        ids=ids,
        groups=groups,
        copies=None,
        time=time,
        split_columns=splits,
        roles=roles(source, assignment, features),
        notes=feature_notes(features),
        warnings=marker_warnings(features, assignment),
        carried=own.carried(),
        subgroups=subgroups,
        columns=[features, *_unused_columns(plan, source, assignment, keep, spelling)],
        time_days=dated.x[:, 0] if dated else None,
        forced=assignment.forced,
    )
