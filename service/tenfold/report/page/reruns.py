"""Whether more rows would help, and whether shuffled labels do as well."""

from collections.abc import Iterator

import numpy as np

from tenfold.report.findings import answer_of
from tenfold.report.manifest import AUTO
from tenfold.report.page.charts import GREY, axis, chart, line
from tenfold.report.page.markup import Html, card
from tenfold.report.page.view import View
from tenfold.report.reruns import learning_curves, permutation_sentences
from tenfold.report.terms import readable_score


def learning_cards(view: View) -> Iterator[Html]:
    curves = learning_curves(view.report)
    traces = [
        line(*curves[model], model, view.colour(model), mode="lines+markers")
        for model in (*view.models, AUTO)
        if model in curves
    ]
    if traces:
        caption = (
            "Each point is tuned afresh on its own rows, and tested on the same outer folds. A "
            "curve that is still moving at its right end would gain from more rows."
        )
        figure = chart(traces, axis("Training rows"), axis(view.metric))
        yield card("Learning curves", caption, figure, width="whole")


def permutation_cards(view: View) -> Iterator[Html]:
    model, metric = answer_of(view.summary)["model"], view.manifest["metric"]
    for sentence in permutation_sentences(view.report, model):
        [observed] = readable_score(metric, view["permutation_test"].where(model=model)["observed"])
        scores = readable_score(metric, view["permutation_scores"].where(model=model)["value"])
        scores = scores[np.isfinite(scores)]
        edges = np.histogram_bin_edges(np.append(scores, observed), bins=60)
        counts = np.histogram(scores, edges)[0]
        shuffled = {
            "type": "bar",
            "x": (edges[1:] + edges[:-1]) / 2,
            "y": counts,
            "name": "shuffled labels",
            "marker": {"color": GREY},
        }
        real = line([observed] * 2, [0, counts.max()], "real labels", view.colour(model), 4)
        figure = chart([shuffled, real], axis(view.metric), axis("Permutations"))
        yield card("Permutation test", sentence, figure, width="whole")
