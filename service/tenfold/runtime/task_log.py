"""A job's finished tasks, kept on disk, so that millions of them take no memory."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tenfold.model_selection.outcome import TaskRecord
from tenfold.storage.database import temporary_database
from tenfold_workers.tasks.results import Completion, FinalResult
from tenfold_workers.tasks.specs import Task

_FIELDS = ", ".join(TaskRecord._fields)
_CHUNK_ROWS = 2**15


class Totals(NamedTuple):
    tasks: int
    reused: int
    seconds: float
    """That they were estimated to take."""


class TaskLog:
    """A task that several workflows ask for counts once."""

    def __init__(self) -> None:
        self._database = temporary_database(
            f"CREATE TABLE tasks (target, estimate, {_FIELDS}, UNIQUE (target, key, model))"
        )
        self._unwritten: list[tuple[object, ...]] = []
        self._totals = Totals(0, 0, 0.0)

    def add(self, key: str, task: Task[Any], completion: Completion, reused: bool) -> None:
        result, fit = completion.result, task.shared_fit
        record = TaskRecord(
            model=task.model,
            kind=task.kind,
            key=key,
            n_train=min(task.train.size, fit.max_train_rows or task.train.size),
            candidates=len(fit.candidates),
            seconds=completion.seconds,
            memory_bytes=completion.memory_bytes,
            model_bytes=len(result.saved) if isinstance(result, FinalResult) else 0,
            reused=reused,
        )
        self._unwritten.append((task.target, task.seconds, *record))

    def totals(self) -> Totals:
        if self._unwritten:
            places = ", ".join("?" * len(self._unwritten[0]))
            self._database.executemany(
                f"INSERT OR IGNORE INTO tasks VALUES ({places})", self._unwritten
            )
            self._unwritten.clear()
            query = "SELECT count(*), total(reused), total(estimate) FROM tasks WHERE rowid > ?"
            before = self._totals
            tasks, reused, seconds = self._database.execute(query, [before.tasks]).fetchone()
            self._totals = Totals(
                before.tasks + tasks, before.reused + int(reused), before.seconds + seconds
            )
        return self._totals

    def of_target(self, target: int) -> Iterator[list[TaskRecord]]:
        """A chunk at a time."""
        self.totals()
        query = f"SELECT {_FIELDS} FROM tasks WHERE target = ? ORDER BY rowid"
        rows = self._database.execute(query, [target])
        while chunk := rows.fetchmany(_CHUNK_ROWS):
            yield list(map(TaskRecord._make, chunk))
