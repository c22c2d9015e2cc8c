"""What both ends of the service agree on."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, get_args

from tenfold.errors import InputError
from tenfold.score import Score
from tenfold.text import listing

DEFAULT_PORT = 8410
LONGEST_NAME = 200
VERSION_HEADER = "Tenfold-Version"

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
STATES: tuple[State, ...] = get_args(State)


@dataclass(frozen=True)
class Job:
    id: str
    name: str
    state: State
    tasks_done: int
    tasks_total: int
    share_done: float
    """Of the estimated work, from 0 to 1."""
    submitted: str
    """Like `started` and `finished`, an ISO 8601 time."""
    started: str | None
    finished: str | None
    out: str | None
    """Where under a data root the report is also written."""
    error: str | None
    scores: tuple[Score, ...] = ()
    """So far. The first is the headline: that of `auto`, or of the only model."""

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")


def new_job_id() -> str:
    return f"j{os.urandom(5).hex()}"


def is_job_id(text: str) -> bool:
    return re.fullmatch("j[0-9a-f]{10}", text) is not None


def job_name(
    data_path: str, target: str | list[str], models: Sequence[str], plan_file: str | None = None
) -> str:
    """For a job that was given none. It says enough to tell two plans for one table apart."""
    targets = target if isinstance(target, str) else listing(target)
    plan = ": ".join(filter(None, [plan_file, listing(models, 3)]))
    return f"{PurePosixPath(data_path).name}: {targets}" + (f" ({plan})" if plan else "")


def mismatch(client: str, server: str) -> str | None:
    """Why these two versions cannot work together, if they cannot."""
    if client.split(".")[:2] == server.split(".")[:2]:
        return None
    return f"The client is tenfold {client} and the service is {server}: install the same on both."


class TooLargeError(InputError):
    pass


def check_upload(size: int, limit: int) -> None:
    if size > limit:
        raise TooLargeError(
            f"The upload has {size / 1e9:.3g} GB, and the service takes {limit / 1e9:.3g} GB "
            "(TENFOLD_UPLOAD_GB). Put the data under one of its data roots instead."
        )


def relative_name(name: str) -> str:
    """A file name from the other end, once it is sure to stay inside its folder."""
    path = PurePosixPath(name)
    if (
        not path.parts
        or path.is_absolute()
        or path.as_posix() != name
        or "\0" in name
        or any(part == ".." or len(part.encode(errors="replace")) > 255 for part in path.parts)
    ):
        raise InputError(f"{name!r} is not a file name inside a folder.")
    return name


def token_from_environment() -> str | None:
    token = os.environ.get("TENFOLD_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("TENFOLD_TOKEN may hold only printable ASCII characters.")
    return token or None
