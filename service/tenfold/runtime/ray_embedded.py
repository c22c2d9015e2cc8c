"""A Ray of this process's own. Keeping it off the network relies on some of Ray's private names."""

import logging
import os
import secrets
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import psutil
import ray
from filelock import FileLock
from ray._private import ray_constants
from ray._private.node import Node as RayNode

from tenfold.machine import host_tag, memory_for_tasks, object_store_bytes
from tenfold.runtime.allocation import present_allocation
from tenfold.runtime.signals import TERMINATED, handling
from tenfold.runtime.thread_limits import environment

_LONGEST_TEMP_PATH = 38
"""Ray's sockets go in this folder, and their paths may not pass 107 bytes."""
LOOPBACK = "127.0.0.1"
_KEEPALIVE = {
    "RAY_grpc_client_keepalive_time_ms": "65000",
    "RAY_grpc_client_keepalive_timeout_ms": "20000",
}
"""A task on a host that has gone silent is given up only when these run out, by default after seven
minutes. Workers refuse more than one ping a minute.
"""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Head:
    """All that a node needs to join."""

    address: str
    token: str = field(repr=False)


@contextmanager
def embedded_ray(cores: int, host: str = LOOPBACK) -> Iterator[Head]:
    """A Ray behind a token, that calls nobody and leaves nothing behind. Other machines can join
    it at `host`.
    """
    token = secrets.token_hex(32)
    with _contained(token) as folder:
        context = init_ray(
            "local",
            num_cpus=cores,
            num_gpus=0,
            object_store_memory=object_store_bytes(),
            _memory=memory_for_tasks(),
            _node_ip_address=host,
            _temp_dir=folder,
        )
        yield Head(context["gcs_address"], token)


@contextmanager
def embedded_node(head: Head, cores: int, host: str) -> Iterator[Callable[[], bool]]:
    """A further node of such a Ray, on free ports. Gives a test of whether it is still alive."""
    from ray._private.parameter import RayParams

    with _contained(head.token) as folder:
        parameters = RayParams(
            gcs_address=head.address,
            node_ip_address=host,
            num_cpus=cores,
            num_gpus=0,
            memory=memory_for_tasks(),
            object_store_memory=object_store_bytes(),
            node_manager_port=0,
            dashboard_agent_listen_port=0,
            temp_dir=folder,
        )
        node = RayNode(parameters, shutdown_at_exit=False)
        raylet = node.all_processes[ray_constants.PROCESS_TYPE_RAYLET][0].process
        yield lambda: raylet.poll() is None


def init_ray(address: str, **options: Any) -> Any:
    """Quietly. Ray makes SIGTERM a SystemExit, which is welcome unless it has a handler already."""
    handler = signal.getsignal(signal.SIGTERM)
    with (
        handling(signal.SIGTERM, handler) if callable(handler) else nullcontext(),
        environment({name: os.environ.get(name, value) for name, value in _KEEPALIVE.items()}),
    ):
        return ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)


@contextmanager
def _contained(token: str) -> Iterator[str]:
    """Gives the folder in which to start Ray's processes, and ends them afterwards."""
    settings = {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": token,
        # Ray would find its own address by way of a public one.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    with ExitStack() as stack:
        folder = stack.enter_context(_temp_folder())
        if present_allocation():
            # Ray watches the whole node, and would kill our workers for other jobs' use of memory.
            settings["RAY_memory_monitor_refresh_ms"] = "0"
            stack.enter_context(handling(signal.SIGTERM, lambda *_: _exit_at_once(folder)))
        stack.callback(_reread_settings)
        stack.enter_context(environment(settings))
        stack.callback(_shut_down, folder)
        _reread_settings()
        with (
            # Under `uv run`, Ray would copy the working folder and build a second environment.
            patched(ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False),
            # The API server probes cloud metadata addresses, and no setting stops it.
            patched(RayNode, start_api_server=_skip),
            # Nothing here scales or shows workers' output, and each monitor takes 50 MB.
            patched(RayNode, start_monitor=_skip, start_log_monitor=_skip),
        ):
            yield folder


def _skip(*_: object, **__: object) -> None:
    """In place of starting one of Ray's processes."""


@contextmanager
def _temp_folder() -> Iterator[str]:
    """Private, as the folder that Ray makes inside it is open to all."""
    prefix = f"ray-{host_tag()}"
    parent = Path(tempfile.gettempdir())
    if len(bytes(parent / f"{prefix}12345678")) > _LONGEST_TEMP_PATH:
        parent = Path("/tmp")
    for used in parent.glob(f"{prefix}*/session_latest"):
        # One that nobody holds was left by a process that was killed.
        with suppress(OSError):
            if used.parent.lstat().st_uid == os.geteuid():
                with FileLock(used.with_name("held"), blocking=False):
                    shutil.rmtree(used.parent)
    with (
        tempfile.TemporaryDirectory(
            prefix=prefix, dir=parent, ignore_cleanup_errors=True
        ) as folder,
        FileLock(Path(folder, "held")),
    ):
        yield folder


def _reread_settings() -> None:
    """Ray's core reads the environment once, when it is loaded."""
    from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def patched(owner: object, **values: object) -> Iterator[None]:
    """Fails if Ray no longer has one of these private names."""
    with ExitStack() as stack:
        for name, value in values.items():
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def _shut_down(folder: str) -> None:
    """Ray's agents outlive its shutdown, and so does everything after an interrupted start."""
    with handling(signal.SIGINT, signal.SIG_IGN), handling(signal.SIGTERM, signal.SIG_IGN):
        before = _processes(folder)
        try:
            ray.shutdown()
        finally:
            _kill_all(folder, before)


def _exit_at_once(folder: str) -> NoReturn:
    """Slurm signals Ray's processes too, and any call to a dead Ray would hang for a minute."""
    if ray.is_initialized():
        log.warning(TERMINATED)  # First, as Ray may end this process once its node is gone.
    _kill_all(folder, [])
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(128 + signal.SIGTERM)


def _kill_all(folder: str, known: list[psutil.Process]) -> None:
    # A node that is still starting would start its agents behind our back.
    _signal_all(_processes(folder), signal.SIGSTOP)
    ours = known + _processes(folder)
    _signal_all(ours, signal.SIGKILL)
    psutil.wait_procs(ours, timeout=1)


def _processes(folder: str) -> list[psutil.Process]:
    """Those of the Ray that this process started in the folder. A dead node leaves orphans."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(f"={folder}/" in argument for argument in process.cmdline()):
                found += [process, *process.children(recursive=True)]
    return found


def _signal_all(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
