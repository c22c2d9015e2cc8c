"""Catching one thread's warnings. The standard library can only catch the whole process's."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_lock = threading.Lock()
_heard: dict[int, list[str]] = {}
_diversion = ExitStack()


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Gives the list to which this thread's warnings go, in place of standard error."""
    messages: list[str] = []
    with _lock:
        if not _heard:
            _divert()
        enclosing = _heard.get(threading.get_ident())
        _heard[threading.get_ident()] = messages
    try:
        yield messages
    except SystemExit as error:
        raise ValueError(f"the estimator called sys.exit({error.code!r})") from error
    finally:
        with _lock:
            del _heard[threading.get_ident()]
            if enclosing is not None:
                _heard[threading.get_ident()] = enclosing
            if not _heard:
                _diversion.close()


def _divert() -> None:
    usual = warnings.showwarning

    def show(message: Warning | str, *details: Any, **more: Any) -> None:
        messages = _heard.get(threading.get_ident())
        if messages is None:
            usual(message, *details, **more)
        elif (text := " ".join(str(message).split())) not in messages:
            messages.append(text)

    _diversion.enter_context(warnings.catch_warnings())
    for category in (UserWarning, RuntimeWarning, FutureWarning):
        warnings.simplefilter("always", category)
    warnings.showwarning = show
