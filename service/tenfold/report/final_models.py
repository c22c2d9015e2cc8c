"""A report's final models, and what they need of new rows."""

from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_128_hexdigest

from tenfold.errors import InputError
from tenfold.report.manifest import AUTO, ModelEntry
from tenfold.report.reader import ReportReader
from tenfold.tables.cells import to_floats
from tenfold.tables.drift import DriftCheck
from tenfold.tables.layout import Layout
from tenfold.tables.new_rows import NewRows
from tenfold_workers.arrays import Floats
from tenfold_workers.data.prediction import Prediction
from tenfold_workers.data.target import Target
from tenfold_workers.jit.threads import chunks
from tenfold_workers.learners.registry import BASELINE
from tenfold_workers.pipeline import CHUNK_CELLS, Pipeline, Signature, load_pipeline
from tenfold_workers.text import did_you_mean


class FinalModels:
    def __init__(
        self,
        report: ReportReader,
        names: Sequence[str | None],
        packages: Sequence[str],
        layout: Layout | None = None,
    ) -> None:
        """None, or `auto`, is the one that auto chose. `layout` spares reading the report's."""
        manifest = report.manifest
        if "development" in manifest:
            raise InputError(
                f"{report.folder} is an evaluation, and holds no models. Name the report that it "
                "was made from."
            )
        self.packages = packages = (*packages, *report.trusted)
        entries = [_entry(report, name) for name in names]
        self.pipelines = {entry["name"]: _load(report, entry, packages) for entry in entries}
        self.layout = layout = layout or Layout.model_validate(manifest["layout"])
        labels = [entry["label"] for entry in manifest["classes"]]
        positive = labels.index(manifest["positive"]) if len(labels) == 2 else 1
        self.target = Target.of(np.zeros(0), tuple(map(str, labels)), positive)
        needed = np.concatenate([own.needed_features() for own in self.pipelines.values()])
        used = np.isin(np.arange(len(layout.columns)), layout.column_positions()[needed])
        reads_text = any(pipeline.reads_unseen_labels for pipeline in self.pipelines.values())
        self.drift = DriftCheck(layout.columns, used, reads_text)
        unused = {column.name for column, own in zip(layout.columns, used, strict=True) if not own}
        seen = [entry["features"] or unused for entry in entries if entry["name"] != BASELINE]
        self.optional = unused.difference(*seen)
        """Columns that none of them was allowed to see, and that new rows may lack."""

    def predict(self, name: str, rows: NewRows) -> Prediction:
        return predict_rows(self.pipelines[name], self.target, rows)


def bind_unseen_labels(pipeline: Pipeline, rows: NewRows) -> tuple[Pipeline, Floats]:
    """Return `pipeline` and its input, with codes for the unseen labels if it can read them."""
    if not rows.unseen_labels or not pipeline.reads_unseen_labels:
        return pipeline, rows.x
    x, labels = rows.x.copy(), {}
    for feature, row_labels in rows.unseen_labels.items():
        indices = np.flatnonzero(row_labels)
        x[indices, feature] = -1 - np.arange(len(indices))
        labels[feature] = row_labels[indices].tolist()
    return pipeline.with_unseen_labels(labels), x


def predict_rows(pipeline: Pipeline, target: Target, new_rows: NewRows) -> Prediction:
    pipeline, x = bind_unseen_labels(pipeline, new_rows)
    size = max(256, CHUNK_CELLS // x.shape[1])
    try:
        parts = [
            pipeline.prediction(np.ascontiguousarray(x[rows]), target)
            for rows in chunks(len(x), size)
        ]
    except ValueError as error:
        raise InputError(f"The model cannot predict these rows: {error}") from error
    return Prediction.concatenate(parts)


def read_background(report: ReportReader) -> Floats | None:
    """(rows, features). A report of release 0.1.0 has none."""
    if "background" not in iter(report):
        return None
    values = to_floats(report.read("background", ["value"])["value"])
    return values.reshape(-1, len(report.manifest["layout"]["features"])) if len(values) else None


def _entry(report: ReportReader, model: str | None) -> ModelEntry:
    entries = {entry["name"]: entry for entry in report.manifest["models"]}
    name = report.manifest["chosen_model"] if model in (None, AUTO) else model
    if name not in entries:
        raise InputError(
            f"The report has no model {name!r}: it has {', '.join(map(repr, entries))}."
            + did_you_mean(str(name), entries)
        )
    return entries[name]


def _load(report: ReportReader, entry: ModelEntry, allowed_packages: Sequence[str]) -> Pipeline:
    name, file = entry["name"], entry["file"]
    try:
        saved = report.open(file).read()
    except OSError as error:
        raise report.damage(file) from error
    if xxh3_128_hexdigest(saved) != entry["digest"]:
        raise report.damage(file)
    levels = [len(feature["levels"]) for feature in report.manifest["layout"]["features"]]
    signature = Signature(np.array(levels), len(report.manifest["classes"]))
    try:
        return load_pipeline(saved, allowed_packages, signature)
    except ValueError as error:
        raise InputError(f"The model {name!r} cannot be loaded: {error}") from error
