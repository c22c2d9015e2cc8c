"""Ray's head in this process, and a node of it on each other node of the allocation.

One `srun` runs `tenfold.runtime.slurm.node` everywhere. Each copy prints the address by which it
reached this host, reads the head's address and token, joins, and ends when its input does.
"""

import logging
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue

from tenfold.errors import InputError, TenfoldError
from tenfold.machine import usable_cores
from tenfold.runtime.allocation import Allocation, present_allocation
from tenfold.runtime.ray_embedded import Head, embedded_ray
from tenfold.slurm_job import get_job_field, get_job_memory_request, get_node_cpu_count
from tenfold.text import counted

_START_SECONDS = 300
"""For the first node. Python starts slowly from a busy network file system."""
_JOIN_SECONDS = 60
_STOP_SECONDS = 20
_ONE_NODE = "To use this node alone, add --ray local."
_JOB_IDENTITY_VARIABLES = re.compile(
    "SLURM_(JOB.*|ARRAY_.*|CONF.*|CLUSTER.*|WORKING_CLUSTER|NODE_ALIASES|NETWORK|JWT|SACK_.*)"
)
"""These identify the job and its controller. `srun` reads other SLURM_* and SRUN_* variables as
options, which would apply the task layout of this job, or of the job that submitted it.
"""

log = logging.getLogger(__name__)


@contextmanager
def ray_on_allocation(workers: int | None) -> Iterator[None]:
    if not (allocation := present_allocation()):
        raise InputError(
            'ray is "slurm", but this is not a Slurm job. Start it with sbatch or salloc.'
        )
    with ExitStack() as stack:
        if allocation.own_node and not allocation.in_step:
            stack.enter_context(_remove_cpu_binding())
        cores = usable_cores(workers) if allocation.own_node else 0
        core_counts = [cores] if allocation.own_node else []
        if others := allocation.nodes - len(core_counts):
            step = stack.enter_context(_Step(allocation))
            head = stack.enter_context(embedded_ray(cores, step.own_address()))
            stack.callback(step.stop)  # The nodes go before their head.
            core_counts += step.join(head, others)
        else:
            stack.enter_context(embedded_ray(cores))
        _warn_about_unused_resources(allocation, core_counts, workers)
        yield


@contextmanager
def _remove_cpu_binding() -> Iterator[None]:
    """Widen this thread's CPU affinity, which Ray's processes inherit, as `--cpu-bind=none` does.

    `srun --pty` may bind its shell to fewer CPUs than the job has on the node. A cpuset still
    applies.
    """
    original_affinity = os.sched_getaffinity(0)
    if len(original_affinity) < get_node_cpu_count():
        os.sched_setaffinity(0, range(os.cpu_count() or 1))
    try:
        yield
    finally:
        os.sched_setaffinity(0, original_affinity)


def _warn_about_unused_resources(
    allocation: Allocation, core_counts: list[int], workers: int | None
) -> None:
    """Compare `allocation` with `core_counts`, which has an entry for each node that Ray is on."""
    if missing_count := allocation.nodes - len(core_counts):
        log.warning(
            "Starting without %d of the Slurm job's %s, on which Ray is not running yet.",
            missing_count,
            counted(allocation.nodes, "node"),
        )
    elif sum(core_counts) < min(allocation.cores, workers or allocation.cores):
        log.warning(
            "Ray has %d of the Slurm job's %d CPUs. CPU affinity or a control group excludes the "
            "others.",
            sum(core_counts),
            allocation.cores,
        )
    if get_job_field("HetJobId"):
        log.warning("The Slurm job is heterogeneous, and Ray uses only one of its components.")


def _build_srun_environment() -> dict[str, str]:
    """Return an environment in which a step gets all the job's CPUs and memory on each node."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SLURM_", "SRUN_")) or _JOB_IDENTITY_VARIABLES.fullmatch(name)
    }
    return environment | {name: str(size) for name, size in get_job_memory_request().items()}


class _Step:
    def __init__(self, allocation: Allocation) -> None:
        self._allocation = allocation
        self._replies: SimpleQueue[str | None] = SimpleQueue()

    def __enter__(self) -> _Step:
        nodes = self._allocation.nodes
        command = [
            *("srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1"),
            *("--job-name=tenfold", "--overlap", "--mpi=none", "--quiet"),
            # --hint=nomultithread, or a site's autobind, would bind each task to a single core.
            "--cpu-bind=none",
            *("--export=ALL", "--input=all"),
            # One node's end must not end the others.
            *("--wait=0", "--kill-on-bad-exit=0", "--no-kill"),
            *(sys.executable, "-P", "-m", f"{__package__}.node", self._allocation.own_node or ""),
        ]
        try:
            self._srun = subprocess.Popen(
                command,
                env=_build_srun_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                errors="replace",
                start_new_session=True,  # Ctrl-C is for this process, which then stops the nodes.
            )
        except OSError as error:
            raise TenfoldError(f"Cannot run srun: {error.strerror}. {_ONE_NODE}") from error
        threading.Thread(target=self._read, name="srun", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def own_address(self) -> str:
        """As the nodes reach this host. Its name may resolve to loopback, or to another network."""
        if address := next(self._replies_within(_START_SECONDS), None):
            return address
        if self._has_exited():
            raise self._build_exit_error()
        raise TenfoldError(
            f"srun started tenfold on no other node within {_START_SECONDS} s. {_ONE_NODE}"
        )

    def join(self, head: Head, expected: int) -> list[int]:
        """Return the core count of each node that joins before the timeout. Others may join later.

        Raise TenfoldError if `srun` exits and no node has joined.
        """
        assert self._srun.stdin
        with suppress(OSError):
            print(head.address, head.token, file=self._srun.stdin, flush=True)
        core_counts_by_node: dict[str, int] = {}
        for reply in self._replies_within(_JOIN_SECONDS):
            if match := re.match(r"joined (\S+) (\d+)", reply):
                core_counts_by_node[match[1]] = int(match[2])
            if len(core_counts_by_node) == expected:
                break
        if not core_counts_by_node and self._has_exited():
            raise self._build_exit_error()
        return list(core_counts_by_node.values())

    def _has_exited(self) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._srun.wait(1)  # It closes its output shortly before it exits.
        return self._srun.returncode is not None

    def _build_exit_error(self) -> TenfoldError:
        return TenfoldError(
            f"srun exited with status {self._srun.returncode} before Ray was running on any other "
            f"node. The cause is in its output above. {_ONE_NODE}"
        )

    def stop(self) -> None:
        assert self._srun.stdin
        with suppress(OSError):
            self._srun.stdin.close()
        for end in (self._srun.terminate, self._srun.kill):
            with suppress(subprocess.TimeoutExpired):
                self._srun.wait(_STOP_SECONDS)
                return
            end()

    def _read(self) -> None:
        """A site's prolog may print too."""
        assert self._srun.stdout
        with self._srun.stdout as lines:
            for line in lines:
                if found := re.search(r"tenfold-node (\S.*)", line):
                    self._replies.put(found[1].strip())
        self._replies.put(None)

    def _replies_within(self, seconds: float) -> Iterator[str]:
        deadline = time.monotonic() + seconds
        with suppress(Empty):
            while reply := self._replies.get(timeout=max(deadline - time.monotonic(), 0)):
                yield reply
