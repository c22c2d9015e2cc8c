"""Verifying that data in place is what was submitted, when a job has waited or resumes.

A job's record has two digests, and the data is unchanged if either matches. That of the parsed
values matches for a file that was saved again. That of the files' bytes matches after an upgrade
that parses them differently.
"""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.jobs.driver.input_files import compute_file_digest, is_unmodified_since
from tenfold.storage.database import disk_errors
from tenfold.tables.data import Data
from tenfold_workers.hashing import digest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DataDigests:
    """Earlier releases recorded only `values`, or neither. The field names are stored keys."""

    values: str | None = None
    files: str | None = None


def compute_value_digest(targets: Sequence[Data]) -> str:
    """Return a digest of every parsed value that the job uses."""
    return digest(*map(_digest, targets))


def write_digests(record_path: Path, digests: DataDigests) -> None:
    with disk_errors(record_path.parent):
        temporary_path = record_path.with_suffix(".partial")
        temporary_path.touch(0o600)
        temporary_path.write_text(json.dumps(asdict(digests)))
        temporary_path.replace(record_path)


def check_unchanged(
    record_path: Path, current: DataDigests, paths: Sequence[str], submitted_at: datetime
) -> None:
    """Raise InputError unless the data in `paths` is what `record_path` describes.

    `current.files` must have been computed before the files were parsed for `current.values`.
    """
    recorded = _read_digests(record_path)
    if recorded.values == current.values:
        return
    path_names = " or ".join(paths)
    if recorded.files is None:
        # A value digest that differs is evidence of a change, so it calls for the stricter test.
        strict = recorded.values is not None
        if not all(is_unmodified_since(path, submitted_at.timestamp(), strict) for path in paths):
            raise InputError(
                f"The data in {path_names} may have changed since the job was submitted, and the "
                "earlier release that accepted the job recorded no digest that confirms its "
                "content. Submit a new job."
            )
        log.warning(
            "An earlier release accepted this job. The timestamps of %s show no change since then, "
            "but its content cannot be compared.",
            path_names,
        )
    # The second digest excludes a change while the files were being parsed.
    elif recorded.files == current.files == compute_file_digest(paths):
        log.info("The data is unchanged, but this version of tenfold parses it differently.")
    else:
        raise InputError(
            f"The data in {path_names} has changed since the job was submitted. "
            "Put it back and resume the job, or submit a new one."
        )


def _read_digests(record_path: Path) -> DataDigests:
    with disk_errors(record_path.parent):
        text = record_path.read_text() if record_path.exists() else ""
    if text.startswith("{"):
        return DataDigests(**json.loads(text))
    return DataDigests(values=text.removeprefix("0.1.0 ") or None)


def _digest(data: Data) -> str:
    """Of all that the job uses: a file that was only touched or saved again is the same."""
    columns = [data.ids, *data.split_columns.values(), *data.carried.values()]
    return digest(
        data.dataset.digest,
        repr([feature.levels for feature in data.layout.features]),
        data.row_index,
        data.groups,
        data.time,
        *(digest(repr(own.values), own.codes) for own in data.subgroups.values()),
        *(_column_digest(column) for column in columns if column is not None),
    )


def _column_digest(column: pa.Array) -> str:
    # A copy, as the buffers of a slice hold other rows too.
    table = pa.table([column.take(np.arange(len(column)))], ["column"])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return digest(np.frombuffer(sink.getvalue(), np.uint8))
