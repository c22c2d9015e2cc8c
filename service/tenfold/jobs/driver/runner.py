"""Checking and running one job, in the driver."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from tenfold.api import run_experiment
from tenfold.errors import CancelledError, InputError, TenfoldError
from tenfold.jobs.driver.admission import SMALL_SECONDS
from tenfold.jobs.driver.data_digest import (
    DataDigests,
    check_unchanged,
    compute_value_digest,
    write_digests,
)
from tenfold.jobs.driver.input_files import compute_file_digest
from tenfold.jobs.folders import Folders
from tenfold.jobs.job_store import JobStore, Work, now, stored_scores
from tenfold.jobs.roots import confine
from tenfold.jobs.settings import Settings
from tenfold.jobs.submission import Submission
from tenfold.model_selection.experiment import Experiment
from tenfold.model_selection.resolve import resolve
from tenfold.model_selection.sweep import Sweep
from tenfold.plan.loading import parse_plan
from tenfold.plan.paths import paths_of, with_paths
from tenfold.report.publishing import check_destination, replacing
from tenfold.report.reader import ReportReader
from tenfold.report.scoreboard import Scoreboard, final_scores
from tenfold.runtime.coordinator import Progress
from tenfold.runtime.engine import Engine, EngineLostError
from tenfold.storage.database import DiskError

MAX_CRASHES = 4
_PROGRESS_SECONDS = 0.25
_CRASHED = (
    f"The service's driver died {MAX_CRASHES} times over this job, with no progress between. "
    "The data may be too large for the service's memory."
)

log = logging.getLogger(__name__)


@dataclass
class Runner:
    settings: Settings
    folders: Folders
    records: JobStore
    engine: Engine | None = None
    engine_lost: bool = False
    _checked: dict[str, Experiment] = field(default_factory=dict)

    def keep_only(self, job_ids: Collection[str]) -> None:
        for job_id in [job_id for job_id in list(self._checked) if job_id not in job_ids]:
            self._checked.pop(job_id, None)

    def check(self, job: Work, _: threading.Event) -> None:
        try:
            experiment = self._prepare(job, self._submission(job))
            expected = experiment.cost
            if expected.tasks > self.settings.max_tasks:
                raise InputError(
                    f"The plan has {expected.tasks:,} tasks, and the service takes "
                    f"{self.settings.max_tasks:,} (TENFOLD_MAX_TASKS). Use fewer folds or repeats."
                )
            if self.engine:
                self.engine.check_memory(expected.task_memory)
        except (Exception, SystemExit) as error:
            mistake = isinstance(error, InputError)
            self._record(job, "checking", state="refused", error=_explained(error), mistake=mistake)
            return
        for note in experiment.notes:
            log.info("%s", note)
        for warning in experiment.warnings:
            log.warning("Warning: %s", warning)
        log.info("Queued, with %s tasks.", f"{expected.tasks:,}")
        if not self.engine:
            log.info("The engine is not ready yet. If this lasts, the service's log says why.")
        self._checked[job.id] = experiment
        small = bool(expected.seconds < SMALL_SECONDS)  # SQLite would store a NumPy bool as bytes.
        self._record(
            job, "checking", state="queued", tasks_total=int(expected.tasks), small=small, crashes=0
        )

    def run(self, job: Work, stop: threading.Event) -> None:
        log.info("Resumed after an interruption." if job.state == "running" else "Started.")
        try:
            self._run(job, stop)
        except CancelledError:
            log.info("Stopped. Finished tasks are kept.")
        except EngineLostError as error:
            log.warning("%s The job will resume on a new one.", error)
            self.engine_lost = True
        except (Exception, SystemExit) as error:
            if not stop.is_set():
                message = _explained(error)
                log.error("Failed: %s", message)
                self._record(job, "running", state="failed", finished=now(), error=message)
        else:
            log.info("Succeeded.")
            ending = {"finished": now(), "share_done": 1.0, "scores": self._final_scores(job.id)}
            self._record(job, "running", state="succeeded", **ending)
        if self.records.job(job.id) is None:  # It was cancelled and deleted as we wrote.
            shutil.rmtree(self.folders.jobs / job.id, ignore_errors=True)

    def _run(self, job: Work, stop: threading.Event) -> None:
        assert self.engine
        submission = self._submission(job)
        report = self.folders.report(job.id)
        experiment = self._checked.pop(job.id, None) or self._prepare(job, submission)
        scoreboard = Scoreboard(experiment)
        reporter = self._reporter(job, scoreboard)
        last = run_experiment(experiment, self.engine, str(report), reporter, stop, scoreboard)
        if last.tasks_reused:
            log.info("%s", last.reuse_in_words())
        if stop.is_set():
            raise CancelledError
        if submission.out:
            confine(submission.out, self.settings.data_roots, writing=True)
            with replacing(submission.out) as staging:
                _copy(report, staging)
            log.info("The report is in %s.", submission.out)
        for path in (report, *report.rglob("*")):
            path.chmod(0o700 if path.is_dir() else 0o600)

    def score_earlier_jobs(self) -> None:
        with suppress(DiskError):
            for job_id in self.records.unscored():
                self.records.change(job_id, ["succeeded"], scores=self._final_scores(job_id))

    def _final_scores(self, job_id: str) -> str:
        try:
            return stored_scores(final_scores(ReportReader(self.folders.report(job_id))))
        except Exception as error:  # The job has succeeded all the same.
            log.warning("The scores of job %s cannot be read: %r", job_id, error)
            return stored_scores([])

    def _submission(self, job: Work) -> Submission:
        if job.crashes >= MAX_CRASHES:
            raise TenfoldError(_CRASHED)
        if submission := self.records.submission(job.id):
            return submission
        raise CancelledError

    def _prepare(self, job: Work, submission: Submission) -> Experiment:
        """The service's own paths appear in no message and no report: the user's do."""
        plan = parse_plan(submission.plan)
        in_place = submission.paths_in_place(plan)
        for path in in_place:
            confine(path, self.settings.data_roots)
        if submission.out:
            confine(submission.out, self.settings.data_roots, writing=True)
            check_destination(submission.out)
        theirs = paths_of(plan)
        ours = submission.paths_on_service(plan, self.folders.inputs(job.id))

        def reworded(text: str) -> str:
            for source, path in ours.items():
                text = text.replace(path, theirs[source])
            return text

        file_digest = compute_file_digest(in_place)
        try:
            experiment = resolve(with_paths(plan, ours), None, self.settings.allowed_packages)
        except InputError as error:
            raise InputError(reworded(str(error))) from error
        if in_place:
            value_digest = compute_value_digest([sweep.data for sweep in experiment.sweeps])
            self._verify_and_record_data(job, DataDigests(value_digest, file_digest), in_place)

        def as_submitted(_: str, sweep: Sweep) -> Sweep:
            return replace(
                sweep,
                plan=with_paths(sweep.plan, theirs),
                notes=list(map(reworded, sweep.notes)),
                warnings=list(map(reworded, sweep.warnings)),
            )

        return Experiment(with_paths(experiment.plan, theirs), experiment.targets.map(as_submitted))

    def _verify_and_record_data(self, job: Work, digests: DataDigests, paths: list[str]) -> None:
        record_path = self.folders.data_digest(job.id)
        if job.state != "checking":  # An interrupted check's record is not binding.
            if not (stored_job := self.records.job(job.id)):
                raise CancelledError
            submitted_at = datetime.fromisoformat(stored_job.submitted)
            check_unchanged(record_path, digests, paths, submitted_at)
        write_digests(record_path, digests)

    def _reporter(self, job: Work, scoreboard: Scoreboard) -> Callable[[Progress], None]:
        due, tenths, last = 0.0, 0, None

        def report(progress: Progress) -> None:
            nonlocal due, tenths, last
            done, total = int(progress.tasks_done), int(progress.tasks_total)
            if done < total and time.monotonic() < due:
                return
            if last == (last := (done, total, float(progress.share_done), scoreboard.scores())):
                return
            with suppress(DiskError):
                self.records.advance(job.id, *last)
            due = time.monotonic() + _PROGRESS_SECONDS if done else 0
            if 10 * done // total > tenths:
                tenths = 10 * done // total
                log.info("%s of %s tasks are done.", f"{done:,}", f"{total:,}")

        return report

    def _record(self, job: Work, if_state: str, **values: object) -> None:
        """Waits for room on the disk, if even the reserve is gone."""
        while True:
            with suppress(DiskError):
                self.records.change(job.id, [if_state], **values)
                return
            time.sleep(1)


def _explained(error: BaseException) -> str:
    if isinstance(error, TenfoldError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The service ran out of memory."
    log.error("This is a fault in tenfold:", exc_info=error)
    return f"An unexpected error: {error!r}"


def _copy(report: Path, folder: Path) -> None:
    """Without the modes, which are those of the private state folder."""
    for path in sorted(report.rglob("*")):
        if path.is_dir():
            (folder / path.relative_to(report)).mkdir()
        else:
            shutil.copyfile(path, folder / path.relative_to(report))
