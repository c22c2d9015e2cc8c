"""What `check` prints, and `run` before it starts: the columns' roles, the work and its cost."""

from typing import Any

from tenfold.machine import usable_cores
from tenfold.model_selection.experiment import Experiment
from tenfold.model_selection.sweep import Sweep
from tenfold.runtime.allocation import allocation_to_fill
from tenfold.text import counted
from tenfold_cli.display import duration

_NAMES_SHOWN = 24
_START_SECONDS = 1.3


def check_json(experiment: Experiment, workers: int | None) -> dict[str, Any]:
    expected, sweep = experiment.cost, _largest(experiment)
    dataset = sweep.data.dataset
    cores = here = usable_cores(workers)
    if allocation := allocation_to_fill():
        cores = min(allocation.cores, workers or allocation.cores)
    return {
        "task": sweep.data.layout.task,
        "targets": list(experiment.targets.values),
        "rows": dataset.n_rows,
        "features": len(dataset.names),
        "roles": [vars(role) for role in sweep.data.roles],
        "outer_splits": len(sweep.design.outer),
        "models": {spec.name: len(spec.feasible) for spec in sweep.models},
        "fits": expected.fits,
        "tasks": expected.tasks,
        "cores": cores,
        "estimated_seconds": round(_START_SECONDS + expected.seconds / cores, 1),
        "estimated_memory_bytes": 2**28 + dataset.x.nbytes + here * expected.task_memory,
        "notes": experiment.notes,
        "doubts": experiment.doubts,
        "warnings": experiment.warnings,
    }


def check_text(experiment: Experiment, workers: int | None) -> str:
    facts, sweep = check_json(experiment, workers), _largest(experiment)
    by_role: dict[tuple[str, str], list[str]] = {}
    for role in sweep.data.roles:
        by_role.setdefault((role.role, role.reason), []).append(role.column)
    size = f"{facts['rows']:,} rows, {facts['features']:,} features"
    if experiment.many:
        size = f"{counted(len(facts['targets']), 'target')}, with up to {size}"
    lines = [f"{facts['task'].capitalize()}: {size}"]
    for (kind, reason), names in by_role.items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        lines.append(f"  {kind:<9} {', '.join(names[:_NAMES_SHOWN])}{more} ({reason})")
    lines += experiment.notes
    models = ", ".join(f"{name} {count:,}" for name, count in facts["models"].items())
    lines += [
        f"Candidates: {models}. Outer splits: {facts['outer_splits']:,} "
        f"({sweep.design.outer_plan.method}). Tuned on {sweep.metric}.",
        f"{facts['fits']:,} fits in {facts['tasks']:,} tasks: estimated time "
        f"{duration(facts['estimated_seconds'])} on {facts['cores']} "
        f"{'core' if facts['cores'] == 1 else 'cores'}, "
        f"memory {facts['estimated_memory_bytes'] / 1e9:.1f} GB.",
    ]
    return "\n".join(lines + [f"Warning: {warning}" for warning in experiment.warnings])


def _largest(experiment: Experiment) -> Sweep:
    return max(experiment.sweeps, key=lambda sweep: sweep.data.dataset.n_rows)
