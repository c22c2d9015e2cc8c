"""Export a final model, without handing out training rows unless that is requested."""

import math
import shlex
from collections.abc import Sequence

from tenfold.errors import InputError
from tenfold.extras import import_extra
from tenfold.report.final_models import FinalModels
from tenfold.report.headline import Row, score_of
from tenfold.report.manifest import AUTO
from tenfold.report.onnx_file import serialize_model
from tenfold.report.output_files import check_output, whole_file
from tenfold.report.reader import ReportReader
from tenfold.report.summary import summary_json
from tenfold.text import number
from tenfold_workers.learners.registry import BASELINE
from tenfold_workers.metrics.registry import METRICS

_KNN_NOTE = (
    "Where KNN's vote is tied, the file predicts the first of the classes, and tenfold the nearest "
    "neighbour's. The probabilities agree."
)


def export_model(
    report: ReportReader,
    out: str,
    model: str | None,
    packages: Sequence[str],
    include_training_rows: bool,
) -> list[str]:
    """Write a final model to `out`, and return notes on how the file differs from `predict`."""
    report.require_one_target("export")
    import_extra("onnx", "onnx", "Exporting a model")
    check_output(report, None, out, (".onnx",))
    models = FinalModels(report, [model], packages)
    [(name, pipeline)] = models.pipelines.items()
    content = serialize_model(report, models)
    if pipeline.stores_training_rows and not include_training_rows:
        raise InputError(
            f"The model {name!r} uses nearest neighbours, so its file would contain the training "
            f"rows. {_suggest_alternative(report, name, packages)} To export the rows, add "
            "--include-training-rows, or include_training_rows=True in Python."
        )
    with whole_file(out) as partial:
        partial.write_bytes(content)
    notes = [_KNN_NOTE] if report.classes is not None and pipeline.model.breaks_ties else []
    if report.manifest["plan"].get("intervals") is not None:
        notes.append("The file gives no prediction intervals.")
    return notes


def _suggest_alternative(report: ReportReader, refused_name: str, packages: Sequence[str]) -> str:
    """Return a sentence that names the best exportable model without training rows."""
    summary = summary_json(report)
    entries = {entry["model"]: entry for entry in summary["models"]}
    metric = METRICS[summary["lead_metrics"][0]]
    scores = {
        name: number(score_of(entry["scores"][metric.name])) for name, entry in entries.items()
    }
    for name in _rank_by_inner_score(summary):
        if _is_exportable_without_rows(report, name, packages):
            return (
                f"The best model in tuning that stores none is {name!r}, with a held-out "
                f"{metric.title} of {scores[name]} against {scores[refused_name]}: export it with "
                f"--model {shlex.quote(name)}."
            )
    return "No other model of this report can be exported without them."


def _rank_by_inner_score(summary: Row) -> list[str]:
    """Return the models' names, best first. The best of their held-out scores would be biased."""
    metric = METRICS[summary["metric"]]
    losses = {
        entry["model"]: math.inf if entry["unnested"] is None else metric.as_loss(entry["unnested"])
        for entry in summary["models"]
        if entry["model"] not in (AUTO, BASELINE)
    }
    return sorted(losses, key=losses.__getitem__)


def _is_exportable_without_rows(report: ReportReader, name: str, packages: Sequence[str]) -> bool:
    try:
        models = FinalModels(report, [name], packages)
        if models.pipelines[name].stores_training_rows:
            return False
        serialize_model(report, models)
    except InputError:
        return False
    return True
