"""A segment of the result store: a file of results and its index, which one process appends to.

Neither is kept open, as NFS shows other hosts what was written once a file is closed. Any host may
remove them at any time.
"""

import os
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tenfold.storage.home import open_private
from tenfold_workers.checksum import CHECKSUM_BYTES, checksum

FORMAT_VERSION = 2
_VALUES, _INDEX = f".values{FORMAT_VERSION}", f".index{FORMAT_VERSION}"
_ENTRY = struct.Struct("<16sqq")


class Entry(NamedTuple):
    key: str
    start: int
    size: int
    """Of a checksum of the key and the value, and then the value."""


class Usage(NamedTuple):
    last_used: int
    size: int


@dataclass(frozen=True)
class Segment:
    folder: Path
    name: str

    @staticmethod
    def all_in(folder: Path) -> list[Segment]:
        names = {path.stem for path in folder.glob("*") if path.suffix in (_VALUES, _INDEX)}
        return [Segment(folder, name) for name in sorted(names)]

    def append(self, results: Mapping[str, bytes]) -> list[Entry]:
        """The values go first, so that a killed process leaves no entry without one."""
        entries = []
        with open(self._path(_VALUES), "ab", opener=open_private) as file:
            start = file.tell()
            for key, value in results.items():
                size = file.write(checksum(key.encode(), value)) + file.write(value)
                entries.append(Entry(key, start, size))
                start += size
        with open(self._path(_INDEX), "ab", opener=open_private) as file:
            file.writelines(_ENTRY.pack(bytes.fromhex(key), *place) for key, *place in entries)
        return entries

    def entries(self) -> Iterator[Entry]:
        with suppress(OSError):
            content = self._path(_INDEX).read_bytes()
            whole = content[: len(content) - len(content) % _ENTRY.size]
            for key, start, size in _ENTRY.iter_unpack(whole):
                yield Entry(key.hex(), start, size)

    def read(self, entries: Iterable[Entry]) -> dict[str, bytes]:
        """Those that are intact."""
        found = {}
        with suppress(OSError), self._path(_VALUES).open("rb") as file:
            length = file.seek(0, os.SEEK_END)
            for key, start, size in entries:
                if 0 <= start <= start + CHECKSUM_BYTES <= start + size <= length:
                    file.seek(start)
                    expected, value = file.read(CHECKSUM_BYTES), file.read(size - CHECKSUM_BYTES)
                    if expected == checksum(key.encode(), value):
                        found[key] = value
        return found

    def touch(self) -> None:
        with suppress(OSError):
            os.utime(self._path(_VALUES))

    def usage(self) -> Usage:
        """One that has lost its values counts as the oldest."""
        try:
            status = self._path(_VALUES).stat()
        except OSError:
            return Usage(0, 0)
        return Usage(status.st_mtime_ns, status.st_size)

    def remove(self) -> None:
        for suffix in (_INDEX, _VALUES):
            with suppress(OSError):
                self._path(suffix).unlink()

    def _path(self, suffix: str) -> Path:
        return self.folder / f"{self.name}{suffix}"
