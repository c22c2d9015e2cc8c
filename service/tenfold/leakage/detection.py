"""What to do about subjects and time that the plan does not name: split by them, or say why not."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tenfold.errors import InputError
from tenfold.leakage.subjects import Subjects, find_subjects, listed_together
from tenfold.leakage.time_order import TimeOrder, find_time_order
from tenfold.plan.data import DataPlan, GroupPattern
from tenfold.plan.schema import Splitting
from tenfold.splits.columns import SplitColumn
from tenfold.splits.groups import strays
from tenfold.tables.data import Data
from tenfold.text import quoted
from tenfold_workers.arrays import Floats


@dataclass
class Detection:
    keys: dict[str, Any] = field(default_factory=dict)
    """To add to the plan's [data]."""
    notes: list[str] = field(default_factory=list)
    """Why."""
    doubts: list[str] = field(default_factory=list)
    subject_column: str | None = None
    times: Floats | None = None
    """Each row's value in a detected time column, whether or not the split can use it."""


def detect(plan: DataPlan, outer: Splitting, data: Data) -> Detection:
    detection = Detection()
    subjects = None
    order = None
    if plan.groups is None:
        subjects = find_subjects(data.dataset, data.columns)
    if plan.time is None:
        groups = subjects.groups if subjects else data.groups
        order = find_time_order(data.dataset, data.columns, groups)
    if subjects and order and outer.names_no_method and _may_be_periods(subjects, order):
        subjects = None
    if subjects:
        detection.subject_column = subjects.column
        _act_on_subjects(subjects, _why_not_groups(subjects, outer, data), detection)
    if order:
        detection.times = order.times
        grouped = data.groups is not None or "groups" in detection.keys
        _act_on_time(order, _why_not_time(order, outer, data.forced, grouped), detection)
        dates = [feature.name for feature in data.layout.features if feature.kind == "date"]
        if detection.keys.get("time") in dates and plan.date_parts is None:
            detection.keys["date_parts"] = dates  # A time column gives them only if it is named.
    return detection


@contextmanager
def explained_by(notes: Sequence[str]) -> Iterator[None]:
    """An error about groups or time that the user never named must say where they came from."""
    try:
        yield
    except InputError as error:
        if not notes:
            raise
        raise InputError(" ".join([str(error), *notes])) from None


def _may_be_periods(subjects: Subjects, order: TimeOrder) -> bool:
    """Such as the weeks of one series, which a split by time keeps apart as well."""
    return not subjects.named and order.one_series and listed_together(subjects.groups)


def _why_not_groups(subjects: Subjects, outer: Splitting, data: Data) -> str | None:
    if subjects.column in data.forced:
        return "the plan makes that column a feature"
    if outer.method == "splitter":
        return "the plan's splitter is not given them"
    if subjects.groups.min() < 0:
        return "some rows have no value there"
    if outer.method == "time" or (data.time is not None and outer.names_no_method):
        return "the plan splits by time"
    if outer.column is not None:
        column = SplitColumn.of(outer.column, data.split_columns[outer.column])
        folds = column.codes
        if outer.test is not None:
            folds = folds == column.code_of(outer.test, "outer.test")
        if len(strays(subjects.groups, folds)):
            return f"the plan's split by {quoted(outer.column)} cuts them"
    return None


def _act_on_subjects(subjects: Subjects, obstacle: str | None, detection: Detection) -> None:
    source = quoted(subjects.column)
    if isinstance(subjects.key, GroupPattern):
        source = f"The stem of {source}"
    finding = f"{source} looks like {subjects.groups.max() + 1:,} subjects with repeated rows"
    if obstacle:
        detection.doubts.append(
            f"{finding}, but {obstacle}, so models are tested on subjects that they have seen. To"
            " judge them on new subjects, split by it as data.groups. If it is these subjects that"
            " you will predict, add groups = false under [data]."
        )
    else:
        detection.keys["groups"] = subjects.key
        detection.notes.append(
            f"{finding}, so each subject stays on one side of every split; groups = false under"
            " [data] turns that off."
        )


def _why_not_time(
    order: TimeOrder, outer: Splitting, forced: set[str], grouped: bool
) -> str | None:
    if order.column in forced:
        return "the plan makes that column a feature"
    if outer.method != "time" and not outer.names_no_method:
        return "the plan asks for another split"
    if order.has_missing:
        return "some rows have no date"
    if grouped and outer.method != "time":
        return "the rows are split by group"
    return None if order.orders_rows else "the table is not in that order"


def _act_on_time(order: TimeOrder, obstacle: str | None, detection: Detection) -> None:
    finding = f"Rows that are close in {quoted(order.column)} have similar targets"
    if obstacle:
        detection.doubts.append(
            f"{finding}, but {obstacle}, so models may be trained on the future of their test rows."
            " To judge forecasts, split by it as data.time. Otherwise add time = false under"
            " [data]."
        )
    else:
        detection.keys["time"] = order.column
        detection.notes.append(
            f"{finding}, so the split is by time: models are trained on the past and tested on what"
            " follows; time = false under [data] turns that off."
        )
