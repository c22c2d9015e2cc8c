"""The files that `predict` and `export` write."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from tenfold.errors import InputError, TenfoldError
from tenfold.plan.paths import paths_of
from tenfold.plan.schema import Plan
from tenfold.report.manifest import table_name
from tenfold.report.publishing import is_within
from tenfold.report.reader import ReportReader
from tenfold.tables.cells import from_strings, is_text

TABLE_SUFFIXES = (".parquet", ".csv")
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def check_output(report: ReportReader, data: Any, out: str, suffixes: Sequence[str]) -> None:
    target = Path(out).resolve()
    if "://" in out or not out.lower().endswith(tuple(suffixes)) or target.is_dir():
        raise InputError(
            f"The output goes in a local file whose name ends {' or '.join(suffixes)}, not {out}."
        )
    if isinstance(data, str | os.PathLike) and is_within(out, data):
        raise InputError(f"Writing {out} would change the input. Name another file.")
    for path in paths_of(Plan.model_validate(report.manifest["plan"])).values():
        # The table may have been moved, or uploaded to a service, since the plan read it.
        is_namesake = target.name == table_name(path) and target.is_file()
        if is_within(out, path) or (is_namesake and not _holds_predictions(target)):
            raise InputError(
                f"Writing {out} would change {table_name(path)}, which the models were trained "
                "on. Name another file."
            )
    if target in {Path(report.folder, name).resolve() for name in report.manifest["files"]}:
        raise InputError(f"{out} is part of the report. Name another file.")


def _holds_predictions(path: Path) -> bool:
    """Return whether `path` is a table with the first columns of a `predict` output."""
    try:
        is_csv = path.suffix.lower() == ".csv"
        names = (pyarrow.csv.open_csv(path).schema if is_csv else pq.read_schema(path)).names
    except OSError, ValueError:
        return False
    return names[:1] == ["row_index"] and any(name.startswith("prediction") for name in names[:3])


@contextmanager
def whole_file(out: str) -> Iterator[Path]:
    """Gives a path to write to, which takes the file's name only once it is complete."""
    target = Path(out).resolve()
    partial = target.with_name(f".tenfold-{secrets.token_hex(8)}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(target)
    except OSError as error:
        raise TenfoldError(f"{out} could not be written: {error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_batches(batches: Iterator[pa.Table], out: str) -> int:
    """Gives the number of rows."""
    writer_for = pq.ParquetWriter
    if out.lower().endswith(".csv"):
        batches, writer_for = map(_without_formulas, batches), pyarrow.csv.CSVWriter
    first, rows = next(batches), 0
    with whole_file(out) as partial, writer_for(str(partial), first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch)
            rows += len(batch)
    return rows


def _without_formulas(table: pa.Table) -> pa.Table:
    columns = [_as_text(own) if is_text(own.type) else own for own in table.columns]
    return pa.Table.from_arrays(columns, _as_text(from_strings(table.column_names)).to_pylist())


def _as_text(values: pa.Array) -> pa.Array:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    marked = pc.replace_substring_regex(values, _FORMULA, r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(values, _NUMBER), values, marked)
