"""A report's optional outputs fail alone, and damage to a written one is found."""

import errno
import json
import logging
import os
import shutil

import pyarrow.parquet as pq
import pytest

from tenfold.errors import TenfoldError
from tenfold.report import folder as report_folder
from tenfold.report import writer
from tenfold.report.integrity import find_damage
from tenfold.report.report import Report
from tenfold.report.tables import columns, inspection
from tenfold.report.terminal import summary_text
from tenfold.report.writer import write_report
from tests.service.report.outcomes import invented


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    out = tmp_path_factory.mktemp("whole") / "out"
    write_report(invented(), str(out))
    return Report(out)


@pytest.fixture
def logged(monkeypatch):
    records = []
    monkeypatch.setattr(logging.getLogger("tenfold.report.optional"), "handle", records.append)
    return records


def failing_when(function, condition):
    def failing(*arguments):
        if condition(*arguments):
            raise ZeroDivisionError("a fault")
        return function(*arguments)

    return failing


def failing_parts(*_):
    yield 1 / 0


@pytest.mark.parametrize(
    ("module", "function", "condition", "lost"),
    [
        (report_folder, "render_page", lambda *_: True, ["report.html"]),
        (report_folder, "assemble", lambda name, parts, *_: name == "trials" and parts, ["trials"]),
        (columns, "_batch", lambda _, schema: {"penalty", "final"} <= set(schema.names), ["paths"]),
        (writer, "search_tables", lambda *_: True, ["candidates", "trials", "tuning"]),
        (inspection, "_dependence", None, ["dependence"]),
    ],
)
def test_an_optional_output_fails_alone(
    whole, logged, tmp_path, monkeypatch, module, function, condition, lost
):
    broken = failing_when(getattr(module, function), condition) if condition else failing_parts
    monkeypatch.setattr(module, function, broken)
    write_report(invented(), str(tmp_path / "out"))
    report = Report(tmp_path / "out")
    for name in report:
        assert len(report[name]) == (0 if name in lost else len(whole[name]))
    warnings = " ".join(set(report.manifest["warnings"]) - set(whole.manifest["warnings"]))
    assert all(name in warnings for name in lost)
    assert ("report.html" in warnings) == (lost[0] in ("report.html", "candidates"))
    assert "ZeroDivisionError" in summary_text(report)
    assert logged[0].exc_info[0] is ZeroDivisionError
    assert find_damage(report.folder) is None


def test_tables_written_in_many_batches_have_the_same_rows(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "_BATCH_ROWS", 1)
    write_report(invented(), str(tmp_path / "out"))
    report = Report(tmp_path / "out")
    assert pq.read_metadata(report.folder / "predictions.parquet").num_row_groups > 1
    assert all(report[name].equals(whole[name]) for name in whole)


def test_a_full_disk_or_a_missing_score_is_not_a_warning(tmp_path, monkeypatch):
    def full(table, path):
        if path.stem == "trials":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(report_folder, "_write_table", full)
    with pytest.raises(TenfoldError, match="No space"):
        write_report(invented(), str(tmp_path / "out"))
    broken = failing_when(
        report_folder.assemble, lambda name, parts, *_: name == "scores" and parts
    )
    monkeypatch.setattr(report_folder, "assemble", broken)
    with pytest.raises(ZeroDivisionError):
        write_report(invented(), str(tmp_path / "out"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("digests", [True, False], ids=["with digests", "as in 0.1.0"])
def test_damage_to_any_file_is_found(whole, tmp_path, digests):
    folder = shutil.copytree(whole.folder, tmp_path / "copy")
    if not digests:
        manifest = {key: value for key, value in whole.manifest.items() if key != "digests"}
        manifest["files"] = [name for name in manifest["files"] if name != "plan.toml"]
        (folder / "manifest.json").write_text(json.dumps(manifest))
    assert find_damage(folder) is None
    for name in ["manifest.json", *json.loads((folder / "manifest.json").read_text())["files"]]:
        content = (folder / name).read_bytes()
        damages = [content[:-1], content[:-512] + bytes(512)]
        if digests or name == "predictions.parquet":
            damages.append(content[:100] + bytes(512) + content[612:])
        if digests and name == "manifest.json":
            damages.append(content.replace(b'"rows": 6', b'"rows": 7'))
        for damaged in damages:
            (folder / name).write_bytes(damaged)
            assert find_damage(folder) == name
        (folder / name).unlink()
        assert find_damage(folder) == name
        (folder / name).write_bytes(content)
