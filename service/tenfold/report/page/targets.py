"""The overview of many targets."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from tenfold.report.headline import Row
from tenfold.report.page.charts import (
    GREY,
    PALETTE,
    axis,
    bars,
    chart,
    dots,
    guide,
    label,
    whiskers,
)
from tenfold.report.page.markup import Html, bullets, card, join, table, tag
from tenfold.report.targets_overview import (
    FALSE_DISCOVERY_RATE,
    fitted,
    is_discovery,
    select_score_columns,
    target_legend,
    target_rows,
)

_MOST_ROWS = 1000


def overview_answer(overview: Row) -> Html:
    style = "answer doubtful" if overview["doubts"] else "answer"
    warnings = tag("aside", tag("h3", "Warnings"), bullets(overview["warnings"]), class_="warnings")
    return join(
        [tag("p", overview["answer"], class_=style), *[warnings] * bool(overview["warnings"])]
    )


def target_cards(overview: Row) -> Iterator[Html]:
    targets = fitted(overview)
    caption = "From the best predicted to the worst, with 95% intervals. Dotted: guessing."
    yield card("Every target", caption, _ranking(targets), width="whole")
    if p_values := [row["p_value"] for row in targets if row["p_value"] is not None]:
        caption = "Targets that can be predicted pile up at the left. The others lie to the right."
        yield card("P values", caption, _histogram(p_values))
    names, counts = zip(
        *Counter(row["chosen_model"] for row in targets).most_common(20), strict=True
    )
    figure = bars(names, np.array(counts, float), axis("Targets"), PALETTE[0])
    yield card("Chosen models", "Each target is tuned on its own.", figure)
    rows = target_rows(overview, _MOST_ROWS)
    caption = target_legend(overview, _MOST_ROWS)
    caption += " For one target's charts: tenfold show FOLDER --target NAME --page FILE.html"
    yield card("Scores", caption, table(rows, range(1, len(rows[0]))), width="whole")


def _ranking(targets: list[Row]) -> Html:
    metric, traces = targets[0]["metric"], []
    columns = select_score_columns(targets)
    value, low, high = (
        np.array([row[name] for row in targets], float)
        for name in (columns.estimate, columns.low, columns.high)
    )
    found = np.array(list(map(is_discovery, targets)))
    for name, own, colour in (
        (f"q of {FALSE_DISCOVERY_RATE:g} or less", found, PALETTE[0]),
        ("the others", ~found, GREY),
    ):
        places = np.flatnonzero(own)
        error = whiskers(value[own], low[own], high[own], colour) | {"width": 0, "thickness": 0.7}
        names = [label(targets[place]["target"], 120) for place in places]
        hover = {"hovertext": names, "hoverinfo": "y+text"}
        traces.append(dots(places + 1, value[own], name, colour, 6, error_y=error, **hover))
    chance = guide([0.5, len(targets) + 0.5], [0.5 if metric == "auc" else 0] * 2)
    return chart([*traces, chance], axis("Rank"), axis(columns.title))


def _histogram(p_values: list[float]) -> Html:
    counts, edges = np.histogram(p_values, bins=20, range=(0, 1))
    middles = (edges[1:] + edges[:-1]) / 2
    trace = {"type": "bar", "x": middles, "y": counts, "marker": {"color": PALETTE[0]}}
    return chart([trace], axis("p value against the baseline"), axis("Targets"))
