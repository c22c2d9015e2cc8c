"""Signal handlers that last for a block of code."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

TERMINATED = "Terminated. Finished tasks are kept: run the same command again to resume."


@contextmanager
def handling(number: int, handler: Callable[[int, Any], None] | int) -> Iterator[None]:
    """Does nothing outside the main thread, which alone receives signals."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        # None stands for a handler that was not set from Python.
        signal.signal(number, signal.SIG_DFL if before is None else before)


@contextmanager
def interruptible() -> Iterator[threading.Event]:
    """Ctrl-C also sets the event, and ends the block with KeyboardInterrupt whatever became of the
    first one: Python drops one that lands in a callback, and libraries turn it into other errors.
    """
    interrupted = threading.Event()
    usual_hook = sys.unraisablehook
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupted
        return

    def interrupt(*_: object) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    def report_dropped(dropped: sys.UnraisableHookArgs) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            usual_hook(dropped)

    sys.unraisablehook = report_dropped
    try:
        with handling(signal.SIGINT, interrupt):
            yield interrupted
    finally:
        sys.unraisablehook = usual_hook
        if interrupted.is_set():
            raise KeyboardInterrupt from None
