"""One model's score in a job, finished or not. It is plain, so that a client needs no NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tenfold.text import counted, number, span


@dataclass(frozen=True)
class Score:
    model: str
    metric: str
    estimate: float | None
    partial: bool
    done: int
    total: int
    unit: Literal["fold", "target"]
    """What `done` and `total` count, and the estimate is a mean over."""
    may_flatter: bool
    """Whether the job has doubts, such as a column that gives the target away."""
    ci_low: float | None = None
    ci_high: float | None = None


def headline_score(scores: Sequence[Score]) -> str:
    """Of the first, which is `auto` or the only model. The best of several would flatter."""
    if not scores or scores[0].estimate is None:
        return ""
    first = scores[0]
    name = f"mean {first.metric}" if first.unit == "target" else first.metric
    flags = [*["partial"] * first.partial, *["may flatter"] * first.may_flatter]
    return f"{name} {number(first.estimate)}" + (f" ({', '.join(flags)})" if flags else "")


def score_caption(scores: Sequence[Score]) -> str:
    first = scores[0]
    caption = f"Scores over {counted(first.total, first.unit)}."
    if first.partial:
        caption = f"Partial scores, over the {first.unit}s that have finished. They will change."
    return caption + " They may flatter: see the job's warnings." * first.may_flatter


def score_table(scores: Sequence[Score]) -> list[list[str]]:
    """With its header first."""
    first = scores[0]
    last_title = f"{first.unit.capitalize()}s" if first.partial else "95% interval"
    rows = [["Model", first.metric, last_title]]
    for own in scores:
        last = f"{own.done:,}/{own.total:,}" if own.partial else span(own.ci_low, own.ci_high)
        rows.append([" ".join(own.model.split()), number(own.estimate), last])
    return rows
