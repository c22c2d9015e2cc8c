"""Setting a process up for tasks: one thread for each numerical library."""

import ctypes
import gc
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

from tenfold.machine import usable_cores

_TRIM_THRESHOLD = -1
_TOP_PAD = -2
_MMAP_THRESHOLD = -3
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Sets environment variables for a while."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


def limit_libraries() -> None:
    """One thread each for BLAS and OpenMP, now and in libraries that load later. Tasks fill the
    cores, and sums that are split between threads would differ from machine to machine.
    """
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    ThreadpoolController().limit(limits=1)


def dedicate_process() -> None:
    """For a process that does nothing but tenfold's work."""
    limit_libraries()
    # Wide tables make many small objects, which the collector would keep going over.
    gc.set_threshold(50_000, 20)
    # glibc hands each task's memory back to the system, and the next task faults it in again.
    if tune := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, size in ((_TRIM_THRESHOLD, 2**27), (_TOP_PAD, 2**26), (_MMAP_THRESHOLD, 2**25)):
            tune(option, size)


def release_freed_memory() -> None:
    """glibc keeps what reading a table has freed, and threads cannot use it."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


@contextmanager
def _limited_for_a_while() -> Iterator[None]:
    before = {pool.filepath: pool.num_threads for pool in ThreadpoolController().lib_controllers}
    usual = max(before.values(), default=usable_cores())
    with environment(dict.fromkeys(_THREAD_VARIABLES, "1")):
        limit_libraries()
        try:
            yield
        finally:
            for pool in ThreadpoolController().lib_controllers:
                pool.set_num_threads(before.get(pool.filepath, usual))


_lock = threading.Lock()
_holders: list[object] = []
_limit = ExitStack()


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """`limit_libraries`, undone when the last of a program's engines stops."""
    with _lock:
        if not _holders:
            _limit.enter_context(_limited_for_a_while())
        _holders.append(object())
    try:
        yield
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                _limit.close()
