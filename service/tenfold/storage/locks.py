"""Lock files for a directory whose file system may not support locks."""

import errno
import fcntl
import hashlib
from pathlib import Path

from tenfold.errors import TenfoldError
from tenfold.storage.database import disk_errors
from tenfold.storage.home import open_private, private_folder, scratch_folder

_UNSUPPORTED_ERRNOS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
"""NFS without a lock daemon returns ENOLCK, and Lustre mounted with `noflock` returns ENOSYS."""


def select_local_lock_directory(directory: Path) -> Path | None:
    """Return a directory on this host for the lock files of `directory`.

    Return None if `directory` supports locks. Raise TenfoldError if neither does.
    """
    if _supports_locks(directory):
        return None
    path_digest = hashlib.sha256(bytes(directory.resolve())).hexdigest()[:16]
    lock_directory = private_folder(scratch_folder() / f"locks-{path_digest}")
    if not _supports_locks(lock_directory):
        raise TenfoldError(
            f"Neither {directory} nor {lock_directory} supports file locks. "
            "Set TMPDIR to a directory on a local disk."
        )
    return lock_directory


def _supports_locks(directory: Path) -> bool:
    """Test both kinds of lock: filelock calls `flock`, and SQLite uses POSIX record locks."""
    with disk_errors(directory), open(directory / "probe.lock", "a+", opener=open_private) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH)
            fcntl.lockf(file, fcntl.LOCK_SH)
        except OSError as error:
            if error.errno in _UNSUPPORTED_ERRNOS:
                return False
            raise
    return True
