"""The Slurm allocation that this process is in."""

import logging
import os
from dataclasses import dataclass
from functools import cache

from tenfold.machine import usable_cores
from tenfold.slurm_job import Launcher, detect_launcher, get_integer_variable, get_job_cpu_counts
from tenfold.text import counted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Allocation:
    nodes: int
    cores: int
    own_node: str | None
    """None outside the job's resources, where `salloc` leaves its shell."""
    in_step: bool
    """Whether `srun` started this process, perhaps as one of many, and not for a terminal."""


def present_allocation() -> Allocation | None:
    if not (node_count := get_integer_variable("SLURM_JOB_NUM_NODES")):
        return None
    launcher = detect_launcher()
    return Allocation(
        nodes=node_count,
        cores=sum(get_job_cpu_counts()) or node_count,
        own_node=None if launcher is Launcher.SALLOC else os.environ["SLURMD_NODENAME"],
        in_step=launcher is Launcher.SRUN,
    )


def allocation_to_fill() -> Allocation | None:
    """Return the allocation if it has a node that this process is not on.

    Return None in a job step: a script that calls `srun tenfold` distributes the work itself.
    """
    allocation = present_allocation()
    if allocation and not allocation.in_step and (allocation.nodes > 1 or not allocation.own_node):
        return allocation
    return None


def warn_if_allocation_is_underused(workers: int | None) -> None:
    """Log a warning if an engine on this machine alone leaves allocated nodes or CPUs idle."""
    if not (allocation := present_allocation()):
        return
    core_count = usable_cores(workers)
    if not allocation.own_node:
        _warn_once(
            "Tasks run on this host, outside the Slurm allocation. To use it, set --ray slurm."
        )
    elif core_count < min(allocation.cores, workers or allocation.cores):
        if allocation.in_step:
            advice = "It is a task of an srun step. To use the whole job, start it without srun."
        elif allocation.nodes > 1:
            advice = "To use every node, set --ray slurm."
        else:
            advice = "Its CPU affinity or quota excludes the others: check --cpu-bind and --hint."
        _warn_once(
            f"This process uses {core_count} of the {allocation.cores} CPUs that its Slurm job has "
            f"on {counted(allocation.nodes, 'node')}. {advice}"
        )


@cache
def _warn_once(message: str) -> None:
    log.warning(message)
