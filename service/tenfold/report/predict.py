"""Applying a report's final model to new rows."""

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError, InputWarning
from tenfold.machine import usable_cores
from tenfold.report.final_models import FinalModels, bind_unseen_labels, read_background
from tenfold.report.reader import ReportReader
from tenfold.report.tables.columns import distinct_names, nullable, prediction_columns
from tenfold.tables.drift import DriftCheck
from tenfold.tables.layout import Layout
from tenfold.tables.new_rows import NewRows, read_new_rows
from tenfold.tables.readers.frames import as_arrow
from tenfold_workers.arrays import Floats
from tenfold_workers.inspection.contributions import Explainer, explained_output
from tenfold_workers.jit.threads import using_threads


def predict_batches(
    report: ReportReader,
    data: Any,
    model: str | None,
    allowed_packages: Sequence[str],
    force: bool,
    explain: bool,
) -> Iterator[pa.Table]:
    """Refuses, or warns of, what the model could not read only after the last batch."""
    if explain:
        report.require_one_target("explain")
    parts = [report.target(name) for name in report.target_names]
    layout = Layout.model_validate(report.manifest["layout"])
    targets = [
        _Predictor(own, FinalModels(own, [model], allowed_packages, layout), explain)
        for own in parts
    ]
    checks = [predictor.models.drift for predictor in targets]
    used = np.any([check.used for check in checks], axis=0)
    drift = DriftCheck(layout.columns, used, any(check.reads_text for check in checks))
    optional = set.intersection(*(own.models.optional for own in targets))
    for rows in read_new_rows(as_source(data), layout, drift, force, optional):
        table = {"row_index": nullable(rows.row_index)}
        if rows.ids is not None and layout.id is not None:
            table[report.manifest["carried"][layout.id]] = rows.ids
        found = [
            (f"{column}_{name}" if report.has_many_targets else column, values)
            for name, own in zip(report.target_names, targets, strict=True)
            for column, values in own.columns(rows)
        ]
        names, columns = zip(*found, strict=True)
        table |= zip(distinct_names(names, table), columns, strict=True)
        yield pa.Table.from_arrays(list(table.values()), list(table))
    if not force:
        drift.refuse_faults()
    for message in drift.warnings():
        warnings.warn(message, InputWarning, stacklevel=3)


class _Predictor:
    """One target's model."""

    def __init__(self, report: ReportReader, models: FinalModels, explain: bool) -> None:
        self.models = models
        [(self._name, self._pipeline)] = models.pipelines.items()
        self._labels = report.classes
        self._class_columns = [entry["column"] for entry in report.manifest["classes"]]
        self._background = _require_background(report) if explain else None

    def columns(self, rows: NewRows) -> Iterator[tuple[str, pa.Array]]:
        models, labels = self.models, self._labels
        prediction = models.predict(self._name, rows)
        columns = prediction_columns(prediction, labels, self._class_columns)
        if labels is not None:  # as plain text, not dictionary-coded
            columns["prediction"] = columns["prediction"].cast(labels.type)
        yield from columns.items()
        if self._background is not None:
            pipeline, x = bind_unseen_labels(self._pipeline, rows)
            explainer = Explainer(pipeline, self._background, models.layout.column_positions())
            with using_threads(usable_cores()):
                output = explained_output(prediction, models.target.positive)
                base, values = explainer.explain(x, output)
            names = ("base", *(column.name for column in models.layout.columns))
            for name, own in zip(names, [base, *values.T], strict=True):
                yield f"contribution_{name}", nullable(own)


def as_source(data: Any) -> str | pa.Table:
    return os.fspath(data) if isinstance(data, str | os.PathLike) else as_arrow(data)


def _require_background(report: ReportReader) -> Floats:
    if (background := read_background(report)) is None:
        raise InputError(
            "This report has no background rows to measure contributions from. Run its plan again."
        )
    return background
