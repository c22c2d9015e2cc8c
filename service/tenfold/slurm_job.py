"""Facts about this process's Slurm job that its environment variables do not reliably give.

A job inherits the variables of the job that submitted it, and Slurm overwrites only some of them.
`SLURM_STEP_ID`, `SLURM_PTY_PORT`, `SLURMD_NODENAME` and `SLURM_MEM_PER_*` may all be stale, so
`scontrol` is the authority. The variables apply where it is unavailable, as in a container.
"""

import os
import re
import subprocess
from enum import Enum, auto
from functools import cache

_SCONTROL_TIMEOUT_SECONDS = 30
_MEMORY_VARIABLES = {"MinMemoryNode": "SLURM_MEM_PER_NODE", "MinMemoryCPU": "SLURM_MEM_PER_CPU"}
"""Keyed by the equivalent field of `scontrol show job`."""
_MEGABYTES_PER_UNIT = {"": 1, "M": 1, "G": 2**10, "T": 2**20}


class Launcher(Enum):
    """The command that started this process, or its ancestor, for the job."""

    SALLOC = auto()
    """The process runs outside the job's resources, usually on a login node."""
    SBATCH = auto()
    SRUN_PTY = auto()
    SRUN = auto()
    """The process is a task of a job step, which may have other tasks."""


def get_integer_variable(name: str) -> int:
    """Return the value of the environment variable `name`, or 0 if it is not an integer."""
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def get_job_cpu_counts() -> list[int]:
    """Return the job's CPU count on each node, from a value such as "32(x2),16"."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_JOB_CPUS_PER_NODE", ""))
    return [int(cpu_count) for cpu_count, repeats in runs for _ in range(int(repeats or 1))]


def get_node_cpu_count() -> int:
    """Return the CPU count of the job or step on this node, or 0 outside a job.

    In a step, SLURM_CPUS_ON_NODE counts every hardware thread of the allocated cores. That exceeds
    the job's count, and its memory per CPU, under `--hint=nomultithread`.
    """
    cpu_count, job_counts = get_integer_variable("SLURM_CPUS_ON_NODE"), get_job_cpu_counts()
    if get_integer_variable("SLURM_STEP_NUM_NODES") == len(job_counts):
        node_index = get_integer_variable("SLURM_NODEID")  # It is relative to the step's nodes.
        job_counts = job_counts[node_index : node_index + 1]
    return min(cpu_count, max(job_counts, default=cpu_count))


def detect_launcher() -> Launcher:
    """Return how this process was started. Outside any job, the result is SALLOC."""
    if "SLURMD_NODENAME" not in os.environ:
        return Launcher.SALLOC
    task_pid = get_integer_variable("SLURM_TASK_PID")
    has_pty_port = "SLURM_PTY_PORT" in os.environ
    if step_id := _find_step_id(task_pid):
        if step_id == "batch":
            return Launcher.SBATCH
        return Launcher.SRUN_PTY if has_pty_port and _has_terminal(task_pid) else Launcher.SRUN
    if get_job_field("BatchFlag") == "0":  # `salloc` was called from inside another job.
        return Launcher.SALLOC
    if "SLURM_STEP_ID" not in os.environ:
        return Launcher.SBATCH
    return Launcher.SRUN_PTY if has_pty_port else Launcher.SRUN


def get_job_memory_request() -> dict[str, int]:
    """Return the job's memory request in megabytes, keyed by its `SLURM_MEM_PER_*` variable."""
    for field_name, variable_name in _MEMORY_VARIABLES.items():
        if match := re.fullmatch(r"([\d.]+)([MGT]?)", get_job_field(field_name)):
            return {variable_name: round(float(match[1]) * _MEGABYTES_PER_UNIT[match[2]])}
    return _read_memory_variables()


def get_memory_limit_bytes() -> int | None:
    """Return this node's memory limit for the job or step, or None if Slurm sets none."""
    launcher = detect_launcher()
    if launcher is Launcher.SALLOC:
        return None
    request = _read_memory_variables()
    # `srun` applies a single variable to its step, which may then have less memory than the job.
    if launcher is Launcher.SBATCH or len(request) != 1:
        request = get_job_memory_request()
    cpu_count = get_node_cpu_count()
    limits = request.get("SLURM_MEM_PER_NODE", 0), cpu_count * request.get("SLURM_MEM_PER_CPU", 0)
    return 2**20 * min(filter(None, limits), default=0) or None


def get_job_field(name: str) -> str:
    """Return a field of `scontrol show job`, or "" if it is absent or `scontrol` fails."""
    job_id = os.environ.get("SLURM_JOB_ID", "")
    # One task of a job array has the array's id, which selects every task's record.
    for record in _run_scontrol(job_id, "--oneliner", "show", "job"):
        if record.startswith(f"JobId={job_id} ") and (
            match := re.search(rf" {name}=(\S+)", record)
        ):
            return match[1]
    return ""


def _read_memory_variables() -> dict[str, int]:
    names = _MEMORY_VARIABLES.values()
    return {name: get_integer_variable(name) for name in names if name in os.environ}


def _find_step_id(pid: int) -> str | None:
    """Return the id of the job's step on this node that contains `pid`, such as "0" or "batch"."""
    for row in _run_scontrol(os.environ.get("SLURM_JOB_ID", ""), "listpids"):
        match row.split():
            case [listed_pid, _, step_id, *_] if listed_pid == str(pid):
                return step_id
    return None


def _has_terminal(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).terminal() is not None
    except psutil.Error:  # In a container's PID namespace, only this process is visible.
        return psutil.Process().terminal() is not None


@cache
def _run_scontrol(job_id: str, *arguments: str) -> tuple[str, ...]:
    """Return the output lines of `scontrol *arguments job_id`, or none if it cannot be run."""
    if not job_id:
        return ()
    try:
        result = subprocess.run(
            ["scontrol", *arguments, job_id],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SCONTROL_TIMEOUT_SECONDS,
        )
    except OSError, subprocess.TimeoutExpired:
        return ()
    return tuple(result.stdout.splitlines())
