"""Opening a path as a table. The format is told by the first bytes, whatever the name says."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

import pyarrow as pa

from tenfold.errors import InputError
from tenfold.storage.object_stores import open_address
from tenfold.tables.cells import Column
from tenfold.tables.readers.limits import check_bytes
from tenfold.tables.readers.openers import Opener, openers
from tenfold.tables.readers.source import Reading, Source, key_column
from tenfold.tables.readers.statistical import open_statistical, statistical_format
from tenfold.text import counted, named, quoted
from tenfold_workers.text import did_you_mean

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

_START_BYTES = 1 << 14
_PARQUET = b"PAR1\x15"
_ARROW = (b"ARROW1\0", b"\xff\xff\xff\xff")
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
_LIBSVM = rb"""(?x)
    (?: \#.*+\n )*+                                     # comments
    (?: [-+\d.,]++ (?: [ \t]++\d++:\S++ )?+ \s*+ ){0,20}?  # rows with at most one value
    [-+\d.,eE]++ (?: [ \t]++qid:\d++ )?+                # the label
    (?= .*[ \t] (?! \d\d?:[0-5]\d\b(?!\.) ) \d++: )     # a pair that is not a time of day
    (?: [ \t]++\d++:[-+\d.eE]++ ){2} \s
"""
_OTHER_FORMATS = {
    rb"\xfd7zXZ": "an xz archive",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"Rar!\x1a": "a RAR archive",
    rb"\x04\x22\x4d\x18": "an LZ4 archive",
    rb"(?s).{257}ustar[ \0]": "a tar archive",
    rb"%PDF": "a PDF document",
    rb"SQLite format": "a SQLite database",
    rb"(?s).{8}DUCK.\0": "a DuckDB database",
    rb"\0\x01\0\0Standard (Jet|ACE)": "an Access database",
    rb"\x89HDF": "an HDF5 file",
    rb"CDF[\x01\x02\x05]": "a NetCDF file",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"RD[ABX][23]\n|X\n\0\0\0[\x02\x03]": "an R data file",
    rb"FEA1\0": "a Feather file of version 1",
    rb"ORC[\0-\x08\x0e-\x1f]|ORC\n[\0-\x08]|ORC.\0": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"(?i)(?:\s|%[^\r\n]*+)*+@relation\s": "a Weka ARFF file",
    rb"%%MatrixMarket": "a Matrix Market file",
    _LIBSVM: "a sparse LIBSVM (SVMlight) file",
    rb"<!DOCTYPE": "a web page",
    rb"<\?xml": "an XML document",
    rb'\{"|\[\{': "JSON",
}


@contextmanager
def reading_errors(path: str | None) -> Iterator[None]:
    """Rewords the libraries' complaints about a file for its user."""
    title = path or "The table"
    try:
        yield
    except MemoryError:
        raise
    except UnicodeError:
        raise InputError(
            f"{title} is not text in the encoding that was tried. Save it as UTF-8, or name its"
            ' encoding under [data], such as encoding = "cp1252" or "utf-16-le".'
        ) from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{title} cannot be read: {error}") from None


def open_source(path: str, reading: Reading) -> Source:
    if "://" in path:
        return _open_remote(path, reading)
    local = Path(path)
    if local.is_dir():
        from pyarrow.fs import LocalFileSystem

        return _open_folder(LocalFileSystem(), str(local.resolve()), reading)
    if not local.exists():
        beside = [file.name for file in local.parent.glob("*")]
        raise InputError(f"There is no file {path}.{did_you_mean(local.name, beside)}")
    if not local.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the table as a file first.")
    return _open_file(Opener(lambda: pa.OSFile(bytes(local))), local.name, reading)


def _open_remote(uri: str, reading: Reading) -> Source:
    if not uri.startswith(("s3://", "gs://")):
        raise InputError(f"{uri} cannot be read: give a local path, or an s3:// or gs:// address.")
    from pyarrow.fs import FileType

    filesystem, path = open_address(uri)
    kind = filesystem.get_file_info(path).type
    if kind == FileType.NotFound:
        raise InputError(f"There is no file {uri}.")
    if kind == FileType.Directory:
        return _open_folder(filesystem, path.rstrip("/"), reading)
    return _open_file(openers(filesystem, [path])[0], PurePath(path).name, reading)


def _open_folder(filesystem: FileSystem, folder: str, reading: Reading) -> Source:
    from tenfold.tables.readers.columnar import open_parquet_parts
    from tenfold.tables.readers.folders import list_table

    listing = list_table(filesystem, folder)
    parts = {f"{folder}/{name}": keys for name, keys in listing.parts.items()}
    if not parts:
        raise InputError(f"{folder} is a folder with no Parquet files or text files.")
    # A stray text file must not hide that the table is Parquet.
    first = next((path for path in parts if path.endswith(".parquet")), next(iter(parts)))
    if _start(partial(filesystem.open_input_file, first)).startswith(_PARQUET):
        source = open_parquet_parts(filesystem, parts, listing.schema)
        return replace(source, notes=listing.notes + source.notes)
    source = _open_text_parts(filesystem, parts, reading)
    source.notes.append(f"Read {counted(len(parts), 'file')}: {named(list(listing.parts), 2)}.")
    return source


def _open_text_parts(
    filesystem: FileSystem, parts: Mapping[str, dict[str, str]], reading: Reading
) -> Source:
    """Files with the same columns, one open at a time. Their partition keys are further columns."""

    def opened(path: str, reading: Reading) -> Source:
        open_raw = partial(filesystem.open_input_file, path)
        if (start := _start(open_raw)).startswith((_PARQUET, *_ARROW, *_WORKBOOK)):
            raise InputError(f"{path} is not text. A folder must be all Parquet or all text.")
        return _open_text(open_raw, start, path, reading)

    leader = max(parts, key=lambda path: filesystem.get_file_info(path).size)
    model = opened(leader, reading)
    # A small file shows too little to settle these by itself.
    header = not model.headless if reading.header is None else reading.header
    alike = replace(reading, header=header, decimal=model.decimal or reading.decimal)
    keys = [key for key in {k: None for ks in parts.values() for k in ks} if key not in model.names]
    notes: list[str] = []

    def batches(positions: Sequence[int]) -> Iterator[list[Column]]:
        size = 0
        for path, values in parts.items():
            part = model if path == leader else opened(path, alike)
            if odd := set(part.names) ^ set(model.names):
                raise InputError(
                    f"{path} and {leader} do not both have the column {quoted(min(odd))}."
                )
            if {part.decimal, model.decimal} == {".", ","}:
                raise InputError(f"{path} and {leader} do not have the same decimal mark.")
            places = {name: j for j, name in enumerate(part.names)}
            for columns in part.batches([places[name] for name in model.names]):
                if reading.whole:
                    size += sum(column.nbytes for column in columns)
                    check_bytes(size, "The text of the folder")
                columns += [key_column([values.get(k, "")], [len(columns[0])]) for k in keys]
                yield [columns[j] for j in positions]
            notes.extend(note for note in part.notes if note not in notes)

    return replace(model, names=model.names + keys, batches=batches, notes=notes)


def _start(open_raw: Callable[[], pa.NativeFile]) -> bytes:
    with open_raw() as file:
        return bytes(file.read(_START_BYTES))


def _open_file(open_raw: Opener, title: str, reading: Reading) -> Source:
    """Each reader is imported only for its own format, to start sooner."""
    start = _start(open_raw)
    if start.startswith(_PARQUET):
        from tenfold.tables.readers.columnar import open_parquet

        return open_parquet(open_raw)
    if start.startswith(_ARROW):
        from tenfold.tables.readers.columnar import open_arrow

        return open_arrow(open_raw(), title, reading.whole)
    if start.startswith(_WORKBOOK):
        from tenfold.tables.readers.spreadsheet import open_spreadsheet

        with open_raw() as file:
            return open_spreadsheet(file, title, reading)
    if kind := statistical_format(start):
        with open_raw() as file:
            return open_statistical(file, title, kind, reading)
    return _open_text(open_raw, start, title, reading)


def _open_text(
    open_raw: Callable[[], pa.NativeFile], start: bytes, title: str, reading: Reading
) -> Source:
    from tenfold.tables.readers.delimited import TextFile, open_delimited

    compression = next((c for magic, c in _COMPRESSIONS.items() if start.startswith(magic)), None)
    file = TextFile(title, open_raw, compression)
    if compression:
        start = _start(lambda: file.unpacked(open_raw()))
    if packed := statistical_format(start):
        raise InputError(f"{title} is {packed.title}. Name it alone, and not compressed.")
    for magic, kind in _OTHER_FORMATS.items():
        if re.match(magic, start):
            raise InputError(f"{title} is {kind}. Save the table as CSV, Parquet, Arrow or xlsx.")
    return open_delimited(file, reading)
