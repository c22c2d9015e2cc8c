"""A service whose engine cannot start exits, so that no job stays queued."""

import subprocess

from tests.service.jobs import rig


def get_serve_error(env, ray):
    command = [rig.TENFOLD, "serve", "--port", "0", "--ray", ray]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)
    assert result.returncode == 1, result.stderr
    return result.stderr.partition("Error: The service cannot run jobs. ")[2]


def test_serve_exits_when_ray_cannot_be_imported(tmp_path):
    (tmp_path / "ray.py").write_text("raise ImportError('broken installation')")
    env = rig.environment(tmp_path) | {"PYTHONPATH": str(tmp_path)}
    assert "exited 3 times" in get_serve_error(env, "auto")


def test_serve_exits_when_slurm_is_requested_outside_a_job(tmp_path):
    assert "not a Slurm job" in get_serve_error(rig.environment(tmp_path), "slurm")


def test_serve_exits_when_the_cluster_rejects_its_token(tmp_path):
    env = rig.environment(tmp_path)
    with rig.Cluster(env) as cluster:
        error = get_serve_error(env | {"RAY_AUTH_TOKEN": "incorrect"}, cluster.address)
    assert f"Cannot join the Ray cluster at {cluster.address}" in error
