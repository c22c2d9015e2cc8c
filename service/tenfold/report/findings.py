"""The tables and sentences that the terminal and the page both show."""

import math
from collections import defaultdict

import numpy as np

from tenfold.report.frame import Frame
from tenfold.report.headline import (
    Row,
    bracketed,
    compute_model_relative_r2,
    needs_relative_r2,
    quoted_model,
    score_of,
)
from tenfold.report.manifest import AUTO, Manifest
from tenfold.report.reader import ReportReader
from tenfold.report.terms import (
    RELATIVE_R2_LEGEND,
    RELATIVE_R2_TITLE,
    explained,
    readable,
    readable_change,
)
from tenfold.text import capital, counted, listing, number, span
from tenfold_workers.arrays import Floats
from tenfold_workers.learners.registry import BASELINE
from tenfold_workers.metrics.registry import METRICS

_MOST_MOVED, _MOST_LEVELS = 12, 8


def answer_of(summary: Row) -> Row:
    """The model whose scores the answer quotes."""
    models = {model["model"]: model for model in summary["models"]}
    return quoted_model(models, summary["chosen_model"])


def score_rows(summary: Row) -> list[list[str]]:
    """The table of models, with its header first."""
    lead, *others = shown_metrics(summary)
    earlier = summary["models"][0].get("development") is not None
    titles = [capital(METRICS[name].title) for name in (lead, *others)]
    rows = [
        ["Model", titles[0], "95% interval", *titles[1:], "Development" if earlier else "Unnested"]
    ]
    for model in summary["models"]:
        scores = model["scores"]
        rows.append(
            [
                model["model"],
                number(score_of(scores[lead])),
                span(scores[lead]["ci_low"], scores[lead]["ci_high"]),
                *(number(score_of(scores[name])) for name in others),
                number(scores[lead]["development"] if earlier else unnested(model)),
            ]
        )
    baseline = _get_baseline(summary)
    if needs_relative_r2(answer_of(summary), baseline):
        cells = [number(compute_model_relative_r2(model, baseline)) for model in summary["models"]]
        for row, cell in zip(rows, [RELATIVE_R2_TITLE, *cells], strict=True):
            row.insert(3, cell)
    return rows


def _get_baseline(summary: Row) -> Row:
    models: list[Row] = summary["models"]
    return next(model for model in models if model["model"] == BASELINE)


def unnested(model: Row) -> float | None:
    """In the units in which the tuning metric is shown."""
    score: float | None = model.get("unnested_rmse") or model["unnested"]
    squared = METRICS[model["metric"]].in_squared_units and not model.get("unnested_rmse")
    return math.sqrt(score) if score and squared else score


def score_legend(summary: Row) -> str:
    models, lead = summary["models"], summary["lead_metrics"][0]
    sentences = list(filter(None, map(explained, shown_metrics(summary))))
    if needs_relative_r2(answer_of(summary), _get_baseline(summary)):
        sentences.append(RELATIVE_R2_LEGEND)
    first = models[0]["scores"][lead]
    if first.get("development") is not None:
        sentences.append(f"Development: the {METRICS[lead].title} that was estimated beforehand.")
    if any(model["unnested"] is not None for model in models):
        tuned = readable(summary["metric"]).title
        sentences.append(f"Unnested: the {tuned} that tuning saw, which tends to flatter.")
    if any(model["model"] == AUTO for model in models):
        sentences.append(
            "auto chooses a model afresh in each fold."
            if first.get("development") is None
            else "auto is the chosen model, whose estimate allowed for that choice."
        )
    if first["estimate"] is None:
        sentences.append("The scores are pooled over folds.")
    elif 0 < first["folds_counted"] < first["folds"]:
        sentences.append(
            f"{capital(METRICS[lead].title)} is defined in {first['folds_counted']} of "
            f"{first['folds']} folds."
        )
    if first["ci_low"] is None:
        sentences.append("No interval is known to hold for these splits.")
    return " ".join(sentences)


def shown_metrics(summary: Row) -> list[str]:
    return list(dict.fromkeys([*summary["lead_metrics"], readable(summary["metric"]).name]))


def readable_importance(summary: Row, model: str, metric: str, rises: Floats) -> Floats:
    [scores] = (own["scores"] for own in summary["models"] if own["model"] == model)
    return readable_change(metric, score_of(scores[metric]) or 0, rises)


def feature_title(summary: Row) -> str:
    metric = readable(summary["top_features"][0]["metric"]).title
    return f"Top features of {summary['chosen_model']} (how much worse {metric} is when shuffled)"


def feature_rows(summary: Row) -> list[list[str]]:
    rows = []
    for row in summary["top_features"]:
        figures = np.array([row["mean"], row["ci_low"], row["ci_high"]], float)
        value, low, high = readable_importance(summary, row["model"], row["metric"], figures)
        rows.append(
            [row["feature"], number(value), "" if np.isnan(low) else f"({span(low, high)})"]
        )
    return rows


def left_out_sentences(manifest: Manifest) -> list[str]:
    by_reason = defaultdict(list)
    for role in () if "development" in manifest else manifest["roles"]:
        if role["role"] == "left out":
            by_reason[role["reason"]].append(role["column"])
    return [f"{listing(names, 8)} ({reason})" for reason, names in by_reason.items()]


def shift_sentences(summary: Row) -> list[str]:
    if (moved := summary["moved"]) is None:
        return []
    sentences = [_shift(row) for row in moved[:_MOST_MOVED]]
    if rest := moved[_MOST_MOVED:]:
        sentences.append(f"{counted(len(rest), 'more column')}: see shift.parquet.")
    return sentences or ["None, of those that the models use."]


def _shift(row: Row) -> str:
    if row["level"] is not None:
        return (
            f"{row['feature']}: {row['level']} in {row['new']:.0%} of the rows, against "
            f"{row['development']:.0%} in development."
        )
    ratio = row["sd_ratio"]
    spread = f", and {ratio:.2g} times the spread" if ratio and not 0.8 < ratio < 1.25 else ""
    return (
        f"{row['feature']}: a mean of {number(row['new'])}, against {number(row['development'])} "
        f"in development{spread}."
    )


def subgroup_scores(report: ReportReader, summary: Row) -> dict[str, Frame]:
    """By column: the answer's lead metric in each level."""
    if "subgroups" not in iter(report):
        return {}
    model, metric = answer_of(summary)["model"], summary["lead_metrics"][0]
    rows = Frame(report.subgroups).where(model=model, metric=metric)
    return {column: rows.where(column=column) for column in rows.distinct("column")}


def subgroup_sentences(report: ReportReader, summary: Row) -> list[str]:
    title, sentences = capital(METRICS[summary["lead_metrics"][0]].title), []
    for column, rows in subgroup_scores(report, summary).items():
        levels = [
            f"{row['level']} {bracketed(row['estimate'], row['ci_low'], row['ci_high'])}"
            for row in rows.table.to_pylist()
        ]
        sentences.append(f"{title} by {column}: {listing(levels, _MOST_LEVELS)}.")
    return sentences
