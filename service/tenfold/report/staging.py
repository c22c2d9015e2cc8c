"""The hidden folder in which a report is written, and what killed runs left of such folders.

`.tenfold-X` holds the new report and, during a swap in three steps, `.tenfold-X.old` the earlier
one. Their writer holds a lock on `.tenfold-X.lock`, and `.tenfold-X.for` names the destination.
"""

import logging
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from tenfold.errors import InputError
from tenfold.machine import host_tag
from tenfold.report.manifest import MANIFEST, parse_manifest

_NAME = re.compile(r"(\.tenfold-[0-9a-f]{16})(\.old|\.lock|\.for)?")
_ABANDONED_SECONDS = 3600
"""Without a lock to test, only its age shows that a folder's writer is gone."""

log = logging.getLogger(__name__)


@contextmanager
def staging_folder(destination: Path) -> Iterator[Path]:
    """A new folder beside the destination. Whatever has its name at the end is removed."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    staging = destination.with_name(f".tenfold-{host_tag()}{secrets.token_hex(4)}")
    with ExitStack() as stack:
        try:
            with suppress(OSError):  # Where locks do not work, no other run can take one either.
                stack.enter_context(FileLock(_lock_path(staging)))
            _note_path(staging).write_bytes(os.fsencode(destination.name))
            staging.mkdir()
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            _remove_lock(staging)


def backup_path(staging: Path) -> Path:
    return staging.with_suffix(".old")


def clear_abandoned(parent: Path) -> None:
    """Removes what killed runs left in a folder, except a whole report that has no successor."""
    matches = (_NAME.fullmatch(path.name) for path in parent.glob(".tenfold-*"))
    for name in {match[1] for match in matches if match}:
        with suppress(OSError):  # Its writer is alive, or another run has just cleared it.
            _clear(parent / name)


def _clear(staging: Path) -> None:
    if not (_is_ours(_lock_path(staging)) and _is_ours(_note_path(staging))):
        _clear_by_age(staging)
        return
    if not (staging.name.startswith(f".tenfold-{host_tag()}") or _is_old(_note_path(staging))):
        return  # A lock on another host may not show here.
    with FileLock(_lock_path(staging), blocking=False):
        if not (name := os.fsdecode(_note_path(staging).read_bytes())):
            return  # Its writer was killed before it made anything.
        destination = staging.parent / Path(name).name
        backup = backup_path(staging)
        if _is_ours(backup) and not destination.exists():
            backup.rename(destination)
        for folder in filter(_is_ours, (backup, staging)):
            if _is_whole(destination) or not _is_whole(folder):
                shutil.rmtree(folder)
        _remove_lock(staging)


def _clear_by_age(staging: Path) -> None:
    for folder in filter(_is_ours, (backup_path(staging), staging)):
        if folder.is_dir() and _is_old(folder):
            if _is_whole(folder):
                log.warning("A killed run left a report in %s. Move it or remove it.", folder)
            else:
                shutil.rmtree(folder)


def _is_old(path: Path) -> bool:
    return time.time() > path.stat().st_mtime + _ABANDONED_SECONDS


def _is_whole(folder: Path) -> bool:
    try:
        files = parse_manifest((folder / MANIFEST).read_bytes(), folder)["files"]
    except FileNotFoundError, NotADirectoryError, InputError:
        return False
    return all((folder / name).exists() for name in files)


def _is_ours(path: Path) -> bool:
    return path.exists() and not path.is_symlink() and path.stat().st_uid == os.geteuid()


def _lock_path(staging: Path) -> Path:
    return staging.with_suffix(".lock")


def _note_path(staging: Path) -> Path:
    return staging.with_suffix(".for")


def _remove_lock(staging: Path) -> None:
    if not staging.exists() and not backup_path(staging).exists():
        _note_path(staging).unlink(missing_ok=True)
        _lock_path(staging).unlink(missing_ok=True)
