"""A state directory on a file system whose lock calls fail with ENOLCK."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.jobs import rig

INCREMENT_COUNT = 200
INCREMENT_COUNTER = f"""
from tenfold.storage.database import Database
from tenfold.storage.home import state_folder
from tenfold.storage.locks import select_local_lock_directory

directory = state_folder()
schema = "CREATE TABLE counter (value); INSERT INTO counter VALUES (0)"
database = Database(directory / "counter.sqlite", [schema], select_local_lock_directory(directory))
for _ in range({INCREMENT_COUNT}):
    with database.writing() as connection:
        (value,) = connection.execute("SELECT value FROM counter").fetchone()
        connection.execute("UPDATE counter SET value = ?", [value + 1])
print(value + 1)
"""


@pytest.fixture
def env(tmp_path):
    library_path = tmp_path / "no_locks.so"
    source_path = Path(__file__).with_name("no_locks.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library_path, source_path], check=True)
    (tmp_path / "local").mkdir()
    return rig.environment(tmp_path / "nfs") | {
        "LD_PRELOAD": str(library_path),
        "NO_LOCKS_DIRECTORY": str(tmp_path / "nfs"),
        "TMPDIR": str(tmp_path / "local"),
    }


def test_service_resumes_after_sigkill_and_excludes_a_second_service(
    env, plan, on_threads, tmp_path
):
    gate = rig.Gate(env)
    gate.reset(allow=8)
    with rig.Service(env, "--ray", "off") as service:
        job = service.client.submit(plan)
        gate.held(1)
        for directory in (env["TMPDIR"], str(tmp_path)):
            result = rig.tenfold(env | {"TMPDIR": directory}, "serve", "--port", 0, status=1)
            assert "Another service is running" in result.stderr
        rig.kill(rig.family(service.process.pid))
        service.process.wait()
        gate.open()
        service.start()
        assert rig.tables(service.report(job, tmp_path / "report")) == on_threads


def test_concurrent_transactions_lose_no_update(env):
    command = [sys.executable, "-c", INCREMENT_COUNTER]
    writers = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE) for _ in range(3)]
    assert max(int(writer.communicate(timeout=120)[0]) for writer in writers) == 3 * INCREMENT_COUNT


def test_error_names_tmpdir_when_it_has_no_locks_either(env):
    result = rig.tenfold(
        env | {"TMPDIR": env["NO_LOCKS_DIRECTORY"]}, "serve", "--port", 0, status=1
    )
    assert "supports file locks. Set TMPDIR" in result.stderr
