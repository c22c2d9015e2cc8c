"""`tenfold run` under a real Slurm, whose nodes are separate hosts."""

import shutil
from contextlib import suppress
from functools import partial

import pytest

from tests.cluster.network import Network
from tests.cluster.slurm import MEGABYTES, Slurm
from tests.service.jobs import rig
from tests.service.jobs.rig import until

NODES = ("n1", "n2", "n3", "n4")
ALLOWED_FITS = 10


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("slurm"), ["login", *NODES]) as network:
        yield network


@pytest.fixture(scope="module")
def slurm(network):
    return Slurm(network, network.hosts["login"], [network.hosts[name] for name in NODES])


@pytest.fixture(autouse=True)
def gate(network, slurm):
    """Each test starts with no results, and must leave nothing running and call nobody."""
    shutil.rmtree(network.exported / "home", ignore_errors=True)
    gate = rig.Gate(network.env)
    gate.reset()
    yield gate
    gate.open()
    network.hosts["login"].run("scancel", "--user=root")
    for output in network.exported.glob("*.out"):
        print(output.read_text())
        output.unlink()
    assert_nothing_runs(network)
    assert network.attempts_to_leave() == {}


def assert_nothing_runs(network, after_seconds=5):
    def left():
        lines = ((name, line) for name, host in network.hosts.items() for line in host.processes())
        return [(name, line[:200]) for name, line in lines if "ray" in line or "python" in line]

    with suppress(AssertionError):
        until(lambda: not left(), after_seconds)
    assert left() == []


def running(plan, out):
    return rig.TENFOLD, "run", plan, "--allow-package", "gated", "--out", out


def midway(slurm, gate, plan, out, options):
    """A job with some tasks stored, and a fit held up on both n1 and n2."""
    gate.reset(allow=ALLOWED_FITS)
    job = slurm.submit(f"--nodes=2 --exclude=n3,n4 {options}", *running(plan, out))
    until(lambda: gate.hosts_held() == {"n1", "n2"})
    return job


def assert_resumed(network, slurm, job, out, on_threads):
    assert slurm.wait(job) == "COMPLETED"
    assert rig.tables(network.exported / out) == on_threads
    tasks = rig.manifest(network.exported / out)["tasks"]
    assert tasks["reused"] >= ALLOWED_FITS // 2
    assert f"Reused {tasks['reused']} of {tasks['total']} tasks" in slurm.output(job)


def test_two_jobs_share_nodes_each_with_its_own_ray_cores_and_memory(
    network, slurm, gate, plan, on_threads
):
    gate.reset(allow=0)
    jobs = [slurm.submit("--nodes=2 --exclude=n3,n4", *running(plan, out)) for out in "ab"]
    until(lambda: len(list(gate.folder.glob("held-*"))) == 4)
    for name in ("n1", "n2"):
        raylets = [line for line in network.hosts[name].processes() if "raylet/raylet" in line]
        assert len(raylets) == 2
        for line in raylets:
            assert "CPU,1," in line
            assert f",memory,{int(0.85 * (MEGABYTES // 2) * 2**20)}" in line
    gate.open()
    for job, out in zip(jobs, "ab", strict=True):
        assert slurm.wait(job) == "COMPLETED"
        assert "on 2 cores" in slurm.output(job)
        assert rig.tables(network.exported / out) == on_threads
    assert_nothing_runs(network, after_seconds=0)
    for host in network.hosts.values():
        assert not [name for name in host.temporary_files() if "ray" in name]


def test_a_cancelled_job_leaves_nothing_and_resumes_on_other_nodes(
    network, slurm, gate, plan, on_threads
):
    job = midway(slurm, gate, plan, "cancelled", "")
    network.hosts["login"].run("scancel", job)
    assert slurm.wait(job) == "CANCELLED"
    assert "Traceback" not in slurm.output(job)
    assert_nothing_runs(network)
    assert not (network.exported / "cancelled").exists()

    gate.reset()
    job = slurm.submit("--ntasks=3 --exclude=n1,n2", *running(plan, "cancelled"))
    assert_resumed(network, slurm, job, "cancelled", on_threads)
    assert "on 3 cores" in slurm.output(job)
    assert gate.hosts() <= {"n3", "n4"}


def test_a_requeued_job_resumes_on_other_nodes(network, slurm, gate, plan, on_threads):
    job = midway(slurm, gate, plan, "requeued", "--requeue")
    slurm.control("requeue", job)
    until(lambda: slurm.state(job) == "PENDING")
    gate.reset()
    slurm.control("update", f"JobId={job}", "ExcNodeList=n1,n2", "StartTime=now")
    assert_resumed(network, slurm, job, "requeued", on_threads)
    assert gate.hosts() <= {"n3", "n4"}


def test_a_job_at_its_time_limit_says_so_and_resumes_on_threads(
    network, slurm, gate, plan, on_threads
):
    job = midway(slurm, gate, plan, "late", "--time=10")
    slurm.control("update", f"JobId={job}", "EndTime=now+2")
    assert slurm.wait(job) == "TIMEOUT"
    assert "Finished tasks are kept" in slurm.output(job)
    gate.reset()
    assert_resumed(network, slurm, slurm.submit("", *running(plan, "late")), "late", on_threads)


def test_from_salloc_no_task_runs_on_the_login_node(network, gate, plan, on_threads):
    salloc = ["salloc", "--nodes=2", "--cpus-per-task=2", "--exclude=n3,n4"]
    gate.reset(allow=0)
    process = network.hosts["login"].start(*salloc, *running(plan, "salloc"))
    until(lambda: len(list(gate.folder.glob("held-*"))) == 4)
    gate.open()
    assert process.wait(120) == 0
    assert rig.tables(network.exported / "salloc") == on_threads
    assert gate.hosts() == {"n1", "n2"}


def test_a_service_in_a_job_uses_every_node(network, slurm, gate, plan, on_threads):
    gate.reset(allow=0)
    slurm.submit("--nodes=2 --exclude=n3,n4", rig.TENFOLD, "serve", "--allow-package", "gated")
    client = partial(network.hosts["n1"].run, rig.TENFOLD)
    until(lambda: client("jobs", status=None).returncode == 0)
    job = client("submit", plan).stdout.strip()
    until(lambda: gate.hosts_held() == {"n1", "n2"})
    gate.open()
    client("wait", job)
    client("fetch", job, "--out", "served")
    assert rig.tables(network.exported / "served") == on_threads


def test_a_job_array_shares_a_state_folder_and_a_folder_of_reports(
    network, slurm, plan, on_threads
):
    script = '"$@" "reports/$SLURM_ARRAY_TASK_ID"'
    for size, expected_to_reuse in ((8, False), (2, True)):
        shutil.rmtree(network.exported / "reports", ignore_errors=True)
        slurm.submit(f"--array=1-{size}", "sh", "-c", script, "sh", *running(plan, "")[:-1])
        until(lambda: not network.hosts["login"].run("squeue", "--noheader").stdout)
        reports = list((network.exported / "reports").iterdir())
        assert len(reports) == size
        for report in reports:
            assert rig.tables(report) == on_threads
            assert not (expected_to_reuse and rig.manifest(report)["tasks"]["computed"])
