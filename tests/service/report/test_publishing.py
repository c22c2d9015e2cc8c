import errno
import json
import os
import socket
import subprocess
import sys
import threading

import pytest

from tenfold.errors import InputError, TenfoldError
from tenfold.report import publishing
from tenfold.report.manifest import FORMAT
from tenfold.report.publishing import check_destination, open_store, replacing
from tenfold.report.report import Report
from tenfold.report.writer import write_report
from tests.service.report.cloud_storage import cloud_storage
from tests.service.report.outcomes import invented


def publish(out, *names):
    with replacing(str(out)) as folder:
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(name)
        manifest = {"format": FORMAT, "format_version": 1, "files": names}
        (folder / "manifest.json").write_text(json.dumps(manifest))


def contents(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*")}


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_report_replaces_an_earlier_one_whole(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(publishing, "_exchange_atomically", lambda *paths: False)
    publish(tmp_path / "new" / "out", "a", "models/0")
    (tmp_path / "new" / "out" / ".DS_Store").touch()
    publish(tmp_path / "new" / "out", "b")
    assert contents(tmp_path / "new") == {"out", "out/b", "out/manifest.json"}


def test_the_folder_is_never_absent_while_it_is_replaced(tmp_path):
    publish(tmp_path / "out", "a")
    writer = threading.Thread(target=lambda: [publish(tmp_path / "out", "a") for _ in range(30)])
    writer.start()
    while writer.is_alive():
        assert (tmp_path / "out").is_dir()


def test_a_private_folder_stays_private_and_a_link_stays_a_link(tmp_path):
    (tmp_path / "real").mkdir(mode=0o700)
    (tmp_path / "link").symlink_to("real")
    for _ in range(2):
        publish(tmp_path / "link", "a")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o700
    assert contents(tmp_path / "real") == {"a", "manifest.json"}


@pytest.mark.parametrize("name", ["notes.txt", "models/mine.arrow", "mine.parquet", ".hidden"])
def test_a_file_that_the_user_added_is_never_lost(tmp_path, name):
    publish(tmp_path / "out", "models/0")
    with pytest.raises(InputError, match=name), replacing(str(tmp_path / "out")):
        (tmp_path / "out" / name).write_text("added while the report was being written")
    with pytest.raises(InputError, match=name):
        check_destination(str(tmp_path / "out"))
    assert (tmp_path / "out" / name).exists()
    assert os.listdir(tmp_path) == ["out"]  # noqa: PTH208


@pytest.mark.parametrize("manifest", ['{"name": "an app", "files": []}', "[1]", "{", ""])
def test_another_tools_manifest_is_not_a_report(tmp_path, manifest):
    (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(InputError, match="not a report"):
        check_destination(str(tmp_path))


def test_places_that_cannot_hold_a_report_are_refused(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    for out, reason in [
        ("../file", "is a file"),
        ("../file/out", "not a writable folder"),
        (".", "working folder"),
        ("nonsense://bucket/out", "cannot go in"),
    ]:
        with pytest.raises(InputError, match=reason):
            check_destination(out)


def test_a_failed_write_leaves_the_old_report(tmp_path):
    publish(tmp_path / "out", "a")
    with pytest.raises(TenfoldError, match="No space"), replacing(str(tmp_path / "out")) as folder:
        (folder / "b").touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert contents(tmp_path) == {"out", "out/a", "out/manifest.json"}


KILLED = """
import json, os, pathlib, sys
from tenfold.report import publishing

renames_left, rename = int(sys.argv[2]), pathlib.Path.rename

def rename_or_die(source, target):
    global renames_left
    if not renames_left:
        os._exit(9)
    renames_left -= 1
    return rename(source, target)

pathlib.Path.rename, publishing._exchange_atomically = rename_or_die, lambda *paths: False
with publishing.replacing(sys.argv[1]) as folder:
    (folder / "new").touch()
    if renames_left < 0:
        os._exit(9)
    manifest = {"format": "tenfold report", "format_version": 1, "files": ["new"]}
    (folder / "manifest.json").write_text(json.dumps(manifest))
"""


def killed_run(out, renames):
    """Dies after so many attempts to rename, or with -1 as it writes."""
    assert subprocess.run([sys.executable, "-c", KILLED, out, str(renames)]).returncode == 9
    assert list(out.parent.glob(".tenfold-*/"))


@pytest.mark.parametrize(("renames", "kept"), [(-1, "old"), (0, "old"), (2, "old"), (3, "new")])
def test_a_later_run_clears_what_a_killed_one_left(tmp_path, renames, kept):
    publish(tmp_path / "out", "old")
    killed_run(tmp_path / "out", renames)
    publish(tmp_path / "other")
    assert contents(tmp_path / "out") == {kept, "manifest.json"}
    assert {path.name for path in tmp_path.iterdir()} == {"out", "other"}


def test_the_only_copy_of_a_report_stays_until_it_has_a_successor(tmp_path):
    killed_run(tmp_path / "out", 0)
    publish(tmp_path / "other")
    assert list(tmp_path.glob(".tenfold-*/new"))
    publish(tmp_path / "out")
    assert not list(tmp_path.glob(".tenfold-*"))


def test_a_live_runs_folder_is_left_alone_however_old(tmp_path):
    with replacing(str(tmp_path / "out")) as folder:
        (folder / "a").touch()
        for path in tmp_path.iterdir():
            os.utime(path, (0, 0))
        publish(tmp_path / "other")
    assert contents(tmp_path / "out") == {"a"}


def test_another_hosts_folder_is_left_until_it_is_old_though_no_lock_shows(tmp_path, monkeypatch):
    killed_run(tmp_path / "out", -1)
    monkeypatch.setattr(socket, "gethostname", lambda: "another-host")
    publish(tmp_path / "other")
    assert list(tmp_path.glob(".tenfold-*/new"))
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    publish(tmp_path / "other")
    assert not list(tmp_path.glob(".tenfold-*"))


def test_a_folder_without_a_lock_goes_once_it_is_old_unless_it_is_a_report(tmp_path):
    old, recent, report = (tmp_path / f".tenfold-{digit * 16}" for digit in "012")
    publish(report, "a")
    for folder in (old, recent, tmp_path / ".tenfold-mine"):
        folder.mkdir()
    for folder in set(tmp_path.iterdir()) - {recent}:
        os.utime(folder, (0, 0))
    publish(tmp_path / "out")
    assert set(tmp_path.glob(".tenfold-*")) == {recent, report, tmp_path / ".tenfold-mine"}


def test_cloud_storage():
    with cloud_storage() as (options, objects):
        out = f"gs://anonymous@reports/a/out?{options}"
        publish(out, "old", "models/0")
        publish(out, "new")
        assert objects.keys() == {"a/out/new", "a/out/manifest.json"}
        assert objects["a/out/new"] == b"new"


@pytest.fixture
def bucket(monkeypatch):
    """Gives the address of a folder in a local S3 server's bucket."""
    from moto.server import ThreadedMotoServer

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    options = (
        f"endpoint_override=127.0.0.1:{server.get_host_and_port()[1]}&scheme=http&region=us-east-1"
    )
    store, _ = open_store(f"s3://reports?{options}&allow_bucket_creation=true")
    store.create_dir("reports")
    yield lambda folder: f"s3://reports/{folder}?{options}"
    server.stop()


def test_an_object_store(bucket, monkeypatch):
    from pyarrow.fs import FileSelector

    out = bucket("a/out")
    store, root = open_store(out)

    def files():
        found = store.get_file_info(FileSelector(root, recursive=True))
        return {info.path.removeprefix(f"{root}/") for info in found if info.is_file}

    class Failing:
        def __getattr__(self, name):
            return getattr(store, name)

        def move(self, source, target):
            if target.endswith("manifest.json"):
                raise OSError("the connection was lost")
            store.move(source, target)

    publish(out, "old")
    with monkeypatch.context() as patch, pytest.raises(TenfoldError, match="connection"):
        patch.setattr(publishing, "open_store", lambda out: (Failing(), root))
        publish(out, "half")
    assert "manifest.json" not in files()

    write_report(invented(), out)
    report = Report(out)
    assert files() == {"manifest.json", *report.manifest["files"]}
    assert len(report.summary) == 16
    assert store.get_file_info(f"{root}/_incoming").type.name == "NotFound"

    store.open_output_stream(f"{root}/mine.txt").close()
    with pytest.raises(InputError, match=r"mine\.txt"):
        check_destination(out)
