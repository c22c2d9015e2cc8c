"""Jobs in SQLite. The HTTP process and the driver speak to each other through these rows.

Beside the states that users see, a submission is `checking` and then perhaps `refused`. Each
change names the states that it applies to, so that a late one cannot undo a cancellation.
"""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tenfold.jobs.folders import Folders
from tenfold.jobs.job import Job
from tenfold.jobs.submission import Submission
from tenfold.score import Score
from tenfold.storage.database import Database, DiskError

SUSPECT_CRASHES = 2
"""A job that has seen this many crashes runs alone, to tell whether it is their cause."""
_RESERVE_BYTES = 2 * 2**20
_SCHEMA = """
CREATE TABLE jobs (
    id TEXT PRIMARY KEY, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL, state TEXT NOT NULL,
    tasks_done INTEGER NOT NULL DEFAULT 0, tasks_total INTEGER NOT NULL DEFAULT 0,
    share_done REAL NOT NULL DEFAULT 0, submitted TEXT NOT NULL, started TEXT, finished TEXT,
    out TEXT, error TEXT, small INTEGER NOT NULL DEFAULT 0, crashes INTEGER NOT NULL DEFAULT 0,
    mistake INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX jobs_by_state ON jobs (state);
CREATE TABLE submissions (id TEXT PRIMARY KEY, body TEXT NOT NULL)
"""
_MIGRATIONS = (_SCHEMA, "ALTER TABLE jobs ADD COLUMN scores TEXT")
_JOB = ", ".join(field.name for field in fields(Job))
_ACCEPTED = "state NOT IN ('checking', 'refused')"
_ACTIVE = "state IN ('checking', 'queued', 'running')"


@dataclass(frozen=True)
class Work:
    """A job as the driver sees it."""

    id: str
    state: str
    small: bool
    crashes: int
    """How often the driver has died over it since it last made progress."""


