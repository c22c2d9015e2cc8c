"""SQLite as the state folder uses it: versioned, and shared by one host's threads and processes."""

import errno
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock

from tenfold.errors import TenfoldError

_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LOCK_POLL_SECONDS = 0.002


class DiskError(TenfoldError):
    """The state folder could not be read or written. What it held before is intact."""


@contextmanager
def disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        if isinstance(error, OSError) and error.errno not in _DISK_FULL_ERRNOS:
            raise DiskError(f"Cannot write to {folder}: {cause}. Finished work is kept.") from error
        raise DiskError(
            f"Cannot write to {folder}: {cause}. If the disk is full, free some space (`tenfold "
            "clean` removes stored results), then run or resume the job. Finished work is kept."
        ) from error
    except sqlite3.DatabaseError as error:
        raise DiskError(f"The database in {folder} is damaged ({error}): remove it.") from error


def temporary_database(schema: str) -> sqlite3.Connection:
    """With no name, SQLite makes a temporary file on this host, once its cache is full."""
    connection = sqlite3.connect("")
    connection.executescript(f"{schema}; PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000")
    return connection


class Database:
    """It has a rollback journal, as a write-ahead log is not safe on a network file system."""

    def __init__(
        self, path: Path, migrations: Sequence[str], lock_directory: Path | None = None
    ) -> None:
        """Each migration is a script that makes the next version, the first from an empty file.

        With `lock_directory`, a lock file there replaces SQLite's locks on `path`. Every process
        that opens `path` must then pass the same directory.
        """
        self._folder = path.parent
        self._lock = threading.Lock()
        self._process_lock = (
            FileLock(lock_directory / f"{path.name}.lock", poll_interval=_LOCK_POLL_SECONDS)
            if lock_directory
            else nullcontext()
        )
        # With `nolock=1`, SQLite would still query a lock whenever a journal file exists.
        uri = path.absolute().as_uri() + ("?vfs=unix-none" if lock_directory else "")
        with disk_errors(self._folder), self._process_lock:
            if not path.exists():
                path.touch(0o600)
            self._connection = sqlite3.connect(
                uri, uri=True, timeout=120, isolation_level=None, check_same_thread=False
            )
            (found,) = self._connection.execute("PRAGMA user_version").fetchone()
            if found > len(migrations):
                self.close()
                raise TenfoldError(
                    f"{path} has format {found}, and this tenfold reads format {len(migrations)}. "
                    "Upgrade tenfold, or set TENFOLD_HOME to another folder."
                )
            self._connection.executescript(
                "PRAGMA journal_mode = PERSIST; PRAGMA synchronous = NORMAL"
            )
            for version, script in enumerate(migrations[found:], found + 1):
                self._connection.executescript(
                    f"BEGIN; {script}; PRAGMA user_version = {version}; COMMIT"
                )

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock, disk_errors(self._folder), self._process_lock:
            yield self._connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        with self.reading() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()
