"""What the service does with each request, apart from HTTP. It never reads a user's data."""

import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from tenfold.errors import InputError, TenfoldError
from tenfold.jobs.folders import Folders
from tenfold.jobs.job import Job, State, check_upload, job_name, new_job_id
from tenfold.jobs.job_store import JobStore, now
from tenfold.jobs.logs import write_line
from tenfold.jobs.roots import confine, files_in
from tenfold.jobs.server import uploads
from tenfold.jobs.server.recovery import recover_jobs
from tenfold.jobs.settings import Settings
from tenfold.jobs.submission import Submission
from tenfold.plan.loading import parse_plan
from tenfold.plan.paths import paths_of
from tenfold.storage.database import disk_errors


class UnknownJobError(InputError):
    pass


class UnknownFileError(InputError):
    pass


class WrongStateError(InputError):
    pass


class QueueFullError(TenfoldError):
    pass


class MissingUploadsError(TenfoldError):
    def __init__(self, digests: list[str]) -> None:
        super().__init__("Upload the missing files, then send the same request again.")
        self.digests = digests


class JobService:
    def __init__(self, settings: Settings, folders: Folders, records: JobStore) -> None:
        self.settings = settings
        self.folders = folders
        self.records = records
        self._lock = threading.Lock()

    def tidy(self) -> None:
        """Removes what an earlier service left half done, and lists the reports that it forgot."""
        uploads.remove_partial(self.folders.uploads)
        for job_id, state in self.records.states().items():
            if state == "refused":
                self._remove(job_id)
        recover_jobs(self.folders, self.records)
        self.records.keep_reserve()

    def submit(self, submission: Submission) -> None:
        """Hands the job to the driver to be checked, unless its key is known."""
        if self.records.receipt(submission.key):
            return
        plan = parse_plan(submission.plan)
        paths = paths_of(plan)
        if "data" not in paths:
            raise InputError('The plan needs data.path, such as path = "table.csv".')
        if not paths.keys() >= submission.uploads.keys():
            raise InputError("A file of labels was uploaded, but the plan has no data.labels.")
        for path in submission.paths_in_place(plan):
            confine(path, self.settings.data_roots)
        if submission.out is not None:
            confine(submission.out, self.settings.data_roots, writing=True)
        with self._lock:
            if not self.records.receipt(submission.key):
                models = [model.title for model in plan.models]
                usual = job_name(paths["data"], plan.data.target, models, submission.plan_file)
                self._admit(submission, submission.name or usual)

    def verdict(self, key: str) -> Job | None:
        """None while the driver is checking. Raises what `tenfold check` would."""
        receipt = self.records.receipt(key)
        if receipt and receipt.state == "refused":
            self._remove(receipt.id)
            raise (InputError if receipt.mistake else TenfoldError)(receipt.error)
        return self.records.job(receipt.id) if receipt else None

    def jobs(self, name: str = "", state: State | None = None) -> list[Job]:
        """The jobs, oldest first. `name` matches a part of the name, in any letter case."""
        return [
            job
            for job in self.records.jobs()
            if name.casefold() in job.name.casefold() and state in (None, job.state)
        ]

    def job(self, job_id: str) -> Job:
        """Its state, its progress, and its scores so far."""
        if job := self.records.job(job_id):
            return job
        raise UnknownJobError(f"There is no job {job_id!r}. `tenfold jobs` lists them.")

    def cancel(self, job_id: str) -> Job:
        """Stops it. Its finished tasks are kept."""
        job = self.job(job_id)
        if self.records.change(job.id, ["queued", "running"], state="cancelled", finished=now()):
            write_line(self.folders.log(job.id), "Cancelled.")
        return self.job(job.id)

    def resume(self, job_id: str) -> Job:
        """Queues a failed or cancelled job again."""
        job = self.job(job_id)
        if job.state == "succeeded":
            raise WrongStateError(f"Job {job.id} has succeeded: there is nothing to resume.")
        if not job.active:
            self._check_queue()
            self.records.keep_reserve()
            fresh = {"state": "queued", "finished": None, "error": None, "crashes": 0}
            self.records.change(job.id, ["failed", "cancelled"], **fresh)
        return self.job(job.id)

    def delete(self, job_id: str) -> None:
        """Removes an ended job with its report, and the uploads that no other job uses."""
        job = self.job(job_id)
        submission = self.records.submission(job.id)
        with self._lock:
            if not self._remove(job.id):
                raise WrongStateError(f"Job {job.id} is {job.state}. Cancel it first.")
            if submission:
                uploads.remove_unused(self.folders.uploads, _sizes(submission))

    def logs(self, job_id: str) -> bytes:
        with suppress(FileNotFoundError):
            return self.folders.log(self.job(job_id).id).read_bytes()
        return b""

    def report(self, job_id: str) -> dict[str, int]:
        """The report's files and their sizes."""
        sizes = {}
        for name, path in self._report_files(job_id).items():
            with suppress(FileNotFoundError):
                sizes[name] = path.stat().st_size
        self.job(job_id)  # It may have been deleted meanwhile.
        return sizes

    def open_report_file(self, job_id: str, name: str) -> BinaryIO:
        """Once open, it can be read to its end even if the job is deleted."""
        if path := self._report_files(job_id).get(name):
            with suppress(FileNotFoundError):
                return path.open("rb")
        self.job(job_id)  # It may have been deleted meanwhile.
        raise UnknownFileError(f"The report has no file {name!r}.")

    def _report_files(self, job_id: str) -> dict[str, Path]:
        job = self.job(job_id)
        if job.state != "succeeded":
            raise WrongStateError(f"Job {job.id} has no report: its state is {job.state}.")
        files = files_in(self.folders.report(job.id))
        return {name.partition("/")[2]: path for name, path in files.items()}

    def _admit(self, submission: Submission, name: str) -> None:
        self._check_queue()
        sizes = _sizes(submission)
        stored = self.folders.uploads
        check_upload(sum(sizes.values()), self.settings.max_upload)
        if missing := [digest for digest in sizes if not (stored / digest).exists()]:
            uploads.check_room(stored, sum(sizes[digest] for digest in missing))
            raise MissingUploadsError(missing)
        if any((stored / digest).stat().st_size != size for digest, size in sizes.items()):
            raise InputError("The size that is given for an upload is not its size.")
        job_id = new_job_id()
        self.records.keep_reserve()
        try:
            with disk_errors(self.folders.jobs):
                inputs = self.folders.inputs(job_id)
                inputs.mkdir(parents=True)
                for source, files in submission.uploads.items():
                    for file in files:
                        uploads.link(stored / file.sha256, inputs / source / file.name)
            self.records.add(job_id, name, submission)
        except BaseException:
            shutil.rmtree(self.folders.jobs / job_id, ignore_errors=True)
            raise

    def _check_queue(self) -> None:
        if len(self.records.work()) >= self.settings.max_queue:
            raise QueueFullError(
                f"The service has {self.settings.max_queue} unfinished jobs, which is its limit "
                "(TENFOLD_MAX_QUEUE). Try again when some have finished."
            )

    def _remove(self, job_id: str) -> bool:
        if not self.records.remove(job_id) and self.records.submission(job_id):
            return False
        shutil.rmtree(self.folders.jobs / job_id, ignore_errors=True)
        return True


def _sizes(submission: Submission) -> dict[str, int]:
    return {file.sha256: file.size for files in submission.uploads.values() for file in files}
