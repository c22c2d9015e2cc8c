"""Putting a report in its place, whole, without harm to anything that is not a report."""

import ctypes
import errno
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tenfold.errors import InputError, TenfoldError
from tenfold.report.manifest import FORMAT, MANIFEST, ONE_TARGET_VERSION, parse_manifest
from tenfold.report.staging import backup_path, clear_abandoned, staging_folder
from tenfold.storage.object_stores import open_address

_FILE_BROWSERS_OWN = {".DS_Store", "Thumbs.db"}
_INCOMING = "_incoming"
_CLAIM = f"{_INCOMING}/claim.json"
"""In an object store, the files that an unfinished replacement may have left."""


def check_destination(out: str, input_paths: Iterable[str] = ()) -> None:
    """Raise InputError unless `out` is absent, empty, or a report that holds no `input_paths`."""
    for path in input_paths:
        if is_within(path, out):
            raise InputError(f"A report in {out} would replace the input {path}. Change --out.")
    try:
        if "://" in out:
            _remote_files(*open_store(out), out)
        else:
            _check_folder(Path(out).resolve(), out)
    except OSError as error:
        raise InputError(f"The report cannot go in {out}: {error}") from error


def is_within(path: str | os.PathLike[str], ancestor: str | os.PathLike[str]) -> bool:
    """Return whether `path` is `ancestor` or lies under it, by any link or letter case."""
    if "://" in f"{path} {ancestor}":
        return f"{path}/".startswith(f"{os.fspath(ancestor).rstrip('/')}/")
    resolved, ancestor = Path(path).expanduser().resolve(), Path(ancestor).expanduser()
    return ancestor.exists() and any(
        parent.exists() and parent.samefile(ancestor) for parent in (resolved, *resolved.parents)
    )


@contextmanager
def replacing(out: str) -> Iterator[Path]:
    """An empty folder to fill, which then takes the place of `out`."""
    check_destination(out)
    try:
        with _replacing_remote(out) if "://" in out else _replacing_local(out) as staging:
            yield staging
    except OSError as error:
        raise TenfoldError(f"The report could not be written to {out}: {error}") from error


def _check_folder(folder: Path, out: str) -> None:
    if folder.is_dir():
        _check_contents(_local_files(folder), lambda name: (folder / name).read_bytes(), out)
        if folder == Path.cwd() or os.path.ismount(folder):
            raise InputError(
                f"{out} is the working folder or a mount point, so it cannot be replaced whole. "
                f"Name a folder inside it, such as {Path(out) / 'report'}."
            )
    elif folder.exists():
        raise InputError(f"{out} is a file. Name a new or empty folder for the report.")
    parent = next(parent for parent in folder.parents if parent.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"The report cannot go in {out}: {parent} is not a writable folder.")


def _local_files(folder: Path) -> Iterator[str]:
    return (
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.is_symlink() or not path.is_dir()
    )


def _check_contents(files: Iterable[str], read: Callable[[str], bytes], out: str) -> None:
    own = set()
    for listing in (MANIFEST, _CLAIM):
        with suppress(FileNotFoundError):
            own |= {listing, *parse_manifest(read(listing), out)["files"]}
    for name in files:
        if name not in own and name.rpartition("/")[2] not in _FILE_BROWSERS_OWN:
            raise InputError(
                f"{out} holds {name!r}, which is not part of a report and would be lost. "
                "Move it, or name a new or empty folder."
            )


@contextmanager
def _replacing_local(out: str) -> Iterator[Path]:
    folder = Path(out).resolve()
    clear_abandoned(folder.parent)  # To make room.
    with staging_folder(folder) as staging:
        yield staging
        _check_folder(folder, out)
        if folder.exists():
            shutil.copymode(folder, staging)
        try:
            staging.rename(folder)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            _exchange(staging, folder)
    clear_abandoned(folder.parent)  # A report that was kept for want of a successor has one.


def _exchange(new: Path, old: Path) -> None:
    """In one step, or in three on a file system that cannot."""
    if _exchange_atomically(bytes(new), bytes(old)):
        return
    aside = backup_path(new)
    old.rename(aside)
    try:
        new.rename(old)
    except BaseException:
        aside.rename(old)
        raise
    aside.rename(new)


def _exchange_atomically(first: bytes, second: bytes) -> bool:
    library = ctypes.CDLL(None) if os.name == "posix" else None
    here = -100
    swap = 2
    if sys.platform == "darwin":
        return bool(library.renamex_np(first, second, swap) == 0)
    rename = getattr(library, "renameat2", None)
    return rename is not None and rename(here, first, here, second, swap) == 0


def open_store(out: str) -> tuple[Any, str]:
    from pyarrow import ArrowInvalid

    try:
        store, root = open_address(out)
    except ArrowInvalid as error:
        raise InputError(f"The report cannot go in {out}: {error}") from error
    return store, root.rstrip("/")


def _remote_files(store: Any, root: str, out: str) -> set[str]:
    from pyarrow import fs

    def read(name: str) -> bytes:
        with store.open_input_stream(f"{root}/{name}") as stream:
            return bytes(stream.read())

    if store.get_file_info(root).is_file:
        raise InputError(f"{out} is a file. Name a new or empty folder for the report.")
    found = store.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=True))
    files = {info.path.removeprefix(f"{root}/") for info in found if info.is_file}
    _check_contents(sorted(files), read, out)
    return files


@contextmanager
def _replacing_remote(out: str) -> Iterator[Path]:
    """An object store cannot rename a folder. So everything is uploaded beside the old report,
    and then moved over it while there is no manifest.
    """
    store, root = open_store(out)
    with TemporaryDirectory() as scratch:
        yield Path(scratch)
        old = _remote_files(store, root, out)
        new = sorted(_local_files(Path(scratch)), key=lambda name: name == MANIFEST)
        incoming = {name: f"{_INCOMING}/{name}" for name in new}
        files = sorted({*old, *new, *incoming.values()})
        claim = {"format": FORMAT, "format_version": ONE_TARGET_VERSION, "files": files}
        with store.open_output_stream(f"{root}/{_CLAIM}") as stream:
            stream.write(json.dumps(claim).encode())
        for name in new:
            with (
                Path(scratch, name).open("rb") as source,
                store.open_output_stream(f"{root}/{incoming[name]}") as stream,
            ):
                shutil.copyfileobj(source, stream)
    stale = {name for name in old - set(new) if not name.startswith(f"{_INCOMING}/")}
    for name in [*(old & {MANIFEST}), *stale]:
        store.delete_file(f"{root}/{name}")
    for name in new:
        store.move(f"{root}/{incoming[name]}", f"{root}/{name}")
    _delete_folder(store, f"{root}/{_INCOMING}")


def _delete_folder(store: Any, folder: str) -> None:
    """An emptied folder lives on as a marker object in S3, and is gone in Cloud Storage."""
    from pyarrow import fs

    store.delete_dir_contents(folder)
    if store.get_file_info(folder).type == fs.FileType.Directory:
        store.delete_dir(folder)
