"""Tasks on Ray: the host program's, a cluster's, or one that is started here."""

import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import copy_context
from typing import Any

import pyarrow as pa
import ray
from ray import exceptions
from ray._private import ray_constants

from tenfold.errors import TenfoldError
from tenfold.machine import usable_cores
from tenfold.runtime.allocation import warn_if_allocation_is_underused
from tenfold.runtime.engine import (
    Attempt,
    Backend,
    ClusterUnavailableError,
    EngineLostError,
    Grant,
    Node,
    TaskLostError,
    TaskTimeoutError,
)
from tenfold.runtime.fingerprint import estimators_of, fingerprint
from tenfold.runtime.ray_embedded import embedded_ray, init_ray, patched
from tenfold.runtime.signals import handling
from tenfold.runtime.slurm.head import ray_on_allocation
from tenfold.runtime.worker import BatchResults, log_again, run_batch
from tenfold_workers.data.datasets import Datasets
from tenfold_workers.tasks.specs import Task

_MAIN = "__main__."
_DEATHS = (
    exceptions.WorkerCrashedError,
    exceptions.NodeDiedError,
    exceptions.ObjectLostError,
    exceptions.TaskCancelledError,
)

_lock = threading.RLock()
"""A process has one Ray. The thread that starts it will stop it, so others must wait."""


@contextmanager
def start_ray(address: str, workers: int | None) -> Iterator[Backend]:
    with ExitStack() as stack:
        stack.enter_context(_lock)
        embedded = address in ("local", "slurm") and not ray.is_initialized()
        if ray.is_initialized():
            stack.close()  # The host program's Ray is for all of its threads at once.
        else:
            # Ray installs a handler, and would leave it behind.
            handler = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL
            stack.enter_context(handling(signal.SIGTERM, handler))
            stack.enter_context(_started(address, workers))
        backend = _Ray(can_grow=not embedded)
        stack.callback(backend.request, 0)
        yield backend


def _started(address: str, workers: int | None) -> AbstractContextManager[object]:
    if address == "local":
        warn_if_allocation_is_underused(workers)
        return embedded_ray(usable_cores(workers))
    return ray_on_allocation(workers) if address == "slurm" else _joined(address)


class _Ray:
    def __init__(self, can_grow: bool) -> None:
        self._can_grow = can_grow
        self._requested = 0
        self._without_cores: list[str] = []
        # The dispatcher retries: Ray's own retries after a lack of memory have no end.
        self._function: Any = ray.remote(max_retries=0)(run_batch)

    def nodes(self) -> list[Node]:
        known = ray.nodes()  # type: ignore[no-untyped-call]
        alive = {node["NodeID"]: node["Resources"] for node in known if node["Alive"]}
        self._without_cores = [name for name, has in alive.items() if has.get("CPU", 0) < 1]
        nodes = (Node(int(has.get("CPU", 0)), int(has.get("memory", 0))) for has in alive.values())
        return [node for node in nodes if node.cores]

    def share(self, data: pa.RecordBatch) -> tuple[Any, Datasets]:
        try:
            shared = ray.put(data)
        except (exceptions.ObjectStoreFullError, exceptions.OutOfDiskError) as error:
            raise TenfoldError(
                f"The data's {data.nbytes / 1e9:.3g} GB do not fit in Ray's object store."
            ) from error
        return shared, Datasets(ray.get(shared))

    def start(self, shared: Any, batch: Sequence[Task[Any]], grant: Grant) -> Attempt:
        function = self._function.options(memory=grant.memory, **self._placement(grant))
        estimators = sorted({name for task in batch for name in estimators_of(task)})
        # Only this process can import a notebook's classes, so Ray sends them by value.
        notebook_classes = {
            name: getattr(sys.modules["__main__"], name) for name in _in_main(estimators)
        }
        estimators = [name for name in estimators if not name.startswith(_MAIN)]
        running = function.remote(
            fingerprint(estimators),
            estimators,
            shared,
            pickle.dumps(batch),
            grant.threads,
            notebook_classes,
        )
        results: Future[list[bytes]] = Future()
        context, started, timeout = copy_context(), time.monotonic(), batch[0].timeout

        def relay(finished: Future[BatchResults]) -> None:
            if error := finished.exception():
                crashed = isinstance(error, exceptions.WorkerCrashedError)
                if timeout and crashed and time.monotonic() > started + timeout:
                    results.set_exception(TaskTimeoutError(timeout))
                else:
                    results.set_exception(_translated(error))
                return
            packed, records = finished.result()
            try:
                context.run(log_again, records)
            finally:
                results.set_result(packed)

        running.future().add_done_callback(relay)
        # Nothing gentler stops compiled code.
        return Attempt(results, lambda: ray.cancel(running, force=True))

    def _placement(self, grant: Grant) -> dict[str, Any]:
        if not (grant.guest and self._without_cores):
            return {"num_cpus": 0 if grant.guest else 1}
        # A task that asks for no core would fit on a head that has none.
        elsewhere = {"ray.io/node-id": f"!in({','.join(self._without_cores)})"}
        return {"num_cpus": 0, "label_selector": elsewhere}

    def request(self, cores: int) -> None:
        if self._can_grow and cores != self._requested:
            from ray.autoscaler.sdk import request_resources

            request_resources(num_cpus=cores)
            self._requested = cores


def _in_main(estimators: Sequence[str]) -> list[str]:
    return [name.removeprefix(_MAIN) for name in estimators if name.startswith(_MAIN)]


def _translated(error: BaseException) -> BaseException:
    cause = error.cause if isinstance(error, exceptions.RayTaskError) else error
    if isinstance(cause, TenfoldError):
        return cause
    if isinstance(cause, MemoryError | exceptions.OutOfMemoryError):
        return MemoryError()
    if isinstance(cause, exceptions.LocalRayletDiedError):
        return EngineLostError("This machine's Ray node has died.")
    if isinstance(cause, _DEATHS):
        return TaskLostError("its worker or its node died")
    return TenfoldError(
        f"A Ray worker could not run a task. Is this tenfold on every node?\n{error}"
    )


@contextmanager
def _joined(address: str) -> Iterator[None]:
    host, _, port = address.rpartition(":")
    try:
        # Ray would keep trying for many minutes.
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        with patched(ray_constants, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False):
            init_ray(address)
    except (OSError, RuntimeError, exceptions.RayError) as error:
        ray.shutdown()
        is_rejected = isinstance(error, exceptions.AuthenticationError) or (
            "Version mismatch" in str(error)  # Ray raises a plain RuntimeError.
        )
        raise (TenfoldError if is_rejected else ClusterUnavailableError)(
            f"Cannot join the Ray cluster at {address}: {str(error).rstrip('.')}. This machine "
            "must be one of its nodes, with the cluster's token in RAY_AUTH_TOKEN."
        ) from error
    try:
        yield
    finally:
        ray.shutdown()
