"""Comparing data in place with a job's record, in the format of each release."""

import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from tenfold.errors import InputError
from tenfold.jobs.driver.data_digest import DataDigests, check_unchanged, write_digests
from tenfold.jobs.driver.input_files import compute_file_digest

CONTENT = "x,y\n1,2\n"
CHANGED_CONTENT = "x,y\n1,3\n"
TIMESTAMP_RESOLUTION_SECONDS = 0.02


def rewrite_identical_bytes(directory):
    (directory / "a.csv").write_text(CONTENT)


def change_value(directory):
    (directory / "a.csv").write_text(CHANGED_CONTENT)


def change_value_preserving_mtime(directory):
    change_value(directory)
    os.utime(directory / "a.csv", (0, 0))


def delete_file(directory):
    (directory / "key=1" / "b.csv").unlink()


def add_file(directory):
    (directory / "c.csv").write_text(CONTENT)


def rename_partition(directory):
    (directory / "key=1").rename(directory / "key=2")


CHANGES = [change_value, delete_file, add_file, rename_partition]


class SubmittedJob:
    def __init__(self, root):
        self.directory, self.record_path = root / "table", root / "data-digest"
        (self.directory / "key=1").mkdir(parents=True)
        for name in ("a.csv", "key=1/b.csv"):
            (self.directory / name).write_text(CONTENT)
        self.paths = [str(self.directory)]
        write_digests(self.record_path, DataDigests("original", compute_file_digest(self.paths)))
        self.submitted_at = datetime.now(UTC) + timedelta(milliseconds=1)
        time.sleep(TIMESTAMP_RESOLUTION_SECONDS)

    def check_data(self, value_digest):
        current = DataDigests(value_digest, compute_file_digest(self.paths))
        check_unchanged(self.record_path, current, self.paths, self.submitted_at)

    def accepts_data(self, value_digest):
        try:
            self.check_data(value_digest)
        except InputError:
            return False
        return True


@pytest.fixture
def job(tmp_path):
    return SubmittedJob(tmp_path)


def test_file_digest_definition_is_stable(tmp_path):
    (tmp_path / "a.csv").write_text(CONTENT)
    assert compute_file_digest([str(tmp_path / "a.csv")]) == "a01e50576e7ef38b35d910332cfaa759"


def test_identical_bytes_are_accepted_when_parsed_differently(job):
    rewrite_identical_bytes(job.directory)
    assert job.accepts_data("different")


def test_different_bytes_are_accepted_when_parsed_values_are_equal(job):
    (job.directory / "a.csv").write_text(CONTENT, newline="\r\n")
    assert job.accepts_data("original")


@pytest.mark.parametrize("apply_change", [*CHANGES, change_value_preserving_mtime])
def test_changed_data_is_rejected(job, apply_change):
    apply_change(job.directory)
    with pytest.raises(InputError, match="has changed"):
        job.check_data("different")


def test_change_during_parsing_is_rejected(job):
    current = DataDigests("different", compute_file_digest(job.paths))
    change_value(job.directory)
    with pytest.raises(InputError, match="has changed"):
        check_unchanged(job.record_path, current, job.paths, job.submitted_at)


@pytest.mark.parametrize("apply_change", [*CHANGES, change_value_preserving_mtime])
def test_value_only_record_falls_back_to_timestamps(job, apply_change):
    job.record_path.write_text("0.1.0 original")
    assert job.accepts_data("different")
    apply_change(job.directory)
    assert not job.accepts_data("different")
    assert job.accepts_data("original")


@pytest.mark.parametrize("apply_change", CHANGES)
def test_missing_record_falls_back_to_modification_times(job, apply_change):
    job.record_path.unlink()
    (job.directory / "a.csv").chmod(0o640)
    assert job.accepts_data("different")
    apply_change(job.directory)
    with pytest.raises(InputError, match="Submit a new job"):
        job.check_data("different")


def test_missing_record_rejects_a_repointed_symbolic_link(job, tmp_path):
    job.record_path.unlink()
    (tmp_path / "current").symlink_to(job.directory)
    job.paths = [str(tmp_path / "current" / "a.csv")]
    assert not job.accepts_data("different")
