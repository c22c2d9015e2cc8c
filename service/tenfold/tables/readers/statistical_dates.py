"""Dates, timestamps and durations, which SPSS, Stata and SAS store as numbers with a format."""

import re
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from tenfold.tables import cells
from tenfold.tables.cells import Column
from tenfold_workers.arrays import Floats

type TemporalDecoder = Callable[[Column], Column]
type TemporalFormats = Mapping[str, TemporalDecoder]
"""Decoders by a regular expression for the format. The first full match applies."""

_SECONDS_PER_DAY = 86_400
_MICROSECONDS_PER_DAY = _SECONDS_PER_DAY * 10**6
_DAYS_FROM_1582_TO_1970 = 141_428
_DAYS_FROM_1960_TO_1970 = 3653


def _to_arrow(ticks: Floats, arrow_type: pa.DataType) -> Column:
    """Return `ticks` as `arrow_type`, with NaN as null. Raise ArrowInvalid on overflow."""
    values = pa.array(np.round(ticks), mask=np.isnan(ticks))
    storage_type = pa.int32() if arrow_type.bit_width == 32 else pa.int64()
    return pa.chunked_array([values.cast(storage_type).cast(arrow_type)])


def _decode_dates(column: Column, units_per_day: int, epoch_days: int) -> Column:
    return _to_arrow(np.floor(cells.to_floats(column) / units_per_day) - epoch_days, pa.date32())


def _decode_timestamps(column: Column, units_per_day: int, epoch_days: int) -> Column:
    units_since_1970 = cells.to_floats(column) - epoch_days * units_per_day
    return _to_arrow(units_since_1970 * (_MICROSECONDS_PER_DAY / units_per_day), pa.timestamp("us"))


def _decode_times_of_day(column: Column, units_per_day: int) -> Column:
    microseconds = cells.to_floats(column) % units_per_day * (_MICROSECONDS_PER_DAY / units_per_day)
    return _to_arrow(np.round(microseconds) % _MICROSECONDS_PER_DAY, pa.time64("us"))


def _decode_durations(column: Column) -> Column:
    return _to_arrow(cells.to_floats(column) * 10**6, pa.duration("us"))


def _decode_periods(column: Column, periods_per_year: int, epoch_year: int = 1960) -> Column:
    """Return the first day of each Stata period. A year has 52 weeks, counted from 1 January."""
    counts = np.floor(cells.to_floats(column))
    is_missing = np.isnan(counts)
    years, periods = np.divmod(np.where(is_missing, 0, counts).astype(np.int64), periods_per_year)
    year_starts = (years + epoch_year - 1970).astype("datetime64[Y]")
    if periods_per_year == 52:
        starts = year_starts + (7 * periods).astype("timedelta64[D]")
    else:
        starts = year_starts + (12 // periods_per_year * periods).astype("timedelta64[M]")
    days = starts.astype("datetime64[D]").astype(np.int64)
    return _to_arrow(np.where(is_missing, np.nan, days), pa.date32())


_WIDTH = r"\d*\.?\d*"
_SPSS_SECONDS = {"units_per_day": _SECONDS_PER_DAY, "epoch_days": _DAYS_FROM_1582_TO_1970}
_DAYS_SINCE_1960 = {"units_per_day": 1, "epoch_days": _DAYS_FROM_1960_TO_1970}
_SECONDS_SINCE_1960 = _DAYS_SINCE_1960 | {"units_per_day": _SECONDS_PER_DAY}
_MILLISECONDS_SINCE_1960 = _DAYS_SINCE_1960 | {"units_per_day": 1000 * _SECONDS_PER_DAY}

SPSS_FORMATS: TemporalFormats = {
    rf"([AEJS]?DATE|QYR|MOYR|WKYR){_WIDTH}": partial(_decode_dates, **_SPSS_SECONDS),
    rf"(DATETIME|YMDHMS){_WIDTH}": partial(_decode_timestamps, **_SPSS_SECONDS),
    rf"D?TIME{_WIDTH}": _decode_durations,
}
SAS_FORMATS: TemporalFormats = {
    r"(?i)(DATE|(WEEK|WORD)DAT[EX]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON"
    rf"|JULIAN|NLDATE|(IS|E|B)8601DA){_WIDTH}": partial(_decode_dates, **_DAYS_SINCE_1960),
    rf"(?i)(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX)|NLDATM|(IS|E|B)8601D[NTZ]){_WIDTH}": (
        partial(_decode_timestamps, **_SECONDS_SINCE_1960)
    ),
    rf"(?i)(TOD|TIMEAMPM){_WIDTH}": partial(_decode_times_of_day, units_per_day=_SECONDS_PER_DAY),
    rf"(?i)(TIME|HHMM|(IS|E|B)8601TM){_WIDTH}": _decode_durations,
}
STATA_FORMATS: TemporalFormats = {
    r"%-?t?d.*": partial(_decode_dates, **_DAYS_SINCE_1960),
    r"%-?t[cC]_?[Hh][Hh][:._MSsaAmp]*": partial(
        _decode_times_of_day, units_per_day=1000 * _SECONDS_PER_DAY
    ),
    r"%-?t[cC].*": partial(_decode_timestamps, **_MILLISECONDS_SINCE_1960),
    r"%-?tw.*": partial(_decode_periods, periods_per_year=52),
    r"%-?tm.*": partial(_decode_periods, periods_per_year=12),
    r"%-?tq.*": partial(_decode_periods, periods_per_year=4),
    r"%-?th.*": partial(_decode_periods, periods_per_year=2),
    r"%-?ty.*": partial(_decode_periods, periods_per_year=1, epoch_year=0),
}


def find_temporal_decoder(formats: TemporalFormats, display_format: str) -> TemporalDecoder | None:
    """Return the decoder for `display_format`, or None if it is a format for plain numbers."""
    matches = (
        decode for pattern, decode in formats.items() if re.fullmatch(pattern, display_format)
    )
    return next(matches, None)
