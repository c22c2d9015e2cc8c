"""Whole runs with a candidate that hangs, or that kills its worker."""

import pytest

from tenfold.runtime.dispatcher import ATTEMPTS
from tests.service.jobs import rig

FOLDS = 5
FITS_OF_A_CANDIDATE = 15


@pytest.mark.parametrize(
    ("ray", "fault", "cause"),
    [
        ("auto", "spin", "longer than its timeout of 7 s"),
        ("off", "sleep", "longer than its timeout of 7 s"),
        ("local", "die", f"died, at the last of {ATTEMPTS} attempts"),
    ],
)
def test_such_a_candidate_fails_alone_and_stops_being_tried(tmp_path, ray, fault, cause):
    env, out = rig.environment(tmp_path), tmp_path / "report"
    timeout = "" if fault == "die" else "timeout = 7"
    plan = rig.write_plan(tmp_path, rig.gated(f'fault = ["{fault}", "none"]') + timeout)
    plan.write_text(plan.read_text().replace("folds = 3", f"folds = {FOLDS}"))
    options = ["--ray", ray, "--workers", 2, "--allow-package", "gated", "--out", out]
    assert "Giving up" in rig.tenfold(env, "run", plan, *options).stderr
    tuning = rig.tables(out)["tuning.parquet"]
    assert {c for c, won in zip(tuning["candidate"], tuning["selected"], strict=True) if won} == {1}
    assert cause in " ".join(rig.manifest(out)["warnings"])
    tried = rig.Gate(env).fits()
    assert len(tried) < 2 * FITS_OF_A_CANDIDATE + FOLDS + 1
