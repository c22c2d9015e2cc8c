"""Running a sweep in this process, for Python programs, the `run` command and the service."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.model_selection.experiment import Experiment
from tenfold.model_selection.nested_cv import NoModelError
from tenfold.model_selection.resolve import resolve
from tenfold.model_selection.sweep import Sweep
from tenfold.model_selection.workflow import Workflow, gather
from tenfold.plan.loading import as_dict, as_plan
from tenfold.plan.objects import Objects, take_objects
from tenfold.plan.paths import absolute_path, paths_of, with_paths
from tenfold.plan.schema import Plan
from tenfold.report.many_targets_writer import ManyTargetsWriter
from tenfold.report.publishing import check_destination
from tenfold.report.report import Report, create_report
from tenfold.report.scoreboard import Scoreboard
from tenfold.report.writer import write_report
from tenfold.runtime.choice import choose_engine, suits_processes
from tenfold.runtime.coordinator import Coordinator, Progress
from tenfold.runtime.crashes import reporting_crashes
from tenfold.runtime.engine import Engine
from tenfold.runtime.signals import interruptible
from tenfold.runtime.startup import start_engine
from tenfold.runtime.thread_limits import release_freed_memory
from tenfold.storage.home import state_folder
from tenfold.storage.log_file import logging_to_file
from tenfold.storage.result_store import ResultStore
from tenfold.tables.readers.arrays import features_table, with_column, with_targets
from tenfold.tables.readers.frames import as_arrow
from tenfold_workers.metrics.scorer import using_scorer
from tenfold_workers.pickled import PICKLE


def run(
    plan: Plan | Mapping[str, Any] | str | os.PathLike[str],
    data: Any = None,
    y: Any = None,
    *,
    groups: Any = None,
    out: str | os.PathLike[str] | None = None,
    ray: str = "auto",
    workers: int | None = None,
    allowed_packages: Sequence[str] = (),
    on_progress: Callable[[Progress], None] | None = None,
) -> Report:
    """Runs a plan, given as a Plan, a dict or the path of a TOML file, and returns its report.

    `data` is a pandas, Polars or Arrow table, in place of the plan's `data.path`. With `y`, it is
    scikit-learn's X, and may be an array; a `y` of several columns is many targets. A dict may
    hold estimators, a scorer and splitters.
    Without `out`, the report goes to a temporary directory, which is removed with the returned
    object. `ray` is "auto", "local", "off", "slurm" or an address.
    """
    if out is not None:
        check_folder(os.fspath(out))
    objects = Objects()
    if isinstance(plan, Mapping):
        plan, objects = take_objects(plan)
    objects.frame = data
    if y is not None or groups is not None:
        plan, table = _with_arrays(plan, objects, y, groups)
    else:
        table = None if data is None else as_arrow(data)
    experiment = resolve(_naming_its_files(as_plan(plan), table), table, allowed_packages, objects)
    return create_report(
        out,
        lambda path: run_here(experiment, path, ray, workers, on_progress),
        # This program has just made the models, so it can trust them.
        trusted=(PICKLE, "catboost", *allowed_packages),
    )


def _naming_its_files(plan: Plan, table: pa.Table | None) -> Plan:
    """So that the report's copy finds them from any folder, and names none that was not read."""
    paths = {key: absolute_path(path) for key, path in paths_of(plan).items()}
    if table is not None:
        paths.pop("data", None)
    return with_paths(plan, paths)


def _with_arrays(
    plan: Any, objects: Objects, y: Any, groups: Any
) -> tuple[dict[str, Any], pa.Table]:
    """The plan and the table that X, y and groups stand for."""
    if objects.frame is None:
        raise InputError("y and groups go with X: pass that as data.")
    raw = as_dict(plan)
    keys, table = dict(raw.get("data", {})), features_table(objects.frame)
    if objects.estimators and objects.is_array:
        # An estimator knows an array's columns by position, so none may be left out.
        keys.setdefault("features", table.column_names)
    for given in objects.estimators.values():
        from sklearn.base import is_classifier

        keys.setdefault(
            "task", "classification" if is_classifier(given.estimator) else "regression"
        )
    if np.ndim(y) == 2 and np.shape(y)[1] > 1:
        table, keys["target"] = with_targets(table, y)
        y = None
    for key, role, values in (("target", "y", y), ("groups", "groups", groups)):
        if values is not None:
            table, keys[key] = with_column(table, values, role, keys.get(key) or None)
    return raw | {"data": keys}, table


def check_folder(out: str) -> None:
    if "://" in out:
        raise InputError(f"{out} is not a folder. To write to an object store, use the service.")
    check_destination(out)


def run_here(
    experiment: Experiment,
    out: str,
    ray: str,
    workers: int | None,
    on_progress: Callable[[Progress], None] | None,
) -> Progress:
    chosen = choose_engine(experiment, ray, workers)
    processes = ray == "auto" and chosen == "off" and suits_processes(experiment, workers)
    with (
        logging_to_file(),
        interruptible() as interrupted,
        reporting_crashes() if chosen == "off" and not processes else nullcontext(),
        start_engine(chosen, workers, processes) as engine,
    ):
        return run_experiment(experiment, engine, out, on_progress, interrupted)


def run_experiment(
    experiment: Experiment,
    engine: Engine,
    out: str,
    on_progress: Callable[[Progress], None] | None = None,
    stop: threading.Event | None = None,
    scoreboard: Scoreboard | None = None,
) -> Progress:
    check_destination(out, paths_of(experiment.plan).values())
    scoreboard = scoreboard or Scoreboard(experiment)
    sweeps, expected = experiment.sweeps, experiment.cost
    with (
        ResultStore(state_folder(), experiment.data_digests) as store,
        engine.session([sweep.data.dataset for sweep in sweeps], expected.task_memory) as session,
        using_scorer(sweeps[0].scorer),
    ):
        for sweep in sweeps:
            sweep.data.dataset = session.datasets[sweep.target]
        release_freed_memory()
        coordinator = Coordinator(session, store, expected, on_progress, stop)
        if not experiment.many:
            write_report(coordinator.run(coordinator.sweep(sweeps[0], scoreboard.folds)), out)
        else:
            with ManyTargetsWriter(experiment) as writer:
                targets = [_one_target(coordinator, own, writer, scoreboard) for own in sweeps]
                coordinator.run(gather(targets))
                writer.publish(out)
        return coordinator.final_progress()


def _one_target(
    coordinator: Coordinator, sweep: Sweep, writer: ManyTargetsWriter, scoreboard: Scoreboard
) -> Workflow[None]:
    """Its outcome becomes tables as soon as it is there, and is then let go."""
    try:
        outcome = yield from coordinator.sweep(sweep)
    except NoModelError as error:
        writer.add_failure(sweep, str(error))
    else:
        scoreboard.targets.append(writer.add(outcome))
