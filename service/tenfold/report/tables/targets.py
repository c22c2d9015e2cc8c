"""The overview of the targets, and the false discovery rates over them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from tenfold.inference.intervals import benjamini_hochberg
from tenfold.model_selection.outcome import Outcome
from tenfold.report.manifest import AUTO
from tenfold.report.tables.columns import Part
from tenfold_workers.learners.registry import BASELINE
from tenfold_workers.metrics.registry import METRICS


def target_row(outcome: Outcome, summaries: Sequence[Part]) -> Part:
    """From the parts of the summary table."""
    sweep, chosen = outcome.sweep, outcome.chosen.spec.name
    dataset, by_model = sweep.data.dataset, {part["model"]: part for part in summaries}
    answer, baseline = by_model[AUTO if sweep.has_auto else chosen], by_model[BASELINE]
    metric = "auc" if dataset.classes else "r2"
    shown, tuned = answer["metric"].index(metric), answer["metric"].index(sweep.metric)
    gain = METRICS[sweep.metric].as_loss(baseline["estimate"][tuned] - answer["estimate"][tuned])
    p_value = answer["p_baseline"][tuned]
    row = {name: answer[name][shown] for name in ("estimate", "ci_low", "ci_high", "ci_method")}
    if np.isnan(row["estimate"]) and not METRICS[metric].ranks_rows:
        row["estimate"] = answer["pooled"][shown]
    if not dataset.classes:
        names = ("relative_r2", "relative_r2_low", "relative_r2_high")
        row |= {name: answer[name][shown] for name in names}
    return row | {
        "n": dataset.n_rows,
        "chosen_model": chosen,
        "model": answer["model"],
        "metric": metric,
        "p_value": p_value if gain > 0 or np.isnan(p_value) else 1.0,
    }


def add_q_values(tables: Mapping[str, list[Part]]) -> None:
    """Each of these parts is one row."""
    families = defaultdict(list)
    for row in tables.get("permutation_test", ()):
        families[row["model"]].append(row)
    for rows in (tables["targets"], *families.values()):
        p_values = np.array([row.get("p_value", np.nan) for row in rows])
        for row, q_value in zip(rows, benjamini_hochberg(p_values), strict=True):
            row["q_value"] = q_value
