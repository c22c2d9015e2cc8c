"""Opening a table's files, in few requests where they are in an object store."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from tenfold.tables.readers.limits import allowed_bytes

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

MOST_DOWNLOADED_BYTES = 2**28
_DOWNLOADS_AT_ONCE = 8


@dataclass(frozen=True)
class Opener:
    """A reader may open a file several times."""

    open: Callable[[], pa.NativeFile]
    is_remote: bool = False
    """Whether each read is a request, so that those for nearby bytes should be joined."""
    content: pa.Buffer | None = None
    """Where it has been downloaded."""

    def __call__(self) -> pa.NativeFile:
        return self.open()


def openers(filesystem: FileSystem, paths: Sequence[str]) -> list[Opener]:
    """A remote table is downloaded whole, unless it is large."""
    is_remote = filesystem.type_name != "local"
    in_place = [Opener(partial(filesystem.open_input_file, path), is_remote) for path in paths]
    if not is_remote:
        return in_place
    with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        size = sum(info.size for info in pool.map(filesystem.get_file_info, paths))
        if size > min(MOST_DOWNLOADED_BYTES, allowed_bytes() / 8):
            return in_place
        return list(pool.map(_downloaded, in_place))


def _downloaded(remote: Opener) -> Opener:
    with remote() as file:
        content = file.read_buffer()
    return Opener(partial(pa.BufferReader, content), content=content)