@dataclass(frozen=True)
class Receipt:
    id: str
    state: str
    error: str | None
    mistake: bool
    """Whether a refusal is for the user to fix."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _storable(values: Sequence[object]) -> list[object]:
    """JSON and file names can hold lone surrogates, which SQLite refuses."""
    return [v.encode(errors="replace").decode() if isinstance(v, str) else v for v in values]


def stored_scores(scores: Sequence[Score]) -> str:
    return json.dumps(list(map(asdict, scores)))


def _job(*row: Any) -> Job:
    *plain, scores = row
    return replace(Job(*plain), scores=tuple(Score(**own) for own in json.loads(scores or "[]")))


def _marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))


class JobStore:
    def __init__(self, folders: Folders, lock_directory: Path | None = None) -> None:
        self._database = Database(folders.root / "jobs.sqlite", _MIGRATIONS, lock_directory)
        self._reserve = folders.root / "reserve"

    def close(self) -> None:
        self._database.close()

    def keep_reserve(self) -> None:
        """Sets space aside, so that a job that fills the disk can still be marked as failed."""
        with suppress(OSError):
            if not self._reserve.exists() or self._reserve.stat().st_size < _RESERVE_BYTES:
                self._reserve.write_bytes(bytes(_RESERVE_BYTES))

    def add(self, job_id: str, name: str, submission: Submission) -> None:
        with self._database.writing() as database:
            database.execute(
                "INSERT INTO jobs (id, key, name, state, submitted, out) "
                "VALUES (?, ?, ?, 'checking', ?, ?)",
                _storable([job_id, submission.key, name, now(), submission.out]),
            )
            database.execute(
                "INSERT INTO submissions VALUES (?, ?)",
                (job_id, json.dumps(submission.model_dump())),
            )

    def restore(self, job: Job) -> None:
        """Lists a job that has ended, and whose submission is lost."""
        values = [job.id, *astuple(job)[:-1], None]
        self._write(f"INSERT INTO jobs (key, {_JOB}) VALUES ({_marks(values)})", values)

    def change(self, job_id: str, if_state: Sequence[str], /, **values: object) -> bool:
        """Whether the job was in one of the states."""
        columns = ", ".join(f"{name} = ?" for name in values)
        statement = f"UPDATE jobs SET {columns} WHERE id = ? AND state IN ({_marks(if_state)})"
        return self._write(statement, [*values.values(), job_id, *if_state]) > 0

    def advance(
        self, job_id: str, done: int, total: int, share: float, scores: Sequence[Score]
    ) -> None:
        """A resumed job counts from 0 again, as it finds its results; that is not progress."""
        stored = stored_scores(scores)
        with self._database.writing() as database:
            database.execute(
                "UPDATE jobs SET crashes = crashes * (tasks_done >= :done), tasks_done = :done, "
                "tasks_total = :total, share_done = :share, scores = :scores "
                "WHERE id = :id AND state = 'running' AND tasks_done <= :done",
                {"id": job_id, "done": done, "total": total, "share": share, "scores": stored},
            )

    def count_crash(self, busy: Collection[str]) -> None:
        """Against the jobs that the driver was working on. Beside others, a job can come under
        suspicion and no further.
        """
        below_limit = "" if len(busy) == 1 else f" AND crashes < {SUSPECT_CRASHES}"
        self._write(
            f"UPDATE jobs SET crashes = crashes + 1 WHERE id IN ({_marks(busy)}){below_limit}",
            list(busy),
        )

    def remove(self, job_id: str) -> bool:
        """Whether the job had ended, and so could be removed."""
        removed = self._write(f"DELETE FROM jobs WHERE id = ? AND NOT {_ACTIVE}", [job_id]) > 0
        if removed:
            self._write("DELETE FROM submissions WHERE id = ?", [job_id])
        return removed

    def job(self, job_id: str) -> Job | None:
        rows = self._read(f"SELECT {_JOB} FROM jobs WHERE id = ? AND {_ACCEPTED}", job_id)
        return _job(*rows[0]) if rows else None

    def jobs(self) -> list[Job]:
        rows = self._read(f"SELECT {_JOB} FROM jobs WHERE {_ACCEPTED} ORDER BY rowid")
        return [_job(*row) for row in rows]

    def receipt(self, key: str) -> Receipt | None:
        rows = self._read("SELECT id, state, error, mistake FROM jobs WHERE key = ?", key)
        return Receipt(*rows[0]) if rows else None

    def submission(self, job_id: str) -> Submission | None:
        rows = self._read("SELECT body FROM submissions WHERE id = ?", job_id)
        return Submission.model_validate(json.loads(rows[0][0])) if rows else None

    def work(self) -> list[Work]:
        """Oldest first."""
        query = f"SELECT id, state, small, crashes FROM jobs WHERE {_ACTIVE} ORDER BY rowid"
        return [Work(*row) for row in self._read(query)]

    def unscored(self) -> list[str]:
        """Jobs that succeeded under an earlier release, or were listed again from their reports."""
        query = "SELECT id FROM jobs WHERE state = 'succeeded' AND scores IS NULL"
        return [job_id for (job_id,) in self._read(query)]

    def states(self) -> dict[str, str]:
        return dict(self._read("SELECT id, state FROM jobs"))

    def totals(self) -> list[tuple[str, int, int, int]]:
        """For each state: its name, and its jobs, finished tasks and all tasks."""
        return self._read(
            "SELECT state, COUNT(*), SUM(tasks_done), SUM(tasks_total) FROM jobs GROUP BY state"
        )

    def _read(self, query: str, *values: str) -> list[Any]:
        with self._database.reading() as database:
            return database.execute(query, _storable(values)).fetchall()

    def _write(self, statement: str, values: Sequence[object] = ()) -> int:
        values = _storable(values)
        with suppress(DiskError), self._database.writing() as database:
            return database.execute(statement, values).rowcount
        self._reserve.unlink(missing_ok=True)
        with self._database.writing() as database:
            return database.execute(statement, values).rowcount
