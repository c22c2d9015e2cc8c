"""A report's summary as plain text."""

import textwrap
from pathlib import Path

from tenfold.report.ensembles import blend_sentences
from tenfold.report.findings import (
    answer_of,
    feature_rows,
    feature_title,
    left_out_sentences,
    score_legend,
    score_rows,
    shift_sentences,
    subgroup_sentences,
)
from tenfold.report.headline import Row
from tenfold.report.manifest import PAGE
from tenfold.report.reader import ReportReader
from tenfold.report.reruns import curve_sentences, permutation_sentences
from tenfold.report.summary import other_warnings, stability, summary_json
from tenfold.report.targets_overview import target_legend, target_rows
from tenfold.text import aligned, settings, short_names

_WIDTH = 100
_MOST_TARGETS = _MOST_WARNINGS = 20


def summary_text(report: ReportReader, page: Path | None = None) -> str:
    """With no markup, and no control character but the newline. `page` is one drawn elsewhere."""
    summary = summary_json(report)
    body = _many_targets(summary) if report.has_many_targets else _one_target(report, summary)
    ending = f"Report: {page or f'{report.folder}/{PAGE}'}"
    if report.is_part and not page:
        ending = "For this target's charts, add --page FILE.html"
    blocks = [_wrapped(summary["answer"]), *body, [_printable(ending)]]
    return "\n\n".join("\n".join(block) for block in blocks)


def _many_targets(overview: Row) -> list[list[str]]:
    legend = target_legend(overview, _MOST_TARGETS)
    blocks = [_table(target_rows(overview, _MOST_TARGETS)) + _wrapped(legend, "  ", "  ")]
    if warnings := overview["warnings"]:
        more = len(warnings) - _MOST_WARNINGS
        rest = [f"{more:,} more are in manifest.json."] if more > 0 else []
        blocks.append(_section("Warnings", warnings[:_MOST_WARNINGS] + rest))
    return [*blocks, ["One target in full: tenfold show FOLDER --target NAME"]]


def _one_target(report: ReportReader, summary: Row) -> list[list[str]]:
    blocks = []
    if features := feature_rows(summary):
        blocks.append(_wrapped(feature_title(summary)) + _table(features))
    if left_out := left_out_sentences(report.manifest):
        blocks.append(_section("Columns left out", left_out))
    blocks.append(_table(score_rows(summary)) + _wrapped(score_legend(summary), "  ", "  "))
    parameters = [
        f"{m['model']}: {settings(m['params'])}" + (f" ({how})" if (how := stability(m)) else "")
        for m in summary["models"]
        if m.get("params")
    ]
    sections = {
        "Columns that have moved": shift_sentences(summary),
        "Subgroups": subgroup_sentences(report, summary),
        "Learning curve": curve_sentences(report, answer_of(summary)["model"]),
        "Permutation test": permutation_sentences(report, answer_of(summary)["model"]),
        "Chosen parameters": parameters,
        "Ensemble": blend_sentences(summary),
        "Worth trying": summary["advice"],
        "Warnings": other_warnings(summary),
    }
    return blocks + [_section(title, items) for title, items in sections.items() if items]


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _wrapped(text: str, first: str = "", rest: str = "") -> list[str]:
    return textwrap.wrap(
        _printable(text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
    )


def _section(title: str, items: list[str]) -> list[str]:
    return [title, *(line for item in items for line in _wrapped(item, "  ", "    "))]


def _table(rows: list[list[str]]) -> list[str]:
    names = short_names([_printable(row[0]) for row in rows], 40)
    rows = [[name, *row[1:]] for name, row in zip(names, rows, strict=True)]
    return [f"  {line}" for line in aligned(rows, spacing=3, figures=True)]
