"""How a second cohort's columns differ from the training rows'."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from tenfold.inference.intervals import Spread, holm
from tenfold.report.tables.columns import Part
from tenfold.report.tables.training_rows import LEAST_SHARE

_LARGE_DIFFERENCE, _LARGE_RATIO = 0.2, 1.5


def shift(before: pa.Table, after: pa.Table, n_before: float, absent: Collection[str]) -> Part:
    """From two `feature_summary` tables. The second lists every level that occurs."""
    old, new = ({(r["feature"], r["level"]): r for r in t.to_pylist()} for t in (before, after))
    keys = [
        k for k in old | new if k[0] not in absent and (k in old or new[k]["mean"] >= LEAST_SHARE)
    ]
    n_after = max(row["n"] for row in new.values())
    (mean_a, sd_a, tails_a, n_a), (mean_b, sd_b, tails_b, n_b) = (
        np.array([_figures(rows.get(key), n) for key in keys], float).reshape(-1, 4).T
        for rows, n in ((old, n_before), (new, n_after))
    )
    is_number = np.array([level is None for _, level in keys])
    with np.errstate(all="ignore"):
        difference = (mean_b - mean_a) / (np.hypot(sd_a, sd_b) / np.sqrt(2))
        ratio = np.where(is_number, sd_b / sd_a, np.nan)
        chance = np.sqrt(1 / n_a + 1 / n_b)
        # Under no shift both tables have one spread, so the larger is the safer guess.
        z_mean = (mean_b - mean_a) / (np.maximum(sd_a, sd_b) * chance)
        kurtosis = np.fmax(np.fmax(tails_a, tails_b), 3)
        z_ratio = np.log(ratio) / (np.sqrt(kurtosis - 1) / 2 * chance)
        large = np.r_[
            np.abs(difference) >= _LARGE_DIFFERENCE, np.abs(np.log(ratio)) >= np.log(_LARGE_RATIO)
        ]
    p_values = Spread(np.ones(1), max(min(n_before, n_after) - 1, 1)).p_value(
        np.r_[z_mean, z_ratio]
    )
    return {
        "feature": [feature for feature, _ in keys],
        "level": [level for _, level in keys],
        "development": mean_a,
        "new": mean_b,
        "standardized_difference": difference,
        "sd_ratio": ratio,
        "moved": (large & (holm(p_values) < 0.05)).reshape(2, -1).any(axis=0),
    }


def _figures(row: dict[str, Any] | None, n: float) -> tuple[float, ...]:
    """A level that is not listed is taken as absent."""
    return (
        (0, 0, 0, n) if row is None else tuple(row[key] for key in ("mean", "sd", "kurtosis", "n"))
    )
