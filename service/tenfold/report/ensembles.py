"""What a report says of its ensembles."""

from collections import defaultdict

from tenfold.report.frame import Frame
from tenfold.report.headline import Row, score_of
from tenfold.report.manifest import AUTO
from tenfold.report.reader import ReportReader
from tenfold.report.terms import readable
from tenfold.text import listing, number
from tenfold_workers.metrics.registry import Metric


def final_weights(report: ReportReader) -> dict[str, dict[str, float]]:
    """By ensemble: each model's weight in the final one, the largest first."""
    weights: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for row in report.ensemble.to_pylist() if "ensemble" in iter(report) else ():
        if row["fold"] is None:
            weights[row["model"]][row["member"]] += row["weight"]
    return {name: dict(sorted(own.items(), key=lambda m: -m[1])) for name, own in weights.items()}


def count_final_members(report: ReportReader, ensemble: str) -> int:
    """Return the number of candidates in the final `ensemble`. One model may give several."""
    return len(Frame(report.ensemble).where(model=ensemble, fold=None))


def blend_sentences(summary: Row) -> list[str]:
    """What each ensemble is made of, and what one model in its place would lose."""
    metric, sentences = readable(summary["metric"]), []
    singles = [
        model
        for model in summary["models"]
        if "members" not in model and model["model"] != AUTO and model["unnested"] is not None
    ]
    for model in summary["models"]:
        if "members" not in model:
            continue
        sentences.append(_describe_members(model))
        if singles and model["member_count"] > 1:
            # By the inner score, as the best of several held-out scores would flatter.
            best = min(singles, key=lambda single: metric.as_loss(single["unnested"]))
            own, other = (score_of(each["scores"][metric.name]) for each in (model, best))
            sentences.append(
                f"The best single model in tuning was {best['model']}. Its held-out {metric.title} "
                f"is {number(other)}, against {number(own)}{_relative(metric, other, own)}."
            )
    return sentences


def _describe_members(ensemble: Row) -> str:
    name, weights, member_count = ensemble["model"], ensemble["members"], ensemble["member_count"]
    if len(weights) > 1:
        parts = [f"{weight:.0%} {member}" for member, weight in weights.items()]
        return f"{name} is {listing(parts, 8)}."
    [member] = weights
    if member_count > 1:
        return f"{name} averages {member_count} candidates of {member}."
    return f"No blend did better in tuning than {member} alone."


def _relative(metric: Metric, score: float | None, reference: float | None) -> str:
    if score is None or not reference or score == reference:
        return ""
    verdict = "worse" if (score < reference) == metric.higher_is_better else "better"
    return f": {abs(score / reference - 1):.1%} {verdict}"
