"""Where tasks run: on threads in this process, in worker processes, or on Ray."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tenfold.errors import InputError
from tenfold.runtime.allocation import warn_if_allocation_is_underused
from tenfold.runtime.thread_limits import single_threaded_libraries

if TYPE_CHECKING:
    from tenfold.runtime.engine import Engine


def check_choice(ray: str, workers: int | None) -> None:
    host, _, port = ray.rpartition(":")
    if ray not in ("off", "local", "slurm") and not (host and "/" not in host and _is_port(port)):
        raise InputError(
            f"ray is {ray!r}: use auto, local, off, slurm, or the head's HOST:PORT, such as "
            "head:6379."
        )
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}: it must be at least 1.")
    if ray in ("local", "slurm"):
        from tenfold.runtime.ray_version import check_can_embed_ray

        check_can_embed_ray()  # Before any import of Ray's private names, which may be gone.


def _is_port(text: str) -> bool:
    return text.isdecimal() and int(text) < 2**16


@contextmanager
def start_engine(ray: str, workers: int | None, processes: bool = False) -> Iterator[Engine]:
    """`ray` is "off", "local", "slurm" or a cluster's address. `workers` caps the cores. Without
    Ray, `processes` take the place of threads.
    """
    from tenfold.runtime.dispatcher import Dispatcher

    check_choice(ray, workers)
    if ray == "off":
        warn_if_allocation_is_underused(workers)
    if processes:
        from tenfold.runtime.processes import start_processes

        starting = start_processes(workers)
    elif ray == "off":
        from tenfold.runtime.threads import start_threads

        starting = start_threads(workers)
    else:
        from tenfold.runtime.ray import start_ray

        starting = start_ray(ray, workers)
    with single_threaded_libraries(), starting as backend, Dispatcher(backend, workers) as engine:
        yield engine
