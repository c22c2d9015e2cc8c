"""A linear model's coefficients as a table, with each category against a reference level.

The fit has a column for every level, so that no penalty depends on which level comes first. Those
columns add up to 1, so moving one level's coefficient into the intercept changes no prediction.
"""

import numpy as np

from tenfold_workers.arrays import Bools, Floats, Ints, Nullable
from tenfold_workers.data.views import Columns
from tenfold_workers.learners.linear.model import LinearModel
from tenfold_workers.summaries import Coefficients


def coefficient_table(
    model: LinearModel, columns: Columns, mean: Floats, spread: Floats
) -> tuple[Ints, Coefficients]:
    """The intercepts and the coefficients that are not 0, and each one's candidate. `mean` and
    `spread` are those of all the columns.
    """
    in_use = np.zeros(columns.feature.max(initial=0) + 1, bool)
    in_use[columns.feature[model.columns]] = True
    used = np.flatnonzero(in_use[columns.feature])
    feature, level = columns.feature[used], columns.level[used]
    mean, spread = mean[used], spread[used]
    standardized = np.zeros((*model.intercepts.shape, len(used)))
    standardized[..., used.searchsorted(model.columns)] = model.slopes
    slopes = standardized / spread
    intercepts = model.intercepts - slopes @ mean

    reference = np.zeros(len(used), np.int64)
    has_reference, against_other_levels = np.zeros((2, len(used)), bool)
    for category in sorted({*feature[level >= 0].tolist()} - {*feature[level < 0].tolist()}):
        levels = np.flatnonzero(feature == category)
        if mean[levels].sum() < 1 - 1e-9:
            against_other_levels[levels] = True
            continue
        reference[levels] = level[levels[0]]
        has_reference[levels] = True
        intercepts += slopes[..., levels[0]]
        slopes[..., levels] -= slopes[..., levels[:1]]
        standardized[..., levels] = slopes[..., levels] * spread[levels]

    standardized = np.dstack([model.intercepts, standardized])
    shown = standardized != 0
    shown[:, :, 0] = True
    candidate, output, column = np.nonzero(shown)

    def after_intercept(values: Ints, absent: Bools | bool) -> Nullable:
        padded, mask = np.zeros(1 + len(used), np.int64), np.ones(1 + len(used), bool)
        padded[1:], mask[1:] = values, absent
        return np.ma.MaskedArray(padded[column], mask[column])

    classes = model.outputs[output]
    return candidate, Coefficients(
        feature=after_intercept(feature, False),
        level=after_intercept(level, level < 0),
        reference=after_intercept(reference, ~has_reference),
        against_other_levels=np.append(False, against_other_levels)[column],
        output=np.ma.MaskedArray(classes, classes < 0),
        value=np.dstack([intercepts, slopes])[shown],
        standardized=standardized[shown],
    )
