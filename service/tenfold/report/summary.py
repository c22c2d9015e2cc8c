"""What a report comes to: the answer, and the few figures behind it."""

import json
import math
from collections import defaultdict
from typing import Any

from tenfold.report.ensembles import count_final_members, final_weights
from tenfold.report.frame import Frame
from tenfold.report.headline import Row, headline, score_of
from tenfold.report.manifest import AUTO
from tenfold.report.reader import ReportReader
from tenfold.report.targets_overview import overview_json
from tenfold.report.terms import lead_metrics
from tenfold.text import (
    counted,
    listing,
    setting,
)
from tenfold_workers.learners.registry import BASELINE
from tenfold_workers.metrics.registry import METRICS


def summary_json(report: ReportReader) -> dict[str, Any]:
    if report.has_many_targets:
        return overview_json(report)
    manifest = report.manifest
    scores: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in report.summary.drop_columns("run_id").to_pylist():
        scores[row["model"]][row["metric"]] = row
    metric, chosen = manifest["metric"], manifest["chosen_model"]
    second = METRICS[metric].shown_with or ("accuracy" if manifest["classes"] else "rmse")
    choices = _choices(report)
    costs = _costs(report)
    for name, weights in final_weights(report).items():
        choices[name] |= {"members": weights, "member_count": count_final_members(report, name)}
    models: list[Row] = [
        rows[metric]
        | {"second": rows[second], "scores": rows}
        | choices.get(name, {})
        | costs.get(name, {})
        for name, rows in scores.items()
    ]
    sign = -1 if manifest["higher_is_better"] else 1
    models.sort(
        key=lambda m: ({AUTO: 1, BASELINE: 2}.get(m["model"], 0), sign * (score_of(m) or 0))
    )
    has_auc = scores[chosen].get("auc", {}).get("estimate") is not None
    lead = lead_metrics(len(manifest["classes"]), has_auc)
    if METRICS[metric].is_opaque:
        lead = [*lead, metric]
    return {
        "answer": headline(report, {model["model"]: model for model in models}, lead),
        "doubts": manifest["doubts"],
        "folder": str(report.folder),
        "run_id": manifest["run_id"],
        "target": manifest["layout"]["target"],
        "metric": metric,
        "second_metric": second,
        "lead_metrics": lead,
        "chosen_model": chosen,
        "models": models,
        "top_features": _top_features(report, chosen, 8),
        "moved": _moved(report) if "development" in manifest else None,
        "warnings": manifest["warnings"],
        "notes": manifest["notes"],
        "advice": manifest["advice"],
        "tasks": manifest["tasks"],
    }


def other_warnings(summary: Row) -> list[str]:
    """Those that the answer does not already hold."""
    return [warning for warning in summary["warnings"] if warning not in summary["doubts"]]


def _top_features(report: ReportReader, model: str, count: int) -> list[Row]:
    """Those whose shuffling costs the most, if it costs anything."""
    top = Frame(report.importance.drop_columns("run_id")).where(model=model).largest("mean", count)
    return list(top.take(top["mean"] > 0).table.to_pylist())


def _moved(report: ReportReader) -> list[Row] | None:
    """The largest shift of each column that has moved. None if that could not be measured."""
    if not len(report.shift):
        return None
    moved = [row for row in report.shift.drop_columns("run_id").to_pylist() if row["moved"]]
    moved.sort(key=lambda row: -abs(row["standardized_difference"] or math.inf))
    largest: dict[str, Row] = {}
    for row in moved:
        largest.setdefault(row["feature"], row)
    return list(largest.values())


def stability(model: Row) -> str:
    """How far the outer folds agree with the final search; nothing if it had no choice."""
    if model["candidates"] < 2:
        return ""
    spreads = []
    for name, values in model["fold_values"].items():
        if values != [model["params"].get(name)]:
            ordered = len(values) > 1 and all(type(value) in (int, float) for value in values)
            ends = f"{setting(min(values))} to {setting(max(values))}" if ordered else ""
            spreads.append(f"{name} {ends or listing([setting(value) for value in values])}")
    won = f"won {model['folds_won']:,} of {counted(model['folds'], 'fold')}"
    return f"{won}; the folds chose {'; '.join(spreads)}" if spreads else won


def _choices(report: ReportReader) -> dict[str, Row]:
    """By model: the final parameters, and the values that won a fold."""
    columns = ["model", "params_json", "final", "folds_won", "left_out"]
    choices: dict[str, Row] = defaultdict(lambda: {"candidates": 0, "fold_values": {}})
    for row in report.candidates.select(columns).to_pylist():
        choice = choices[row["model"]]
        choice["candidates"] += row["left_out"] is None
        if row["final"]:
            choice |= {"params": json.loads(row["params_json"]), "folds_won": row["folds_won"]}
        if row["folds_won"]:
            for name, value in json.loads(row["params_json"]).items():
                values = choice["fold_values"].setdefault(name, [])
                if value not in values:
                    values.append(value)
    return choices


def _costs(report: ReportReader) -> dict[str, Row]:
    tasks = Frame(report.tasks)
    names = report.tasks["model"].unique()
    final = tasks["kind"] == "finalize"
    model = tasks.codes("model", names)
    seconds = tasks["seconds"]
    memory = tasks["memory_bytes"]
    size = tasks["model_bytes"]
    costs = {}
    for position, name in enumerate(names.to_pylist()):
        own = model == position
        costs[name] = {
            "seconds": float(seconds[own].sum()),
            "final_seconds": float(seconds[own & final].sum()),
            "memory_bytes": int(memory[own].max()),
            "model_bytes": int(size[own & final].sum()),
        }
    return costs
