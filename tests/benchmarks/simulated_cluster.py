"""The real coordinator, workflows and result store on simulated cores, for a million tasks.

Tasks of one kind get the result that the first of them gave. The clock moves with the coordinator's
own CPU time, with what a real Ray costs it for each batch, and with the waits for the workers.
"""

import heapq
import itertools
import pickle
import tempfile
import time
from concurrent.futures import Future, wait
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from tenfold.model_selection.outcome import Winner
from tenfold.model_selection.task_cost import TaskCosts
from tenfold.model_selection.task_factory import TaskFactory
from tenfold.runtime.coordinator import Coordinator
from tenfold.runtime.startup import start_engine
from tenfold.runtime.thread_limits import dedicate_process
from tenfold.storage.result_store import ResultStore
from tenfold_workers.tasks.execute import execute
from tests.benchmarks.harness import heading, row, seconds
from tests.running import PLAIN, experiment_of, friedman, model, table_of

ONE_TO_TEN = {"from": 1, "to": 10}
REPEATS_IN_A_MILLION = 180


class Cluster:
    def __init__(self, dataset, cores, batch_cost):
        self.datasets, self.batch_cost = [dataset], batch_cost
        self.free_at, self.running, self.order = [0.0] * cores, [], itertools.count()
        self.results, self.random = {}, np.random.default_rng(0)
        self.offset, self.work, self.tasks = -time.process_time(), 0.0, 0

    def now(self):
        return time.process_time() + self.offset

    def window(self):
        return 2 * len(self.free_at)

    def submit(self, batch, alone):
        pickle.dumps(batch)
        # Each task takes from half of its estimate to one and a half times that.
        duration = self.random.uniform(0.5, 1.5, len(batch)) @ [task.seconds for task in batch]
        self.offset += self.batch_cost
        self.work += duration
        self.tasks += len(batch)
        end, future = max(self.now(), heapq.heappop(self.free_at)) + duration, Future()
        heapq.heappush(self.free_at, end)
        heapq.heappush(self.running, (end, next(self.order), future, list(map(self.result, batch))))
        return future

    def result(self, task):
        shape = len(getattr(task, "tests", ())), getattr(task, "tree_strength", False)
        kind = type(task), task.shared_fit, shape
        if kind not in self.results:
            self.results[kind] = execute(task, self.datasets[0])
        return self.results[kind]

    def take_finished(self, timeout):
        if timeout:
            self.offset += max(0, self.running[0][0] - self.now())
        now, done = self.now() + 1e-6, []
        while self.running and self.running[0][0] <= now:
            _, _, future, results = heapq.heappop(self.running)
            future.set_result(results)
            done.append(future)
        return done


def experiment_with(repeats):
    forest = model("forest", trees=1, mtry=ONE_TO_TEN, min_leaf=ONE_TO_TEN)
    outer = {"folds": 10, "repeats": repeats}
    return experiment_of(table_of(*friedman(100)), [forest], outer=outer, **PLAIN)


def simulate(repeats, cores, task_seconds, batch_cost):
    """Gives the cluster, the time on its clock, the coordinator's CPU time, and its peak memory."""
    process, peak = psutil.Process(), 0

    def watch(_):
        nonlocal peak
        peak = max(peak, process.memory_info().rss)

    with (
        patch.object(TaskCosts, "estimate", lambda *_: (task_seconds, 0)),
        tempfile.TemporaryDirectory() as folder,
        ResultStore(Path(folder), ["simulated"]) as store,
    ):
        experiment = experiment_with(repeats)
        [sweep] = experiment.sweeps
        cluster, start = Cluster(sweep.data.dataset, cores, batch_cost), time.process_time()
        coordinator = Coordinator(cluster, store, experiment.cost, watch)
        coordinator._finished = Discarding()
        coordinator._take_finished = cluster.take_finished
        coordinator.run(coordinator.sweep(sweep))
        return cluster, cluster.now(), time.process_time() - start, peak


class Discarding:
    def put(self, future):
        pass


def cost_of_a_batch():
    [sweep] = experiment_with(1).sweeps
    task = TaskFactory(sweep, sweep.baseline).outer_fit(0, Winner(0))
    with start_engine("local", None) as engine, engine.session([sweep.data.dataset], 0) as session:
        wait([session.submit([task], False) for _ in range(20)])
        start = time.process_time()
        wait([session.submit([task], False) for _ in range(500)])
        return (time.process_time() - start) / 500


def main():
    dedicate_process()
    batch_cost = cost_of_a_batch()
    title = f"Simulated clusters, with {1000 * batch_cost:.2f} ms of Ray for each batch"
    columns = "Tasks", "Cores", "Mean task", "Time", "Workers busy", "Tasks a CPU second", "Memory"
    heading(title, *columns)
    tenth = REPEATS_IN_A_MILLION // 10
    for repeats, cores, task_seconds in (
        (tenth, 64, 0.001),
        (REPEATS_IN_A_MILLION, 64, 0.001),
        (tenth, 1024, 2),
        (REPEATS_IN_A_MILLION, 1024, 0.2),
    ):
        cluster, clock, busy, memory = simulate(repeats, cores, task_seconds, batch_cost)
        size = f"{cluster.tasks:,}", f"{cores:,}", seconds(task_seconds), seconds(clock)
        shares = f"{cluster.work / cores / clock:.0%}", f"{cluster.tasks / busy:,.0f}"
        row(*size, *shares, f"{memory / 1e9:.2f} GB")
