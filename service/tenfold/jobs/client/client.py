"""The service, from Python."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from tenfold.errors import InputError, TenfoldError
from tenfold.jobs.client.connection import Connection, persist
from tenfold.jobs.job import STATES, Job, relative_name
from tenfold.score import Score

if TYPE_CHECKING:
    from tenfold.plan.schema import Plan

type OnBytes = Callable[[int, int], None]
"""Is told the bytes moved so far, and their total."""

OUTAGE_SECONDS = 900
_FIRST_CONTACT_SECONDS = 30


class Client:
    """`server` and `token` default to TENFOLD_SERVER and TENFOLD_TOKEN, and then to those of the
    service on this machine. Wherever a job is asked for, its id will do.
    """

    def __init__(self, server: str | None = None, token: str | None = None) -> None:
        self._connection = Connection(server, token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def submit(
        self,
        # Quoted, so that `inspect.signature` works while Plan is not imported.
        plan: "Plan | Mapping[str, Any] | str | os.PathLike[str]",  # noqa: UP037
        data: Any = None,
        out: str | None = None,
        on_bytes: OnBytes | None = None,
        name: str | None = None,
    ) -> Job:
        """Raises InputError for whatever `tenfold check` would refuse.

        `data` is a pandas, Polars or Arrow table, in place of the plan's path. `out` is a place
        under a data root where the report is to be written too.
        """
        from tenfold.jobs.client.submit import send

        return _job(send(self._connection, plan, data, out, on_bytes, name))

    def jobs(self, name: str | None = None, state: str | None = None) -> list[Job]:
        """Oldest first. `name` matches a part of the name, in any letter case."""
        if state not in (None, *STATES):
            raise InputError(f"There is no state {state!r}. A job is {' or '.join(STATES)}.")
        filters = {key: value for key, value in (("name", name), ("state", state)) if value}
        return list(map(_job, self._connection.send("GET", "jobs", params=filters).json()))

    def status(self, job: Job | str) -> Job:
        return _job(self._connection.send("GET", _path(job)).json())

    def wait(
        self,
        job: Job | str,
        on_status: Callable[[Job], None] | None = None,
        on_outage: Callable[[str], None] | None = None,
    ) -> Job:
        """Returns the job once it has ended, in whatever way. Rides out restarts of the service."""
        pause = 0.05
        patience = _FIRST_CONTACT_SECONDS
        while True:
            job = persist(partial(self.status, job), patience, on_outage)
            if on_status:
                on_status(job)
            if not job.active:
                return job
            time.sleep(pause)
            pause = min(1.2 * pause, 1)
            patience = OUTAGE_SECONDS

    def logs(self, job: Job | str) -> str:
        return self._connection.send("GET", f"{_path(job)}/logs").text

    def cancel(self, job: Job | str) -> Job:
        """Finished tasks are kept. A job that has ended stays as it is."""
        return _job(self._connection.send("POST", f"{_path(job)}/cancel").json())

    def resume(self, job: Job | str) -> Job:
        """Queues a failed or cancelled job again."""
        return _job(self._connection.send("POST", f"{_path(job)}/resume").json())

    def delete(self, job: Job | str) -> None:
        """Removes an ended job, its report, and the uploads that no other job uses."""
        self._connection.send("DELETE", _path(job))

    def fetch(
        self, job: Job | str, out: str | os.PathLike[str], on_bytes: OnBytes | None = None
    ) -> None:
        """Downloads the report. An earlier one at `out` is replaced, once this one has proved
        to be whole.
        """
        from tenfold.report.integrity import find_damage
        from tenfold.report.publishing import replacing

        sizes: dict[str, int] = self._connection.send("GET", f"{_path(job)}/report").json()
        done = 0
        total = sum(sizes.values())

        def download(name: str, target: Path) -> None:
            target.parent.mkdir(parents=True, exist_ok=True)
            with (
                self._connection.stream("GET", f"{_path(job)}/report/{quote(name)}") as response,
                target.open("wb") as file,
            ):
                for piece in response.iter_bytes():
                    file.write(piece)
                    if on_bytes:
                        on_bytes(done + file.tell(), total)

        with replacing(os.fspath(out)) as staging:
            for name, size in sizes.items():
                persist(partial(download, name, staging / relative_name(name)), 60)
                done += size
            if damaged := find_damage(staging):
                raise TenfoldError(
                    f"The report's {damaged} is missing or damaged, so {out} is left as it was. "
                    "If fetching again does not help, submit the job again."
                )

    def report_file(self, job: Job | str, name: str) -> bytes:
        return self._connection.send("GET", f"{_path(job)}/report/{quote(name)}").content

    def link(self, job: Job | str) -> str:
        """To the job's page, where a browser signs in with the token."""
        return f"{self._connection.url}/{_path(job)}"

    def clean(self) -> int:
        """Frees stored task results, and uploads that no job uses. Returns the bytes freed."""
        return int(self._connection.send("DELETE", "results").json()["freed_bytes"])


def _path(job: Job | str) -> str:
    job_id = job if isinstance(job, str) else job.id
    if not (job_id.isascii() and job_id.isalnum()):
        raise InputError(f"{job_id!r} is not a job's id. `tenfold jobs` lists them.")
    return f"jobs/{job_id}"


def _job(found: Mapping[str, Any]) -> Job:
    scores = tuple(Score(**_known(Score, score)) for score in found.get("scores", ()))
    return replace(Job(**_known(Job, found)), scores=scores)


def _known(kind: Any, found: Mapping[str, Any]) -> dict[str, Any]:
    """A later service may send more."""
    return {field.name: found[field.name] for field in fields(kind) if field.name in found}
