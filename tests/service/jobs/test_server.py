"""Services that each need a start of their own."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tenfold.errors import InputError, TenfoldError
from tenfold.jobs.client.client import Client
from tests.service.jobs import rig
from tests.service.jobs.rig import until


def test_a_full_disk_fails_the_job_clearly_and_it_resumes(tmp_path):
    env = rig.environment(tmp_path)
    home, gate = Path(env["TENFOLD_HOME"]), rig.Gate(env)
    home.mkdir()
    mounting = 'mount -t tmpfs -o size=100m none "$0" && exec "$@"'
    prefix = ["unshare", "--mount", "--map-root-user", "sh", "-c", mounting, home]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("this system gives a process no small disk of its own")
    plan = rig.write_plan(tmp_path, rig.gated())
    with rig.Service(env, "--ray", "off", prefix=prefix) as service:
        gate.reset(allow=8)
        job = service.client.submit(plan)
        gate.held(1)
        done = until(lambda: service.client.status(job).tasks_done)
        filler = Path(f"/proc/{service.process.pid}/root{home}/filler")
        with suppress(OSError):
            filler.write_bytes(bytes(101 * 2**20))
        gate.open()
        assert "disk is full" in service.cli("wait", job.id, status=1).stderr
        with pytest.raises(TenfoldError, match="too full"):
            service.client.submit(rig.write_plan(tmp_path, seed=1))

        filler.unlink()
        resumed = service.report(service.client.resume(job), tmp_path / "resumed")
        assert rig.manifest(resumed)["tasks"]["reused"] >= done
        service.client.clean()
        fresh = service.report(service.client.submit(plan), tmp_path / "fresh")
        assert rig.tables(resumed) == rig.tables(fresh)


def test_with_no_arguments_it_runs_ray_and_sigterm_stops_all_of_it(tmp_path):
    env = rig.environment(tmp_path)
    gate = rig.Gate(env)
    gate.reset(allow=8)
    with rig.Service(env) as service:
        job = service.client.submit(rig.write_plan(tmp_path, rig.gated()))
        gate.held(1)
        done = until(lambda: service.client.status(job).tasks_done)
        processes = rig.family(service.process.pid)
        assert "raylet" in {process.name() for process in processes}
        service.process.terminate()
        assert service.process.wait(60) == 0
        assert not any(map(rig.alive, processes))
    gate.open()
    with rig.Service(env, "--ray", "off") as service:
        report = service.report(job, tmp_path / "report")
    assert rig.manifest(report)["tasks"]["reused"] >= done
    assert "Traceback" not in service.log.read_text()


@pytest.mark.skipif(not shutil.which("openssl"), reason="it takes openssl to make a certificate")
def test_tls_a_generated_token_and_a_cluster_that_is_not_up_yet(tmp_path, home, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    names = ["subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    for name in ("TENFOLD_TOKEN", "TENFOLD_SERVER"):
        monkeypatch.delenv(name, raising=False)
    options = ["--port", "0", "--tls-cert", cert, "--tls-key", key]
    command = [rig.TENFOLD, "serve", *options, "--ray", f"127.0.0.1:{rig.free_port()}"]
    env = os.environ | rig.OFF_THE_NETWORK
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("Cannot join the Ray cluster" in line for line in server.stderr)
            listening = psutil.Process(server.pid).net_connections()
            assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
            assert (home / "service" / "token").stat().st_mode & 0o777 == 0o600
            with pytest.raises(TenfoldError, match="SSL_CERT_FILE"):
                Client().jobs()
            monkeypatch.setenv("SSL_CERT_FILE", str(cert))
            assert Client().submit(rig.write_plan(tmp_path)).state == "queued"
        finally:
            server.terminate()
    assert server.returncode == 0


def test_serve_does_not_start_with_an_unchecked_release_of_ray(tmp_path):
    (tmp_path / "ray-2.999.0.dist-info").mkdir()
    (tmp_path / "ray-2.999.0.dist-info" / "METADATA").write_text("Name: ray\nVersion: 2.999.0")
    env = rig.environment(tmp_path) | {"PYTHONPATH": str(tmp_path)}
    assert rig.tenfold(env, "serve", "--port", 0, status=1).stderr.startswith("Error: Ray 2.999.0")


def test_a_client_without_a_service_says_what_to_do():
    with pytest.raises(TenfoldError, match="tenfold serve"):
        Client(f"127.0.0.1:{rig.free_port()}").jobs()
    with pytest.raises(InputError, match="not a URL"):
        Client("ftp://127.0.0.1")
