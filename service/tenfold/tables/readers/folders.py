"""Which files of a folder make up its table."""

import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.fs import FileSelector, FileSystem, FileType, LocalFileSystem, copy_files

from tenfold.errors import InputError
from tenfold.extras import import_extra

_DELTA_LOG = "_delta_log"
_MARKS = {
    "Hudi": re.compile(r"(^|/)\.hoodie"),
    "Iceberg": re.compile(r"(^|/)(v\d+|\d+-[^/]+)\.(gz\.)?metadata\.json$"),
}
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_EXPORT = "Export the table as Parquet, and name that."


@dataclass(frozen=True)
class Listing:
    parts: dict[str, dict[str, str]]
    """Each file's path within the folder, and the partition keys that all its rows have."""
    log: list[str]
    """The files that say which parts are current."""
    notes: list[str]
    schema: pa.Schema | None = None
    """The columns that the log declares. Parts written before a column was added lack it."""


def list_table(filesystem: FileSystem, folder: str) -> Listing:
    """Empty files, and names that start with _ or a dot, are passed over."""
    folder = folder.rstrip("/")
    found = filesystem.get_file_info(FileSelector(folder, recursive=True))
    entries = {info.path.removeprefix(f"{folder}/"): info for info in found}
    _refuse_versioned(filesystem, folder, list(entries))
    files = sorted(name for name, info in entries.items() if info.is_file and info.size)
    if any(name.partition("/")[0] == _DELTA_LOG for name in entries):
        return _delta_table(filesystem, folder, files)
    parts = {name: _keys(name) for name in files if not re.search(r"(^|/)[_.]", name)}
    return Listing(parts, [], [])


def _keys(name: str) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in name.split("/")[:-1] if "=" in part)
    return {unquote(key): "" if value == _NULL_KEY else unquote(value) for key, value in pairs}


def _refuse_versioned(filesystem: FileSystem, folder: str, names: list[str]) -> None:
    """These formats keep the files of earlier versions beside the current ones."""
    root = PurePosixPath(folder)
    while "=" in root.name:
        root = root.parent

    def has(path: PurePosixPath) -> bool:
        with suppress(OSError):  # A store may deny a look outside the folder.
            return bool(filesystem.get_file_info(str(path)).type != FileType.NotFound)
        return False

    if root.name == "data" and has(root.parent / "metadata"):
        beside = FileSelector(str(root.parent / "metadata"))
        with suppress(OSError):
            names = names + [info.base_name for info in filesystem.get_file_info(beside)]
    delta = [str(PurePosixPath(folder, n).parent) for n in names if n.endswith(f"/{_DELTA_LOG}")]
    if root != PurePosixPath(folder) and has(root / _DELTA_LOG):
        delta = [str(root)]
    if delta:
        raise InputError(
            f"{folder} has files of a Delta Lake table, and only its log says which are current."
            f" Name the table's own folder, {delta[0]}."
        )
    for kind, mark in _MARKS.items():
        if any(map(mark.search, names)):
            raise InputError(
                f"{folder} has files of an Apache {kind} table, among which are old versions of"
                f" its rows. {_EXPORT}"
            )


def _delta_table(filesystem: FileSystem, folder: str, files: list[str]) -> Listing:
    """deltalake reads a copy of the log, so that only our own file system reaches the table."""
    deltalake = import_extra(
        "deltalake", "delta", f"{folder} is a Delta Lake table, and reading it"
    )
    from pyarrow.dataset import get_partition_keys

    with tempfile.TemporaryDirectory() as copy:
        Path(copy, _DELTA_LOG).mkdir()
        copy_files(
            f"{folder}/{_DELTA_LOG}",
            f"{copy}/{_DELTA_LOG}",
            source_filesystem=filesystem,
            destination_filesystem=LocalFileSystem(),
        )
        try:
            table = deltalake.DeltaTable(copy)
            dataset = table.to_pyarrow_dataset(filesystem=LocalFileSystem())
            fragments = list(dataset.get_fragments())
        except Exception as error:  # Not all of its errors have a class of their own.
            cause = str(error).replace(copy, folder).strip().partition("\n")[0].rstrip(".")
            raise InputError(
                f"The Delta Lake table {folder} cannot be read: {cause}. {_EXPORT}"
            ) from None
    about = table.metadata()
    if about.configuration.get("delta.columnMapping.mode", "none") != "none":
        raise InputError(f"{folder} is a Delta Lake table that uses columnMapping. {_EXPORT}")
    parts = {}
    for fragment in sorted(fragments, key=lambda fragment: str(fragment.path)):
        keys = get_partition_keys(fragment.partition_expression)
        parts[fragment.path] = {
            name: "" if keys.get(name) is None else str(keys[name])
            for name in about.partition_columns
        }
    # This also keeps a log from leading outside its folder.
    if absent := parts.keys() - set(files):
        raise InputError(f"The Delta Lake table {folder} lacks its file {min(absent)}.")
    log = [name for name in files if name.startswith(f"{_DELTA_LOG}/")]
    schema = pa.schema(f for f in dataset.schema if f.name not in about.partition_columns)
    return Listing(parts, log, [f"Read version {table.version()} of the Delta Lake table."], schema)
