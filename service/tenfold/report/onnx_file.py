"""A final model as one ONNX file, from the columns by name to the predicted value or label."""

import json

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.report.final_models import FinalModels
from tenfold.report.reader import ReportReader
from tenfold.tables.date_parts import part_codes
from tenfold.tables.layout import DatePart, Feature, Layout
from tenfold.tables.parsing.numbers import looks_numeric, sentinels_of
from tenfold.tables.parsing.sentinels import list_sentinel_days
from tenfold.version import __version__
from tenfold_workers.onnx_graph import Graph, NotExportableError, Tensor, side_by_side
from tenfold_workers.pipeline import Pipeline
from tenfold_workers.postprocessing.threshold import Threshold

_OUTPUTS = ("prediction", "probabilities")
_DAYS_IN_400_YEARS = 146_097


def serialize_model(report: ReportReader, models: FinalModels) -> bytes:
    """Return the ONNX file of the only model in `models`. Raise InputError if it has none."""
    [(name, pipeline)] = models.pipelines.items()
    if taken := [column.name for column in models.layout.columns if column.name in _OUTPUTS]:
        raise InputError(
            f"The feature {taken[0]!r} has the name of one of the file's outputs. Rename it, and "
            "run the plan again."
        )
    metadata = {"model": name, "run_id": report.manifest["run_id"], "target": models.layout.target}
    graph = Graph()
    try:
        outputs = pipeline.to_onnx(_add_features(graph, models.layout))
        if (labels := report.classes) is None:
            graph.output("prediction", outputs.columns(0), np.float64, ["rows"])
        else:
            metadata["classes"] = json.dumps(
                [entry["label"] for entry in report.manifest["classes"]]
            )
            _add_classes(graph, outputs, pipeline, labels)
        return graph.serialize(__version__, metadata)
    except NotExportableError as error:
        raise InputError(f"The model {name!r} cannot be exported: {error}.") from error


def _add_features(graph: Graph, layout: Layout) -> Tensor:
    """Add an input for each column, and return the features with shape (rows, features)."""
    columns = {column.name: _add_input(graph, column, layout) for column in layout.columns}
    return side_by_side(
        [
            _add_date_part(columns[feature.source], feature.part)
            if feature.source and feature.part
            else columns[feature.name]
            for feature in layout.features
        ]
    )


def _add_input(graph: Graph, column: Feature, layout: Layout) -> Tensor:
    if column.kind == "category":
        codes = graph.input(column.name, object, ["rows", 1]).op(
            "LabelEncoder",
            keys_strings=list(column.levels),
            values_int64s=np.arange(len(column.levels)),
            default_int64=-1,
        )
        return (codes < 0).where(np.nan, codes.cast(np.float64))
    values = graph.input(column.name, np.float64, ["rows", 1])
    compared = values.op("Floor") if column.kind == "date" else values
    for sentinel in _list_sentinels(column, layout):
        values = compared.op("Equal", sentinel).where(np.nan, values)
    return values


def _list_sentinels(column: Feature, layout: Layout) -> list[float]:
    """Return the numbers, or the days since 1970, that stand for a missing value in `column`."""
    if column.kind == "date":
        return list(list_sentinel_days(layout.spelling))
    sentinels = set(sentinels_of(layout.spelling))
    if value_labels := layout.value_labels.get(column.name):
        labelled_codes = value_labels.labels.keys() & value_labels.missing_codes
        sentinels.update(float(code) for code in labelled_codes if looks_numeric(code))
    return sorted(sentinels)


def _add_date_part(days: Tensor, part: DatePart) -> Tensor:
    """The calendar repeats every 400 years. Adding some keeps the divisions from rounding up."""
    seconds = (days.fill_missing(0.0) * 86_400.0).op("Round").cast(np.int64)
    hours = (seconds + 10 * _DAYS_IN_400_YEARS * 86_400) / 3600
    if part == "hour":
        codes = hours.op("Mod", 24)
    elif part == "weekday":
        codes = (hours / 24 + 3).op("Mod", 7)
    else:
        months = part_codes(np.arange(_DAYS_IN_400_YEARS, dtype=float), part).astype(np.uint8)
        codes = days.graph.op("Gather", months, (hours / 24).op("Mod", _DAYS_IN_400_YEARS))
    return days.op("IsNaN").where(np.nan, codes.cast(np.float64))


def _add_classes(graph: Graph, probabilities: Tensor, pipeline: Pipeline, labels: pa.Array) -> None:
    codes = probabilities.op("ArgMax", axis=1, keepdims=0)
    for step in pipeline.postprocessors:
        if isinstance(step, Threshold):
            below = probabilities.columns(step.positive) < step.value
            codes = below.where(1 - step.positive, step.positive)
    values = np.array(labels.to_pylist())
    if values.dtype.kind not in "bif":
        values = values.astype(str).astype(object)
    graph.output("prediction", graph.op("Gather", values, codes), values.dtype.type, ["rows"])
    graph.output("probabilities", probabilities, np.float64, ["rows", len(labels)])
