"""Worker processes, which `auto` takes for a job of many short tasks."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest

from tenfold.machine import usable_cores
from tenfold.runtime.choice import suits_processes
from tests.running import PLAIN, experiment_of, friedman, model, table_of
from tests.service.jobs import rig

pytestmark = pytest.mark.skipif(usable_cores() < 2, reason="one core takes threads")

LASSO = model("lasso", penalty=0.1)
LEAVE_ONE_OUT = {"outer": {"method": "loo"}} | PLAIN
SCRIPT = """
import sys, tenfold
print("started")
tenfold.run(sys.argv[1], out=sys.argv[2])
"""


@pytest.fixture
def plan(tmp_path):
    path = rig.write_plan(tmp_path, data=rig.write_table(tmp_path / "table.csv", rows=760))
    path.write_text(path.read_text().replace("folds = 3", 'method = "loo"'))
    return path


def workers_of(run):
    found = []
    for process in rig.family(run.pid):
        with suppress(psutil.Error):
            if "tenfold.runtime.processes" in process.cmdline():
                found.append(process)
    return found


@contextmanager
def running(tmp_path, *command):
    """Gives the run, once it has stored a result, and its workers."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=rig.environment(tmp_path), process_group=0, **pipes) as run:
        rig.until(lambda: list((tmp_path / "home" / "results").glob("*")))
        yield run, workers_of(run)


@pytest.mark.parametrize(
    ("rows", "own", "workers", "expected"),
    [
        (800, LASSO, None, True),
        (100, LASSO, None, False),
        (800, LASSO, 1, False),
        (800, LASSO | {"timeout": 60}, None, False),
        (800, model("forest", trees=500), None, False),
        (800, {"learner": "sklearn", "estimator": "sklearn.linear_model.Ridge"}, None, False),
    ],
)
def test_they_are_for_many_short_tasks_of_our_own_learners(rows, own, workers, expected):
    experiment = experiment_of(table_of(*friedman(rows)), [own], **LEAVE_ONE_OUT)
    assert suits_processes(experiment, workers) == expected


@pytest.mark.parametrize(("count", "expected"), [(19, False), (199, True)])
def test_each_permutation_of_a_block_counts_as_a_fit(count, expected):
    tuned = model("lasso", penalty=[0.1, 1])
    experiment = experiment_of(table_of(*friedman(200)), [tuned], permutations={"count": count})
    assert experiment.cost.tasks < 200
    assert suits_processes(experiment, None) == expected


def test_a_script_gets_the_tables_of_threads_though_a_worker_is_killed(tmp_path, plan):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    with running(tmp_path, sys.executable, script, plan, tmp_path / "report") as (run, workers):
        workers[0].kill()
        output, errors = run.communicate(timeout=120)
    assert (run.returncode, output) == (0, "started\n"), errors
    assert "Trying a task again: its worker died." in errors
    assert len(workers) > 1
    assert not any(map(rig.alive, workers))

    env = rig.environment(tmp_path / "other")
    rig.tenfold(env, "run", plan, "--ray", "off", "--out", tmp_path / "off")
    assert rig.tables(tmp_path / "report") == rig.tables(tmp_path / "off")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_they_end_with_the_run(tmp_path, plan, number, status):
    with running(tmp_path, rig.TENFOLD, "run", plan, "--out", tmp_path / "out") as (run, workers):
        os.killpg(run.pid, number)
        _, errors = run.communicate(timeout=60)
    assert run.returncode == status
    assert "Traceback" not in errors
    assert workers
    rig.until(lambda: not any(map(rig.alive, workers)))
