"""A service on a Ray cluster of separate hosts, whose links fail. The head has no cores."""

import re
import sys
import time

import pytest

from tests.cluster.network import Network
from tests.service.jobs import rig
from tests.service.jobs.rig import until

ALLOWED_FITS = 10
DEAD_AFTER_SECONDS = 12
SETTINGS = rig.OFF_THE_NETWORK | {
    "RAY_AUTH_MODE": "token",
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_timeout_ms": "2000",
    "RAY_health_check_failure_threshold": str(DEAD_AFTER_SECONDS // 3),
}
HEAD = """
import signal, sys
from tenfold.runtime.ray_embedded import embedded_ray
with embedded_ray(0, sys.argv[1]) as head:
    print("head", head.address, head.token, flush=True)
    signal.pause()
"""
NODE = '(echo "$1"; exec sleep infinity) | "$0" -P -m tenfold.runtime.slurm.node head'


class Cluster:
    """Started as under Slurm, as `ray start` looks for a route to a public address."""

    def __init__(self, network):
        self.network, self.head = network, network.hosts["head"]
        network.env |= SETTINGS
        log = self.head.start(sys.executable, "-Pc", HEAD, self.head.address).log
        found = until(lambda: re.search(r"^head (\S+) (\S+)\n", log.read_text(), re.MULTILINE))
        address, token = self._head = found.groups()
        options = ["--ray", address, "--allow-package", "gated"]
        self.head.start(rig.TENFOLD, "serve", *options, env={"RAY_AUTH_TOKEN": token})
        until(lambda: self.head.run(rig.TENFOLD, "jobs", status=None).returncode == 0)

    def add(self, name):
        step = {"SLURMD_NODENAME": name, "SLURM_CPUS_ON_NODE": "1", "SLURM_LAUNCH_NODE_IPADDR": "-"}
        command = "sh", "-c", NODE, sys.executable, " ".join(self._head)
        node = self.network.hosts[name].start(*command, env=step)
        until(lambda: "joined" in node.log.read_text())

    def tenfold(self, *arguments):
        return self.head.run(rig.TENFOLD, *arguments).stdout.strip()

    def tables(self, job):
        self.tenfold("wait", job)
        self.tenfold("fetch", job, "--out", job)
        return rig.tables(self.network.exported / job)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("hosts"), ["head", "w1", "w2", "w3"]) as network:
        cluster = Cluster(network)
        cluster.add("w1")
        cluster.add("w2")
        yield cluster


@pytest.fixture
def gate(cluster):
    gate = rig.Gate(cluster.network.env)
    yield gate
    gate.open()
    assert "head" not in gate.hosts()
    assert cluster.network.attempts_to_leave() == {}


@pytest.fixture
def job(cluster, gate, plan):
    """With some tasks finished, and a fit held up on both workers."""
    cluster.tenfold("clean")
    gate.reset(allow=ALLOWED_FITS)
    job = cluster.tenfold("submit", plan)
    until(lambda: len(gate.hosts_held()) == 2)
    return job


def test_a_small_job_runs_beside_long_tasks_and_never_on_the_head(
    cluster, gate, job, on_threads, tmp_path
):
    before = gate.fits().total()
    small = cluster.tenfold("submit", rig.write_plan(tmp_path, rig.gated("alpha = 7")))
    for count in range(1, 5):  # Each time that its task is cancelled, Ray places another.
        until(lambda count=count: gate.fits().total() >= before + count)
        cluster.tenfold("cancel", small)
        until(lambda count=count: cluster.tenfold("logs", small).count("Stopped.") == count)
        cluster.tenfold("resume", small)
    cluster.tenfold("cancel", small)
    gate.open()
    assert cluster.tables(job) == on_threads


def test_a_link_that_heals_in_time_costs_no_task(cluster, gate, job, on_threads):
    cluster.network.cut(worker := cluster.network.hosts["w1"])
    gate.open()
    time.sleep(DEAD_AFTER_SECONDS / 4)
    cluster.network.heal(worker)
    assert cluster.tables(job) == on_threads
    assert "again" not in cluster.tenfold("logs", job)


def test_a_slow_link_carries_the_data_and_the_results(cluster, gate, tmp_path):
    table = rig.write_table(tmp_path / "long.csv", rows=30_000)
    plan = rig.write_plan(tmp_path, rig.gated(), data=table)
    cluster.network.slow_down(cluster.network.hosts["w2"], "2mbit")
    gate.reset(allow=0)
    job = cluster.tenfold("submit", plan)
    until(lambda: gate.hosts_held() == {"w1", "w2"})
    gate.open()
    found = cluster.tables(job)
    options = ["--ray", "off", "--allow-package", "gated", "--out", tmp_path / "threads"]
    rig.tenfold(rig.environment(tmp_path), "run", plan, *options)
    assert found == rig.tables(tmp_path / "threads")
    assert "again" not in cluster.tenfold("logs", job)


def test_a_host_is_lost_another_is_cut_off_and_a_late_joiner_takes_over_until_it_is_back(
    cluster, gate, job, on_threads
):
    cut_off, lost = (cluster.network.hosts[name] for name in ("w1", "w2"))
    for host in (cut_off, lost):
        cluster.network.cut(host)
    lost.power_off()
    gate.reset(allow=0)
    cluster.add("w3")
    until(lambda: cluster.tenfold("logs", job).count("Trying a task again") == 2, seconds=150)
    until(lambda: "w3" in gate.hosts())

    cluster.network.heal(cut_off)
    until(lambda: "w1" in gate.hosts())
    gate.open()
    assert cluster.tables(job) == on_threads


def test_a_second_service_on_another_host_is_refused_though_no_lock_shows(cluster):
    other = cluster.network.hosts["w3"]
    assert "on the host head" in other.run(rig.TENFOLD, "serve", "--ray", "off", status=1).stderr
    assert "on the host head" in other.run(rig.TENFOLD, "jobs", status=1).stderr
    assert cluster.tenfold("jobs")
