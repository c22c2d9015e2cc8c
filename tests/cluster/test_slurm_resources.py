"""Ray gets the whole allocation, under CPU binding and with another job's variables inherited."""

import json
import re
import shlex
import sys

import pytest

from tests.cluster.network import Network
from tests.cluster.slurm import MEGABYTES, Slurm
from tests.service.jobs import rig

PRINT_ALLOCATION = """
from tenfold.machine import usable_memory
from tenfold.runtime.allocation import allocation_to_fill
print("allocation", bool(allocation_to_fill()), usable_memory() // 2**20)
"""
PRINT_RAY_NODES = """
import json, ray
from tenfold.runtime.allocation import allocation_to_fill
from tenfold.runtime.startup import start_engine

with start_engine("slurm" if allocation_to_fill() else "local", None):
    resources = {node["NodeManagerHostname"]: node["Resources"] for node in ray.nodes()}
    nodes = {name: [r["CPU"], r["memory"]] for name, r in resources.items() if "CPU" in r}
    print("nodes", json.dumps(nodes))
"""
CHILD_OPTIONS = "--nodes=2 --exclusive --exclude=n3"


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("affinity"), ["login", "n1", "n2", "n3"]) as network:
        (network.exported / "allocation.py").write_text(PRINT_ALLOCATION)
        (network.exported / "nodes.py").write_text(PRINT_RAY_NODES)
        yield network


@pytest.fixture(scope="module")
def slurm(network):
    nodes = [network.hosts[name] for name in ("n1", "n2", "n3")]
    task_settings = "TaskPlugin=task/affinity\nTaskPluginParam=autobind=cores"
    return Slurm(network, network.hosts["login"], nodes, task_settings, smt_nodes=["n3"])


@pytest.fixture(autouse=True)
def isolation(network, slurm):
    yield
    network.hosts["login"].run("scancel", "--user=root")
    assert network.attempts_to_leave() == {}


def run_batch_job(slurm, options, *command, expected_state="COMPLETED"):
    job = slurm.submit(options, *command)
    assert slurm.wait(job) == expected_state, slurm.output(job)
    return slurm.output(job)


def run_in_terminal(network, command):
    return network.hosts["login"].run("script", "-qec", command, "/dev/null").stdout


def build_child_command(options, script):
    """Return a command that submits `script`, waits for it and prints its output."""
    wrapped = shlex.quote(f"{sys.executable} {script}")
    return f"sbatch --wait --output=child.out {options} --wrap {wrapped}; cat child.out"


def parse_ray_nodes(output):
    return json.loads(re.search(r"nodes (\{.*\})", output)[1])


def assert_ray_nodes(output, node_names, megabytes=MEGABYTES):
    assert "Slurm job" not in output
    expected = {name: [2, int(0.85 * megabytes * 2**20)] for name in node_names}
    assert parse_ray_nodes(output) == expected


@pytest.mark.parametrize("hint", ["", "--hint=nomultithread"], ids=["autobind", "nomultithread"])
def test_batch_job_gets_every_core_under_cpu_binding(slurm, hint):
    output = run_batch_job(slurm, f"{CHILD_OPTIONS} {hint}", sys.executable, "nodes.py")
    assert_ray_nodes(output, ["n1", "n2"])


def test_nomultithread_counts_one_thread_per_core(slurm):
    options = "--nodelist=n1,n3 --nodes=2 --exclusive --hint=nomultithread"
    output = run_batch_job(slurm, options, sys.executable, "nodes.py")
    assert "Slurm job" not in output
    nodes = parse_ray_nodes(output)
    assert nodes["n1"][0] == 2
    assert nodes["n3"] == [1, int(0.85 * (MEGABYTES // 2) * 2**20)]


def test_terminal_bound_to_one_core_gets_every_core(network):
    output = run_in_terminal(network, f"srun {CHILD_OPTIONS} --pty {sys.executable} nodes.py")
    assert_ray_nodes(output, ["n1", "n2"])


def test_sbatch_inside_a_job_step_gets_the_requested_nodes_and_memory(slurm):
    command = build_child_command(CHILD_OPTIONS, "nodes.py")
    output = run_batch_job(slurm, "--nodelist=n3 --mem=200", "srun", "sh", "-c", command)
    assert_ray_nodes(output, ["n1", "n2"])


def test_salloc_inside_a_job_runs_tasks_on_its_single_node(slurm):
    command = "salloc", "--nodelist=n1", "--exclusive", "--mem=2560", sys.executable, "nodes.py"
    output = run_batch_job(slurm, "--nodelist=n3 --mem-per-cpu=200", *command)
    assert_ray_nodes(output, ["n1"], megabytes=2560)


@pytest.mark.parametrize(
    ("parent_option", "child_option", "expected_megabytes"),
    [("--mem-per-cpu=200", "--mem=1536", 1536), ("--mem=200", "--mem-per-cpu=1G", 2048)],
)
def test_inherited_memory_variable_is_ignored(
    slurm, parent_option, child_option, expected_megabytes
):
    command = build_child_command(f"{CHILD_OPTIONS} {child_option}", "allocation.py")
    output = run_batch_job(slurm, f"--nodelist=n3 {parent_option}", "sh", "-c", command)
    assert f"allocation True {expected_megabytes}\n" in output


def test_step_with_an_inherited_pty_port_stays_on_its_node(network):
    step = f"env SLURM_MEM_PER_NODE=500 srun --overlap {sys.executable} allocation.py"
    output = run_in_terminal(network, f"srun {CHILD_OPTIONS} --pty {step}")
    assert output.count("allocation False 500") == 2


def test_step_that_leaves_cpus_idle_warns(slurm, plan):
    command = rig.TENFOLD, "run", plan, "--allow-package", "gated", "--out", "step-report"
    output = run_batch_job(slurm, CHILD_OPTIONS, "srun", "--nodes=1", "--ntasks=1", *command)
    assert "uses 1 of the 4 CPUs" in output


def test_job_fails_when_ray_starts_on_no_other_node(network, slurm):
    (network.exported / "broken").mkdir()
    (network.exported / "broken" / "sitecustomize.py").write_text(
        "import socket, sys\nif socket.gethostname() == 'n2':\n    sys.modules['ray'] = None\n"
    )
    command = "env", "PYTHONPATH=broken", sys.executable, "nodes.py"
    output = run_batch_job(slurm, CHILD_OPTIONS, *command, expected_state="FAILED")
    assert "srun exited with status 1 before Ray was running on any other node" in output
