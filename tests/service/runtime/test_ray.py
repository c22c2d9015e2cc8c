"""The embedded Ray, and a host program's own. Clusters are in tests/cluster."""

import ipaddress
import json
import os
import signal
import subprocess
import sys
import tempfile
import tomllib
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tenfold.errors import TenfoldError
from tenfold.runtime import choice, ray_version, worker
from tenfold.runtime.fingerprint import fingerprint
from tenfold.runtime.startup import start_engine
from tenfold_workers.jit import cache
from tenfold_workers.tasks import warmup
from tests.running import experiment_of, friedman, model, table_of
from tests.service.jobs import rig

LEARNERS = """
[[models]]
learner = "forest"
params = { trees = 20, node_size = [3, 10] }
[[models]]
learner = "boost"
params = { rounds = 60, learning_rate = 0.3, random_cuts = true, row_fraction = 0.8 }
[[models]]
learner = "ensemble"
[[models]]
learner = "knn"
params = { k = [1, 5] }
[[models]]
learner = "lasso"
"""
HOST = """
import json, sys
import numpy as np, ray, tenfold
from ray._private.node import Node
from tenfold.runtime.startup import start_engine
from tenfold.runtime.ray import _Ray
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.datasets import Datasets, to_arrow

Node.start_api_server = lambda *_, **__: None
ray.init("local", num_cpus=1, _memory=10**9, object_store_memory=80 * 2**20)
tenfold.run(sys.argv[1], out=sys.argv[2], ray="local")

@ray.remote
def mapping(batch):
    address = Datasets(batch)[0].x.blocks[-1].ctypes.data
    for line in open("/proc/self/maps"):
        start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
        if start <= address < end:
            return line

dataset = Dataset.of(np.full((50_000, 4), 0.1), np.ones(50_000))
shared, _ = _Ray(can_grow=False).share(to_arrow([dataset]))
with start_engine("local", None) as engine:
    try:
        engine.check_memory(3 * 10**9)
    except tenfold.InputError as error:
        print(json.dumps([ray.get(mapping.remote(shared)), str(error)]))
"""
WARM_UP = """
from tenfold.runtime import worker
from tenfold_workers.tasks import warmup

warmup.warm_up = print
worker._compile("knn", 2)
"""


