import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime would report to its makers.
for name in [name for name in os.environ if name.startswith("SLURM_")]:
    del os.environ[name]  # The tests may themselves be a job.
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder with `data/` and `reference/`, which are not ours to commit."""
    if "TENFOLD_TEST_DATA" not in os.environ:
        pytest.skip("TENFOLD_TEST_DATA is not set")
    return Path(os.environ["TENFOLD_TEST_DATA"])


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test has a state folder of its own."""
    path = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("TENFOLD_HOME", str(path))
    return path


@pytest.fixture(autouse=True)
def whole_reports(monkeypatch):
    """A report outlives an error in an optional output, and a test must not."""

    def fail(record):
        raise record.exc_info[1]

    monkeypatch.setattr(logging.getLogger("tenfold.report.optional"), "handle", fail)
