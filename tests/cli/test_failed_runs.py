"""Estimators that misbehave, and streams and disks that fail."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

from tenfold.storage.result_store import ResultStore
from tests.running import COMMAND
from tests.service.jobs import rig

ESTIMATOR = """
import ctypes, sys
import numpy as np

print("printed on import")

class Unruly:
    _estimator_type = "regressor"

    def __init__(self):
        self.fault = "absent"

    def get_params(self, deep=False):
        return {"fault": self.fault}

    def set_params(self, fault):
        self.fault = fault
        return self

    def fit(self, x, y):
        print("printed from Python")
        ctypes.CDLL(None).puts(b"printed from C")
        if self.fault == "exit":
            sys.exit()
        if self.fault == "crash":
            ctypes.string_at(0)

    def predict(self, x):
        return np.zeros(len(x))
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "unruly.py").write_text(ESTIMATOR)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    def run(faults, redirection=""):
        models = rig.gated(f"fault = {faults}").replace("gated.Gated", "unruly.Unruly")
        arguments = ["run", rig.write_plan(tmp_path, models), "--allow-package", "unruly", "--json"]
        shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", COMMAND]
        return subprocess.run([*shell, *arguments], cwd=tmp_path, capture_output=True, text=True)

    return run


def test_an_exit_fails_its_candidate_and_prints_stay_out_of_the_json(run):
    done = run(["exit", "absent"])
    assert done.returncode == 0, done.stderr
    failures = [text for text in json.loads(done.stdout)["warnings"] if "sys.exit" in text]
    assert ["fault = exit" in text for text in failures] == [True]
    assert all(f"printed {how}" in done.stderr for how in ("on import", "from Python", "from C"))


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_a_run_needs_no_standard_error(run, redirection):
    done = run(["absent"], redirection)
    assert done.returncode == 0
    assert json.loads(done.stdout)["chosen_model"] == "sklearn"


def test_a_crash_on_threads_says_what_to_do(run, home):
    done, log = run(["crash"]), home / "logs" / "tenfold.log"
    assert done.returncode == -signal.SIGSEGV
    assert all(part in done.stderr for part in ("Segmentation fault", "--ray local", str(log)))
    assert "unruly.py" in log.read_text()


def test_an_unexpected_error_names_the_log_that_has_its_traceback(home):
    code = "import tenfold_cli.main as cli; cli.app = lambda: 1 / 0; cli.main()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    log = home / "logs" / "tenfold.log"
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "ZeroDivisionError" in done.stderr
    assert str(log) in done.stderr
    assert "Traceback" in log.read_text()
    assert log.stat().st_mode & 0o077 == 0


def test_clean_frees_a_full_disk(home, tmp_path, monkeypatch):
    with ResultStore(home, ["data"]) as store:
        store.put_many({f"{i:032x}": bytes(10_000) for i in range(100)})
    script = """
    mount -t tmpfs -o size=2m none "$TENFOLD_HOME" || exit 77
    cp -a "$1/." "$TENFOLD_HOME"
    cat /dev/zero >"$TENFOLD_HOME/filler"
    "$0" clean --json && head -c 1000000 /dev/zero >"$TENFOLD_HOME/room"
    """
    unshare = ["unshare", "--mount", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("this system gives a process no small disk of its own")
    monkeypatch.setenv("TENFOLD_HOME", str(tmp_path))
    done = subprocess.run([*unshare, "sh", "-c", script, COMMAND, home], capture_output=True)
    if done.returncode == 77:
        pytest.skip("this system lets a process mount nothing")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["freed_bytes"] > 1_000_000
