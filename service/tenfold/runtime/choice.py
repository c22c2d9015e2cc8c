"""Where `ray="auto"` runs a job."""

from tenfold.machine import usable_cores
from tenfold.model_selection.experiment import Experiment
from tenfold.runtime.allocation import allocation_to_fill

_RAY_FROM_SECONDS = 30
_PROCESSES_FROM_FITS = 1500
"""So many repay the second that worker processes take to start."""
_SHORT_FIT_SECONDS = 0.005
_MOST_COPIED_BYTES = 2**26


def choose_engine(experiment: Experiment, ray: str, workers: int | None) -> str:
    """Starting Ray takes seconds, which only a longer job repays. But only Ray can stop a task."""
    if ray != "auto":
        return ray
    if allocation_to_fill():
        return "slurm"
    is_short = experiment.cost.seconds / usable_cores(workers) < _RAY_FROM_SECONDS
    return "off" if is_short and not _has_timeout(experiment) else "local"


def suits_processes(experiment: Experiment, workers: int | None) -> bool:
    """Whether a job that needs no Ray is quicker in worker processes than on threads. Each process
    has a copy of the data, and none of the user's code.
    """
    cost, sweeps = experiment.cost, experiment.sweeps
    data_bytes = sweeps[0].data.dataset.x.nbytes + sum(own.data.dataset.y.nbytes for own in sweeps)
    return (
        usable_cores(workers) > 1
        and cost.shared_fits >= _PROCESSES_FROM_FITS
        and cost.seconds / cost.shared_fits <= _SHORT_FIT_SECONDS
        and data_bytes <= _MOST_COPIED_BYTES
        and not any(own.scorer for own in sweeps)
        and not any(spec.learner.wraps_estimator for own in sweeps for spec in own.models)
        and not _has_timeout(experiment)
    )


def _has_timeout(experiment: Experiment) -> bool:
    return any(model.timeout for model in experiment.plan.models)
