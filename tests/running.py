"""Running tenfold as its users do, from Python and from the command line."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import tenfold
from tenfold.model_selection.resolve import resolve
from tenfold.plan.loading import parse_plan
from tenfold.tables.readers.frames import as_arrow
from tenfold_workers.tasks.execute import execute
from tenfold_workers.tasks.results import Completion
from tenfold_workers.tasks.specs import Task

COMMAND = str(Path(sys.executable).with_name("tenfold"))
PLAIN = {"importance": {"repeats": 0}}


def run(frame, models, data=None, **sections):
    """On threads, with the target `y` and, unless asked for, no importance."""
    plan = PLAIN | {"data": {"target": "y"} | (data or {}), "models": models} | sections
    out = tempfile.mkdtemp(dir=os.environ["TENFOLD_HOME"])
    return tenfold.run(plan, frame, out=out, ray="off")


def experiment_of(frame, models, **sections):
    plan = parse_plan({"data": {"target": "y"}, "models": models} | sections)
    return resolve(plan, as_arrow(frame))


def sweep_of(frame, models, **sections):
    return experiment_of(frame, models, **sections).sweeps[0]


def command(*arguments, cwd=None, status=0):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def model(learner, name=None, prep=None, **params):
    optional = {"name": name, "prep": prep}
    return {"learner": learner, "params": params} | {k: v for k, v in optional.items() if v}


def rows(report, table, **equal):
    """The rows with these values, where None stands for null."""
    frame = report[table].to_pandas()
    for column, value in equal.items():
        frame = frame[frame[column].isna() if value is None else frame[column] == value]
    return frame.reset_index(drop=True)


def estimate(report, name, metric):
    return rows(report, "summary", model=name, metric=metric).estimate.item()


def table_of(x, y, **columns):
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(x.shape[1])]).assign(y=y, **columns)


def friedman(n, seed=0, features=10):
    random = np.random.default_rng(seed)
    x = random.random((n, features))
    signal = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2
    return x, signal + 10 * x[:, 3] + 5 * x[:, 4] + random.normal(size=n)


def classes_of(y, count):
    edges = np.quantile(y, np.linspace(0, 1, count + 1)[1:-1])
    return np.array([f"c{k}" for k in range(count)])[np.digitize(y, edges)]


class Driver:
    """Runs a workflow with a plain loop. `answer` may replace a task's result."""

    def __init__(self, sweep, answer=lambda task, result: result):
        self.dataset = sweep.data.dataset
        self.answer = answer
        self.tasks = []
        self._results = {}

    def __call__(self, step):
        if isinstance(step, Task):
            self.tasks.append(step)
            if step.digest not in self._results:
                self._results[step.digest] = Completion.of(execute(step, self.dataset)).result
            return self.answer(step, self._results[step.digest])
        results = None
        try:
            while True:
                results = [self(each) for each in step.send(results)]
        except StopIteration as ending:
            return ending.value

    def distinct(self, kind):
        return {task.digest: task for task in self.tasks if isinstance(task, kind)}.values()
