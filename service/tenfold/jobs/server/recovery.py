"""Job folders that the database does not know, as after it was damaged and removed."""

import logging
import shutil
from datetime import UTC, datetime
from pathlib import Path

from tenfold.errors import InputError
from tenfold.jobs.folders import Folders
from tenfold.jobs.job import Job, job_name
from tenfold.jobs.job_store import JobStore
from tenfold.report.manifest import MANIFEST, parse_manifest
from tenfold.report.staging import clear_abandoned

log = logging.getLogger(__name__)


def recover_jobs(folders: Folders, records: JobStore) -> None:
    """Lists each job that has a report again. A folder is removed only if it can hold none."""
    known = records.states()
    recovered = []
    for folder in folders.jobs.iterdir():
        if folder.name in known or not folder.is_dir():
            continue
        clear_abandoned(folder)
        if _holds_only_inputs(folders, folder.name):
            log.warning("Job %s has no record and no report. Submit it again.", folder.name)
            shutil.rmtree(folder, ignore_errors=True)
        elif job := _from_report(folders, folder.name):
            recovered.append(job)
        else:
            log.warning("%s is not a known job's, and may hold a report. It is kept.", folder)
    for job in sorted(recovered, key=lambda job: job.submitted):
        records.restore(job)
        log.warning("Job %s had no record. It is listed again, with its report.", job.id)


def _holds_only_inputs(folders: Folders, job_id: str) -> bool:
    expendable = {folders.inputs(job_id), folders.log(job_id), folders.data_digest(job_id)}
    return set((folders.jobs / job_id).iterdir()) <= expendable


def _from_report(folders: Folders, job_id: str) -> Job | None:
    if not (job_id.isascii() and job_id.isalnum()):
        return None
    path = folders.report(job_id) / MANIFEST
    try:
        manifest = parse_manifest(path.read_bytes(), path.parent)
        data = manifest["plan"]["data"]
        tasks = int(manifest["tasks"]["total"])
        name = job_name(data["path"], data["target"], ())
    except OSError, InputError, KeyError, TypeError, ValueError:
        return None
    inputs = folders.inputs(job_id)
    return Job(
        id=job_id,
        name=name,
        state="succeeded",
        tasks_done=tasks,
        tasks_total=tasks,
        share_done=1.0,
        submitted=_modified(inputs if inputs.exists() else path),
        started=None,
        finished=_modified(path),
        out=None,
        error=None,
    )


def _modified(path: Path) -> str:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat(timespec="milliseconds")
