"""Telling a caller when Numba compiles."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import get_ident

from numba.core import event


@contextmanager
def on_first_compilation(callback: Callable[[], None]) -> Iterator[None]:
    class Listener(event.Listener):  # type: ignore[misc]
        called = False

        def on_start(self, _: object) -> None:
            if not self.called:
                self.called = True
                callback()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


class _CompilerWatch(event.Listener):  # type: ignore[misc]
    """Counts the threads that hold the compiler's lock or wait for it."""

    def __init__(self) -> None:
        self.depths: dict[int, int] = {}

    def on_start(self, _: object) -> None:
        self.depths[get_ident()] = self.depths.get(get_ident(), 0) + 1

    def on_end(self, _: object) -> None:
        if (depth := self.depths.pop(get_ident(), 0)) > 1:
            self.depths[get_ident()] = depth - 1


_watch = _CompilerWatch()
event.register("numba:compiler_lock", _watch)


def is_compiling() -> bool:
    """Whether any thread is compiling a kernel, or loading one from the cache."""
    return bool(_watch.depths)
