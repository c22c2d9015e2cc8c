"""Which labels a permutation test may swap, so that the splits suit each permutation as they do the
real labels.
"""

import numpy as np

from tenfold.errors import InputError
from tenfold.splits.design import Design
from tenfold.splits.groups import strays
from tenfold.tables.data import Data
from tenfold_workers.arrays import Ints
from tenfold_workers.data.label_permutation import Exchangeable

_FEWEST_IN_BLOCK = 4
"""On average. With fewer, a permutation leaves much of the signal in place."""


def find_exchangeable(data: Data, design: Design) -> tuple[Exchangeable, str]:
    """Also says how, for the report."""
    if data.time is not None or design.outer_plan.method == "splitter":
        why = (
            "rows in time order are not exchangeable"
            if data.time is not None
            else "it cannot tell what a splitter keeps together"
        )
        raise InputError(
            f"[permutations] cannot be used here, as {why}. Read p_baseline in the summary instead."
        )
    rows, y = np.arange(data.dataset.n_rows), data.dataset.y
    units, blocks, how = rows, _fold_blocks(data, design), "among rows"
    if blocks.any():
        how += " of the same outer fold"
    if design.units is not None and not len(
        strays(design.units, np.unique(y, return_inverse=True)[1])
    ):
        units, how = design.units, how.replace("rows", "whole groups")
    elif design.units is not None and data.groups is None:
        raise InputError(
            "[permutations] cannot be used here, as copies of a row have different targets. Remove "
            'the copies, or set data.copies = "apart".'
        )
    elif design.units is not None:
        blocks, how = (
            design.units,
            "within each group, so it tests only what is learnt within groups",
        )
    by_unit = np.zeros(units.max() + 1, np.int64)
    by_unit[units] = blocks
    if blocks is not design.units and len(by_unit) < _FEWEST_IN_BLOCK * len(np.unique(by_unit)):
        raise InputError(
            "[permutations] keeps each outer fold's labels in that fold, and too few are left to "
            "swap. Use fewer folds or repeats, or stratify = false."
        )
    return Exchangeable(units, by_unit), f"The permutation test shuffles the target {how}."


def _fold_blocks(data: Data, design: Design) -> Ints:
    """Equal for rows that every outer split treats alike, if the labels or the table made the
    splits.
    """
    plan, blocks = design.outer_plan, np.zeros(data.dataset.n_rows, np.int64)
    stratified = data.dataset.classes and plan.resolved().get("stratify")
    if stratified or plan.follows_table:
        for partition in dict.fromkeys(fold.test.partition for fold in design.outer):
            keys = blocks * (len(partition.sizes) + 1) + partition.labels
            blocks = np.unique(keys, return_inverse=True)[1]
    return blocks
