"""Finished tasks' results, by content key. Resuming a job is finding them here.

The store is log-structured, and takes no locks, so that many hosts can share it over NFS or Lustre.
A job appends to a segment of its own, and reads the index of the earlier ones on the same data.
"""

import json
import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, FiniteFloat, TypeAdapter, ValidationError

from tenfold.errors import bad_setting
from tenfold.storage.database import disk_errors, temporary_database
from tenfold.storage.home import private_folder
from tenfold.storage.segment import Entry, Segment

_FOLDER = "results"
_SEGMENT_BYTES = 2**27
_LEAST_SEGMENTS = 8
"""In a full store. A segment is evicted whole, so each must be a small part of it."""
MOST_SEGMENTS = 4000
"""Clusters limit the number of a user's files."""
_NAME_DIGITS = 16


class ResultStore:
    """One job's view of the store. Keys are 32 hexadecimal digits.

    Past TENFOLD_STORE_GB, the segments that were used least recently make way. Whatever is damaged
    counts as absent, as it can be computed again.
    """

    def __init__(self, folder: Path, data_digests: Sequence[str]) -> None:
        """`folder` is the state folder. New results are filed under the first digest."""
        self._capacity = store_capacity()
        self._folder = private_folder(folder / _FOLDER)
        self._prefix = data_digests[0][:_NAME_DIGITS]
        self._segments: list[Segment] = []
        self._used: set[int] = set()
        self._room = 0
        """In bytes, of the segment that is being written, which is the last."""
        self._index = temporary_database(
            "CREATE TABLE entries (key, segment, start, size, PRIMARY KEY (key, segment, start)) "
            "WITHOUT ROWID"
        )
        prefixes = {digest[:_NAME_DIGITS] for digest in data_digests}
        for segment in Segment.all_in(self._folder):
            if segment.name.partition("-")[0] in prefixes:
                self._segments.append(segment)
                self._add_to_index(segment.entries())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._index.close()
        self._evict()

    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Those of the results that are here."""
        query = (
            "SELECT segment, key, start, size FROM entries "
            "WHERE key IN (SELECT value FROM json_each(?)) ORDER BY segment, start"
        )
        found: dict[str, bytes] = {}
        rows = self._index.execute(query, [json.dumps(list(keys))])
        for number, own in groupby(rows, lambda row: row[0]):
            found |= self._segments[number].read(Entry(*row[1:]) for row in own)
            if number not in self._used:
                self._used.add(number)
                self._segments[number].touch()
        return found

    def put_many(self, results: Mapping[str, bytes]) -> None:
        """A result that is larger than the whole store is passed over."""
        kept = {key: value for key, value in results.items() if len(value) < self._capacity}
        if not kept:
            return
        if self._room <= 0:
            self._start_segment()
        # A failed write may leave part of an entry, after which nothing can be appended.
        room, self._room = self._room, 0
        with disk_errors(self._folder):
            entries = self._segments[-1].append(kept)
        self._room = room - sum(entry.size for entry in entries)
        self._add_to_index(entries)
        if self._room <= 0:
            self._evict()

    def _start_segment(self) -> None:
        private_folder(self._folder)
        self._segments.append(Segment(self._folder, f"{self._prefix}-{uuid.uuid4().hex}"))
        self._room = min(_SEGMENT_BYTES, self._capacity // _LEAST_SEGMENTS)

    def _add_to_index(self, entries: Iterable[Entry]) -> None:
        insert = f"INSERT OR REPLACE INTO entries VALUES (?, {len(self._segments) - 1}, ?, ?)"
        with disk_errors(self._folder):
            self._index.executemany(insert, entries)

    def _evict(self) -> None:
        usage = {segment: segment.usage() for segment in Segment.all_in(self._folder)}
        total = 0
        for count, segment in enumerate(sorted(usage, key=usage.__getitem__, reverse=True), 1):
            total += usage[segment].size
            if total > self._capacity or count > MOST_SEGMENTS:
                segment.remove()


def clear_store(folder: Path) -> int:
    """Removes every result from a state folder, in any format, and returns the bytes freed."""
    freed = 0
    with disk_errors(folder):
        for parent, _, names in os.walk(folder / _FOLDER):
            for path in (Path(parent, name) for name in names):
                with suppress(FileNotFoundError):
                    size = path.stat().st_size
                    path.unlink()
                    freed += size
    return freed


def store_capacity() -> int:
    """In bytes."""
    text = os.environ.get("TENFOLD_STORE_GB") or "20"
    try:
        gigabytes: float = TypeAdapter(Annotated[FiniteFloat, Field(gt=0)]).validate_python(text)
    except ValidationError:
        raise bad_setting("TENFOLD_STORE_GB", text) from None
    return int(gigabytes * 1e9)
