"""A report without `out` leaves no training rows in the temporary directory."""

import gc
import pickle
import subprocess
import sys
import tempfile

import pytest

import tenfold
from tenfold.report.temporary import TemporaryReportDirectory
from tests.running import PLAIN, friedman, model, table_of

TABLE = table_of(*friedman(60, features=5))
X, Y = TABLE.drop(columns="y"), TABLE.y
PLAN = PLAIN | {"models": [model("knn", k=3)]}
CREATE_DIRECTORY = """
import os, signal
from tenfold.report.temporary import TemporaryReportDirectory
directory = TemporaryReportDirectory()
os.mkdir(directory.path)
"""


@pytest.fixture
def list_reports(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)

    def list_reports():
        gc.collect()
        return list(tmp_path.glob("tenfold-report-*"))

    return list_reports


def test_directory_lives_as_long_as_the_report(list_reports):
    report = tenfold.run(PLAN, X, Y, ray="off")
    evaluation = report.evaluate(TABLE)
    assert [path.stat().st_mode & 0o777 for path in list_reports()] == [0o700, 0o700]
    assert (report.folder / "report.html").exists()
    expected, copy = evaluation.summary, pickle.loads(pickle.dumps(evaluation))
    del report, evaluation
    assert not list_reports()
    assert copy.summary == expected


def test_refitted_and_pickled_estimators_predict_without_their_reports(list_reports):
    estimator = tenfold.AutoRegressor(PLAN, ray="off").fit(X, -Y).fit(X, Y)
    assert len(list_reports()) == 1
    expected, pickled = estimator.predict(X), pickle.dumps(estimator)
    del estimator
    assert not list_reports()
    assert pickle.loads(pickled).predict(X).tolist() == expected.tolist()


def test_failed_evaluation_leaves_no_directory(list_reports, tmp_path):
    report = tenfold.run(PLAN, X, Y, ray="off", out=tmp_path / "report")
    with pytest.raises(tenfold.InputError, match="lacks the target"):
        report.evaluate(TABLE.drop(columns="y"))
    assert not list_reports()


def test_directory_is_removed_at_exit_but_not_by_a_forked_child(list_reports):
    script = """
if os.fork() == 0:
    raise SystemExit
os.wait()
assert os.path.exists(directory.path)
"""
    subprocess.run([sys.executable, "-c", CREATE_DIRECTORY + script], check=True)
    assert not list_reports()


def test_directory_of_a_killed_process_is_removed_by_the_next_report(list_reports):
    live = TemporaryReportDirectory()
    subprocess.run([sys.executable, "-c", CREATE_DIRECTORY + "signal.raise_signal(signal.SIGKILL)"])
    assert len(list_reports()) == 2
    TemporaryReportDirectory()
    assert [str(path / "report") for path in list_reports()] == [live.path]
