"""Each failure, injected into a job on a real service on a three-node Ray cluster."""

import signal
import subprocess

import psutil
import pyarrow.parquet as pq
import pytest

from tenfold.runtime.dispatcher import ATTEMPTS
from tests.service.jobs import rig
from tests.service.jobs.rig import until

ALLOWED_FITS = 8


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("failures")


@pytest.fixture(scope="module")
def env(folder):
    return rig.environment(folder)


@pytest.fixture(scope="module")
def cluster(env):
    with rig.Cluster(env) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def service(env, cluster):
    with rig.Service(env, "--ray", cluster.address) as service:
        yield service


@pytest.fixture(scope="module")
def plan(folder):
    return rig.write_plan(folder, rig.gated())


@pytest.fixture(scope="module")
def undisturbed(env, folder, plan):
    """The tables and the fits of a run on threads."""
    alone = env | {"TENFOLD_HOME": str(folder / "alone")}
    options = ["--ray", "off", "--allow-package", "gated", "--out", folder / "undisturbed"]
    rig.tenfold(alone, "run", plan, *options)
    return rig.tables(folder / "undisturbed"), rig.Gate(env).fits()


@pytest.fixture
def gate(env, undisturbed):
    gate = rig.Gate(env)
    gate.reset()
    yield gate
    gate.open()


class Midway:
    """A job with some tasks finished, and a fit held up on each of the two cores."""

    def __init__(self, service, plan, gate, undisturbed, out):
        self._service, self._gate, self._undisturbed, self._out = service, gate, undisturbed, out
        service.client.clean()
        gate.reset(allow=ALLOWED_FITS)
        self.id = service.cli("submit", plan).stdout.strip()
        self.workers = gate.held(2)
        self.done = until(lambda: service.client.status(self.id).tasks_done)
        self._begun = gate.fits().total()

    def assert_ends_as_if_undisturbed(self):
        """Returns the manifest's count of tasks."""
        self._gate.open()
        self._service.report(self.id, self._out)
        tables, fits = self._undisturbed
        assert rig.tables(self._out) == tables
        assert self._gate.fits().keys() == fits.keys()
        # The baseline's tasks count as done too, but are not among the gate's fits.
        tasks = pq.read_table(self._out / "tasks.parquet").to_pylist()
        gated = [task for task in tasks if task["model"] != "baseline"]
        finished = max(self.done - (len(tasks) - len(gated)), sum(task["reused"] for task in gated))
        assert (self._gate.fits() - fits).total() <= self._begun - finished
        return rig.manifest(self._out)["tasks"]


@pytest.fixture
def job(service, plan, gate, undisturbed, tmp_path):
    return Midway(service, plan, gate, undisturbed, tmp_path / "report")


def test_a_killed_worker(service, job):
    job.workers[0].kill()
    job.assert_ends_as_if_undisturbed()
    assert "Trying a task again" in service.cli("logs", job.id).stdout


def test_a_lost_node_and_one_that_joins(cluster, job, gate):
    until(lambda: cluster.ask("requested_cores") > 2)
    cluster.ask("remove", job.workers[0].ppid())
    newcomer = cluster.ask("add", 1)
    until(lambda: newcomer in gate.nodes())
    job.assert_ends_as_if_undisturbed()
    until(lambda: cluster.ask("requested_cores") == 0)


def test_a_small_job_passes_a_large_one_which_is_then_cancelled_and_resumed(service, job, tmp_path):
    service.report(service.client.submit(rig.write_plan(tmp_path)), tmp_path / "small")
    assert service.client.status(job.id).state == "running"
    assert "Cancel it first" in service.cli("delete", job.id, status=2).stderr
    assert service.json("cancel", job.id)["state"] == "cancelled"
    until(lambda: not any(map(rig.alive, job.workers)), seconds=20)
    assert "was cancelled" in service.cli("wait", job.id, status=1).stderr
    assert service.json("resume", job.id)["state"] in ("queued", "running")
    assert job.assert_ends_as_if_undisturbed()["reused"] >= job.done


def test_a_killed_server_while_a_client_waits(service, job, gate):
    command = [rig.TENFOLD, "wait", job.id]
    with subprocess.Popen(command, env=service.client_env, stderr=subprocess.PIPE) as waiting:
        driver = service.driver()
        service.process.send_signal(signal.SIGKILL)
        assert any(b"does not answer" in line for line in waiting.stderr)
        service.start()
        until(lambda: not any(map(rig.alive, [driver, *job.workers])))
        assert job.assert_ends_as_if_undisturbed()["reused"] >= job.done
        waiting.communicate(timeout=60)
    assert waiting.returncode == 0


def test_a_dead_head(service, cluster, job):
    driver, server = service.driver(), psutil.Process(service.process.pid)
    cluster.ask("kill_head")
    until(lambda: not rig.alive(driver))
    assert service.client.status(job.id).state == "running"
    cluster.stop()
    cluster.start()
    assert job.assert_ends_as_if_undisturbed()["reused"] >= job.done
    assert rig.alive(server)
    assert "tenfold_driver_restarts_total 1" in service.http.get("/metrics").text


def test_failing_candidates_fail_alone_after_bounded_retries(service, gate, tmp_path):
    plan = rig.write_plan(tmp_path, rig.gated('fault = ["raise", "memory", "none"]'))
    report = service.report(service.client.submit(plan), tmp_path / "report")
    tuning = rig.tables(report)["tuning.parquet"]
    assert {c for c, won in zip(tuning["candidate"], tuning["selected"], strict=True) if won} == {2}
    warnings = " ".join(map(str, rig.manifest(report)["warnings"]))
    assert "this candidate is broken" in warnings
    assert f"out of memory, at the last of {ATTEMPTS} attempts" in warnings
