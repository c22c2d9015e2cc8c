"""What a report of many targets comes to, for the terminal and the page."""

import math
from typing import Any, NamedTuple

from tenfold.report.headline import Row
from tenfold.report.reader import ReportReader
from tenfold.report.relative_r2 import is_r2_misleading
from tenfold.report.terms import RELATIVE_R2_LEGEND, RELATIVE_R2_TITLE, explained, readable
from tenfold.text import capital, counted, number, span
from tenfold_workers.metrics.registry import METRICS

FALSE_DISCOVERY_RATE = 0.05


class ScoreColumns(NamedTuple):
    """The columns of `targets` by which the overview ranks, and how it describes them."""

    title: str
    legend: str | None
    estimate: str = "estimate"
    low: str = "ci_low"
    high: str = "ci_high"


def select_score_columns(targets: list[Row]) -> ScoreColumns:
    """Select relative R2 for all targets if plain R2 would mislead for any."""
    if any(is_r2_misleading(row["estimate"], row["relative_r2"]) for row in targets):
        names = ("relative_r2", "relative_r2_low", "relative_r2_high")
        return ScoreColumns(RELATIVE_R2_TITLE, RELATIVE_R2_LEGEND, *names)
    metric = next(row["metric"] for row in targets if not row["failure"])
    return ScoreColumns(capital(METRICS[metric].title), explained(metric))


def overview_json(report: ReportReader) -> dict[str, Any]:
    """The targets go from the best predicted to the worst, and then those that failed."""
    manifest = report.manifest
    permuted = {(row["target"], row["model"]): row for row in report.permutation_test.to_pylist()}
    targets = report.targets.drop_columns("run_id").to_pylist()
    for row in targets if permuted else ():
        test = permuted.get((row["target"], row["model"]), {})
        row |= {f"permutation_{name}": test.get(name) for name in ("p_value", "q_value")}
    score_key = select_score_columns(targets).estimate
    targets.sort(key=lambda row: (bool(row["failure"]), -_estimate(row, score_key)))
    return {
        "answer": _answer(report, targets),
        "doubts": manifest["doubts"],
        "folder": str(report.folder),
        "run_id": manifest["run_id"],
        "metric": manifest["metric"],
        "targets": targets,
        "warnings": manifest["warnings"],
        "notes": manifest["notes"],
        "advice": manifest["advice"],
        "tasks": manifest["tasks"],
    }


def is_discovery(row: Row) -> bool:
    return row["q_value"] is not None and bool(row["q_value"] <= FALSE_DISCOVERY_RATE)


def fitted(overview: Row) -> list[Row]:
    return [row for row in overview["targets"] if not row["failure"]]


def target_rows(overview: Row, most: int) -> list[list[str]]:
    """The table of the best targets, with its header first."""
    targets = fitted(overview)[:most]
    tests = {"p_value": "p", "q_value": "q", "permutation_q_value": "Permutation q"}
    tests = {key: title for key, title in tests.items() if key in targets[0]}
    columns = select_score_columns(overview["targets"])
    return [
        ["Target", "Rows", "Model", columns.title, "95% interval", *tests.values()],
        *(
            [
                row["target"],
                f"{row['n']:,}",
                row["chosen_model"],
                number(row[columns.estimate]),
                span(row[columns.low], row[columns.high]),
                *("-" if row[key] is None else f"{row[key]:.2g}" for key in tests),
            ]
            for row in targets
        ),
    ]


def target_legend(overview: Row, most: int) -> str:
    targets, tuned = fitted(overview), readable(overview["metric"]).title
    sentences = [
        select_score_columns(targets).legend,
        f"p: against a baseline that ignores the features, by {tuned}.",
        "q: the share of false discoveries to expect among the targets with this p or less.",
        "The best of many scores are partly lucky, so expect a little less of those at the top.",
    ]
    if len(targets) > most:
        sentences.append(f"{counted(len(targets) - most, 'more target')}: see targets.parquet.")
    return " ".join(filter(None, sentences))


def _estimate(row: Row, key: str) -> float:
    return -math.inf if row[key] is None else float(row[key])


def _answer(report: ReportReader, targets: list[Row]) -> str:
    tested = [row for row in targets if row["q_value"] is not None]
    found, sentences = sum(map(is_discovery, tested)), []
    if report.manifest["doubts"]:
        sentences.append("Caution: some of these scores may flatter. See the warnings.")
    if tested:
        sentences.append(
            f"{f'{found:,}' if found else 'None'} of {counted(len(tested), 'target')} "
            f"{'is' if found < 2 else 'are'} predicted better than by a baseline that ignores the "
            f"features, at a false discovery rate of {FALSE_DISCOVERY_RATE:.0%}."
        )
    failed = sum(bool(row["failure"]) for row in targets)
    if untested := len(targets) - len(tested) - failed:
        sentences.append(
            f"No test is known to hold for the splits of {counted(untested, 'target')}."
        )
    if failed:
        sentences.append(
            f"{counted(failed, 'target')} failed, and {'is' if failed == 1 else 'are'} left out."
        )
    return " ".join([*sentences, *report.manifest["detected"]])
