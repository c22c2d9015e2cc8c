"""The answer in words: any doubt first, then the score, and whether it beats the others."""

from collections import defaultdict
from typing import Any

from tenfold.report.manifest import AUTO, Manifest
from tenfold.report.reader import ReportReader
from tenfold.report.relative_r2 import compute_relative_r2, is_r2_misleading
from tenfold.report.terms import readable
from tenfold.text import counted, listing, number, setting, span
from tenfold_workers.learners.registry import BASELINE
from tenfold_workers.metrics.registry import METRICS

type Row = dict[str, Any]


def headline(report: ReportReader, models: dict[str, Row], lead: list[str]) -> str:
    manifest = report.manifest
    answer = quoted_model(models, manifest["chosen_model"])
    baseline, sentences = models[BASELINE], []
    if _is_guessing(manifest, answer, baseline):
        sentences.append("No better than guessing, as far as these rows can tell.")
    if doubts := manifest["doubts"]:
        sentences += ["Caution: these scores may flatter.", *doubts]
    sentences.append(_expectation(manifest, models, answer, lead))
    if "development" in manifest:
        sentences += _development(answer["scores"][lead[0]])
    if "sensitivity" in lead:
        sentences.append(_at_threshold(report, answer))
    sentences += manifest["detected"]
    sentences.append(_verdict(report, models, answer))
    if _has_clear_rank_correlation(answer) and not _beats_baseline(manifest, answer, baseline):
        sentences.append(
            "Still, the predictions put the rows in order clearly better than chance, with a rank "
            f"correlation of {number(answer['rank_correlation'], 2)}."
        )
    return " ".join(filter(None, sentences))


def quoted_model(models: dict[str, Row], chosen: str) -> Row:
    """The best of several scores is optimistic; auto's has paid for the choice."""
    return models.get(AUTO, models[chosen])


def event_in_words(manifest: Manifest) -> str:
    """What is predicted, such as "Survived = 1"."""
    target, positive = manifest["layout"]["target"], manifest["positive"]
    return str(target) if positive is None else f"{target} = {setting(positive)}"


def final_thresholds(report: ReportReader) -> dict[str, float]:
    """By model."""
    rows = report.thresholds.to_pylist() if "thresholds" in iter(report) else ()
    return {row["model"]: row["threshold"] for row in rows if row["fold"] is None}


def score_of(row: Row) -> float | None:
    value: float | None = row["pooled"] if row["estimate"] is None else row["estimate"]
    return value


def compute_model_relative_r2(model: Row, baseline: Row) -> float:
    """Return a regression model's R2 relative to `baseline`, from the RMSEs that are shown."""
    return compute_relative_r2(*(score_of(row["scores"]["rmse"]) for row in (model, baseline)))


def needs_relative_r2(answer: Row, baseline: Row) -> bool:
    """Return whether the plain R2 of `answer` disagrees with its RMSE and the baseline's."""
    return "r2" in answer["scores"] and is_r2_misleading(
        score_of(answer["scores"]["r2"]), compute_model_relative_r2(answer, baseline)
    )


def groups_in_words(manifest: Manifest) -> str | None:
    """What the rows of one group have in common."""
    groups = manifest["plan"]["data"].get("groups")
    return f"stem of {groups['column']}" if isinstance(groups, dict) else groups or None


def _is_guessing(manifest: Manifest, answer: Row, baseline: Row) -> bool:
    """A model may rank the rows well though its probabilities are poor, so ranks count too."""
    if answer.get("p_baseline") is None:
        return False
    has_clear_auc = (answer["scores"].get("auc", {}).get("ci_low") or 0) > 0.5
    ranks = has_clear_auc or _has_clear_rank_correlation(answer)
    # A large gain on few rows is unproven, which is not the same.
    loss = "brier" if manifest["classes"] else "mse"
    own, naive = (score_of(model["scores"][loss]) or 0 for model in (answer, baseline))
    return not (ranks or _beats_baseline(manifest, answer, baseline) or own < 0.85 * naive)


def _beats_baseline(manifest: Manifest, answer: Row, baseline: Row) -> bool:
    if answer.get("p_baseline") is None:
        return False
    is_better = (answer["estimate"] > baseline["estimate"]) == manifest["higher_is_better"]
    return bool(is_better and answer["p_baseline"] < 0.05)


def _has_clear_rank_correlation(answer: Row) -> bool:
    p_value = answer["p_rank_correlation"]
    return p_value is not None and p_value < 0.05 and answer["rank_correlation"] > 0


