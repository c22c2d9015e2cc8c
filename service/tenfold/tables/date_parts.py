"""The weekday, month and hour of a date, as features of their own."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tenfold.errors import InputError
from tenfold.tables.data import Data
from tenfold.tables.layout import DatePart, Feature, Layout
from tenfold.text import listing, quoted
from tenfold_workers.arrays import Floats
from tenfold_workers.data.dataset import FeatureNames
from tenfold_workers.data.matrix import Matrix
from tenfold_workers.text import did_you_mean


class _Cycle(NamedTuple):
    levels: tuple[str, ...]
    days: float


_CYCLES: dict[DatePart, _Cycle] = {
    "weekday": _Cycle(("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"), 7),
    "month": _Cycle(
        ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"), 365
    ),
    "hour": _Cycle(tuple(f"{hour:02}" for hour in range(24)), 1),
}
_FEWEST_CYCLES = 1.5
"""Until a cycle comes round again, its part says nothing that the date does not."""


class DateParts(NamedTuple):
    """A table's features with the parts of its dates at their end, for all of its rows."""

    x: Matrix
    names: FeatureNames
    features: tuple[Feature, ...]
    note: str

    def add_to(self, data: Data) -> Data:
        rows = data.dataset.x.stored_rows
        x = self.x if rows is None else self.x.take(rows)
        return replace(
            data,
            dataset=replace(data.dataset, x=x, features=self.names),
            layout=data.layout.model_copy(update={"features": self.features}),
            notes=[*data.notes, self.note],
        )


def date_parts_of(data: Data, named: list[str] | None) -> DateParts | None:
    """For the dates that are named, or else for all that are features."""
    dataset, layout = data.dataset, data.layout
    dates = {f.name: dataset.x[:, j] for j, f in enumerate(layout.features) if f.kind == "date"}
    if layout.time is not None and data.time_days is not None:
        dates[layout.time.name] = data.time_days
    if unknown := [name for name in named or () if name not in dates]:
        raise InputError(
            f"data.date_parts names {quoted(unknown[0])}, which is neither a feature with dates "
            f"nor a time column with dates.{did_you_mean(unknown[0], dates)}"
        )
    parts = [
        _feature(name, part)
        for name, days in dates.items()
        for part in _CYCLES
        if (named is None or name in named) and _repeats(days, part)
    ]
    parts = [part for part in parts if part.name not in dataset.positions]
    if not parts:
        return None
    features = (*layout.features, *parts)
    codes = [
        part_codes(dates[part.source], part.part) for part in parts if part.source and part.part
    ]
    levels = np.array([len(feature.levels) for feature in features])
    names = FeatureNames(tuple(feature.name for feature in features), levels)
    note = (
        f"Made from dates: {listing([quoted(part.name) for part in parts])}. "
        "date_parts = [] under [data] turns that off."
    )
    return DateParts(dataset.x.with_columns(np.array(codes)), names, features, note)


def append_date_parts(values: Floats, layout: Layout) -> Floats:
    """For new rows: from (`layout.columns`, rows) to (`layout.features`, rows)."""
    parts = [(f.source, f.part) for f in layout.features if f.source and f.part]
    if not parts and layout.time is None:
        return values
    by_name = {column.name: row for column, row in zip(layout.columns, values, strict=True)}
    codes = [part_codes(by_name[source], part) for source, part in parts]
    return np.vstack([values[: len(layout.features) - len(parts)], *codes])


def part_codes(days: Floats, part: DatePart) -> Floats:
    """From days since 1970, which began on a Thursday."""
    hours = np.round(np.nan_to_num(days) * 86_400).astype(np.int64) // 3600
    if part == "month":
        codes = hours.astype("datetime64[h]").astype("datetime64[M]").astype(np.int64) % 12
    else:
        codes = hours % 24 if part == "hour" else (hours // 24 + 3) % 7
    return np.where(np.isnan(days), np.nan, codes)


def _feature(source: str, part: DatePart) -> Feature:
    levels = _CYCLES[part].levels
    return Feature(
        name=f"{source} ({part})", kind="category", levels=levels, source=source, part=part
    )


def _repeats(days: Floats, part: DatePart) -> bool:
    codes = part_codes(days, part)
    varies = np.nanmax(codes) > np.nanmin(codes)
    return bool(varies and np.nanmax(days) - np.nanmin(days) >= _FEWEST_CYCLES * _CYCLES[part].days)
