"""SPSS, Stata and SAS files, through pyreadstat. Declared missing values are missing."""

import io
import re
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from tenfold.errors import InputError
from tenfold.extras import import_extra
from tenfold.tables import cells
from tenfold.tables.readers.limits import check_bytes
from tenfold.tables.readers.source import Reading, Source, held
from tenfold.tables.readers.statistical_dates import (
    SAS_FORMATS,
    SPSS_FORMATS,
    STATA_FORMATS,
    TemporalFormats,
    find_temporal_decoder,
)
from tenfold.tables.readers.value_labels import format_code


class Format(NamedTuple):
    title: str
    reader: str
    temporal_formats: TemporalFormats
    accepts_encoding: bool = True


_FORMATS = {
    rb"\$FL[23]": Format("an SPSS file", "read_sav", SPSS_FORMATS),
    rb"(?s).{0,164}ASCII SPSS PORT FILE": Format(
        "an SPSS portable file", "read_por", SPSS_FORMATS, accepts_encoding=False
    ),
    rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\0": Format("a Stata file", "read_dta", STATA_FORMATS),
    rb"\0{12}\xc2\xea\x81\x60": Format("a SAS data set (sas7bdat)", "read_sas7bdat", SAS_FORMATS),
    rb"HEADER RECORD\*{7}": Format("a SAS transport file (xpt)", "read_xport", SAS_FORMATS),
}


def statistical_format(start: bytes) -> Format | None:
    return next((found for magic, found in _FORMATS.items() if re.match(magic, start)), None)


def open_statistical(file: pa.NativeFile, title: str, kind: Format, reading: Reading) -> Source:
    """Return the columns as stored. `tables.decoding` applies value labels and date formats."""
    pyreadstat = import_extra("pyreadstat", "readstat", f"{title} is {kind.title}, and reading it")
    check_bytes(file.size(), title)
    options = {"encoding": reading.encoding} if kind.accepts_encoding else {}
    try:
        # pyreadstat's conversion wraps durations at 24 hours, and omits many date formats.
        values, metadata = getattr(pyreadstat, kind.reader)(
            io.BytesIO(file.read()),
            output_format="dict",
            disable_datetime_conversion=True,
            **options,
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise InputError(f"{title} is {kind.title}, but cannot be read: {error}") from None
    columns = [pa.chunked_array([pa.array(column, from_pandas=True)]) for column in values.values()]
    source = held(list(values), columns)
    value_labels, temporal_decoders = {}, {}
    for name, stored_name, column in zip(source.names, values, columns, strict=True):
        display_format = metadata.original_variable_types.get(stored_name) or ""
        decoder = find_temporal_decoder(kind.temporal_formats, display_format)
        if decoder and cells.is_number(column.type):
            temporal_decoders[name] = decoder
        elif labels := metadata.variable_value_labels.get(stored_name):
            value_labels[name] = {format_code(code): label for code, label in labels.items()}
    return replace(source, value_labels=value_labels, temporal_decoders=temporal_decoders)
