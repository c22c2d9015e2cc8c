"""Compiled kernels on disk, each named by all that its machine code depends on.

Numba's own cache looks at a kernel's file alone, so it misses a change to a function or a
constant from another file. It also runs a damaged entry, and numbers its files without a lock.
"""

import json
import logging
import os
import pickle
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.types.containers import BaseTuple

from tenfold_workers.checksum import CHECKSUM_BYTES, checksum
from tenfold_workers.hashing import digest
from tenfold_workers.sources import file_digest, imports_of, loaded_digest, reachable, source_file

UNUSED_SECONDS = 30 * 24 * 3600
_FOLDER = "tenfold-kernels"
_VERSIONS = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__

log = logging.getLogger(__name__)
_source_file = cache(source_file)


class KernelCache(NullCache):  # type: ignore[misc]
    """One function's entries: a file for each signature, with a checksum at its head."""

    def __init__(self, function: Callable[..., Any], options: Mapping[str, Any]) -> None:
        self._prefix = f"{_prefix(function.__module__)}{function.__name__}"
        self._sources = _sources(function.__module__)
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        self._key = digest(
            function.__code__.co_firstlineno,
            serialize.dumps(cells).hex() if cells else None,
            json.dumps(options, default=sorted),
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load all that it can compile, which takes a quarter of a second.
        rtsys.initialize(context)
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            try:
                content = (folder / name).read_bytes()
            except OSError:
                continue
            payload = content[CHECKSUM_BYTES:]
            if content[:CHECKSUM_BYTES] == checksum(name.encode(), payload):
                with suppress(OSError):
                    os.utime(folder / name)
                return CompileResult._rebuild(context, *pickle.loads(payload))
            log.info("%s is damaged, and is compiled again.", folder / name)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """A kernel that cannot be saved still runs."""
        if compiled.library.has_dynamic_globals or not self._sources:
            return
        name = self._file_name(signature, compiled.codegen)
        payload = serialize.dumps(compiled._reduce())
        with suppress(OSError):
            # After an edit, this process may hold a mix of old and new code.
            if all(file_digest(file) == seen for file, seen in self._sources.items()):
                _remove_unused(kernel_folder())
                _write(kernel_folder() / name, checksum(name.encode(), payload) + payload)

    def _file_name(self, signature: Any, codegen: Any) -> str:
        cpu = codegen.magic_tuple()
        settings = (config.BOUNDSCHECK, int(config.OPT))
        return f"{self._prefix}-{digest(self._key, *cpu, *settings, _describe(signature))}.kernel"


def kernel_folder() -> Path:
    """Where new kernels go."""
    return _folders()[-1]


@cache
def _prefix(module: str) -> str:
    """How the names of a module's entries start, for the code that is installed."""
    return f"{module}-{digest(*_VERSIONS, *_sources(module).values())}-"


@cache
def _sources(module: str) -> dict[Path, str]:
    """The digest of the module's file, and of each of ours that it imports, directly or not."""
    packages = frozenset((module.partition(".")[0], __name__.partition(".")[0]))
    modules = reachable([module], lambda name: _imports_within(name, packages))
    return {file: loaded_digest(file) for file in map(_source_file, modules) if file}


@cache
def _imports_within(module: str, packages: frozenset[str]) -> list[str]:
    if (file := _source_file(module)) is None:
        return []
    ours = {name for name in imports_of(module, file) if name.partition(".")[0] in packages}
    return [name for name in ours if _may_be_module(name)]


def _may_be_module(name: str) -> bool:
    """Spares a look at the disk for each function that is imported from a loaded module."""
    parent = sys.modules.get(name.rpartition(".")[0])
    return parent is None or hasattr(parent, "__path__")


def _describe(kind: Any) -> str:
    """A named tuple's type does not name its fields, and it can come from any module."""
    if isinstance(kind, tuple | BaseTuple):
        return f"{kind}{getattr(kind, 'fields', '')}{[_describe(member) for member in kind]}"
    return str(kind)


@cache
def _folders() -> list[Path]:
    """Where kernels are looked for, up to the first that can be written to."""
    folders = []
    for folder in _candidate_folders():
        folders.append(folder)
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                break
    return folders


def _candidate_folders() -> Iterator[Path]:
    if config.CACHE_DIR:
        yield Path(config.CACHE_DIR, _FOLDER).absolute()
    else:
        yield Path(__file__).with_name("__pycache__") / _FOLDER
        with suppress(RuntimeError):  # The user has no home.
            yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", _FOLDER)
    with suppress(OSError):
        temporary = Path(tempfile.gettempdir(), f"{_FOLDER}-{os.geteuid()}")
        temporary.mkdir(mode=0o700, exist_ok=True)
        if temporary.lstat().st_uid == os.geteuid():  # Another user's files would run as ours.
            yield temporary


def _write(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{uuid.uuid4().hex}.kernel")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@cache
def _remove_unused(folder: Path) -> None:
    """Entries of the installed code stay at any age, as an image's are as old as the image."""
    for file in folder.glob("*.kernel"):
        with suppress(OSError, ValueError):
            unused = file.stat().st_mtime < time.time() - UNUSED_SECONDS
            if unused and not file.name.startswith(_prefix(file.name.partition("-")[0])):
                file.unlink()
