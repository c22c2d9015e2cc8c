"""The bytes and timestamps of the files that a job reads in place. Nothing here parses them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import Reader
from pathlib import Path

import xxhash
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType

from tenfold.jobs.roots import files_in, walk_paths
from tenfold.storage.object_stores import open_address
from tenfold.tables.readers.files import reading_errors

_CHUNK_BYTES = 2**22
_THREAD_COUNT = 8
_CHECKSUM_METADATA_KEYS = ("ETag", "crc32c")
"""The content checksums of S3 and of Google Cloud Storage, which save a download."""


def compute_file_digest(paths: Sequence[str]) -> str:
    """Return a digest of the name and content of each file at or under `paths`.

    Job records store it, so its definition must stay the same in every release.
    """
    hasher = xxhash.xxh3_128()
    for path in paths:
        with reading_errors(path), ThreadPoolExecutor(_THREAD_COUNT) as pool:
            if "://" in path:
                store, object_path = open_address(path)
                names = [info.path for info in _list_objects(store, object_path)]
                checksums = pool.map(partial(_get_object_checksum, store), names)
            else:
                files = files_in(Path(path))
                names, checksums = list(files), pool.map(_hash_local_file, files.values())
            for name, checksum in zip(names, checksums, strict=True):
                hasher.update(f"{name}\0{checksum}\0".encode(errors="surrogateescape"))
    return hasher.hexdigest()


def is_unmodified_since(path: str, timestamp: float, strict: bool) -> bool:
    """Return whether no modification time at or under `path` is later than `timestamp`.

    `strict` also tests ctime, which shows a replacement by `mv` or `cp -p`, and a change of owner
    or mode. It rejects an object store's directory, where a deletion leaves no timestamp.
    """
    with reading_errors(path):
        if "://" not in path:
            return max(_iterate_local_timestamps(Path(path), strict), default=0) <= timestamp
        store, object_path = open_address(path)
        if strict and store.get_file_info(object_path).type == FileType.Directory:
            return False
        return all(
            info.mtime.timestamp() <= timestamp for info in _list_objects(store, object_path)
        )


def _iterate_local_timestamps(path: Path, include_ctime: bool) -> Iterator[float]:
    """Include directories, whose times show a deleted file, and symbolic links."""
    entries = list(walk_paths(path))
    stats = [entry.stat() for entry in entries if entry.exists()]
    stats += [entry.lstat() for entry in (*entries, *path.parents) if entry.is_symlink()]
    for stat in stats:
        yield max(stat.st_mtime, stat.st_ctime) if include_ctime else stat.st_mtime


def _list_objects(store: FileSystem, path: str) -> list[FileInfo]:
    entries = [store.get_file_info(path)]
    if entries[0].type == FileType.Directory:
        entries = store.get_file_info(FileSelector(path.rstrip("/"), recursive=True))
    return sorted((info for info in entries if info.is_file), key=lambda info: info.path)


def _get_object_checksum(store: FileSystem, path: str) -> str:
    with store.open_input_file(path) as file:
        metadata = file.metadata()
        for key in _CHECKSUM_METADATA_KEYS:
            if metadata.get(key):
                return f"{file.size()} {metadata[key].decode()}"
        return _hash_stream(file)


def _hash_local_file(path: Path) -> str:
    with path.open("rb") as file:
        return _hash_stream(file)


def _hash_stream(file: Reader[bytes]) -> str:
    hasher = xxhash.xxh3_128()
    while chunk := file.read(_CHUNK_BYTES):
        hasher.update(chunk)
    return hasher.hexdigest()
