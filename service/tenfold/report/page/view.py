"""A report as the page's sections see it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tenfold.report.frame import Frame
from tenfold.report.headline import final_thresholds
from tenfold.report.manifest import AUTO, Manifest
from tenfold.report.page.charts import GREY, INK, PALETTE
from tenfold.report.reader import ReportReader
from tenfold.report.summary import summary_json
from tenfold.report.terms import readable
from tenfold.report.upgrade import upgrade_table
from tenfold.text import capital
from tenfold_workers.learners.registry import BASELINE
from tenfold_workers.metrics.registry import METRICS, Metric

MOST_MODELS = 6


@dataclass(frozen=True, eq=False)
class View:
    report: ReportReader
    manifest: Manifest
    summary: dict[str, Any]
    models: list[str]
    """Those that get charts of their own: the chosen one, then the best few others."""
    classes: pa.Array | None

    @classmethod
    def of(cls, report: ReportReader) -> View:
        summary = summary_json(report)
        ranked = [summary["chosen_model"], *(model["model"] for model in summary["models"])]
        models = [name for name in dict.fromkeys(ranked) if name not in (AUTO, BASELINE)]
        return cls(report, report.manifest, summary, models[:MOST_MODELS], report.classes)

    def __getitem__(self, table: str) -> Frame:
        """Return a table of the report, which is empty if its release did not write it."""
        if table not in iter(self.report):
            return Frame(upgrade_table(table, pa.table({})))
        return Frame(self.report[table])

    @property
    def metric(self) -> str:
        """The title of the tuning metric, as it is shown."""
        return capital(readable(self.manifest["metric"]).title)

    @property
    def lead(self) -> Metric:
        return METRICS[self.summary["lead_metrics"][0]]

    @property
    def is_evaluation(self) -> bool:
        return "development" in self.manifest

    def threshold(self, model: str) -> float:
        return final_thresholds(self.report).get(model, 0.5)

    @property
    def positive(self) -> int | None:
        """The positive class's position, where there are two classes."""
        labels = [entry["label"] for entry in self.manifest["classes"]]
        return labels.index(self.manifest["positive"]) if len(labels) == 2 else None

    def colour(self, model: str) -> str:
        if model in self.models:
            return PALETTE[self.models.index(model)]
        return INK if model == AUTO else GREY

    def samples(self, columns: list[str], most: int) -> tuple[dict[str, Frame], str]:
        """The same few predictions of each model, and a sentence if they are not all."""
        predictions = Frame(self.report.read("predictions", columns))
        names = self["summary"].distinct("model")  # each has as many rows, in this order
        each = len(predictions) // len(names)
        rows = np.sort(np.random.default_rng(0).choice(each, min(each, most), replace=False))
        samples = {
            model: predictions.take(names.index(model) * each + rows) for model in self.models
        }
        return samples, f" A random {most:,} of {each:,} predictions." if most < each else ""
