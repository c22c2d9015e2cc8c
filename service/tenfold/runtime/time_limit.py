"""A task's timeout. The time in which kernels are compiled does not count."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tenfold_workers.jit.events import is_compiling

_TICK_SECONDS = 0.1


@contextmanager
def counting_down(seconds: float | None, tell: Callable[[float], None]) -> Iterator[None]:
    """Another thread keeps telling the seconds that are left, until the block ends or none are."""
    if seconds is None:
        yield
        return
    finished = threading.Event()

    def count(left: float) -> None:
        last = time.monotonic()
        while left > 0 and not finished.wait(_TICK_SECONDS):
            now = time.monotonic()
            left, last = left if is_compiling() else left - (now - last), now
            tell(left)

    tell(seconds)
    thread = threading.Thread(target=count, args=[seconds], name="timeout", daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


@contextmanager
def killed_after(seconds: float | None) -> Iterator[None]:
    """The kernel's alarm ends the process, even if hung code keeps every Python thread waiting."""

    def set_alarm(left: float) -> None:
        signal.setitimer(signal.ITIMER_REAL, max(left, 0) + 5 * _TICK_SECONDS)

    try:
        with counting_down(seconds, set_alarm):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