def _expectation(manifest: Manifest, models: dict[str, Row], answer: Row, lead: list[str]) -> str:
    chosen, event = manifest["chosen_model"], event_in_words(manifest)
    verb = "the held-out rows gave" if manifest["doubts"] else "expect"
    where = "" if manifest["doubts"] else f" on {_new_rows(manifest)}"
    if "development" in manifest:
        rows = counted(manifest["data"]["rows"], "row")
        opening, where = f"On the new table's {rows}, {chosen} predicts {event} with", ""
    elif AUTO in models:
        opening = f"Tuning chose {chosen} to predict {event}. Allowing for that choice, {verb}"
    else:
        opening = f"When {chosen} predicts {event}, {verb}"
    shown = lead[:1] if "sensitivity" in lead else lead
    figures = [_figure(answer["scores"][name], name == lead[0]) for name in shown]
    if needs_relative_r2(answer, models[BASELINE]):
        relative_r2 = number(compute_model_relative_r2(answer, models[BASELINE]))
        figures[shown.index("r2")] = f"an R2 of {relative_r2} relative to the baseline"
    naive = number(score_of(models[BASELINE]["scores"][lead[0]]))
    if len(shown) > 1:
        naive = _figure(models[BASELINE]["scores"][lead[0]], with_interval=False)
    return (
        f"{opening} {' and '.join(figures)}{where}, against {naive} for a baseline that ignores "
        "the features."
    )


def _new_rows(manifest: Manifest) -> str:
    if manifest["splits"]["outer"]["method"] == "time":
        return "later rows"
    groups = groups_in_words(manifest)
    return f"rows with a new {groups}" if groups else "new rows"


def _figure(row: Row, with_interval: bool) -> str:
    name, interval = METRICS[row["metric"]].title, span(row["ci_low"], row["ci_high"])
    article = "an" if name[0] in "aeAFMR" else "a"
    remark = f" (95% interval {interval})" if with_interval and interval != "-" else ""
    return f"{article} {name} of {number(score_of(row))}{remark}"


def bracketed(value: float | None, low: float | None, high: float | None) -> str:
    return number(value) + ("" if low is None else f" ({span(low, high)})")


def _development(row: Row) -> list[str]:
    if row["development"] is None:
        return []
    earlier = bracketed(row["development"], row["development_low"], row["development_high"])
    return [f"The estimate from development was {earlier}."]


def _at_threshold(report: ReportReader, answer: Row) -> str:
    manifest = report.manifest
    threshold = final_thresholds(report).get(manifest["chosen_model"])
    rule = manifest["plan"].get("decision", {}).get("threshold")
    opening = f"At a threshold of {0.5 if threshold is None else threshold:.3g}"
    if threshold is not None and not isinstance(rule, float) and "development" not in manifest:
        opening = f"At a threshold chosen inside the folds ({threshold:.3g} for the final model)"
    rows = (answer["scores"][name] for name in ("sensitivity", "specificity"))
    sensitivity, specificity = (bracketed(score_of(r), r["ci_low"], r["ci_high"]) for r in rows)
    return f"{opening}, sensitivity is {sensitivity} and specificity {specificity}."


def _verdict(report: ReportReader, models: dict[str, Row], answer: Row) -> str:
    chosen, higher_is_better = report.manifest["chosen_model"], report.manifest["higher_is_better"]
    tests = {}
    for pair in report.comparisons.to_pylist():
        if pair["model_a"] == chosen and pair["p_value"] is not None:
            tests[pair["model_b"]] = pair["difference"], pair["p_value"]
        elif pair["model_b"] == chosen and pair["p_value"] is not None:
            tests[pair["model_a"]] = -pair["difference"], pair["p_value"]
    # Whether the answer beats the baseline is one question, so it needs no adjustment.
    if answer.get("p_baseline") is not None:
        tests[BASELINE] = answer["estimate"] - models[BASELINE]["estimate"], answer["p_baseline"]
    rivals = defaultdict(list)
    for rival, (difference, p_value) in tests.items():
        verdict = "better" if (difference > 0) == higher_is_better else "worse"
        name = "the baseline" if rival == BASELINE else rival
        rivals[verdict if p_value < 0.05 else "unclear"].append(name)
    phrases = {
        "better": "is clearly better than {}",
        "worse": "did clearly worse than {} on held-out rows",
        "unclear": "cannot be told apart from {} with this much data",
    }
    found = [text.format(listing(rivals[key])) for key, text in phrases.items() if rivals[key]]
    metric = readable(report.manifest["metric"]).title
    return f"By {metric}, the {chosen} model {', but '.join(found)}." if found else ""
