"""The tables that describe the rows on which the final models were fitted."""

import numpy as np

from tenfold.model_selection.sweep import Sweep
from tenfold.report.tables.columns import Part, coded
from tenfold.tables.columns.row_columns import MISSING_LABEL
from tenfold.tables.data import Data
from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.data.gather import gather_columns
from tenfold_workers.data.views import DataView
from tenfold_workers.hashing import pick_rows
from tenfold_workers.inspection.contributions import BACKGROUND_ROWS, choose_background
from tenfold_workers.jit.threads import chunks
from tenfold_workers.preprocessing.scaling import moments

LEAST_SHARE = 0.01
_BLOCK_CELLS = 2**19
_MOST_CELLS, _FEWEST_ROWS = 4 * 10**6, 10_000
"""Of a larger table, a sample is summarised."""


def training_tables(sweep: Sweep) -> dict[str, list[Part]]:
    """Of the features alone."""
    data = sweep.data
    train = DataView.of(data.dataset, sweep.design.final_rows)
    background = train.take(choose_background(train, BACKGROUND_ROWS))
    row, feature = np.indices((len(background), len(data.dataset.names))).reshape(2, -1)
    part = {
        "row_index": data.row_index[background.rows][row],
        "feature": coded(data.dataset.names, feature),
        "value": background.by_row().ravel(),
    }
    blocks = chunks(len(data.dataset.names), _BLOCK_CELLS // min(len(train), _most_rows(data)))
    summaries = [
        feature_summary(data, train.rows, part=slice(block.start + 1, block.stop + 1))
        for block in blocks
    ]
    return {"background": [part], "feature_summary": summaries}


def target_summary(sweep: Sweep) -> Part:
    return feature_summary(sweep.data, sweep.design.final_rows.indices(), part=slice(1))


def feature_summary(
    data: Data, rows: Ints, least_share: float = LEAST_SHARE, part: slice = slice(None)
) -> Part:
    """Summarize `rows` with their weights, for the `part` of the columns, where 0 is the target.

    A level is described by its indicator, and omitted if its fraction is below `least_share`.
    """
    dataset = data.dataset
    rows = rows[pick_rows(len(rows), _most_rows(data), "summary")]
    weights = np.ones(len(rows)) if dataset.weights is None else dataset.weights[rows]
    weights /= weights.max()  # Their squares must not overflow.
    unit_weights = weights if data.groups is None else np.bincount(data.groups[rows], weights)
    unit_count = _compute_effective_count(unit_weights)
    columns = np.arange(-1, len(dataset.names))[part]
    values = gather_columns(dataset.x, rows, columns)
    values[columns < 0] = dataset.y[rows]
    names = [data.layout.target if j < 0 else dataset.names[j] for j in columns]
    levels = [dataset.classes if j < 0 else data.layout.features[j].levels for j in columns]
    missing = np.average(np.isnan(values), axis=1, weights=weights)
    numbers = np.array([j for j, own in enumerate(levels) if not own], np.int64)
    feature = numbers.tolist()
    label: list[str | None] = [None] * len(numbers)
    shares = []
    for j in np.flatnonzero([bool(own) for own in levels] + (missing > 0)).tolist():
        has_level = ~np.isnan(values[j]) & bool(levels[j])
        codes = values[j][has_level].astype(np.int64)
        level_weights = np.bincount(codes, weights[has_level], len(levels[j]))
        found = [*level_weights / weights.sum(), missing[j]]
        for level, own_share in zip([*levels[j], MISSING_LABEL], found, strict=True):
            if own_share > 0 and own_share >= least_share:
                feature.append(j)
                label.append(level)
                shares.append(own_share)
    share = np.array(shares)
    numeric_values = values if len(numbers) == len(values) else values[numbers]
    centre, spread, kurtosis = _compute_moments(numeric_values, weights)
    return {
        "feature": coded(names, np.array(feature)),
        "level": label,
        "mean": np.append(centre, share),
        "sd": np.append(spread, np.sqrt(share * (1 - share))),
        "kurtosis": np.append(kurtosis, np.full(len(share), np.nan)),
        "n": unit_count * np.append(1 - missing[numbers], np.ones(len(share))),
    }


def _most_rows(data: Data) -> int:
    return max(_FEWEST_ROWS, _MOST_CELLS // len(data.dataset.names))


def _compute_effective_count(weights: Floats) -> float:
    """Return Kish's effective sample size, which is the count where all `weights` are equal."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _compute_moments(values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each column's weighted mean, standard deviation and kurtosis.

    `values` has shape (column_count, row_count) and is overwritten. NaN is skipped.
    """
    is_present = ~np.isnan(values)
    total_weight = is_present @ weights
    mean, deviation = moments(values, weights)
    with np.errstate(all="ignore"):
        count = total_weight**2 / (is_present @ weights**2)
        has_spread = is_present.sum(axis=1) > 1
        deviation = np.where(has_spread, deviation * np.sqrt(count / (count - 1)), np.nan)
        values -= mean[:, None]
        values /= deviation[:, None]
        np.fmax(np.square(values, out=values), 0, out=values)
        fourth_moment = np.square(values, out=values) @ weights / total_weight
    kurtosis = np.where(deviation > 0, fourth_moment, np.nan)
    return np.where(total_weight > 0, mean, np.nan), deviation, kurtosis
