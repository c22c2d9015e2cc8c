"""What the service makes of its folders when its database or a job's data is not as it was."""

import json
import shutil
from contextlib import closing

import pyarrow as pa
import pytest

from tenfold.jobs.driver.data_digest import compute_value_digest
from tenfold.jobs.folders import Folders
from tenfold.jobs.job_store import JobStore
from tenfold.jobs.server.service import JobService
from tenfold.jobs.settings import Settings
from tenfold.plan.data import DataPlan
from tenfold.report.writer import write_report
from tests.service.report.outcomes import invented
from tests.service.tables.samples import load


def test_without_the_database_no_report_is_lost():
    folders = Folders.made()
    for job_id in ("jwhole", "jdamaged", "junfinished"):
        folders.inputs(job_id).mkdir(parents=True)
        folders.log(job_id).touch()
    write_report(invented(), str(folders.report("jwhole")))
    path = folders.report("jwhole") / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["plan"]["data"] = {"path": "/data/visits.csv", "target": "cost"}
    path.write_text(json.dumps(manifest))
    shutil.copytree(folders.report("jwhole"), folders.report("jdamaged"))
    (folders.report("jdamaged") / "manifest.json").write_text("{")
    (folders.jobs / "notes.txt").touch()
    kept = {path for path in folders.jobs.rglob("*") if "junfinished" not in path.parts}

    settings = Settings(ray="off", workers=1, data_roots=(), allowed_packages=())
    with closing(JobStore(folders)) as records:
        desk = JobService(settings, folders, records)
        for _ in range(2):
            desk.tidy()
        assert set(folders.jobs.rglob("*")) == kept
        (job,) = records.jobs()
        assert (job.id, job.name, job.state) == ("jwhole", "visits.csv: cost", "succeeded")
        assert desk.report(job.id).keys() == {"manifest.json", *manifest["files"]}
        desk.delete(job.id)
        desk.tidy()
        assert records.jobs() == []


@pytest.mark.parametrize("column", ["x", "colour", "y", "key", "site", "day", "fold", "weight"])
def test_a_change_to_any_column_that_a_job_uses_is_found(column):
    rows = range(40)
    columns = {
        "x": [i * 7 % 13 / 3 for i in rows],
        "colour": ["red", "blue"] * 20,
        "y": [i * 5 % 17 / 7 for i in rows],
        "key": [f"k{i}" for i in rows],
        "site": [f"s{i % 8}" for i in rows],
        "day": [i // 2 for i in rows],
        "fold": [i % 3 for i in rows],
        "weight": [1 + i % 2 for i in rows],
    }
    plan = DataPlan(target="y", id="key", groups="site", time="day", weights="weight")

    def compute_digest(table):
        return compute_value_digest([load(plan, ["fold"], table)])

    table = pa.table(columns)
    assert compute_digest(pa.concat_tables([table[:7], table[7:]])) == compute_digest(table)
    changed = [v + "s" if isinstance(v, str) else v + 1 for v in columns[column]]
    assert compute_digest(pa.table(columns | {column: changed})) != compute_digest(table)
