"""The client's side of a submission: which files to upload, and how not to submit twice."""

import hashlib
import json
import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock, Timeout
from pydantic_core import to_jsonable_python

from tenfold.errors import InputError, TenfoldError
from tenfold.jobs.client.connection import Connection, persist
from tenfold.jobs.job import LONGEST_NAME, check_upload
from tenfold.jobs.roots import files_in, fingerprint, spelled_under
from tenfold.plan.loading import as_plan
from tenfold.plan.objects import take_objects
from tenfold.plan.paths import InputName, absolute_path, paths_of, with_paths
from tenfold.plan.schema import Plan
from tenfold.storage.home import scratch_folder

_PATIENCE_SECONDS = 60
_RETRY_SECONDS = 3600
"""For so long after a submission went unanswered, an equal one counts as its retry."""
_PIECE_BYTES = 2**20
_TABLE_NAME = "table.arrow"


def send(
    connection: Connection,
    source: Plan | Mapping[str, Any] | str | os.PathLike[str],
    table: Any,
    out: str | None,
    on_bytes: Callable[[int, int], None] | None,
    name: str | None,
) -> dict[str, Any]:
    """Returns the job as the service describes it."""
    if name is not None and not 0 < len(name.strip()) <= LONGEST_NAME:
        raise InputError(f"A job's name must have 1 to {LONGEST_NAME} characters.")
    if isinstance(source, Mapping) and take_objects(source)[1]:
        raise InputError(
            "The service takes no estimator, scorer or splitter objects, as they can run any code. "
            'Name a class, as estimator = "PACKAGE.CLASS", from a package that the service allows '
            "with --allow-package; name a metric and a split method too. Or use tenfold.run, with "
            "ray set to the cluster's address."
        )
    plan = as_plan(source)
    offer = connection.send("GET", "service").json()
    paths = paths_of(plan)
    with ExitStack() as stack:
        local: dict[InputName, Path] = {}
        if table is not None:
            paths["data"] = _TABLE_NAME
            local["data"] = stack.enter_context(_written(table))
        for key in paths.keys() - local.keys():
            paths[key] = absolute_path(paths[key])
            if not _in_place(connection, paths[key], offer["data_roots"]):
                local[key] = Path(paths[key])
        files = {key: _files(path) for key, path in sorted(local.items())}
        sizes = {path: path.stat().st_size for found in files.values() for path in found.values()}
        check_upload(sum(sizes.values()), offer["max_upload_bytes"])
        digests = {path: _sha256(path) for path in sizes}
        request = {
            "plan": to_jsonable_python(with_paths(plan, paths).model_dump(exclude_unset=True)),
            "uploads": {
                key: [
                    {"name": inner, "sha256": digests[path], "size": sizes[path]}
                    for inner, path in found.items()
                ]
                for key, found in files.items()
            },
            "out": None if out is None else absolute_path(out),
            "name": name and name.strip(),
            "plan_file": Path(source).name if isinstance(source, str | os.PathLike) else None,
        }
        request["key"] = stack.enter_context(_key(json.dumps([connection.url, request])))
        by_digest = {digest: path for path, digest in digests.items()}
        exchange = partial(_exchange, connection, request, by_digest, on_bytes)
        while (job := persist(exchange, _PATIENCE_SECONDS)) is None:
            pass
        return job


def _exchange(
    connection: Connection,
    request: Mapping[str, Any],
    files: Mapping[str, Path],
    on_bytes: Callable[[int, int], None] | None,
) -> dict[str, Any] | None:
    """Asks for the job, and uploads what the service lacks. None means: ask again."""
    response = connection.send("POST", "jobs", json=request)
    answer: dict[str, Any] = response.json()
    if response.status_code == 201:
        return answer
    sizes = {digest: files[digest].stat().st_size for digest in answer.get("missing", [])}
    done = 0
    total = sum(sizes.values())

    def pieces(path: Path, left: int) -> Iterator[bytes]:
        nonlocal done
        with path.open("rb") as file:
            while left:
                if not (piece := file.read(min(left, _PIECE_BYTES))):
                    raise InputError(f"{path} changed while it was being uploaded.")
                yield piece
                done, left = done + len(piece), left - len(piece)
                if on_bytes:
                    on_bytes(done, total)

    for digest, size in sizes.items():
        content = pieces(files[digest], size)
        headers = {"Content-Length": str(size)}
        connection.send("PUT", f"uploads/{digest}", content=content, headers=headers)
    return None


def _in_place(connection: Connection, path: str, roots: list[str]) -> bool:
    """The service may have another file at the same path, and then this one is what is meant."""
    if "://" in path:
        return True
    if not spelled_under(path, roots):
        return False
    if not os.access(path, os.R_OK):
        return True
    theirs = connection.send("GET", "fingerprint", params={"path": path}).json()
    return bool(theirs == fingerprint(Path(path)))


def _files(path: Path) -> dict[str, Path]:
    if files := _table_files(path) if path.is_dir() else files_in(path):
        return files
    from tenfold.tables.readers.files import open_source
    from tenfold.tables.readers.source import Reading

    open_source(str(path), Reading())  # It says why, in the words of `check`.
    raise InputError(f"{path} holds no file to upload.")


def _table_files(folder: Path) -> dict[str, Path]:
    """Only those that are read: a folder may also hold rows that were deleted."""
    from pyarrow.fs import LocalFileSystem

    from tenfold.tables.readers.files import reading_errors
    from tenfold.tables.readers.folders import list_table

    with reading_errors(str(folder)):
        listing = list_table(LocalFileSystem(), str(folder.resolve()))
    return {f"{folder.name}/{name}": folder / name for name in (*listing.parts, *listing.log)}


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


@contextmanager
def _written(frame: Any) -> Iterator[Path]:
    """As Arrow's own format, which keeps every type."""
    import pyarrow as pa

    from tenfold.tables.readers.frames import as_arrow

    table = as_arrow(frame).unify_dictionaries()
    with TemporaryDirectory() as folder:
        path = Path(folder, _TABLE_NAME)
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        try:
            with pa.ipc.new_file(str(path), table.schema, options=options) as writer:
                writer.write_table(table)
        except OSError as error:
            raise TenfoldError(f"Cannot write the table to {folder}: {error}") from error
        yield path


@contextmanager
def _key(request: str) -> Iterator[str]:
    """Random, and kept on disk until the job is known: a command that is run again after a lost
    reply sends the same key, and so gets the same job.
    """
    path = scratch_folder() / f"{hashlib.sha256(request.encode()).hexdigest()}.unanswered"
    lock = FileLock(path.with_suffix(".lock"), blocking=False)
    with suppress(Timeout):
        lock.acquire()
    if not lock.is_locked:  # An equal submission is under way, so this is not its retry.
        yield secrets.token_hex(16)
        return
    try:
        is_retry = path.exists() and time.time() < path.stat().st_mtime + _RETRY_SECONDS
        if not (is_retry and path.read_text()):
            path.write_text(secrets.token_hex(16))
        yield path.read_text()
        path.unlink()
    except InputError:  # A refusal is an answer too.
        path.unlink()
        raise
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()
