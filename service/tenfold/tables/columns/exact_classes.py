"""Classes that a program passes as `y`. Unlike a file's text, they are never normalized."""

from collections.abc import Sequence

import numpy as np

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan
from tenfold.tables import cells
from tenfold.tables.columns.special_columns import missing_rows
from tenfold.tables.columns.target import read_quantities
from tenfold.tables.layout import Spelling
from tenfold.tables.parsing.levels import tidy
from tenfold.tables.readers.source import Source


def find_exact_targets(
    plan: DataPlan, source: Source, targets: Sequence[int], spelling: Spelling
) -> list[int]:
    """Return the positions of the `targets` that were passed as `y` and hold classes."""
    positions = [position for position in targets if source.names[position] in source.y_names]
    if plan.task is not None or plan.positive is not None:
        return [] if plan.task == "regression" else positions
    return [position for position in positions if _has_classes(source, position, spelling)]


def _has_classes(source: Source, position: int, spelling: Spelling) -> bool:
    [column] = source.read([position])
    is_present = ~missing_rows(column, spelling)
    if not is_present.any():
        return True
    [column] = cells.filtered([column], is_present)
    rows = np.flatnonzero(is_present)
    try:
        return read_quantities(source.names[position], column, rows, spelling, []) is None
    except InputError:
        return False  # `read_target` raises the error again, for this target alone.


def remove_class_markers(spelling: Spelling, classes: Sequence[str]) -> Spelling:
    """Return `spelling` without the missing-value markers that are `classes`, such as NA."""
    class_words = set(map(tidy, classes))
    markers = tuple(marker for marker in spelling.missing if marker not in class_words)
    return spelling.model_copy(update={"missing": markers})
