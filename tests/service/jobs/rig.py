"""Real services and clusters on loopback, for tests and benchmarks."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
import pyarrow.parquet as pq

from tenfold.jobs.client.client import Client

HERE = Path(__file__).parent
TENFOLD = str(Path(sys.executable).with_name("tenfold"))
OFF_THE_NETWORK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
}
QUICK = """
[outer]
folds = 3
[importance]
repeats = 0
[dependence]
features = []
"""
LASSO = '[[models]]\nlearner = "lasso"\nparams = { penalty = [0.01, 0.1] }\n'


def gated(params="alpha = [0.1, 1.0, 10.0, 100.0]"):
    return f'[[models]]\nlearner = "sklearn"\nestimator = "gated.Gated"\nparams = {{ {params} }}\n'


def write_table(path, seed=0, rows=60):
    x = np.random.default_rng(seed).normal(size=(rows, 4))
    x[:, 3] += x[:, 0] - x[:, 1]
    np.savetxt(path, x, "%.6f", ",", header="a,b,c,y", comments="")
    return path


def write_plan(folder, models=LASSO, seed=0, data=None):
    path = data or write_table(folder / f"table-{seed}.csv", seed).name
    plan = folder / f"plan-{secrets.token_hex(4)}.toml"
    plan.write_text(f'[data]\npath = "{path}"\ntarget = "y"\n{QUICK}{models}')
    return plan


def environment(folder):
    """With a state folder, a Ray token and a gate of its own."""
    (folder / "gate").mkdir(parents=True, exist_ok=True)
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("TENFOLD", "RAY", "AWS"))}
    return (inherited | OFF_THE_NETWORK) | {
        "TENFOLD_HOME": str(folder / "home"),
        "GATED_FOLDER": str(folder / "gate"),
        "PYTHONPATH": str(HERE / "packages"),
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
    }


def tenfold(env, *arguments, status=0):
    command = [TENFOLD, *map(str, arguments)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def family(pid):
    with suppress(psutil.NoSuchProcess):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def tables(report):
    """All that must not depend on how the job ran: everything but times and memory."""
    found = {path.name: pq.read_table(path) for path in sorted(Path(report).glob("*.parquet"))}
    assert len(found) > 4
    return {name: table.to_pydict() for name, table in found.items() if name != "tasks.parquet"}


def manifest(report):
    return json.loads((Path(report) / "manifest.json").read_text())


class Gate:
    """The test's side of `gated.Gated`."""

    def __init__(self, env):
        self.folder = Path(env["GATED_FOLDER"])

    def reset(self, allow=None):
        for path in self.folder.iterdir():
            path.unlink()
        (self.folder / "fits").touch()
        if allow is not None:
            (self.folder / f"allow-{allow}").touch()

    def open(self):
        for path in self.folder.glob("allow-*"):
            path.unlink()

    def held(self, count):
        """Waits until so many processes are held up."""
        until(lambda: len(list(self.folder.glob("held-*"))) >= count)
        return [psutil.Process(int(path.name.split("-")[1])) for path in self.folder.glob("held-*")]

    def hosts_held(self):
        return {path.name.split("-", 2)[2] for path in self.folder.glob("held-*")}

    def column(self, index):
        return Counter(
            line.split()[index] for line in (self.folder / "fits").read_text().splitlines()
        )

    def fits(self):
        return self.column(0)

    def nodes(self):
        return {int(pid) for pid in self.column(2)}

    def hosts(self):
        return set(self.column(3))


class Service:
    def __init__(self, env, *options, prefix=()):
        self.env, self.port = env, free_port()
        self.home = Path(env["TENFOLD_HOME"])
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = env.setdefault("TENFOLD_TOKEN", secrets.token_hex(16))
        self.log = self.home.with_name("service.log")
        # The client shares no state folder with the service.
        elsewhere = str(self.home.with_name("laptop"))
        self.client_env = env | {"TENFOLD_HOME": elsewhere, "TENFOLD_SERVER": self.url}
        self.client = Client(self.url, self.token)
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=60,
            trust_env=False,
        )
        options = ["--port", self.port, "--allow-package", "gated", *options]
        self._command = [*prefix, TENFOLD, "serve", *map(str, options)]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        processes = family(self.process.pid)
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        kill(processes)
        if "PYTEST_CURRENT_TEST" in os.environ:
            print(self.log.read_text())

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, env=self.env, stdout=log, stderr=log)
        until(lambda: self.engine() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def engine(self):
        with suppress(httpx.TransportError):
            return self.http.get("/health").json()["engine"]

    def driver(self):
        return until(psutil.Process(self.process.pid).children)[0]

    def cli(self, *arguments, status=0):
        return tenfold(self.client_env, *arguments, status=status)

    def json(self, *arguments, status=0):
        return json.loads(self.cli(*arguments, "--json", status=status).stdout)

    def report(self, job, folder):
        ended = self.client.wait(job)
        assert ended.state == "succeeded", ended.error
        self.client.fetch(job, folder)
        return folder


class Cluster:
    """A head that takes no tasks, and two nodes that do."""

    def __init__(self, env, cores=1, object_store=80 * 2**20):
        self.port, self._cores, self._object_store = free_port(), cores, object_store
        self.address = f"127.0.0.1:{self.port}"
        self._folder = env["RAY_TMPDIR"] = tempfile.mkdtemp(prefix="ray-", dir="/tmp")
        self._env, self._seen = env, set()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def start(self):
        script = HERE / "cluster_process.py"
        self.process = subprocess.Popen(
            [sys.executable, "-P", script, str(self.port), str(self._object_store)],
            env=self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.nodes = [self.ask("add", self._cores) for _ in range(2)]

    def stop(self):
        kill({*self._seen, *family(self.process.pid)})
        self.process.communicate()

    def ask(self, *command):
        self._seen.update(family(self.process.pid))  # A killed node orphans its agents.
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())