@pytest.fixture
def env(tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as short:
        yield rig.environment(tmp_path) | {"TMPDIR": short}


def run_on_ray(env, plan, out):
    command = [rig.TENFOLD, "run", plan, "--ray", "local", "--allow-package", "gated", "--out", out]
    # The product must see to its own safety.
    plain = {name: value for name, value in env.items() if not name.startswith("RAY_")}
    return subprocess.Popen(command, env=plain, stderr=subprocess.PIPE, process_group=0)


def assert_nothing_is_left(env, processes):
    assert "raylet" in processes.values()
    assert not any(map(rig.alive, processes))
    assert [path.name for path in Path(env["TMPDIR"]).iterdir() if "ray" in path.name] == []


def named_family(process):
    found = {}
    for member in rig.family(process.pid):
        with suppress(psutil.NoSuchProcess):
            found[member] = member.name()
    return found


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_the_embedded_ray_is_private_and_gives_the_tables_of_threads(env, tmp_path):
    broken = rig.gated('fault = "raise"') + 'name = "broken"\n'
    plan, gate = rig.write_plan(tmp_path, LEARNERS + rig.gated("alpha = 1") + broken), rig.Gate(env)
    plan.write_text(plan.read_text().replace(rig.QUICK, "[outer]\nfolds = 3\n"))
    gate.reset(allow=0)
    with run_on_ray(env, plan, tmp_path / "ray") as run:
        try:
            gate.held(1)
            processes = named_family(run)
            sockets = [c for c in psutil.net_connections() if c.pid in {p.pid for p in processes}]
            (raylet,) = (process for process, name in processes.items() if name == "raylet")
            settings = raylet.environ()
        finally:
            gate.open()
        _, errors = run.communicate(timeout=240)
    assert run.returncode == 0, errors
    log = tmp_path / "home" / "logs" / "tenfold.log"
    assert bytes(log) in errors
    assert 'raise ValueError("this candidate is broken")' in log.read_text()
    assert sockets
    assert all(is_loopback(end.ip) for c in sockets for end in (c.laddr, c.raddr) if end)
    assert (settings["RAY_AUTH_MODE"], len(settings["RAY_AUTH_TOKEN"])) == ("token", 64)
    assert_nothing_is_left(env, processes)

    options = [
        "--ray",
        "off",
        "--workers",
        1,
        "--allow-package",
        "gated",
        "--out",
        tmp_path / "off",
    ]
    rig.tenfold(env | {"TENFOLD_HOME": str(tmp_path / "other")}, "run", plan, *options)
    assert rig.tables(tmp_path / "ray") == rig.tables(tmp_path / "off")


@pytest.mark.parametrize("moment", ["starting", "fitting"])
def test_ctrl_c_leaves_nothing(env, tmp_path, moment):
    gate = rig.Gate(env)
    gate.reset(allow=0)
    with run_on_ray(env, rig.write_plan(tmp_path, rig.gated()), tmp_path / "report") as run:
        if moment == "fitting":
            gate.held(1)
        rig.until(lambda: "raylet" in named_family(run).values())
        processes = named_family(run)
        os.killpg(run.pid, signal.SIGINT)
        _, errors = run.communicate(timeout=60)
    assert run.returncode == 130
    assert b"Traceback" not in errors
    assert_nothing_is_left(env, processes)


def test_a_host_programs_ray_is_used_and_left_running(env, tmp_path):
    command = [sys.executable, "-c", HOST, rig.write_plan(tmp_path), tmp_path / "report"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    mapping, refusal = json.loads(done.stdout.splitlines()[-1])
    assert "plasma" in mapping
    assert "needs about 3 GB of memory, and the largest machine offers 1 GB" in refusal
    assert rig.manifest(tmp_path / "report")["tasks"]["computed"] > 0


@pytest.mark.parametrize("name", ["numpy", "tenfold_workers", "xgboost"])
def test_a_node_with_other_code_is_refused(name):
    estimators = ["xgboost.XGBRegressor"]
    with pytest.raises(TenfoldError, match=rf"has {name} .+, and the job was started with 1\.0"):
        worker._check_code(fingerprint(estimators) | {name: "1.0"}, estimators)


def test_a_node_without_the_estimator_is_named():
    with pytest.raises(TenfoldError, match=r"A worker on \S+ cannot run.*cannot be imported"):
        worker._check_code(fingerprint(), ["absent.Estimator"])


def test_only_the_first_worker_warms_up_until_the_code_or_the_cache_changes(tmp_path, monkeypatch):
    warmed = []
    monkeypatch.setattr(cache, "kernel_folder", lambda: tmp_path)
    monkeypatch.setattr(warmup, "warm_up", lambda *arguments: warmed.append(arguments))

    def start_worker(learner):
        warmed.clear()
        worker._compile.cache_clear()
        worker._compile(learner, 2)
        return warmed == [(learner, 2)]

    assert [start_worker(own) for own in ("forest", "forest", "knn")] == [True, False, True]
    for file in tmp_path.iterdir():
        file.unlink()
    assert [start_worker("knn"), start_worker("knn")] == [True, False]
    monkeypatch.setattr(worker, "fingerprint", lambda: {"tenfold": "another"})
    assert start_worker("knn")


def test_each_cpu_model_has_its_own_warm_up_marker(tmp_path):
    def start_worker(**variables):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)} | variables
        return subprocess.check_output([sys.executable, "-c", WARM_UP], env=env, text=True)

    assert start_worker() == "knn 2\n"
    assert start_worker(NUMBA_CPU_NAME="generic") == "knn 2\n"
    assert start_worker() == ""


@pytest.mark.parametrize(
    ("variables", "model_options"),
    [({"SLURM_JOB_NUM_NODES": "4", "SLURMD_NODENAME": "n1"}, {}), ({}, {"timeout": 60})],
    ids=["four nodes", "timeout"],
)
def test_job_that_needs_ray_fails_with_an_unchecked_release(monkeypatch, variables, model_options):
    monkeypatch.setattr(ray_version, "version", lambda name: "2.999.0")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    experiment = experiment_of(table_of(*friedman(50)), [model("lasso") | model_options])
    engine_name = choice.choose_engine(experiment, "auto", 1)
    with (
        pytest.raises(TenfoldError, match=r"Ray 2\.999\.0.*--ray off"),
        start_engine(engine_name, 1),
    ):
        pass


def test_ray_requirement_excludes_unchecked_releases():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    (requirement,) = (line for line in project["dependencies"] if line.startswith("ray"))
    major, minor = map(int, ray_version.NEWEST_EMBEDDED.split("."))
    assert requirement.endswith(f",<{major}.{minor + 1}")
