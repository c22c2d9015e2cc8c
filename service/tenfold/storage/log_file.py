"""The log of local runs. It keeps tracebacks, and the terminal gets one line that names it."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from tenfold.errors import TenfoldError
from tenfold.storage.home import private_folder, state_path

LOGGERS = ("tenfold", "tenfold_workers")
_MOST_BYTES = 2**20


def log_path() -> Path:
    return state_path() / "logs" / "tenfold.log"


@contextmanager
def logging_to_file(tell: Callable[[str], None] | None = None) -> Iterator[None]:
    """`tell` shows a message to the user. Among nested or parallel uses, the first one serves."""
    handler = _Handler(tell or _last_resort)
    loggers = [logging.getLogger(name) for name in LOGGERS]
    for logger in loggers:
        logger.addHandler(handler)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)


class _Handler(logging.Handler):
    def __init__(self, tell: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._tell = tell
        self._told: set[str] = set()
        self._written: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "in_log_file", False):
            return
        record.in_log_file = True
        message = record.getMessage()
        entry = self.format(record)
        if not record.exc_text:
            self._tell(message)
        elif entry not in self._written:  # Every fold can meet the same error.
            self._written.add(entry)
            saved = _append(entry)
            if message not in self._told:
                self._told.add(message)
                self._tell(f"{message} The traceback is in {log_path()}." if saved else entry)


def _append(entry: str) -> bool:
    path = log_path()
    try:
        private_folder(path.parent)
        if path.exists() and path.stat().st_size > _MOST_BYTES:
            path.replace(path.with_suffix(".log.1"))
        path.touch(mode=0o600)
        with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%SZ} [{os.getpid()}] {entry}\n")
    except OSError, TenfoldError:
        return False
    return True


def _last_resort(message: str) -> None:
    """As `logging` does for a program that has not set it up."""
    if not logging.getLogger().handlers and sys.stderr:
        with suppress(OSError, ValueError):
            print(message, file=sys.stderr)
