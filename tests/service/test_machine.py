import json
import os
import subprocess
import sys

import pytest

from tenfold import machine

HOST = """
import json, os, numpy
from threadpoolctl import threadpool_info, threadpool_limits
from tenfold.runtime.thread_limits import single_threaded_libraries

def counts():
    return [pool["num_threads"] for pool in threadpool_info()]

threadpool_limits(3)
before = dict(os.environ)
with single_threaded_libraries():
    with single_threaded_libraries():
        import scipy.linalg
    during = counts()
print(json.dumps([during, counts(), before == dict(os.environ)]))
"""


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000", "memory.max": "1000000"},
        {
            "cpu/cpu.cfs_quota_us": "100000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "1000000",
        },
    ],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, files):
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 1_000_000)


@pytest.mark.parametrize(
    ("own", "limit"),
    [
        ("0::/slurm/job_7/step_0/task_0", "slurm/job_7/memory.max"),
        (
            "5:cpu,cpuacct:/\n4:memory:/slurm/job_7/step_0\n0::/system.slice/slurmd",
            "memory/slurm/job_7/memory.limit_in_bytes",
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_the_limit_of_a_parent_control_group_counts(tmp_path, monkeypatch, own, limit):
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(own)
    (tmp_path / limit).with_name("step_0").mkdir(parents=True)
    (tmp_path / limit).write_text("5000000\n")
    (tmp_path / limit).with_name("step_0").joinpath("memory.max").write_text("max\n")
    assert machine.usable_memory() == 5_000_000


@pytest.mark.parametrize("variable", ["SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"])
def test_a_slurm_jobs_share_counts_on_its_nodes_alone(monkeypatch, variable):
    monkeypatch.setenv(variable, "300")
    assert machine.usable_memory() > 300 * 2**20
    monkeypatch.setenv("SLURMD_NODENAME", "n1")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 300 * 2**20)


def test_smaller_memory_variable_applies_when_scontrol_is_unavailable(monkeypatch, tmp_path):
    variables = {"JOB_ID": "7", "CPUS_ON_NODE": "2", "MEM_PER_CPU": "100", "MEM_PER_NODE": "300"}
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("SLURMD_NODENAME", "n1")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert machine.usable_memory() == 200 * 2**20


def test_without_limits_affinity_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 4, 9}, raising=False)
    (tmp_path / "cpu.max").write_text("max 100000")
    assert machine.usable_cores() == 3


def test_libraries_that_load_later_are_limited_too_and_all_are_restored():
    during, after, same_environment = json.loads(
        subprocess.check_output([sys.executable, "-c", HOST])
    )
    assert len(during) > 1
    assert set(during) == {1}
    assert set(after) == {3}
    assert same_environment
