"""Logs: the service's on standard error, and one file for each job."""

import logging
import re
import sys
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from tenfold.storage.home import open_private
from tenfold.storage.log_file import LOGGERS

current_log: ContextVar[Path] = ContextVar("current_log")
"""The file of the job that this thread works for."""

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")


def write_line(log: Path, text: str) -> None:
    """A log is not worth failing for, on a full disk or for a deleted job."""
    with (
        suppress(OSError),
        open(log, "a", encoding="utf-8", errors="replace", opener=open_private) as file,
    ):
        file.write(f"{_entry(text)}\n")


def copy_to_log(output: BinaryIO) -> None:
    """Passes on a child's output, where libraries and estimators may print users' text."""
    with output:
        for line in output:
            with suppress(OSError, ValueError):
                sys.stderr.write(_escaped(line.decode(errors="replace")))


def _entry(text: str) -> str:
    """Further lines are indented, so that none can pass for an entry of its own."""
    return f"{datetime.now(UTC):%Y-%m-%d %H:%M:%SZ} " + _escaped(text).replace("\n", "\n  ")


def _escaped(text: str) -> str:
    """Logs are read on terminals, which obey control characters."""
    return _CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)


class _Router(logging.StreamHandler):  # type: ignore[type-arg]
    def format(self, record: logging.LogRecord) -> str:
        job = f"[{log.parent.name}] " if (log := current_log.get(None)) else ""
        return _entry(job + super().format(record))

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        if log := current_log.get(None):
            write_line(log, super().format(record))


def start_logging() -> None:
    for logger in map(logging.getLogger, (*LOGGERS, "uvicorn")):
        logger.handlers = [_Router()]
        logger.setLevel(logging.INFO)
        logger.propagate = False
