"""Reading Slurm's environment. Runs under a real one are in tests/cluster."""

import re

import pytest

from tenfold.errors import InputError
from tenfold.runtime.allocation import present_allocation
from tenfold.runtime.choice import choose_engine
from tenfold.runtime.startup import start_engine
from tests.running import experiment_of, friedman, model, table_of


@pytest.mark.parametrize(
    ("variables", "engine"),
    [
        ({}, "off"),
        ({"JOB_NUM_NODES": "1"}, "off"),
        ({"JOB_NUM_NODES": "3"}, "slurm"),
        ({"JOB_NUM_NODES": "3", "STEP_ID": "0"}, "off"),
        ({"JOB_NUM_NODES": "3", "STEP_ID": "0", "PTY_PORT": "40000"}, "slurm"),
    ],
    ids=["no job", "one node", "sbatch", "srun", "srun --pty"],
)
def test_auto_fills_an_allocation_unless_its_script_has_shared_it_out(
    monkeypatch, variables, engine
):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("SLURMD_NODENAME", "n1")
    experiment = experiment_of(table_of(*friedman(50)), [model("lasso")])
    assert choose_engine(experiment, "auto", None) == engine


def test_auto_leaves_the_login_node_for_a_single_allocated_node(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "1")
    experiment = experiment_of(table_of(*friedman(50)), [model("lasso")])
    assert choose_engine(experiment, "auto", None) == "slurm"


@pytest.mark.parametrize(
    ("variables", "workers", "expected_warning"),
    [
        ({"JOB_CPUS_PER_NODE": "1"}, None, None),
        ({"JOB_CPUS_PER_NODE": "64"}, 1, None),
        ({"JOB_CPUS_PER_NODE": "64"}, None, "1 of the 64 CPUs.*--cpu-bind"),
        ({"JOB_NUM_NODES": "3"}, None, "1 of the 3 CPUs.*3 nodes.*--ray slurm"),
        ({"JOB_NUM_NODES": "3", "STEP_ID": "0"}, None, "1 of the 3 CPUs.*without srun"),
    ],
)
def test_local_engine_warns_about_idle_cpus(
    monkeypatch, caplog, variables, workers, expected_warning
):
    for name, value in ({"JOB_NUM_NODES": "1", "CPUS_ON_NODE": "1"} | variables).items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("SLURMD_NODENAME", "n1")
    for _ in range(2):
        with start_engine("off", workers):
            pass
    assert len(caplog.messages) == bool(expected_warning)
    assert all(re.search(expected_warning, message) for message in caplog.messages)


def test_unequal_nodes_cores_add_up(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "4")
    monkeypatch.setenv("SLURM_JOB_CPUS_PER_NODE", "32(x2),16,1")
    assert present_allocation().cores == 81


def test_slurm_outside_a_job_is_refused():
    with pytest.raises(InputError, match="sbatch or salloc"), start_engine("slurm", None):
        pass
